"""Build the models that the command line names."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import make_pipeline

import mne_route

from ..evaluation import make_csp_lda, make_tangent_space
from ..gate import Header
from ..masks import find_positions

TITLES = {"pipeline": "Denoiser + TriRouter", "trirouter": "TriRouter", "dmbedn": "DMB-EDN"}
_BASELINES = {"csp": ("CSP + LDA", make_csp_lda), "tangent": ("Tangent space", make_tangent_space)}
_REPAIRS = {"spline": "interpolated", "refit": "refitted"}
_SETTLED = 0.5


def _as_edges(band: Sequence[float] | None) -> dict[str, Any]:
    if band is not None and not 0 < band[0] < band[1]:
        raise ValueError(f"--band needs 0 < LOW < HIGH, got {band[0]:g} and {band[1]:g} Hz.")
    return {} if band is None else {"l_freq": band[0], "h_freq": band[1]}


def make_ours(name: str, band: Sequence[float] | None, seed: int, picks: Any = None) -> Any:
    """Build one of our models. The band is the classifier's: the denoiser sees all frequencies."""
    kind = mne_route.DMBEDNClassifier if name == "dmbedn" else mne_route.TriRouterClassifier
    classifier = kind(random_state=seed, picks=picks, **_as_edges(band))
    if name != "pipeline":
        return classifier
    classifier.set_params(picks=picks and "all")
    return make_pipeline(mne_route.BandRouteDenoiser(picks=picks), classifier)


def make_models(
    names: Sequence[str],
    band: Sequence[float] | None,
    seed: int,
    picks: Any,
    window: tuple[float, float],
    repairs: Sequence[str],
) -> dict[str, Any]:
    """Build the models by title, each baseline once for each way to meet missing channels."""
    # The baselines do best once the rhythms have settled after the cue, if a second is left.
    tmin = _SETTLED if window[0] < _SETTLED <= window[1] - 1 else None
    models = {}
    for name in names:
        if name in TITLES:
            models[TITLES[name]] = make_ours(name, band, seed, picks)
            continue
        title, make = _BASELINES[name]
        for repair in repairs:
            settings = {"tmin": tmin, "picks": picks, **_as_edges(band)}
            models[f"{title}, {_REPAIRS[repair]}"] = make(repair, **settings)
    return models


def has_positions(header: Header) -> bool:
    """Tell whether a montage or standard names place every channel."""
    try:
        find_positions(header)
    except ValueError:
        return False
    return True
