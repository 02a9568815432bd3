"""EEGdenoiseNet's recipe and metrics (Zhang et al., 2021, J. Neural Eng. 18, 056057)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import periodogram
from sklearn.utils import check_random_state

#: The recipe's ten noise levels. Each is 10 log10 of a ratio of amplitudes, so half the power SNR.
LEVELS = tuple(range(-7, 3))


def _rms(x: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(x**2, axis=-1))


def _segments(*arrays: ArrayLike) -> list[np.ndarray]:
    segments = [np.asarray(array, dtype=float) for array in arrays]
    if len({array.shape for array in segments}) > 1:
        raise ValueError(f"The segments' shapes differ: {[array.shape for array in segments]}.")
    return segments


def mix_at_level(clean: ArrayLike, artifact: ArrayLike, level: ArrayLike) -> np.ndarray:
    """Add an artifact, scaled so that ``10 log10(RMS clean / RMS artifact)`` is ``level``.

    Parameters
    ----------
    clean, artifact : array, shape (..., n_times)
        Segments.
    level : float | array, shape (...)
        One level for all, or one for each segment.

    Returns
    -------
    noisy : array, shape (..., n_times)
    """
    clean, artifact = _segments(clean, artifact)
    if not np.all(_rms(artifact) > 0):
        raise ValueError("An artifact segment is all zeros or holds NaN, so it cannot be scaled.")
    gain = _rms(clean) / _rms(artifact) / 10 ** (np.asarray(level) / 10)
    return clean + gain[..., None] * artifact


def make_eegdenoisenet_splits(
    clean: ArrayLike,
    artifact: ArrayLike,
    *,
    shares: Sequence[float] = (0.8, 0.1, 0.1),
    levels: Sequence[float] = LEVELS,
    random_state: Any = None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split two pools, and then mix each part at every level.

    Splitting comes first, so no segment of a test pair is in a training pair.

    Parameters
    ----------
    clean, artifact : array, shape (n_segments, n_times)
        The pools. Within a part, the smaller is repeated to match the larger.
    shares : sequence of float
        The parts' relative sizes; by default training, validation and test.
    levels : sequence of float
        See :func:`mix_at_level`.
    random_state : int | numpy.random.RandomState | None
        Decides the split and the pairing.

    Returns
    -------
    parts : list of (noisy, clean)
        Arrays of shape ``(n_levels * n_pairs, n_times)``, one level after another.
    """
    rng = check_random_state(random_state)
    cuts = np.cumsum(shares)[:-1] / np.sum(shares)
    pools = [rng.permutation(np.asarray(pool, dtype=float)) for pool in (clean, artifact)]
    parts = []
    for pair in zip(
        *(np.split(p, np.round(cuts * len(p)).astype(int)) for p in pools), strict=True
    ):
        if min(map(len, pair)) == 0:
            raise ValueError(f"Pools of {[len(p) for p in pools]} segments are too few to split.")
        order = np.arange(max(map(len, pair)))
        targets, noise = (pool[order % len(pool)] for pool in pair)
        noisy = np.concatenate([mix_at_level(targets, noise, level) for level in levels])
        parts.append((noisy, np.tile(targets, (len(levels), 1))))
    return parts


def denoising_scores(denoised: ArrayLike, clean: ArrayLike, noisy: ArrayLike) -> dict[str, float]:
    """Score each segment, and average.

    Parameters
    ----------
    denoised, clean, noisy : array, shape (..., n_times)
        A method's output, the truth, and the method's input.

    Returns
    -------
    scores : dict
        ``"rrmse_temporal"`` is the error's RMS over the truth's, and ``"rrmse_spectral"`` the same
        for their periodograms. ``"correlation"`` is Pearson's. ``"snr_gain"`` is the fall in the
        error's power, in dB.
    """
    denoised, clean, noisy = _segments(denoised, clean, noisy)
    spectrum, true_spectrum = (periodogram(x, detrend=False)[1] for x in (denoised, clean))
    first, second = (x - x.mean(-1, keepdims=True) for x in (denoised, clean))
    scores = {
        "rrmse_temporal": _rms(denoised - clean) / _rms(clean),
        "rrmse_spectral": _rms(spectrum - true_spectrum) / _rms(true_spectrum),
        "correlation": np.mean(first * second, axis=-1) / (_rms(first) * _rms(second)),
        "snr_gain": 20 * np.log10(_rms(noisy - clean) / _rms(denoised - clean)),
    }
    return {name: float(np.mean(values)) for name, values in scores.items()}
