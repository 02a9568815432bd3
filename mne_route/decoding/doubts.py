"""Warn of trials that a model was not calibrated for."""

import sys
import warnings
from itertools import compress

import numpy as np

from ..gate import Trials
from ..gate.names import list_names

FAR_TRUST = 0.5
# At this pace, a running mean of the trust needs four far trials in a row to fall that low.
TRUST_PACE = 0.2


class CalibrationWarning(RuntimeWarning):
    """Most of the trials are far from the calibration, or lack most of its channels."""


def find_doubts(trust: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Mark the trials that are far off, and those that lack most channels; (2, n_epochs)."""
    return np.array([trust < FAR_TRUST, 2 * mask.sum(1) < mask.shape[1]])


def warn_of_doubts(far: bool, few: bool, trials: Trials, *, recentred: bool) -> None:
    """Give one warning for whichever holds. It has no counts, so Python shows repeats once."""
    parts = []
    if few:
        missing = list(compress(trials.header.ch_names, np.ravel(~trials.mask.all(0))))
        parts.append(
            f"Most trials lack most of the fitted channels (such as {list_names(missing)}), so "
            "expect less accuracy. Check the electrodes, the channel names and info['bads'], or "
            "fit again on this cap."
        )
    if far:
        remedy = (
            "Re-centring has not mended that. Check the electrodes and the reference, or add "
            "labelled trials with partial_fit, or fit again."
            if recentred
            else "On a new day or person, re-centre with mne_route.replay(model, X) or "
            "mne_route.adapt(model, X), or add labelled trials with partial_fit."
        )
        parts.append(
            "Most trials are far from the calibration, so their probabilities are near chance "
            f"and their labels may all be one class. {remedy}"
        )
    if parts:
        warnings.warn(" ".join(parts), CalibrationWarning, stacklevel=_find_caller())


def _find_caller() -> int:
    """Give the stack level of the first code outside this package and scikit-learn."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("mne_route", "sklearn")):
        frame, level = frame.f_back, level + 1
    return level
