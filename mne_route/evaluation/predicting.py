"""Fit any model on a fold, and predict its test trials under masks."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import decoding
from ..gate import GatedEstimator, TrialArray, Trials, list_steps
from ..gate.names import locate
from ..preprocessing import EpochsToArray
from .repair import RepairedClassifier, find_repair, predict_both


def prepare(model: Any, seed: int) -> Any:
    """Copy a model so that it takes missing channels, and seed whatever has no seed."""
    model = clone(model if find_repair(model) else RepairedClassifier(model, picks="all"))
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def predict_under(
    model: Any,
    trials: Trials,
    masks: np.ndarray,
    sessions: list[np.ndarray] | None = None,
    recentre: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict all trials under each mask.

    Parameters
    ----------
    model : fitted classifier
    trials : Trials
    masks : ndarray of bool, shape (n_masks, n_channels)
    sessions : list of ndarray of int | None
        The trials of each call, in order, so that a model that follows the drift sees one
        session's past alone. None is one session.
    recentre : bool
        Whether our classifiers re-centre on each session's earlier trials.

    Returns
    -------
    predicted : ndarray, shape (n_masks, n_epochs)
    probabilities : ndarray, shape (n_masks, n_epochs, n_classes)
        The last axis is empty for a model that gives none.
    """
    steps = list_steps(model)
    # Filtering and cropping treat each channel alone, so once does for all masks.
    if type(steps[0]) is EpochsToArray and isinstance(steps[1], GatedEstimator):
        names, trials = (
            trials.header.ch_names,
            steps[0].transform_unfilled(TrialArray(trials)).trials,
        )
        masks = masks[:, locate(trials.header.ch_names, names)]
        model = Pipeline([(str(number), step) for number, step in enumerate(steps[1:])])
    predict = _replay if recentre and find_repair(steps[-1]) == "own" else predict_both
    sessions = sessions or [np.arange(len(trials))]
    parts, back = [trials.select(rows) for rows in sessions], np.argsort(np.concatenate(sessions))
    distinct, index = np.unique(masks, axis=0, return_inverse=True)
    # Here channels are hidden on purpose, and the scores show what a new day costs.
    with warnings.catch_warnings(action="ignore", category=decoding.CalibrationWarning):
        results = [predict(model, _hide(part, mask)) for mask in distinct for part in parts]
    predicted, probabilities = (np.concatenate(values) for values in zip(*results, strict=True))
    rows = index[:, None] * len(trials) + back
    return predicted[rows], probabilities[rows]


def _hide(trials: Trials, mask: np.ndarray) -> TrialArray:
    present = trials.mask & mask
    # A trial's own dead channels may be just those that the mask spares. It keeps one.
    emptied = np.flatnonzero(~present.any(1))
    present[emptied, trials.mask.argmax(1)[emptied]] = True
    # The model's first step is ours, and zeroes what is masked.
    return TrialArray(replace(trials, mask=present, codes=None))


def _replay(model: Any, X: TrialArray) -> tuple[np.ndarray, np.ndarray]:
    probabilities = decoding.replay(model, X)
    return model.classes_[probabilities.argmax(1)], probabilities
