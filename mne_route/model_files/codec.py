"""Turn estimators into JSON plus named arrays, and back.

Whatever JSON lacks becomes a ``{kind: content}`` object. A file can name only the classes in
``_CLASSES``, so reading one runs nothing of its choosing.
"""

import os
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import mne
import numpy as np
from sklearn.base import BaseEstimator

from . import format1
from .privacy import stored_attributes, stored_parameters

# The names are part of the format; the modules may move.
_CLASSES = {
    "Pipeline": "sklearn.pipeline",
    "Header": "mne_route.gate.header",
    "Layout": "mne_route.gate.layout",
    "Levels": "mne_route.gate.levels",
    "ChannelDropout": "mne_route.preprocessing",
    "EpochsToArray": "mne_route.preprocessing",
    "LogBandpower": "mne_route.preprocessing",
    "LooseElectrodeDetector": "mne_route.preprocessing",
    "BandRouteDenoiser": "mne_route.denoising",
    "CovarianceClassifier": "mne_route.decoding",
    "DMBEDNClassifier": "mne_route.decoding",
    "TriRouterClassifier": "mne_route.decoding",
    "AdaptedNet": "mne_route.nn.bandroute",
    "BandRouteNet": "mne_route.nn.bandroute",
    "PublishedBandRouteNet": "mne_route.nn.bandroute",
    "DecodingModule": "mne_route.decoding.module",
}


class MissingBackboneError(ValueError):
    """The file needs a module that only the user can supply."""


def _find_class(name: str) -> Any:
    return getattr(import_module(_CLASSES[name]), name)


def _is_known(value: Any) -> bool:
    name = type(value).__name__
    return name in _CLASSES and _find_class(name) is type(value)


class Encoder:
    """Encode values, collecting their numeric arrays in ``arrays``."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: Any) -> Any:
        """Give what JSON can hold."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list | set | range):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, slice):
            return {"slice": self.encode([value.start, value.stop, value.step])}
        if isinstance(value, mne.Info):
            return {"info": value.to_json_dict()}
        if isinstance(value, dict):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.encode(value.get_state())}
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if isinstance(value, type) and value.__module__.startswith("torch.optim."):
            return {"optimizer": value.__name__}
        return self._encode_object(value)

    def _encode_array(self, array: np.ndarray) -> Any:
        if array.dtype.kind in "OU":
            return {"labels": [self.encode(array.tolist()), array.dtype.str]}
        name = str(len(self.arrays))
        self.arrays[name] = np.array(array, order="C")
        return {"array": name}

    def _encode_object(self, value: Any) -> Any:
        name, is_module = type(value).__name__, hasattr(value, "state_dict")
        if not _is_known(value):
            if is_module:
                return {"backbone": name}
            raise TypeError(
                f"A model file cannot hold a {name}, only mne_route's estimators and pipelines "
                "of them. Use joblib.dump for others."
            )
        if is_dataclass(value):
            content = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"record": [name, self.encode(content)]}
        if isinstance(value, BaseEstimator):
            parts = [stored_parameters(value), stored_attributes(value)]
            return {"estimator": [name, *self.encode(parts)]}
        state = {key: item.cpu().numpy() for key, item in value.state_dict().items()}
        return {"module": [name, *self.encode([value.config, state])]}


class Decoder:
    """Rebuild values from :class:`Encoder`'s output."""

    def __init__(self, arrays: dict[str, np.ndarray], backbone: Any, version: int) -> None:
        self.arrays, self.backbone, self.version = arrays, backbone, version

    def decode(self, value: Any) -> Any:
        """Give the value back."""
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "info":
            return mne.Info.from_json_dict(content)
        match kind, self.decode(content):
            case "tuple", items:
                return tuple(items)
            case "slice", items:
                return slice(*items)
            case "dict", pairs:
                return dict(pairs)
            case "random_state", state:
                generator = np.random.RandomState()
                generator.set_state(state)
                return generator
            case "labels", [items, dtype]:
                return np.array(items, dtype)
            case "array", name:
                return self.arrays[name]
            case "record", [name, content]:
                return _find_class(name)(**content)
            case "estimator", [name, parameters, fitted]:
                estimator = _find_class(name)(**parameters)
                if self.version == 1:
                    fitted = format1.upgrade_fitted(name, fitted)
                vars(estimator).update(fitted)
                return estimator
            case "optimizer", name:
                return _find_optimizer(name)
            case "module", ["DMBEDNBackbone", config, _] if self.version == 1:
                return config
            case "module", [name, config, state]:
                if self.version == 1:
                    name, config, state = format1.upgrade_module(name, config, state)
                return _build_module(name, config, state)
            case "backbone", name:
                if self.backbone is None:
                    raise MissingBackboneError(
                        f"This model was trained with your own backbone, a {name}. Pass one of "
                        "the same architecture: load(path, backbone=...)."
                    )
                return self.backbone
        raise ValueError(f"unknown entry {kind!r}")


def _find_optimizer(name: str) -> type:
    import torch

    found = vars(torch.optim)[name]
    if not issubclass(found, torch.optim.Optimizer):
        raise ValueError(f"unknown optimizer {name!r}")
    return found


def _build_module(name: str, config: dict[str, Any], state: dict[str, np.ndarray]) -> Any:
    # Only now, so that files of torch-free steps open without torch.
    import torch

    from ..features.precision import single_precision
    from ..training import initialise

    # The initial weights are thrown away, so drawing them must not move anyone's generator.
    with single_precision():
        module = initialise(lambda: _find_class(name)(**config).cpu(), torch.Generator())
    module.load_state_dict({key: torch.tensor(item) for key, item in state.items()})
    return module.eval()
