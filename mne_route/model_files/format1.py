"""Turn the modules in files of format 1 into today's, with the same outputs.

Their classifiers had one set of linear weights for each path or branch, which today's linear head
still holds. Parts that they lacked get size zero or weight zero.
"""

from typing import Any

import numpy as np

State = dict[str, np.ndarray]

_WIDTH = 16
_POOLING = {"steady": False, "dropout": 0.0}
_TEMPORAL = {"n_kernels": 2, "lags": (0.0, 0.2), "n_taps": 16, "n_layers": 2, "n_locked": 0}
_GABOR = {"n_sources": 4, "n_filters": 8, "profile": False}
_DMBEDN = {
    "width": _WIDTH,
    "sizes": {
        "temporal": _TEMPORAL | {"pooling": _POOLING | {"n_steps": 12}},
        "time_frequency": _GABOR | {"pooling": _POOLING | {"n_steps": 4}},
        "rhythm": {"n_sources": 4, "pooling": _POOLING | {"n_steps": 1}},
    },
}
_ENCODER_NAMES = {
    "encoder.gate_": "encoder.fusion_",
    ".temporal.kernels": ".temporal.convolution.kernels",
    ".temporal.network.": ".temporal.causal.",
    ".norm.": ".power.norm.",
}


def upgrade_module(name: str, config: dict[str, Any], state: State) -> tuple[str, Any, State]:
    """Give a module's present name, arguments and weights."""
    if name not in ("TriRouterNet", "DMBEDNNet"):
        return name, config, state
    features, new_state = _upgrade_features(config["front_end"], state)
    upgrade = _upgrade_trirouter if name == "TriRouterNet" else _upgrade_dmbedn
    arguments = upgrade(config, state, features, new_state)
    return "DecodingModule", arguments | {"n_classes": config["n_classes"]}, new_state


def upgrade_fitted(name: str, fitted: dict[str, Any]) -> dict[str, Any]:
    """Give an estimator's present fitted attributes."""
    if name in ("TriRouterClassifier", "DMBEDNClassifier") and "module_" in fitted:
        # Their networks stayed close to the linear model, unless they had none.
        return fitted | {"network_weight_": float(fitted["module_"].linear is None)}
    return fitted


def _upgrade_features(old: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    kinds: dict[str, Any] = {}
    if old["bands"]:
        kinds["bands"] = {"bands": old["bands"], "parts": old["plain"]}
    if old["stacked"]:
        kinds["sub_bands"] = {
            "band": next(iter(old["bands"].values())),
            "n_stacked": old["n_stacked"],
            "windows": old["stacked"],
        }
    if old["waves"]:
        kinds["slow_waves"] = {"windows": old["waves"], "top": old["wave_top"]}
    new_state = {"features.spectrum.gain": state["front_end.spectrum.gain"]}
    for number, kind in enumerate(kinds):
        new_state |= _rename(state, f"front_end.blocks.{number}.", f"features.by_name.{kind}.")
    if not kinds:
        # A user's backbone was the whole model, and reads no reference.
        kinds["bands"] = {"bands": {"main": old["band"]}, "parts": {"main": ("main", (0.0, 1.0))}}
        identity = np.eye(old["n_channels"], dtype=np.float32)[None]
        parts = {"reference": identity, "root": identity, "precision": identity}
        new_state |= _rename(parts | {"centre": 0 * identity}, "", "features.by_name.bands.")
    shape = {key: old[key] for key in ("n_channels", "n_times", "sfreq", "band")}
    return shape | {"kinds": kinds}, new_state


def _upgrade_trirouter(
    config: dict[str, Any], state: State, features: dict[str, Any], new_state: State
) -> dict[str, Any]:
    rhythms, n_backbone = config["front_end"]["rhythms"], config["n_backbone_features"]
    network = {"rhythms": rhythms, "paths": config["paths"], "anchors": config["anchors"]}
    match config.get("backbone"):
        case {"options": options}:
            network["dmbedn"] = options | _DMBEDN | {"n_scores": 0}
        case backbone if backbone is not None:
            network["backbone"] = backbone
    backbones = _rename(state, "backbones.", "network.backbones.copies.")
    new_state |= _upgrade_encoder(backbones) if "dmbedn" in network else backbones
    readout, (shares, confidence) = state["paths.readout"][0], state["router.table"].swapaxes(0, 1)
    weight, new_state["network.head"] = np.split(readout, [readout.shape[-1] - n_backbone], -1)
    new_state |= {
        "features.power.centre": state["front_end.mean_power"],
        "log_prior": state["router.log_prior"][:, 0],
        "network.router.values": shares,
        "network.confidence.values": confidence,
    }
    if "compensation" in config["paths"]:
        completer = {k: v[0] for k, v in _rename(state, "paths.completer.", "").items()}
        completer["hidden"] = np.pad(completer["hidden"], [(0, n_backbone), (0, 0)])
        completer["output"] = np.pad(completer["output"], [(0, 0), (0, n_backbone)])
        new_state |= _rename(completer, "", "network.compensator.")
        new_state["network.power_head"] = state["paths.power_readout"][0]
    linear = None
    if weight.size:
        linear = {"anchors": config["anchors"], "n_sets": len(weight)}
        new_state |= {"linear.weight": weight, "linear.confidence.values": confidence}
    features = features | {"rhythms": rhythms}
    return {"features": features, "linear": linear, "network": ("trirouter", network)}


def _upgrade_dmbedn(
    config: dict[str, Any], state: State, features: dict[str, Any], new_state: State
) -> dict[str, Any]:
    n_branches, n_classes, _ = state["readout"].shape
    # The linear scores reach the classifier through the fusion, whose weights sum to one.
    start = np.eye(n_classes, n_classes + _WIDTH, dtype=np.float32)
    start = n_branches * np.tile(start, state["head"].shape[1] // start.shape[1])
    new_state |= _upgrade_encoder(_rename(state, "encoder.", "network.encoder.")) | {
        "network.head": start + state["head"],
        "network.confidence": state["confidence"],
        "log_prior": state["log_prior"],
        "linear.weight": state["readout"],
        "linear.confidence.values": np.ones((1, n_branches), np.float32),
    }
    options = config["options"] | _DMBEDN | {"n_scores": n_classes}
    network = {"rhythms": config["front_end"]["rhythms"], "options": options, "fuses_linear": True}
    return {
        "features": features,
        "linear": {"anchors": [0.0], "n_sets": n_branches},
        "network": ("dmbedn", network),
        "blend": (0.0, 1.0),
    }


def _upgrade_encoder(state: State) -> State:
    for old, new in _ENCODER_NAMES.items():
        state = {key.replace(old, new): value for key, value in state.items()}
    rhythms = [key.removesuffix("embed") for key in state if key.endswith("rhythm.embed")]
    return state | {f"{branch}profile.weight": np.ones(1, np.float32) for branch in rhythms}


def _rename(state: State, old: str, new: str) -> State:
    return {new + key.removeprefix(old): v for key, v in state.items() if key.startswith(old)}
