"""The shipped weights, and the files that hold others."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ...model_files import load
from ...nn.bandroute import BandRouteNet, Cleaner
from ...training import initialise, make_generator

DEFAULT = "bandroute-v2"
SHIPPED = {
    name: Path(__file__).with_name(f"{name}.safetensors") for name in (DEFAULT, "bandroute-v1")
}
#: The default weights' sizes, with which new networks are built too.
SIZES = {"width": 32, "cap_width": 48, "eye_width": 96, "n_blocks": 2}
_CONFIG_KEY = "bandroute_config"


def _build(kind: type[Cleaner], config: dict[str, Any], state: dict[str, Tensor]) -> Cleaner:
    """Rebuild a network strictly, leaving torch's global generator as it was."""
    network = initialise(lambda: kind(**config), make_generator(0))
    network.load_state_dict(state)
    return network.eval()


def configure(network: Cleaner, **settings: Any) -> Cleaner:
    """Give the network itself, or one with its weights and other settings."""
    config = network.config | settings
    if config == network.config:
        return network
    return _build(type(network), config, network.state_dict())


def write_weights(network: Cleaner, path: str | PathLike) -> None:
    """Write a network's weights and the arguments that rebuild it."""
    save_file(network.state_dict(), path, {_CONFIG_KEY: json.dumps(network.config)})


def read_weights(name_or_path: str | PathLike, **settings: Any) -> Cleaner:
    """Read shipped weights by name, or a file from pretraining or from ``mne_route.save``."""
    path = SHIPPED.get(str(name_or_path), Path(name_or_path).expanduser())
    if not path.is_file():
        raise FileNotFoundError(
            f"{str(name_or_path)!r} is neither a file nor one of the shipped models, "
            f"{list(SHIPPED)}."
        )
    try:
        with safe_open(path, "pt") as file:
            config = (file.metadata() or {}).get(_CONFIG_KEY)
        if config is not None:
            return _build(BandRouteNet, json.loads(config) | settings, load_file(path))
    except (SafetensorError, RuntimeError, TypeError) as error:
        raise ValueError(f"{path} does not hold a denoiser's weights: {error}") from error
    model = load(path)
    for _, step in getattr(model, "steps", [("", model)]):
        if isinstance(network := getattr(step, "module_", None), Cleaner):
            return configure(network, **settings)
    raise ValueError(f"{path} holds a {type(model).__name__}, with no BandRouteDenoiser in it.")
