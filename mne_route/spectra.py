"""Frequency bands, band-pass filters and band power."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage, signal

RHYTHMS = {"theta": (4.0, 8.0), "mu": (8.0, 13.0), "beta": (13.0, 30.0), "gamma": (30.0, 45.0)}

# Levels against the band's typical one, in dB: a stop band, and the edge of a pass band.
_EMPTY_DB, _EDGE_DB = -25.0, -5.0


def design_band_pass(sfreq: float, l_freq: float | None, h_freq: float | None) -> np.ndarray:
    """Design a fourth-order Butterworth filter, as second-order sections; None is no edge."""
    edges = [edge for edge in (l_freq or None, h_freq) if edge is not None]
    if not 0 < edges[0] <= edges[-1] < sfreq / 2 or l_freq == h_freq:
        raise ValueError(
            f"Need 0 < l_freq < h_freq < {sfreq / 2:g} Hz (half the sampling rate), got "
            f"l_freq={l_freq} and h_freq={h_freq}."
        )
    if len(edges) == 2:
        return signal.butter(4, edges, "bandpass", fs=sfreq, output="sos")
    return signal.butter(4, edges[0], "highpass" if l_freq else "lowpass", fs=sfreq, output="sos")


def band_pass(
    data: np.ndarray, sfreq: float, l_freq: float | None, h_freq: float | None
) -> np.ndarray:
    """Filter the last axis forwards and backwards, so that nothing is delayed."""
    if not l_freq and h_freq is None:
        return data
    sections, padding = design_band_pass(sfreq, l_freq, h_freq), min(data.shape[-1] - 1, int(sfreq))
    filtered = np.empty(data.shape)
    step = max(1, 2**20 // data[0].size)
    for start in range(0, len(data), step):
        part = slice(start, start + step)
        filtered[part] = signal.sosfiltfilt(sections, data[part], padlen=padding)
    return filtered


def power_spectrum(data: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Give frequencies (n_freqs,) and Welch densities (..., n_freqs), from 2 s segments."""
    return signal.welch(data, sfreq, nperseg=min(data.shape[-1], round(2 * sfreq)))


def band_power(
    data: np.ndarray, sfreq: float, bands: Mapping[str, tuple[float, float]]
) -> np.ndarray:
    """Integrate the spectrum of ``(..., n_times)`` over each band, giving ``(..., n_bands)``."""
    freqs, density = power_spectrum(data, sfreq)
    inside = np.array([(low <= freqs) & (freqs < high) for low, high in bands.values()])
    for (name, edges), bins in zip(bands.items(), inside, strict=True):
        if not bins.any():
            raise ValueError(
                f"Band {name!r} {edges} holds no frequency of {data.shape[-1] / sfreq:.3g} s "
                f"trials at {sfreq:g} Hz. Use other bands or longer trials."
            )
    return density @ inside.T * freqs[1]


def find_occupied(freqs: np.ndarray, density: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    """Tell which frequencies of a band hold signal, and were not filtered away.

    Parameters
    ----------
    freqs, density : ndarray, shape (n_freqs,)
    band : tuple of float
        In Hz.

    Returns
    -------
    occupied : ndarray of bool, shape (n_freqs,)
        False outside the band, in stop bands, and on the slopes that lead down to them.
    """
    # Weighting by frequency levels the 1/f background, which gives way to white noise higher up.
    level = 10 * np.log10(np.maximum(density * np.minimum(freqs, 40), np.finfo(float).tiny))
    inside = (band[0] <= freqs) & (freqs <= band[1])
    # Anchored to a plateau 3 Hz wide, so that neither hum nor a sharp rhythm sets the scale.
    width = 2 * round(1.5 / freqs[1]) + 1
    plateau = ndimage.minimum_filter1d(level, width)[inside].max()
    typical = np.median(level[inside & (level > plateau + _EMPTY_DB)])
    empty = (level < typical + _EMPTY_DB) & (freqs > 0)
    return inside & ~ndimage.binary_propagation(empty, mask=level < typical + _EDGE_DB)
