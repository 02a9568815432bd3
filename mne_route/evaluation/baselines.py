"""The two usual motor imagery decoders, in their usual set-up."""

from typing import Any

from pyriemann.estimation import Covariances, Shrinkage
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from ..preprocessing import EpochsToArray
from .repair import RepairedClassifier


def make_csp_lda(
    repair: str = "fill",
    *,
    l_freq: float | None = 8.0,
    h_freq: float | None = 30.0,
    tmin: float | None = 0.5,
    **gate: Any,
) -> Pipeline:
    """Build CSP with six filters on shrunk covariances, followed by shrinkage LDA.

    Parameters
    ----------
    repair : {"fill", "spline", "refit"}
        How it meets missing channels; see :class:`RepairedClassifier`.
    l_freq, h_freq : float | None
        The band, in Hz.
    tmin : float | None
        Samples before this time, in seconds, are left out.
    **gate
        ``tmax``, ``picks``, ``sfreq`` and ``info``, for :class:`~mne_route.EpochsToArray`.

    Returns
    -------
    model : sklearn.pipeline.Pipeline
        It takes Epochs.
    """
    steps = CSP(nfilter=6), LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    return _assemble(EpochsToArray(l_freq, h_freq, tmin, **gate), steps, repair)


def make_tangent_space(
    repair: str = "fill",
    *,
    l_freq: float | None = 8.0,
    h_freq: float | None = 30.0,
    tmin: float | None = 0.5,
    **gate: Any,
) -> Pipeline:
    """Build logistic regression in the Riemannian tangent space of shrunk covariances.

    The parameters and the result are those of :func:`make_csp_lda`.
    """
    steps = TangentSpace(), LogisticRegression(max_iter=1000)
    return _assemble(EpochsToArray(l_freq, h_freq, tmin, **gate), steps, repair)


def _assemble(gate: EpochsToArray, steps: tuple[Any, ...], repair: str) -> Pipeline:
    steps = (Covariances(), Shrinkage(1e-3), *steps)
    if repair == "fill":
        return make_pipeline(gate, *steps)
    return make_pipeline(gate, RepairedClassifier(make_pipeline(*steps), repair, picks="all"))
