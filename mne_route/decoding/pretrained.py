"""Start a fit from a saved classifier."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..features.feature_set import FeatureSet
from ..gate import list_steps
from ..gate.names import check_same_scheme, locate
from ..linear.transfer import Inherited, carry_weights
from ..model_files import load
from .module import DecodingModule


def load_source(path: Any) -> Any:
    """Open the classifier saved at ``path``, alone or as a pipeline's last step; None for None."""
    if path is None:
        return None
    source = list_steps(load(path))[-1]
    if not isinstance(getattr(source, "module_", None), DecodingModule):
        raise ValueError(f"pretrained holds a {type(source).__name__}, not a classifier.")
    return source


def inherit_linear(
    source: Any, features: FeatureSet, ch_names: list[str], classes: np.ndarray
) -> Inherited | None:
    """Express the source's linear weights, if it has any, on other features and classes."""
    if source is None or source.module_.linear is None:
        return None
    old: DecodingModule = source.module_
    index = _locate_channels(source, ch_names)
    weights = carry_weights(old.linear_weight(), old.features, features, index)
    match = [[old == new for new in classes.tolist()] for old in source.classes_.tolist()]
    return Inherited(weights, torch.tensor(match).float())


def inherit_network(
    source: Any, network: nn.Module, ch_names: list[str], classes: np.ndarray
) -> bool:
    """Copy the source's network weights wherever they still mean the same.

    Returns
    -------
    whole : bool
        Whether the network now decodes these classes as the source's did.
    """
    if source is None or type(source.module_.network) is not type(network):
        return False
    old, index = source.module_.network.state_dict(), _locate_channels(source, ch_names)
    same_cap = index.tolist() == list(range(len(source.ch_names_)))
    same_classes = source.classes_.tolist() == classes.tolist()
    whole = same_classes
    for name, value in network.state_dict().items():
        by_channel = "compensator" in name or "power_head" in name
        by_class = "head" in name or "locked" in name
        calibrated = name.startswith(("router", "confidence"))
        if calibrated or (by_channel and not same_cap) or (by_class and not same_classes):
            continue
        weights = old.get(name)
        if weights is not None and name.endswith("spatial"):
            weights = weights[..., index] * (index >= 0)
        if weights is not None and weights.shape == value.shape:
            value.copy_(weights)
        else:
            whole = False
    return whole


def _locate_channels(source: Any, ch_names: list[str]) -> Tensor:
    check_same_scheme(source.ch_names_, ch_names)
    return torch.tensor(locate(ch_names, source.ch_names_))
