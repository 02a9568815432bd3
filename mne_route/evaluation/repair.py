"""Let a classifier that knows nothing of missing channels meet them."""

from dataclasses import replace
from typing import Any, Self

import mne
import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ..decoding.labels import read_labels
from ..gate import GatedEstimator, TrialArray, Trials
from ..preprocessing import EpochsToArray
from ..preprocessing.base import GatedTransformer
from .inputs import make_placed_info

METHODS = ("fill", "spline", "refit")


class RepairedClassifier(ClassifierMixin, GatedEstimator):
    """Give any classifier of 3-D arrays the input gate, and a way round missing channels.

    Parameters
    ----------
    estimator : classifier
        Takes arrays of shape ``(n_epochs, n_channels, n_times)``.
    method : {"fill", "spline", "refit"}
        Fill missing channels as :class:`~mne_route.EpochsToArray` does; interpolate them with
        MNE's spherical splines; or keep the training trials, and train again on the surviving
        channels for every set of them that a prediction meets.
    picks : str | slice | list | None
        Channel types, names or indices. None takes the EEG channels.
    sfreq : float | None
        The sampling rate of plain arrays, in Hz.
    info : mne.Info | None
        Describes plain arrays, in place of ``sfreq``.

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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on Epochs or an array. With no ``y``, the event codes are the labels."""
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, got {self.method!r}.")
        trials = self._fit_gate(X)
        y = read_labels(y, trials)
        if self.method != "spline":
            self.filler_ = EpochsToArray(picks="all").fit(TrialArray(trials))
        repaired = self._repair(trials)
        if self.method == "refit":
            self.training_ = (np.asarray(repaired), y)
        with mne.use_log_level("error"):
            self.estimator_ = clone(self.estimator).fit(repaired, y)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict classes, shape (n_epochs,)."""
        return self._call("predict", X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict probabilities, shape (n_epochs, n_classes)."""
        return self._call("predict_proba", X)

    def _repair(self, trials: Trials) -> Any:
        if self.method == "spline":
            return TrialArray(replace(trials, data=_interpolate(trials)))
        return self.filler_.transform(TrialArray(trials))

    def _call(self, name: str, X: Any) -> np.ndarray:
        trials = self._conform(X, crop=True)
        if self.method != "refit":
            return getattr(self.estimator_, name)(self._repair(trials))
        groups = _group_by_mask(trials)
        results = [
            getattr(self._refit(mask), name)(trials.data[np.ix_(rows, mask)])
            for mask, rows in groups
        ]
        return np.concatenate(results)[np.argsort(np.concatenate([rows for _, rows in groups]))]

    def _refit(self, mask: np.ndarray) -> Any:
        if mask.all():
            return self.estimator_
        data, y = self.training_
        with mne.use_log_level("error"):
            return clone(self.estimator).fit(data[:, mask], y)


def _group_by_mask(trials: Trials) -> list[tuple[np.ndarray, np.ndarray]]:
    masks, index = np.unique(trials.mask, axis=0, return_inverse=True)
    return [(mask, np.flatnonzero(index == number)) for number, mask in enumerate(masks)]


def _interpolate(trials: Trials) -> np.ndarray:
    data, info = trials.data.astype(float), make_placed_info(trials.header)
    for mask, rows in _group_by_mask(trials):
        if not mask.all():
            # Interpolating the identity gives the matrix that MNE would apply.
            unit = mne.EvokedArray(np.eye(len(mask)), info, verbose="error")
            unit.info["bads"] = np.array(info.ch_names)[~mask].tolist()
            unit.interpolate_bads(origin=(0, 0, 0.04), verbose="error")
            data[np.ix_(rows, ~mask)] = unit.data[~mask] @ data[rows]
    return data


def find_repair(model: Any) -> str | None:
    """Name how a model meets missing channels; None if it does not start with our gate."""
    if isinstance(model, RepairedClassifier):
        return model.method
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        if not find_repair(steps[0]):
            return None
        fills = any(isinstance(step, GatedTransformer) for step in steps)
        return find_repair(steps[-1]) or ("fill" if fills else "zero")
    if isinstance(model, GatedEstimator):
        return "own"
    return find_repair(model.estimator) if hasattr(model, "param_grid") else None
