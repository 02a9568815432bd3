"""Find loose electrodes in a live stream."""

import numpy as np
from numpy.typing import ArrayLike

from ..preprocessing.loose_electrodes import check_settings, find_loose

_STEP_SECONDS = 0.1
_HOLD_SECONDS = 0.3


class StreamingDetector:
    """Tell, sample by sample, which channels can be trusted.

    Ten times a second, counted in samples, it gives the last half second the tests of
    :class:`~mne_route.LooseElectrodeDetector`. A channel returns within a second of recovering.
    It needs no fit, and its output does not depend on how the stream was cut.

    Parameters
    ----------
    n_channels : int
    sfreq : float
        In Hz.
    tolerance : float
        Scales the thresholds for hum, noise and jumps. Above 1, fewer channels are flagged.
    """

    def __init__(self, n_channels: int, sfreq: float, tolerance: float = 1.0) -> None:
        self.sfreq, self.tolerance = sfreq, tolerance
        self._recent = np.zeros((n_channels, check_settings(sfreq, tolerance)))
        self._step, self._hold = int(_STEP_SECONDS * sfreq), int(_HOLD_SECONDS * sfreq)
        self.reset()

    def reset(self) -> None:
        """Forget the stream so far."""
        self._n_seen = 0
        self._returns_at = np.zeros(len(self._recent), int)

    def push(self, chunk: ArrayLike) -> np.ndarray:
        """Take new samples.

        Parameters
        ----------
        chunk : array, shape (n_channels, n_samples)
            Unfiltered, in any unit.

        Returns
        -------
        mask : ndarray of bool, shape (n_channels, n_samples)
            False where a channel was known to be loose, or is not finite. It suits
            :meth:`StreamingDenoiser.push`.
        """
        samples, (n_channels, size) = np.asarray(chunk, dtype=float), self._recent.shape
        if samples.ndim != 2 or len(samples) != n_channels:
            raise ValueError(
                f"A chunk must have shape ({n_channels}, n_samples), got {samples.shape}."
            )
        mask, done = np.isfinite(samples), 0
        while done < samples.shape[1]:
            part = samples[:, done : done + self._step - self._n_seen % self._step]
            count = part.shape[1]
            self._recent = np.concatenate([self._recent[:, count:], part], axis=1)
            positions = self._n_seen + np.arange(count)
            trusted = positions >= self._returns_at[:, None]
            self._n_seen += count
            if self._n_seen % self._step == 0 and self._n_seen >= size:
                loose = find_loose(self._recent, self.sfreq, self.tolerance)
                self._returns_at[loose] = self._n_seen + self._hold
                trusted[loose, -1] = False
            mask[:, done : done + count] &= trusted
            done += count
        return mask

    def judge_span(self, samples: np.ndarray, mask: np.ndarray, stop: int) -> np.ndarray:
        """Tell which channels were good throughout a span of the stream.

        Parameters
        ----------
        samples, mask : ndarray, shape (n_channels, n_times)
            What :meth:`push` took and gave.
        stop : int
            How many samples the stream had had by the span's end.

        Returns
        -------
        good : ndarray of bool, shape (n_channels,)
        """
        size = self._recent.shape[1]
        # The first flags are about the time before the span, and the last may be yet to come.
        n_stale = min(size // 2 + self._hold, mask.shape[1]) - 1
        good = np.logical_and.reduce(mask[:, n_stale:], axis=1)
        if stop % self._step:
            good &= ~find_loose(samples[:, -size:], self.sfreq, self.tolerance)
        return good
