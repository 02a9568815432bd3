"""The parts of the baselines that pyriemann and scikit-learn lack, or do too slowly."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.geodesic import geodesic_riemann
from pyriemann.geometry.mean import mean_riemann
from pyriemann.spatialfilters import CSP
from scipy import fft
from sklearn.base import BaseEstimator, TransformerMixin

from ..features.flicker import search_flicker

_SHRINKAGE = 1e-3
# In Hz.
_BAND_WIDTH, _SLOWEST_FLICKER, _FASTEST_HARMONIC = 4.0, 4.0, 90.0


def estimate_covariances(X: np.ndarray) -> np.ndarray:
    """Give each trial's slightly shrunk covariance, shape (n_epochs, n_channels, n_channels)."""
    X = np.asarray(X)
    X = X - X.mean(-1, keepdims=True)
    return _shrink(X @ X.mT / X.shape[-1])


def _shrink(covariances: np.ndarray) -> np.ndarray:
    identity = np.eye(covariances.shape[-1])
    level = np.trace(covariances, axis1=1, axis2=2)[:, None, None] / len(identity)
    return (1 - _SHRINKAGE) * covariances + _SHRINKAGE * level * identity


def find_centre(X: np.ndarray, sample_weight: np.ndarray | None = None) -> np.ndarray:
    """Give the Riemannian mean to a tenth of a unit; trials lie several units from it."""
    return mean_riemann(X, tol=0.1, sample_weight=sample_weight)


class RunningRecentring(TransformerMixin, BaseEstimator):
    """Whiten covariances by a reference that moves ``pace`` of the way to each, after its turn.

    Training trials are whitened by the mean of their group. Every call to ``transform`` starts
    from the mean of them all.
    """

    def __init__(self, pace: float = 0.05) -> None:
        self.pace = pace

    def fit(self, X: np.ndarray, y: Any = None, groups: Any = None) -> Self:
        """Find the first reference."""
        self.reference_ = find_centre(X)
        return self

    def fit_transform(self, X: np.ndarray, y: Any = None, groups: Any = None) -> np.ndarray:
        """Fit, and whiten the training trials."""
        self.fit(X)
        if groups is None:
            return _whiten(X, self.reference_)
        names, index = np.unique(groups, return_inverse=True)
        return _whiten(X, np.array([find_centre(X[groups == name]) for name in names])[index])

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Whiten one session's trials, in order."""
        references = [self.reference_]
        for covariance in X[:-1]:
            references.append(geodesic_riemann(references[-1], covariance, self.pace))
        return _whiten(X, np.array(references))


def _whiten(covariances: np.ndarray, references: np.ndarray) -> np.ndarray:
    whitener = invsqrtm(references)
    return whitener @ covariances @ whitener


class FilterBankCSP(TransformerMixin, BaseEstimator):
    """Give the log power of ``n_filters`` CSP components in each 4 Hz band of a TrialArray."""

    def __init__(self, n_filters: int = 4) -> None:
        self.n_filters = n_filters

    def fit(self, X: Any, y: Any) -> Self:
        """Divide the trials' band, and fit CSP in each part."""
        header = X.trials.header
        n_bands = max(1, round((header.lowpass - header.highpass) / _BAND_WIDTH))
        self.edges_ = np.linspace(header.highpass, header.lowpass, n_bands + 1)
        self.filters_ = [CSP(self.n_filters).fit(band, y) for band in self._split(X)]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the features, shape (n_epochs, n_bands * n_filters)."""
        pairs = zip(self.filters_, self._split(X), strict=True)
        return np.hstack([csp.transform(band) for csp, band in pairs])

    def _split(self, X: Any) -> list[np.ndarray]:
        waves = fft.dct(np.asarray(X), norm="ortho")
        edges = np.ceil(self.edges_ * 2 * X.shape[-1] / X.trials.header.sfreq).astype(int).clip(1)
        return [_shrink(waves[..., a:b] @ waves[..., a:b].mT) for a, b in pairwise(edges)]


class FlickerCorrelations(TransformerMixin, BaseEstimator):
    """Give a TrialArray's two largest canonical correlations with each class's flicker.

    The sines are at the flicker's frequency and its double.

    Parameters
    ----------
    freqs : sequence of float | None
        In Hz. None finds each class's likeliest frequency from the training trials.
    """

    def __init__(self, freqs: Sequence[float] | None = None) -> None:
        self.freqs = freqs

    def fit(self, X: Any, y: Any) -> Self:
        """Find the frequencies."""
        header = X.trials.header
        band = (max(header.highpass, _SLOWEST_FLICKER), min(header.lowpass, _FASTEST_HARMONIC))
        if self.freqs is None:
            self.freqs_ = search_flicker(np.asarray(X), np.asarray(y), header.sfreq, band, None)[0]
        else:
            self.freqs_ = np.asarray(self.freqs, float)
        return self

    @property
    def known_params_(self) -> dict[str, Any]:
        """What a refit on fewer channels may take as given."""
        return {"freqs": self.freqs_}

    def transform(self, X: Any) -> np.ndarray:
        """Give the features, shape (n_epochs, 2 * n_freqs); half as many for one channel."""
        times = np.arange(X.shape[-1]) / X.trials.header.sfreq
        phases = 2 * np.pi * times[:, None] * np.outer(self.freqs_, [1, 2])[:, None]
        sines = np.linalg.qr(np.dstack([np.sin(phases), np.cos(phases)])).Q
        white = invsqrtm(estimate_covariances(X) * len(times)) @ np.asarray(X)
        return np.linalg.svdvals(white[:, None] @ sines)[..., :2].reshape(len(X), -1)
