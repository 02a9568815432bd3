"""Decode a session's trials in order, following the drift of the signal."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from ..features.spectrum import to_chunks
from ..gate import Trials
from .base import GatedClassifier, reach_ours
from .doubts import find_doubts, warn_of_doubts
from .recentring import Recentring

# The warning rests on about the last so many trials, and waits for half as many.
_JUDGED_TRIALS = 20
# After partial_fit on more trials than this, what was learnt about the drift is stale.
_FEW_LABELLED = 4


@dataclass(frozen=True, eq=False)
class Decoded:
    """What trials meant, and how far to trust that.

    Attributes
    ----------
    labels : ndarray, shape (n_epochs,)
    probabilities : ndarray, shape (n_epochs, n_classes)
    distances : ndarray, shape (n_epochs,)
        From the calibration, whose own trials score about 1. NaN if the model has no such score.
    missing : list of tuple of str, length n_epochs
        The fitted channels that each trial lacked.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    distances: np.ndarray
    missing: list[tuple[str, ...]]


class RunningDecoder:
    """Decode trials in the order of recording, each re-centred on those before it.

    No label is read, memory does not grow, and the model is left as it is. It may learn by
    ``partial_fit`` between calls.

    Parameters
    ----------
    model : classifier | Pipeline
        Fitted. It is, or ends in, one of mne_route's classifiers.
    recentre : bool
        With False, each trial is decoded alone, as by ``predict_proba``.
    """

    def __init__(self, model: Any, *, recentre: bool = True) -> None:
        self.model, self.recentre = model, recentre
        self.reset()

    def reset(self) -> None:
        """Start again from the calibration, as for a new session."""
        self._recentring: Recentring | None = None
        self._n_labelled, self._n_judged, self._has_warned = 0.0, 0, False
        self._seconds_to_skip, self._doubts = 0.0, np.zeros(2)
        reach_ours(self.model)

    def decode(self, X: Any, *, step: float | None = None) -> Decoded:
        """Decode the session's next trials.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        step : float | None
            Seconds between the trials, if they are sliding windows. Overlapping ones count once.

        Returns
        -------
        decoded : Decoded
        """
        if step is not None and not step > 0:
            raise ValueError(f"step must be a positive number of seconds, got {step!r}.")
        classifier, X = reach_ours(self.model, X)
        trials, shortness = classifier._fill_window(classifier._read(X))
        recentring, rows = self._follow(classifier), []
        for chunk, samples in to_chunks(trials.data):
            for x, present in zip(samples.split(1), trials.mask[chunk], strict=True):
                is_new = self._is_new(step, recentring.module.features.spectrum.seconds)
                rows.append(recentring.decode(x, present, self.recentre and is_new, shortness))
                if is_new:
                    self._judge(rows[-1][2], present)
        probabilities, distances, _ = map(np.array, zip(*rows, strict=True))
        self._warn(trials)
        missing = [tuple(compress(trials.header.ch_names, ~row)) for row in trials.mask]
        labels = classifier.classes_[probabilities.argmax(1)]
        return Decoded(labels, probabilities, distances, missing)

    def _follow(self, classifier: GatedClassifier) -> Recentring:
        """Give the session's state, which starts again if the model has been trained since."""
        module, before = classifier.module_, self._n_labelled
        self._n_labelled = float(module.sums.counts.sum())
        is_stale = self._n_labelled > before + _FEW_LABELLED
        if self._recentring is None or self._recentring.module is not module or is_stale:
            self._recentring = Recentring(module)
        return self._recentring

    def _is_new(self, step: float | None, seconds: float) -> bool:
        """Tell whether a window has left the last one that counted mostly behind."""
        self._seconds_to_skip -= np.inf if step is None else step
        if self._seconds_to_skip > 1e-6:
            return False
        self._seconds_to_skip = 0.75 * seconds
        return True

    def _judge(self, trust: float, present: np.ndarray) -> None:
        self._n_judged += 1
        doubts = find_doubts(np.array([trust]), present[None])[:, 0]
        self._doubts += (doubts - self._doubts) / min(self._n_judged, _JUDGED_TRIALS)

    def _warn(self, trials: Trials) -> None:
        far, few = (self._doubts > 0.5).tolist()
        # Re-centring gets some trials to settle, and one odd trial of a stream proves nothing.
        far &= self._n_judged >= _JUDGED_TRIALS // 2 or (not self.recentre and len(trials) > 1)
        if (far or few) and not self._has_warned:
            self._has_warned = True
            warn_of_doubts(far, few, trials, recentred=self.recentre)


def replay(model: Any, X: Any) -> np.ndarray:
    """Decode a session as a stream would: each trial re-centred on those before it.

    Parameters
    ----------
    model : classifier | Pipeline
        Fitted. It is left unchanged.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        In the order of recording. Event codes are not read.

    Returns
    -------
    probabilities : ndarray, shape (n_epochs, n_classes)
    """
    return RunningDecoder(model).decode(X).probabilities
