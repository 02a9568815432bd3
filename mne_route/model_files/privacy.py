"""Choose what of an estimator is stored: what prediction needs, and nothing that names anyone."""

import re
from typing import Any

import mne
from sklearn.base import BaseEstimator

from ..gate import Header

_SHIPPED_WEIGHTS = re.compile(r"bandroute-v\d+")
# A pipeline's cache folder, and callbacks, which are code and may hold paths.
_DROPPED = ("memory", "callbacks")


def stored_parameters(estimator: BaseEstimator) -> dict[str, Any]:
    """Give the constructor's arguments, without personal details, paths or code."""
    return {name: _strip(name, value) for name, value in estimator.get_params(deep=False).items()}


def stored_attributes(estimator: BaseEstimator) -> dict[str, Any]:
    """Give the fitted attributes, but for the skorch net, which is rebuilt around the module."""
    fitted = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    return fitted | dict.fromkeys(fitted.keys() & {"net_"})


def _strip(name: str, value: Any) -> Any:
    if isinstance(value, mne.Info):
        plain = Header.from_info(value).to_info()
        plain["bads"] = list(value["bads"])
        return plain
    if name == "pretrained":
        return value if isinstance(value, str) and _SHIPPED_WEIGHTS.fullmatch(value) else None
    if name == "optimizer":
        is_torchs = isinstance(value, type) and value.__module__.startswith("torch.optim.")
        return value if is_torchs else None
    return None if name in _DROPPED else value
