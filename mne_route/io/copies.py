"""Find files that hold one recording twice, even after filtering, cleaning or conversion.

The ripple in a trial's spectrum is an accident of that trial, and no filter, unit, reference or
order of channels changes it much. Two files are copies if consecutive trials share their ripple.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from .cutting import FileTrials

_BAND, _LONGEST = (1, 45), 8.0
# Frequencies, over all trials of the longest run that is compared; and runs tried from a file.
_EVIDENCE, _PROBES = 3000, 8
# In standard errors. Unrelated real recordings reach 7.
_THRESHOLD = 10


def find_copies(files: Sequence[FileTrials], picks: Sequence[np.ndarray]) -> list[tuple[int, int]]:
    """List the pairs of files, by their indices, that share trials."""
    if len(files) < 2:
        return []
    tmin = max(file.epochs.tmin for file in files)
    duration = min(_LONGEST, *(file.epochs.tmax - tmin for file in files))
    top = min(_BAND[1], *(file.epochs.info["sfreq"] / 2 for file in files))
    bins = slice(math.ceil(_BAND[0] * duration), int(top * duration))
    if bins.stop - bins.start < 4:
        return []
    ripples = [
        _measure_ripple(file, own, tmin, duration, bins)
        for file, own in zip(files, picks, strict=True)
    ]
    every, owner = np.concatenate(ripples), np.repeat(range(len(files)), list(map(len, ripples)))
    pairs = {
        (min(index, other), max(index, other))
        for index, own in enumerate(ripples)
        for other in _match(own, every, owner)
    }
    return sorted(pair for pair in pairs if pair[0] != pair[1])


def _match(own: np.ndarray, every: np.ndarray, owner: np.ndarray) -> set[int]:
    """Find the files in which a run of ``own`` trials recurs.

    Runs of every length are tried: rejected trials leave only short ones in step, and a narrow
    filter needs long ones.
    """
    longest = min(len(own), math.ceil(_EVIDENCE / own.shape[1]))
    starts = np.unique(np.linspace(0, len(own) - longest, _PROBES).astype(int))
    # Trials that overlap repeat each other, so their agreement counts for less.
    echoes = [np.vdot(own[lag:], own[:-lag]) / (np.vdot(own, own) + 1e-12) for lag in range(1, 17)]
    threshold = _THRESHOLD**2 * (1 + 2 * np.square(echoes).sum())
    sums, variances = np.zeros((2, len(starts), len(every)), np.float32)
    squares, found = every**2, set()
    for shift in range(longest):
        count, step = len(every) - shift, own[starts + shift]
        sums = sums[:, :count] + step @ every[shift:].T
        variances = variances[:, :count] + step**2 @ squares[shift:].T
        is_match = (sums * abs(sums) > threshold * variances).any(0)
        found.update(owner[shift:][is_match & (owner[:count] == owner[shift:])].tolist())
    return found


def _measure_ripple(
    file: FileTrials, picks: np.ndarray, tmin: float, duration: float, bins: slice
) -> np.ndarray:
    """Give the curvature of each trial's log spectrum, shape (n_epochs, n_bins - 2)."""
    sfreq = file.epochs.info["sfreq"]
    first, length = round((tmin - file.epochs.tmin) * sfreq), round(duration * sfreq)
    picks = picks[~np.isin(file.epochs.ch_names, file.epochs.info["bads"])[picks]]
    taper, rows = np.sin(np.linspace(0, np.pi, length)), []
    for trial in file.epochs.get_data(copy=False):
        trial = trial[picks, first : first + length]
        steps = np.diff(trial[np.isfinite(trial).all(1)], axis=1, prepend=np.nan)
        spectra = fft.rfft(np.nan_to_num(steps) * taper)[:, bins]
        if len(spectra) > 2:
            spectra -= spectra.mean(0)
        power = abs(spectra) ** 2
        # What lies far below a channel's mean is a filter's stop band.
        power += 1e-3 * power.mean(1, keepdims=True) + 1e-300
        rows.append(np.log(power).sum(0) / math.sqrt(max(len(power), 1)))
    ripple = np.diff(rows, 2)
    # What all trials share, such as mains and flicker, says nothing.
    if len(ripple) > 2:
        ripple -= ripple.mean(0)
    return np.tanh(ripple / (ripple.std() + 1e-12)).astype(np.float32)
