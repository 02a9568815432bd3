"""Write and read model files."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import safetensors.numpy
from safetensors import SafetensorError, safe_open
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from .codec import Decoder, Encoder, MissingBackboneError

FORMAT_VERSION = 2
_VERSION_KEY = "mne_route_format"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or pipeline to one safetensors file.

    An existing file is replaced only once the new one is complete. Nothing that could name a person
    or a folder is stored: ``info`` keeps only channels, rate and band, and paths are dropped.

    Parameters
    ----------
    model : estimator | Pipeline
        Made of mne_route's estimators only; use joblib for others.
    path : path-like
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) takes a fitted estimator, got {type(model).__name__}.")
    encoder = Encoder()
    description = json.dumps(encoder.encode(model))
    check_is_fitted(model)
    metadata = {_VERSION_KEY: str(FORMAT_VERSION), "written_by": __version__, "model": description}
    write_whole(check_destination(path), safetensors.numpy.save(encoder.arrays, metadata))


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Resolve the path of a file to write, whose folder must exist."""
    path = Path(path).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist.")
    return path


def write_whole(path: Path, content: bytes) -> None:
    """Write a file, replacing an existing one only once the new one is complete."""
    with TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        with (draft := Path(folder) / "model").open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)


def load(path: str | os.PathLike[str], backbone: Any = None) -> Any:
    """Read a file written by :func:`save`. No code in the file is run.

    Parameters
    ----------
    path : path-like
    backbone : torch.nn.Module | None
        If the model was trained with your own backbone, a module of the same architecture.
        Its weights come from the file.

    Returns
    -------
    model : estimator | Pipeline
        On the CPU.
    """
    path = Path(path).expanduser()
    with path.open("rb") as file:
        opening = file.read(10)
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get(_VERSION_KEY, ""))
            arrays = file.get_tensors()
    except SafetensorError as error:
        # A safetensors file opens with an 8-byte length and a JSON object.
        if b'\0\0\0\0{"'.startswith(opening[4:]):
            raise ValueError(f"{path} is truncated or damaged. Copy or save it again.") from error
        raise ValueError(f"{path} is not an mne_route model file, nor safetensors.") from error
    try:
        decoder = Decoder(arrays, backbone, int(metadata[_VERSION_KEY]))
        return decoder.decode(json.loads(metadata["model"]))
    except MissingBackboneError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = (
            "is damaged" if backbone is None else "is damaged, or was made with another backbone"
        )
        raise ValueError(f"{path} {cause}: {error!r}") from error


def _check_version(path: Path, version: str) -> None:
    if not version.isdecimal():
        raise ValueError(f"{path} is not an mne_route model file: another program wrote it.")
    if int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} was written by a newer mne_route, in format version {version}; this one "
            f"reads up to {FORMAT_VERSION}. Upgrade mne_route."
        )
