"""Build the models that the command line names."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

import mne_route

from ..gate import Header, list_steps
from ..gate.positions import find_positions

TITLES = {
    "pipeline": "Denoiser + TriRouter",
    "trirouter": "TriRouter",
    "dmbedn": "DMB-EDN",
    "covariance": "Covariance",
}
_CLASSES = {
    "pipeline": "TriRouterClassifier",
    "trirouter": "TriRouterClassifier",
    "dmbedn": "DMBEDNClassifier",
    "covariance": "CovarianceClassifier",
}
_USUAL_BASELINES = {"rhythm": ["csp", "tangent"], "evoked": ["xdawn"], "steady-state": ["cca"]}
_REPAIRS = {"spline": "interpolated", "refit": "refitted"}
_SETTLED = 0.5


def load_classifier(path: Any) -> Any:
    """Open a model file that can classify."""
    model = mne_route.load(path)
    if not hasattr(list_steps(model)[-1], "predict_proba"):
        raise ValueError(f"{path} holds no classifier. Make one with mne-route fit.")
    return model


def follow_pretrained(args: Namespace) -> str:
    """Take from ``--pretrained`` the settings that were not given; name the default model."""
    if args.pretrained is None:
        args.paradigm = args.paradigm or "rhythm"
        return "pipeline"
    *before, source = list_steps(load_classifier(args.pretrained))
    args.paradigm = args.paradigm or source.paradigm
    if args.tmin is None and args.tmax is None:
        args.tmin, args.tmax = source.layout_.tmin, source.layout_.tmax
    if args.band is None and "auto" not in (band := [source.l_freq, source.h_freq]) and all(band):
        args.band = band
    names = [name for name, kind in _CLASSES.items() if kind == type(source).__name__]
    return names[0] if before else names[-1]


def _as_edges(band: Sequence[float] | None) -> dict[str, Any]:
    if band is not None and not 0 < band[0] < band[1]:
        raise ValueError(f"--band needs 0 < LOW < HIGH, got {band[0]:g} and {band[1]:g} Hz.")
    return {} if band is None else {"l_freq": band[0], "h_freq": band[1]}


def make_ours(name: str, args: Namespace, y: np.ndarray) -> Any:
    """Build one of our models. The band is the classifier's: the denoiser sees all frequencies."""
    # With --channels, the trials hold no others.
    picks = args.channels and "all"
    is_balanced = mne_route.evaluation.choose_metric(y) == "balanced_accuracy"
    classifier = getattr(mne_route, _CLASSES[name])(
        paradigm=args.paradigm,
        pretrained=args.pretrained and str(args.pretrained),
        class_weight="balanced" if is_balanced else None,
        picks=picks,
        random_state=args.seed,
        **_as_edges(args.band),
    )
    if name != "pipeline":
        return classifier
    from sklearn.pipeline import make_pipeline

    return make_pipeline(mne_route.BandRouteDenoiser(picks=picks), classifier)


def list_usual_baselines(args: Namespace) -> list[str]:
    """Name the baselines that suit the paradigm; one that adapts too, if our models do."""
    return _USUAL_BASELINES[args.paradigm] + ["running"] * (
        args.recentre and args.paradigm == "rhythm"
    )


def make_models(
    args: Namespace, y: np.ndarray, window: tuple[float, float], repairs: Sequence[str]
) -> dict[str, Any]:
    """Build the models by title, each baseline once for each way to meet missing channels."""
    models = {}
    for name in args.models:
        if name in TITLES:
            models[TITLES[name]] = make_ours(name, args, y)
            continue
        baseline = mne_route.evaluation.BASELINES[name]
        settings = {"picks": args.channels and "all", **_as_edges(args.band)}
        if baseline.paradigm == "rhythm":
            # These do best once the rhythms have settled after the cue, if a second is left.
            settings["tmin"] = _SETTLED if window[0] < _SETTLED <= window[1] - 1 else None
        for repair in repairs:
            models[f"{baseline.title}, {_REPAIRS[repair]}"] = baseline.make(repair, **settings)
    return models


def has_positions(header: Header) -> bool:
    """Tell whether a montage or standard names place every channel."""
    return bool(np.isfinite(find_positions(header.ch_names, header.positions)).all())
