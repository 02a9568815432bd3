"""Let a classifier that knows nothing of missing channels meet them."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Self

import mne
import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from ..decoding.labels import read_labels
from ..gate import (
    GatedEstimator,
    Header,
    TrialArray,
    Trials,
    fill_doc,
    list_steps,
    reach_classifier,
)
from ..gate.pipelines import route_groups
from ..preprocessing import EpochsToArray
from ..preprocessing.base import GatedTransformer
from .inputs import make_placed_info

_USUAL_ORIGIN = (0.0, 0.0, 0.04)
METHODS = ("fill", "spline", "refit")


@fill_doc
class RepairedClassifier(ClassifierMixin, GatedEstimator):
    """Let any classifier of 3-D arrays take Epochs, and give it a way round missing channels.

    Parameters
    ----------
    estimator : classifier
        Takes arrays of shape ``(n_epochs, n_channels, n_times)``.
    method : {"fill", "spline", "refit"}
        Fill missing channels as :class:`~mne_route.EpochsToArray` does; interpolate them with
        MNE's spherical splines; or keep the training trials, and train again on the surviving
        channels for every set of them that a prediction meets.
    %(input)s

    Attributes
    ----------
    estimator_ : classifier
        Fitted on all channels.
    classes_ : ndarray, shape (n_classes,)
    """

    def __init__(
        self,
        estimator: Any,
        method: str = "fill",
        *,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.picks = picks
        self.sfreq = sfreq
        self.info = info

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit on Epochs or an array. With no ``y``, the event codes are the labels.

        ``groups`` go to those steps of the estimator that take them.
        """
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, got {self.method!r}.")
        trials = self._fit_gate(X)
        y = read_labels(y, trials)
        if self.method == "fill" or (self.method == "refit" and not trials.mask.all()):
            self.filler_ = EpochsToArray(picks="all").fit(TrialArray(trials))
        repaired = self._repair(trials)
        if self.method == "refit":
            self.training_ = (repaired.trials, y, groups)
        self.estimator_ = fit_clone(self.estimator, repaired, y, groups)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict classes, shape (n_epochs,)."""
        return self._apply(partial(_call, "predict"), X)[0]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict probabilities, shape (n_epochs, n_classes)."""
        return self._apply(partial(_call, "predict_proba"), X)[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the accuracy against ``y`` or, without it, against the events."""
        trials = self._conform(X, crop=True)
        y, predicted = read_labels(y, trials, self.classes_), self.predict(TrialArray(trials))
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def _repair(self, trials: Trials) -> Any:
        if self.method == "spline":
            return TrialArray(replace(trials, data=_interpolate(trials)))
        if hasattr(self, "filler_"):
            return self.filler_.transform(TrialArray(trials))
        return TrialArray(replace(trials, data=trials.data.astype(float)))

    def _apply(self, function: Callable[[Any, Any], tuple[np.ndarray, ...]], X: Any) -> Any:
        """Call ``function(estimator, trials)``, whose results have a row for each trial."""
        trials = self._conform(X, crop=True)
        if self.method != "refit":
            return function(self.estimator_, self._repair(trials))
        groups = _group_by_mask(trials)
        results = [
            function(self._refit(mask), _keep_channels(trials, mask, rows)) for mask, rows in groups
        ]
        back = np.argsort(np.concatenate([rows for _, rows in groups]))
        return tuple(np.concatenate(parts)[back] for parts in zip(*results, strict=True))

    def _refit(self, mask: np.ndarray) -> Any:
        if mask.all():
            return self.estimator_
        trials, y, groups = self.training_
        model = clone(self.estimator)
        # What the whole cap told of the experiment, such as its flicker, need not be found again.
        for step, fitted in zip(list_steps(model), list_steps(self.estimator_), strict=False):
            if hasattr(fitted, "known_params_") and type(step) is type(fitted):
                step.set_params(**fitted.known_params_)
        return fit_clone(model, _keep_channels(trials, mask, np.arange(len(y))), y, groups)


def _call(method: str, estimator: Any, X: Any) -> tuple[np.ndarray]:
    return (getattr(estimator, method)(X),)


def _keep_channels(trials: Trials, mask: np.ndarray, rows: np.ndarray) -> TrialArray:
    kept, header = np.ix_(rows, mask), trials.header.pick(np.flatnonzero(mask))
    data = trials.data[kept].astype(float, copy=False)
    return TrialArray(replace(trials, data=data, mask=trials.mask[kept], header=header, codes=None))


def _group_by_mask(trials: Trials) -> list[tuple[np.ndarray, np.ndarray]]:
    masks, index = np.unique(trials.mask, axis=0, return_inverse=True)
    return [(mask, np.flatnonzero(index == number)) for number, mask in enumerate(masks)]


def _interpolate(trials: Trials) -> np.ndarray:
    data = trials.data.astype(float)
    for mask, rows in _group_by_mask(trials):
        if not mask.all():
            weights = _make_splines(trials.header, tuple(mask.tolist()))
            data[np.ix_(rows, ~mask)] = weights @ data[rows]
    return data


@lru_cache(maxsize=4)
def _make_identity(header: Header) -> tuple[mne.EvokedArray, Any]:
    """Give an impulse on each channel, and the origin that MNE would choose for the splines."""
    info = make_placed_info(header)
    identity = mne.EvokedArray(np.eye(len(header.ch_names)), info, verbose="error")
    try:
        return identity, mne.bem.fit_sphere_to_headshape(info, units="m", verbose="error")[1]
    except ValueError:  # Too few electrodes to fit a sphere to.
        return identity, _USUAL_ORIGIN


@lru_cache(maxsize=32)
def _make_splines(header: Header, mask: tuple[bool, ...]) -> np.ndarray:
    """Give the matrix that MNE's interpolation applies, shape (n_missing, n_channels)."""
    identity, origin = _make_identity(header)
    identity, missing = identity.copy(), ~np.array(mask)
    identity.info["bads"] = np.array(header.ch_names)[missing].tolist()
    return identity.interpolate_bads(origin=origin, verbose="error").data[missing]


def fit_clone(model: Any, X: Any, y: np.ndarray, groups: Any = None) -> Any:
    """Fit a copy of a model quietly, giving ``groups`` to the steps that take them."""
    routes = {} if groups is None else dict.fromkeys(route_groups(model), groups)
    # Routes are spelled out, since other people's steps have made no metadata requests.
    routing = config_context(enable_metadata_routing=False) if routes else nullcontext()
    with mne.use_log_level("error"), routing:
        model = clone(model)
        model.fit(X, y, **routes)
    return model


def predict_both(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give classes, and probabilities (no column if there are none), doing the work once."""
    last, X = reach_classifier(model, "predict", X)
    if isinstance(last, RepairedClassifier):
        return last._apply(predict_both, X)
    if not hasattr(last, "predict_proba"):
        predicted = np.asarray(last.predict(X))
        return predicted, np.empty((len(predicted), 0))
    probabilities = np.asarray(last.predict_proba(X))
    if isinstance(last, GatedEstimator):
        return last.classes_[probabilities.argmax(1)], probabilities  # type: ignore[attr-defined]
    return np.asarray(last.predict(X)), probabilities


def find_repair(model: Any) -> str | None:
    """Name how a model meets missing channels; None if its first step is not ours."""
    steps = list_steps(model)
    if not (steps and isinstance(steps[0], GatedEstimator)):
        return None
    if isinstance(steps[-1], RepairedClassifier):
        return steps[-1].method
    if isinstance(steps[-1], GatedEstimator):
        return "own"
    return "fill" if any(isinstance(step, GatedTransformer) for step in steps) else "zero"
