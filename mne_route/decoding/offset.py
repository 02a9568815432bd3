"""Follow the offset that drift adds to the class scores, without labels.

A running mean would take a long run of one class, or of rest, for drift. So two accounts of the
recent trials compete, each with a Kalman filter. In one, the classes take turns around the offset.
In the other, the scores hold a level of their own, which says little about the offset. The scores'
noise and the classes' separation are unknown on a new day, so a grid of them competes too.
"""

from itertools import product

import numpy as np
from scipy.special import softmax

# The scores' noise, in logits; and the distance between two classes' means, over that noise.
_NOISES, _SEPARATIONS = np.geomspace(0.04, 4, 14), (1.0, 2.0, 4.0)
# The chance of a run at the start, and that one begins or ends with any trial.
_FIRST_RUN, _SWITCH = 0.2, 0.02
# The offset's variance over the noise's, for each unit of drift that the features show.
_VARIANCE_PER_DRIFT, _MOST_DRIFT = 3.0, 2.0
# The drift that has been allowed for fades, so that the offset can go on moving.
_FORGETTING = 0.003
# The chance that noise and separation change with any trial, as when channels go missing.
_RENEWAL = 1e-5
_MIXED, _RUN = 0, 1


class OffsetTracker:
    """The offset of the scores, given the trials so far.

    Parameters
    ----------
    frequencies : ndarray, shape (n_classes,)
        How often each class is expected.
    """

    def __init__(self, frequencies: np.ndarray) -> None:
        n_classes, self._frequencies = len(frequencies), frequencies
        noise, separation = np.array(list(product(_NOISES, _SEPARATIONS))).T
        self._noise, self._gap, self._drift = noise**2, noise * separation, 0.0
        self._corners = np.eye(n_classes) - 1 / n_classes
        # The axes are the grid, the account, and then the offset beside the run's own level.
        self._weights = np.outer(np.ones(len(noise)), [1 - _FIRST_RUN, _FIRST_RUN]) / len(noise)
        self._fresh_mean = np.zeros((len(noise), 2, n_classes))
        self._fresh_mean[:, 1] = np.outer(self._gap, frequencies @ self._corners)
        self._fresh_variance = np.zeros((len(noise), 2, 2))
        self._fresh_variance[:, 1, 1] = self._noise + self._gap**2 / n_classes
        self._mean = np.stack([self._fresh_mean] * 2, 1)
        self._variance = np.stack([self._fresh_variance] * 2, 1)

    @property
    def offset(self) -> np.ndarray:
        """What to subtract from the next trial's scores, shape (n_classes,)."""
        return np.tensordot(self._weights, self._mean[:, :, 0], 2)

    @property
    def mixing(self) -> float:
        """The probability that the classes are taking turns."""
        return float(self._weights[:, _MIXED].sum())

    @property
    def parting(self) -> float:
        """The probability that the scores fall into classes that lie well apart."""
        return float(self._weights[self._gap**2 > 2 * self._noise, _MIXED].sum())

    def add(self, scores: np.ndarray, drift: float) -> None:
        """Learn from one trial's logits. The offset is free to move as far as ``drift`` has."""
        drift, known = min(drift, _MOST_DRIFT), self._drift * (1 - _FORGETTING)
        self._drift = max(drift, known)
        self._switch()
        growth = _VARIANCE_PER_DRIFT * (self._drift - known) * self._noise
        self._variance[..., 0, 0] += growth[:, None]
        scores = scores - scores.mean()
        fits = np.stack([self._observe_mixed(scores), self._observe_run(scores)], 1)
        weights = softmax(np.log(self._weights) + fits)
        self._weights = weights + _RENEWAL * (weights.mean(0) - weights) + 1e-30

    def _switch(self) -> None:
        """Let each account turn into the other, and take in its share of that filter."""
        self._mean[:, _MIXED, 1] = self._fresh_mean[:, 1]
        self._variance[:, _MIXED, 1] = self._fresh_variance[:, 1]
        arriving = _SWITCH * self._weights[:, ::-1]
        self._weights = (1 - _SWITCH) * self._weights + arriving
        share = (arriving / self._weights)[..., None, None]
        self._mean += share * (self._mean[:, ::-1] - self._mean)
        self._variance += share * (self._variance[:, ::-1] - self._variance)
        self._variance[:, _MIXED, 0, 1] = self._variance[:, _MIXED, 1, 0] = 0

    def _observe_mixed(self, scores: np.ndarray) -> np.ndarray:
        """Update the filters in which the classes take turns; give their log likelihoods."""
        mean, variance = self._mean[:, _MIXED, 0], self._variance[:, _MIXED, 0, 0]
        gap, total, n_free = self._gap[:, None], variance + self._noise, len(scores) - 1
        error = scores - mean
        squares = (error**2).sum(1, keepdims=True) - 2 * gap * error + gap**2 * self._corners[0, 0]
        by_class = np.log(self._frequencies) - squares / total[:, None] / 2
        fit = np.logaddexp.reduce(by_class, 1)
        classes, gain = np.exp(by_class - fit[:, None]), variance / total
        mean += gain[:, None] * (error - gap * (classes @ self._corners))
        doubt = (gain * self._gap) ** 2 * (1 - (classes**2).sum(1)) / n_free
        variance += doubt - gain * variance
        return fit - n_free * np.log(total) / 2

    def _observe_run(self, scores: np.ndarray) -> np.ndarray:
        """Do the same for the filters in which the scores hold a level."""
        mean, variance = self._mean[:, _RUN], self._variance[:, _RUN]
        shared = variance.sum(-1)
        total, error = shared.sum(-1) + self._noise, scores - mean.sum(1)
        gain = (shared / total[:, None])[..., None]
        mean += gain * error[:, None]
        variance -= gain * shared[:, None]
        return -((error**2).sum(1) / total + (len(scores) - 1) * np.log(total)) / 2
