"""Find loose electrodes without labels, by comparing the channels half a second at a time.

No level is learnt or absolute, so the verdict holds in any unit, band and day.
"""

from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any

import mne
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg

from ..gate import SHORTEST_TRIAL, Trials, fill_doc
from .base import GatedTransformer

WINDOW_SECONDS = 0.5
_MIN_SFREQ = 50.0
# In Hz. The noise band lies above blinks and below mains.
_SLOW, _NOISE, _MAINS, _WHOLE = (1, 13), (13, 41), (45, 65), (1, 65)
_STUCK_SECONDS, _CLIPPED_SHARE = 0.08, 0.25
_STEP_SECONDS = 1 / 160
# Amplitudes, as multiples of the cap's typical one.
_QUIET, _SILENT = 1 / 6, 1 / 40
_NOISY, _NOISY_SHARED = 4.5, 16.0
_HUMMING, _DROWNED = 2.2, 1.2
_JUMP = 8.0
# White noise stays below this ratio of the slow band's power to the noise band's.
_WHITE_SLOW = 0.15
# Muscle reaches the mains band too, but puts less than this share into pure tones.
_TONAL_SHARE = 0.4
_TINY = 1e-30


@fill_doc
class LooseElectrodeDetector(GatedTransformer):
    """Treat as missing, trial by trial, the electrodes that have come loose.

    An electrode is loose when it is flat, at the rail, drowned in hum or noise, or jumping.
    Blinks are not faults. Put this step first, and give it unfiltered trials if you can.

    Parameters
    ----------
    tolerance : float
        Scales the thresholds for hum, noise and jumps. Above 1, fewer channels are flagged.
    %(input)s

    Attributes
    ----------
    band_covariances_ : ndarray, shape (n_bands, n_channels, n_channels)
        From which missing channels are filled.

    See Also
    --------
    mne_route.deploy.StreamingDetector : The same tests on a live stream.

    Notes
    -----
    Each half second is compared with the cap's typical level in that same half second, which
    favours channels that look like EEG, and so holds when most of a cap is loose. Nothing is
    learnt. A trial in which every channel fails is left as it is.

    Flat
        Unchanged for 80 ms. Or, in 13-41 Hz, white noise under a sixth of the typical amplitude,
        or anything under a fortieth.
    At the rail
        A quarter of the samples at the channel's own extremes.
    Noise
        In 13-41 Hz, 4.5 times the typical amplitude in the part that no other channel shares, or
        16 times in all. Noise only as strong as the EEG is mostly missed.
    Hum
        A tone at 50 or 60 Hz, 2.2 times the typical hum and 1.2 times the typical whole signal.
    Jumps
        A step within 6 ms that is 8 times the mean step, or twice that if other channels step too.
    """

    def __init__(
        self,
        tolerance: float = 1.0,
        *,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
    ) -> None:
        self.tolerance = tolerance
        self.picks = picks
        self.sfreq = sfreq
        self.info = info

    def get_mask(self, X: Any) -> np.ndarray:
        """Tell which of ``ch_names_`` are neither loose nor missing in each trial.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)

        Returns
        -------
        mask : ndarray of bool, shape (n_epochs, n_channels)
        """
        return self._process(self._conform(X, shortest=SHORTEST_TRIAL)).mask

    def _process(self, trials: Trials) -> Trials:
        sfreq, n_times = trials.header.sfreq, trials.data.shape[-1]
        size = check_settings(sfreq, self.tolerance)
        if n_times < size:
            raise ValueError(
                f"Finding loose electrodes takes trials of at least {WINDOW_SECONDS} s, got "
                f"{n_times / sfreq:.3g} s."
            )
        starts = np.linspace(0, n_times - size, -(-2 * (n_times - size) // size) + 1).astype(int)
        batches = np.array_split(starts, -(-len(starts) // 32))
        mask = trials.mask.copy()
        for trial, present in zip(trials.data, mask, strict=True):
            windows = sliding_window_view(trial[present], size, axis=1).swapaxes(0, 1)
            loose = np.vstack([find_loose(windows[b], sfreq, self.tolerance) for b in batches])
            # What strikes every channel is not an electrode's fault, and would leave no trial.
            if not loose.any(0).all():
                present[present] = ~loose.any(0)
        return replace(trials, data=trials.data * mask[..., None], mask=mask)


def check_settings(sfreq: float, tolerance: float) -> int:
    """Refuse what the detector cannot work with, and give its window's length in samples."""
    if not (isinstance(tolerance, Real) and tolerance > 0):
        raise ValueError(f"tolerance must be a positive number, got {tolerance!r}.")
    if not _MIN_SFREQ <= sfreq < np.inf:
        raise ValueError(f"Finding loose electrodes takes {_MIN_SFREQ:g} Hz or more, got {sfreq}.")
    return int(WINDOW_SECONDS * sfreq)


def find_loose(windows: np.ndarray, sfreq: float, tolerance: float = 1.0) -> np.ndarray:
    """Test windows of about half a second, each on its own.

    Parameters
    ----------
    windows : ndarray, shape (..., n_channels, n_times)
    sfreq : float
    tolerance : float
        As in :class:`LooseElectrodeDetector`.

    Returns
    -------
    loose : ndarray of bool, shape (..., n_channels)
    """
    windows = np.where(np.isfinite(windows).all(-1, keepdims=True), windows, 0.0)
    # Within -1 to 1, no unit makes a power overflow or sink below _TINY.
    windows = windows / np.maximum(abs(windows).max((-2, -1), keepdims=True), _TINY, dtype=float)
    slopes = np.diff(windows)
    dead = _is_stuck(slopes, sfreq) | _is_clipped(windows)
    steps, is_tonal = _take_steps(windows, sfreq)
    is_smooth = abs(steps).max(-1) < _JUMP * abs(steps).mean(-1)

    taper, bands, noise_bins = _plan_spectrum(slopes.shape[-1], sfreq)
    spectrum = fft.rfft((slopes - slopes.mean(-1, keepdims=True)) * taper)[..., : len(bands)]
    power = np.moveaxis((spectrum.real**2 + spectrum.imag**2) @ bands + _TINY, -1, 0)
    slow, noise, whole, hum, signal = power
    shared = _share_with_closest(spectrum[..., noise_bins].view(float))
    # EEG is shared between electrodes and mostly slow, which faults are not. Trusting the
    # channels accordingly finds the cap's typical level even when most of them are loose.
    trust = (~dead & is_smooth) * ((shared + 0.05) * slow / (slow + noise)) ** 3
    level = noise / _typical(noise, _to_weights(trust))
    # A dead input shows the amplifier's white noise; quiet EEG beside a loud channel does not.
    quiet = level < np.where(slow < _WHITE_SLOW * noise, _QUIET, _SILENT) ** 2
    unshared = np.maximum(1 - shared, (_NOISY / _NOISY_SHARED) ** 2)
    noisy = level * unshared > (_NOISY * tolerance) ** 2

    weights = _to_weights(trust * ((level > _QUIET**2) & ~noisy) * ((slow + noise) / whole) ** 2)
    limits = _HUMMING**2 * _typical(hum, weights), _DROWNED**2 * _typical(signal, weights)
    humming = (hum > np.maximum(*limits) * tolerance**2) & is_tonal
    jumping = _size_jumps(steps, weights) > _JUMP * tolerance
    return dead | quiet | noisy | humming | jumping


def _to_weights(trust: np.ndarray) -> np.ndarray:
    """Make trust sum to one. The best fifth of the live channels count alike, so none rules."""
    rank = np.count_nonzero(trust, axis=-1, keepdims=True) // 5
    capped = np.minimum(trust, np.take_along_axis(np.sort(trust), -1 - rank, -1)) + _TINY
    return capped / capped.sum(-1, keepdims=True)


def _typical(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the weighted geometric mean over the channels."""
    return np.exp((weights * np.log(levels + _TINY)).sum(-1, keepdims=True))


def _is_stuck(slopes: np.ndarray, sfreq: float) -> np.ndarray:
    n_moves, n_stuck = np.cumsum(slopes != 0, -1), max(8, int(_STUCK_SECONDS * sfreq))
    return (n_moves[..., n_stuck:] == n_moves[..., :-n_stuck]).any(-1)


def _is_clipped(windows: np.ndarray) -> np.ndarray:
    low, high = windows.min(-1, keepdims=True), windows.max(-1, keepdims=True)
    return ((windows == low) | (windows == high)).mean(-1) > _CLIPPED_SHARE


@lru_cache(maxsize=8)
def _plan_spectrum(n_slopes: int, sfreq: float) -> tuple[np.ndarray, np.ndarray, slice]:
    """Give the taper, the weights of five band powers, and the noise band's bins.

    Three powers are of the slopes, whose spectrum is about level. The last two, hum and the
    whole signal, are of the samples.
    """
    freqs = fft.rfftfreq(n_slopes, 1 / sfreq)
    freqs = freqs[freqs < _WHOLE[1]]
    slow, noise, mains, whole = (
        (low <= freqs) & (freqs < high) for low, high in (_SLOW, _NOISE, _MAINS, _WHOLE)
    )
    undo_slopes = np.sin(np.pi * freqs.clip(1) / sfreq) ** -2
    bands = np.column_stack([slow, noise, whole, mains * undo_slopes, whole * undo_slopes])
    return np.hanning(n_slopes), bands, slice(*np.searchsorted(freqs, _NOISE))


def _share_with_closest(signals: np.ndarray) -> np.ndarray:
    """Give each channel's largest squared correlation with another."""
    signals = signals / (np.linalg.norm(signals, axis=-1, keepdims=True) + _TINY)
    return ((signals @ signals.mT) ** 2 * (1 - np.eye(signals.shape[-2]))).max(-1)


def _take_steps(windows: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the changes over about 6 ms, free of hum, and whether hum made up much of them."""
    lag = max(1, round(_STEP_SECONDS * sfreq))
    steps = windows[..., lag:] - windows[..., :-lag]
    mains = _span_mains(steps.shape[-1], sfreq)
    tones = steps @ mains
    return steps - tones @ mains.T, np.vecdot(tones, tones) > _TONAL_SHARE * np.vecdot(steps, steps)


def _size_jumps(steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give each channel's largest step over its mean one, less what the whole cap did."""
    n_channels = steps.shape[-2]
    ranked = np.sort(steps, -2)
    second_lowest, middle, second_highest = (
        ranked.take([rank], -2, mode="clip") for rank in (1, n_channels // 2, n_channels - 2)
    )
    own, sizes = abs(steps - middle), abs(steps)
    # The eyes move several channels at once, so a step counts half unless it stands alone.
    alone = np.maximum(steps - second_highest, second_lowest - steps)
    peak = np.minimum(np.maximum(alone, own / 2), sizes).max(-1)
    # The floor is for small caps, in which a channel is often the median itself.
    mean = np.maximum(own.mean(-1), sizes.mean(-1) * (0.45 + 1 / n_channels))
    return peak / np.maximum(mean, _typical(mean, weights))


@lru_cache(maxsize=8)
def _span_mains(n_times: int, sfreq: float) -> np.ndarray:
    """Give an orthonormal basis, shape (n_times, 4 or fewer), of hum at 50 and 60 Hz."""
    return linalg.orth(np.exp(2j * np.pi / sfreq * np.outer(range(n_times), [50, 60])).view(float))
