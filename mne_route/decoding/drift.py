"""Running summaries of a session's trials: how far they have moved, and how to move them back."""

from collections import deque

import numpy as np

# The least share that a new trial has in a running mean.
_PACE = 0.04
# No trial raises a running covariance as if it had more than this many times its power.
_MOST_POWER = 8.0
# A trial is an artifact if its loudest source stands out so much more than in the calmer
# of the recent ones.
_ARTIFACT_FACTOR, _N_RECENT = 3.5, 15
_LOADING = 1e-3


class Drift:
    """How far the features' mean lies from the calibration's, apart from what classes explain.

    Parameters
    ----------
    class_means : ndarray, shape (n_classes, n_features)
    scales : ndarray, shape (n_features,)

    Attributes
    ----------
    size : float
        The squared shift, over the trials' own variance.
    """

    def __init__(self, class_means: np.ndarray, scales: np.ndarray) -> None:
        self._scales, contrasts = scales, (class_means - class_means.mean(0)) * scales
        _, values, axes = np.linalg.svd(contrasts, full_matrices=False)
        self._axes = axes[values > 1e-4 * values[0]]
        self._mean = np.zeros(class_means.shape[1])
        self._count, self._square, self._chance, self.size = 0, 0.0, 0.0, 0.0

    def add(self, features: np.ndarray) -> None:
        """Take one trial's features, shape (n_features,)."""
        features = features * self._scales
        features -= self._axes @ features @ self._axes
        self._count += 1
        pace = max(_PACE, 1 / self._count)
        self._mean += pace * (features - self._mean)
        self._square += pace * (float(features @ features) - self._square)
        # The share of the variance that is left in the mean.
        self._chance = (1 - pace) ** 2 * self._chance + pace**2
        if self._count > 1:
            shift = float(self._mean @ self._mean)
            variance = max(self._square - shift, 1e-12) / (1 - self._chance)
            self.size = max(0.0, shift / variance - self._chance)


class RunningCovariance:
    """The covariance of a session's channels, which artifacts hardly move.

    Parameters
    ----------
    reference : ndarray, shape (n_channels, n_channels)
        The calibration's.
    """

    def __init__(self, reference: np.ndarray) -> None:
        self._reference, self._mean = reference.astype(float), reference.astype(float)
        self._peaks: deque[float] = deque(maxlen=_N_RECENT)
        self.hurry()

    def hurry(self) -> None:
        """Let the next few trials outweigh all before them."""
        self._count = 0.0

    def add(self, covariance: np.ndarray, present: np.ndarray, weight: float) -> bool:
        """Learn from one trial's covariance, unless it is an artifact's; tell which it was."""
        seen = np.ix_(present, present)
        root = np.linalg.cholesky(self._mean[seen])
        whiten = np.linalg.inv(root)
        loaded = covariance[seen] + np.diag(_LOADING * self._mean.diagonal()[present])
        powers, sources = np.linalg.eigh(whiten @ loaded @ whiten.T)
        self._peaks.append(powers[-1])
        if powers[-1] > _ARTIFACT_FACTOR * max(1, sorted(self._peaks)[len(self._peaks) // 4]):
            return False
        weight = 1.0 if self._count < _N_RECENT else weight
        self._count += weight
        pace = weight * max(_PACE, 2 / (self._count + 2))
        # Missing channels follow the present ones as far as they did before.
        patterns = self._mean[:, present] @ whiten.T @ sources
        self._mean += pace * patterns * (powers.clip(0, _MOST_POWER) - 1) @ patterns.T
        return True

    def remix(self, present: np.ndarray) -> np.ndarray:
        """Give the map of the present channels that restores the reference with the least change.

        It undoes a change of the channels' gains exactly. Shape (n_channels, n_channels).
        """
        seen = np.ix_(present, present)
        root = np.linalg.cholesky(self._reference[seen])
        values, vectors = np.linalg.eigh(root.T @ self._mean[seen] @ root)
        half = root @ vectors * values.clip(1e-14 * values[-1]) ** -0.25
        remix = np.zeros_like(self._mean)
        remix[seen] = half @ half.T
        return remix
