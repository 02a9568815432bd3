"""Clean a live stream at a fixed delay."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..denoising import BandRouteDenoiser
from ..denoising.running import min_samples, route

_DELAY_SECONDS = 0.25
_STEP_SECONDS = 0.1
_FADE_SECONDS = 0.04
_CONTEXT_SECONDS = 4.0


class StreamingDenoiser:
    """Clean chunks of any size; the output does not depend on how the stream was cut.

    Ten times a second, counted in samples, the network reads the last four seconds and decides the
    next samples to leave. Memory does not grow.

    Parameters
    ----------
    denoiser : BandRouteDenoiser
        Fitted, on any trials with the stream's channels and rate.

    Attributes
    ----------
    ch_names : list of str
        The rows of a chunk: the denoiser's ``ch_names_``.
    sfreq : float
        In Hz.
    delay : float
        How far the output lags the input, in seconds; at most 0.25.
    n_delay : int
        The same in samples.
    """

    def __init__(self, denoiser: BandRouteDenoiser) -> None:
        check_is_fitted(denoiser)
        self.ch_names, self.sfreq = denoiser.ch_names_, denoiser.layout_.header.sfreq
        self.n_delay = int(_DELAY_SECONDS * self.sfreq)
        self.delay = self.n_delay / self.sfreq
        self._network = denoiser.get_network(self.sfreq)
        self._step = int(_STEP_SECONDS * self.sfreq)
        self._fade = np.linspace(0, 1, int(_FADE_SECONDS * self.sfreq) + 2)[1:-1]
        self.reset()

    def reset(self) -> None:
        """Forget the stream so far, as after a pause in it."""
        n_channels = len(self.ch_names)
        # The last step's columns fill up as samples arrive; the rest is the past.
        self._samples = np.zeros((n_channels, round(_CONTEXT_SECONDS * self.sfreq)))
        self._usable = np.zeros(self._samples.shape, bool)
        self._removed = np.zeros((n_channels, self._step + len(self._fade)))
        self._n_arrived = 0
        self._started = False

    def push(self, chunk: ArrayLike, mask: ArrayLike | None = None) -> np.ndarray:
        """Take new samples, and give as many cleaned ones from ``delay`` seconds earlier.

        Parameters
        ----------
        chunk : array, shape (n_channels, n_samples)
            In any unit, with any offset.
        mask : array of bool, shape (n_channels,) | (n_channels, n_samples) | None
            False where a channel is missing. Such samples, and those that are not finite, are not
            read, and come back as they were.

        Returns
        -------
        cleaned : ndarray, shape (n_channels, n_samples)
            The first ``n_delay`` samples of a stream repeat its first one.
        """
        samples, usable = self._read(chunk, mask)
        if samples.size and not self._started:
            self._samples[:], self._started = samples[:, :1], True
        cleaned, done = np.empty_like(samples), 0
        while done < samples.shape[1]:
            n_taken = min(self._step - self._n_arrived, samples.shape[1] - done)
            taken = slice(done, done + n_taken)
            cleaned[:, taken] = self._advance(samples[:, taken], usable[:, taken])
            done += n_taken
        return cleaned

    def _read(self, chunk: ArrayLike, mask: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        samples, n_channels = np.asarray(chunk, dtype=float), len(self.ch_names)
        if samples.ndim != 2 or len(samples) != n_channels:
            raise ValueError(
                f"A chunk must have shape (n_channels, n_samples) = ({n_channels}, n_samples), "
                f"with rows in the order of ch_names; got {samples.shape}."
            )
        usable = np.isfinite(samples)
        if mask is not None:
            present = np.asarray(mask, dtype=bool)
            if present.shape not in ((n_channels,), samples.shape):
                raise ValueError(
                    f"mask must have shape ({n_channels},) or {samples.shape}, got {present.shape}."
                )
            usable &= present[:, None] if present.ndim == 1 else present
        return samples, usable

    def _advance(self, samples: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Exchange samples that do not pass the end of the present step."""
        place = np.arange(self._n_arrived, self._n_arrived + samples.shape[1])
        arriving = place - self._step
        self._samples[:, arriving], self._usable[:, arriving] = samples, usable
        leaving = arriving - self.n_delay
        cleaned = self._samples[:, leaving] - self._removed[:, place] * self._usable[:, leaving]
        self._n_arrived += len(place)
        if self._n_arrived == self._step:
            earlier, self._removed = self._removed[:, self._step :], self._estimate()
            start = self._removed[:, : len(self._fade)]
            start += (1 - self._fade) * (earlier - start)
            self._samples = np.roll(self._samples, -self._step, axis=1)
            self._usable = np.roll(self._usable, -self._step, axis=1)
            self._n_arrived = 0
        return cleaned

    def _estimate(self) -> np.ndarray:
        """Estimate the artifact in the samples that leave next."""
        unbroken = np.logical_and.accumulate(self._usable[:, ::-1], axis=1).sum(1)
        ready = np.sort(unbroken[unbroken >= min_samples(self.sfreq)])
        if not len(ready):
            return np.zeros_like(self._removed)
        # After a gap, look back only as far as half of the live channels reach.
        n_context = ready[len(ready) // 2]
        removed, _ = route(
            self._network, self._samples[None, :, -n_context:], unbroken >= n_context
        )
        return removed[0, :, -self.n_delay :][:, : self._removed.shape[1]].astype(float)
