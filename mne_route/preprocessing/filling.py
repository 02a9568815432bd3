"""Fill missing channels from the others, at full rank.

Regression alone leaves a filled channel inside the span of the rest, which breaks every
covariance model. So the part that regression cannot know is added too, as noise with the right
covariance. The noise is the trial's own whitened signal, scrambled: it differs between trials,
follows their unit and spectrum, and needs no random state.
"""

from itertools import pairwise

import numpy as np
from scipy.fft import dct, idct, prev_fast_len

from ..gate import Trials
from ..gate.levels import is_full_rank

_BAND_EDGES = np.array([0, 2, 4, 8, 13, 20, 30, 45, 70, np.inf])
_ENOUGH_SAMPLES = 2**17
# The least eigenvalue of a correlation matrix of full rank, and the noise that lifts it.
_LEAST_EIGENVALUE, _RANK_NOISE = 1e-7, 3e-3


def _band_slices(n_times: int, sfreq: float) -> list[slice]:
    # From coefficient 1: offsets say nothing about other channels.
    edges = np.clip(np.ceil(_BAND_EDGES * 2 * n_times / sfreq), 1, n_times).astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def fit_band_covariances(trials: Trials) -> np.ndarray:
    """Estimate the channels' covariance in each band, shape (n_bands, n_channels, n_channels)."""
    n_epochs, n_channels = trials.mask.shape
    n_times = prev_fast_len(trials.data.shape[-1], real=True)
    spread = np.arange(0, n_epochs, max(1, n_epochs * n_times // _ENOUGH_SAMPLES))
    chosen = np.union1d(spread, trials.mask.argmax(0))
    bands = _band_slices(n_times, trials.header.sfreq)
    sums = np.zeros((len(bands), n_channels, n_channels))
    for index in chosen:
        coefficients = dct(trials.data[index, :, :n_times].astype(float), norm="ortho")
        for total, band in zip(sums, bands, strict=True):
            part = coefficients[:, band]
            # Equal weight for each trial, so that one artifact cannot dominate.
            if energy := np.vdot(part, part):
                total += part @ part.T * (trials.mask[index].sum() / energy)
    present = trials.mask[chosen].astype(float)
    values, vectors = np.linalg.eigh(sums / np.maximum(present.T @ present, 1))
    # Pairwise estimates need not be positive definite; their error sets the floor.
    floor = np.maximum(-values[:, :1], 0)
    covariances = vectors * np.maximum(values, floor)[:, None] @ vectors.mT
    n_samples = np.array([len(chosen) * (band.stop - band.start) for band in bands])
    loading = 1e-4 + 0.02 * n_channels / (n_channels + n_samples)
    variances = np.diagonal(covariances, axis1=1, axis2=2) + 1e-12
    return covariances + (loading[:, None] * variances)[..., None] * np.eye(n_channels)


def fill_missing(trials: Trials, covariances: np.ndarray) -> np.ndarray:
    """Return a copy of the samples, in double precision, with every missing channel filled."""
    filled = trials.data.astype(float)
    if trials.mask.all():
        return filled
    n_times = filled.shape[-1]
    bands = _band_slices(n_times, trials.header.sfreq)
    masks, mask_of_trial = np.unique(trials.mask, axis=0, return_inverse=True)
    for number, mask in enumerate(masks):
        present, missing = np.flatnonzero(mask), np.flatnonzero(~mask)
        if not len(missing):
            continue
        order, n_present = np.concatenate([present, missing]), len(present)
        factors = np.linalg.cholesky(covariances[:, order[:, None], order])
        whiteners = np.linalg.inv(factors[:, :n_present, :n_present])
        scramble = np.random.default_rng(0)
        donors = scramble.integers(n_present, size=(len(missing), n_times))
        signs = scramble.choice([-1.0, 1.0], size=donors.shape)
        for index in np.flatnonzero(mask_of_trial == number):
            white = dct(filled[index, present], norm="ortho")
            for band, whitener in zip(bands, whiteners, strict=True):
                white[:, band] = whitener @ white[:, band]
            sources = np.vstack([white, signs * np.take_along_axis(white, donors, axis=0)])
            estimate = np.zeros(donors.shape)
            for band, factor in zip(bands, factors, strict=True):
                estimate[:, band] = factor[n_present:] @ sources[:, band]
            filled[index, missing] = idct(estimate, norm="ortho")
    return filled


def restore_rank(data: np.ndarray) -> np.ndarray:
    """Add faint noise, in place, to each trial in which a channel is a sum of others."""
    noise = None
    for trial in data:
        centred = trial - trial.mean(1, keepdims=True)
        covariance = centred @ centred.T / trial.shape[1]
        if not is_full_rank(covariance, _LEAST_EIGENVALUE):
            if noise is None:
                noise = _RANK_NOISE * np.random.default_rng(0).standard_normal(trial.shape)
            trial += np.sqrt(covariance.diagonal())[:, None] * noise
    return data
