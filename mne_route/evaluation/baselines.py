"""The usual decoders of each paradigm, in their usual set-up."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pyriemann.estimation import XdawnCovariances
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ..gate.docs import SHARED_DOCS, fill_doc
from ..preprocessing import EpochsToArray
from .baseline_steps import (
    FilterBankCSP,
    FlickerCorrelations,
    RunningRecentring,
    estimate_covariances,
    find_centre,
)
from .repair import RepairedClassifier

SHARED_DOCS["baseline"] = """
    Parameters
    ----------
    repair : {"fill", "spline", "refit"}
        How it meets missing channels; see :class:`RepairedClassifier`.
    l_freq, h_freq : float | None
        The band, in Hz.
    tmin : float | None
        Any samples before this time, in seconds, are left out, if half a second then remains.
    **settings
        ``tmax``, ``decimate`` (here True), ``picks``, ``sfreq`` and ``info``, for
        :class:`~mne_route.EpochsToArray`.

    Returns
    -------
    model : sklearn.pipeline.Pipeline
        It takes Epochs."""


@fill_doc
def make_csp_lda(
    repair: str = "fill",
    *,
    l_freq: float | None = 8.0,
    h_freq: float | None = 30.0,
    tmin: float | None = 0.5,
    **settings: Any,
) -> Pipeline:
    """Build CSP with six filters on shrunk covariances, followed by shrinkage LDA.

    %(baseline)s
    """
    steps = FunctionTransformer(estimate_covariances), CSP(nfilter=6), _make_lda()
    return _assemble(steps, repair, l_freq, h_freq, tmin, **settings)


@fill_doc
def make_tangent_space(
    repair: str = "fill",
    *,
    l_freq: float | None = 8.0,
    h_freq: float | None = 30.0,
    tmin: float | None = 0.5,
    **settings: Any,
) -> Pipeline:
    """Build logistic regression in the Riemannian tangent space of shrunk covariances.

    %(baseline)s
    """
    steps = FunctionTransformer(estimate_covariances), *_make_tangent_regression()
    return _assemble(steps, repair, l_freq, h_freq, tmin, **settings)


@fill_doc
def make_running_tangent_space(
    repair: str = "fill",
    *,
    l_freq: float | None = 8.0,
    h_freq: float | None = 30.0,
    tmin: float | None = 0.5,
    **settings: Any,
) -> Pipeline:
    """Build tangent space whose reference moves a twentieth of the way to each trial it predicts.

    Give it one session's trials in a call, in order. It uses no labels and no later trial.

    %(baseline)s
    """
    covariances = FunctionTransformer(estimate_covariances), RunningRecentring()
    steps = *covariances, *_make_tangent_regression()
    return _assemble(steps, repair, l_freq, h_freq, tmin, **settings)


@fill_doc
def make_filter_bank_csp(
    repair: str = "fill",
    *,
    l_freq: float | None = 4.0,
    h_freq: float | None = 40.0,
    tmin: float | None = 0.5,
    **settings: Any,
) -> Pipeline:
    """Build CSP with four filters in each 4 Hz band, followed by shrinkage LDA.

    %(baseline)s
    """
    return _assemble((FilterBankCSP(), _make_lda()), repair, l_freq, h_freq, tmin, **settings)


@fill_doc
def make_xdawn(
    repair: str = "fill",
    *,
    l_freq: float | None = 1.0,
    h_freq: float | None = 20.0,
    tmin: float | None = 0.0,
    **settings: Any,
) -> Pipeline:
    """Build tangent space on xDAWN covariances, with balanced classes, for evoked responses.

    %(baseline)s
    """
    covariances = XdawnCovariances(2, estimator="oas", xdawn_estimator="oas")
    steps = covariances, *_make_tangent_regression("balanced")
    return _assemble(steps, repair, l_freq, h_freq, tmin, **settings)


@fill_doc
def make_cca(
    repair: str = "fill",
    *,
    l_freq: float | None = 5.0,
    h_freq: float | None = None,
    tmin: float | None = 0.0,
    freqs: Sequence[float] | None = None,
    **settings: Any,
) -> Pipeline:
    """Build logistic regression on canonical correlations with sines, for steady-state responses.

    The sines are at ``freqs``, in Hz, and their doubles. None finds each class's frequency from
    the training trials.

    %(baseline)s
    """
    steps = FlickerCorrelations(freqs), StandardScaler(), LogisticRegression(max_iter=1000)
    return _assemble(steps, repair, l_freq, h_freq, tmin, **settings)


class Baseline(NamedTuple):
    """A usual decoder: its title in tables, the function that builds it, and what it suits."""

    title: str
    make: Callable[..., Pipeline]
    paradigm: str


BASELINES = {
    "csp": Baseline("CSP + LDA", make_csp_lda, "rhythm"),
    "tangent": Baseline("Tangent space", make_tangent_space, "rhythm"),
    "running": Baseline("Running tangent space", make_running_tangent_space, "rhythm"),
    "fbcsp": Baseline("Filter-bank CSP", make_filter_bank_csp, "rhythm"),
    "xdawn": Baseline("xDAWN", make_xdawn, "evoked"),
    "cca": Baseline("CCA", make_cca, "steady-state"),
}


def make_baselines(
    paradigm: str = "rhythm", repair: str = "refit", **settings: Any
) -> dict[str, Pipeline]:
    """Build the usual decoders of a paradigm.

    Parameters
    ----------
    paradigm : {"rhythm", "evoked", "steady-state"}
    repair : {"fill", "spline", "refit"}
    **settings
        As in :func:`make_csp_lda`.

    Returns
    -------
    models : dict
        Pipelines by title, as :func:`evaluate` takes them.
    """
    suited = [baseline for baseline in BASELINES.values() if baseline.paradigm == paradigm]
    if not suited:
        known = tuple(dict.fromkeys(baseline.paradigm for baseline in BASELINES.values()))
        raise ValueError(f"paradigm must be one of {known}, got {paradigm!r}.")
    return {baseline.title: baseline.make(repair, **settings) for baseline in suited}


def _make_lda() -> LinearDiscriminantAnalysis:
    return LinearDiscriminantAnalysis("lsqr", shrinkage="auto")


def _make_tangent_regression(class_weight: str | None = None) -> tuple[Any, Any]:
    space = TangentSpace({"mean": find_centre, "map": "riemann"})
    return space, LogisticRegression(max_iter=1000, class_weight=class_weight)


def _assemble(steps: tuple[Any, ...], repair: str, *window: Any, **settings: Any) -> Pipeline:
    first = EpochsToArray(*window, clip=True, **{"decimate": True} | settings)
    if repair == "fill":
        return make_pipeline(first, *steps)
    return make_pipeline(first, RepairedClassifier(make_pipeline(*steps), repair, picks="all"))
