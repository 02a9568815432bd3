"""From samples to the Fourier coefficients that every feature and network starts from."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.fft import next_fast_len
from scipy.signal.windows import tukey
from torch import Tensor, nn

CHUNK_SAMPLES = 2**19
_RAMP_SECONDS, _TRANSIENT_RAMP_SECONDS = 0.125, 0.02
_MAX_MATRIX = 2**23


class BandSpectrum(nn.Module):
    """The Fourier coefficients of the fitted band, free of offset, drift and unit.

    Parameters
    ----------
    n_times : int
    sfreq : float
    band : tuple of float
        In Hz.
    transient : bool
        Whether a trial's ends and its slope may hold the response. They are then kept, if the band
        reaches down to the lowest coefficient.

    Attributes
    ----------
    freqs : Tensor, shape (n_freqs,)
    gain : Tensor, shape (n_freqs,)
        Set at fit: zero where the training data were empty, elsewhere the inverse of their scale.
    """

    freqs: Tensor
    gain: Tensor
    taper: Tensor
    trends: Tensor
    matrix: Tensor | None

    def __init__(
        self, n_times: int, sfreq: float, band: Sequence[float], transient: bool = False
    ) -> None:
        super().__init__()
        self.n_times, self.seconds = n_times, n_times / sfreq
        low, high = (edge * self.seconds for edge in band)
        self.bins = slice(math.ceil(low - 1e-6), int(high + 1e-6) + 1)
        freqs = torch.arange(n_times // 2 + 1)[self.bins] / self.seconds
        whole = transient and self.bins.start <= 1
        ramp = _TRANSIENT_RAMP_SECONDS if whole else _RAMP_SECONDS
        # The taper keeps drift and hum, which the training data may have lacked, out of the band.
        taper = torch.tensor(tukey(n_times, min(2 * ramp / self.seconds, 0.5))).float()
        trends = torch.stack([torch.ones(n_times), torch.linspace(-1, 1, n_times)])[: 2 - whole]
        self.register_buffer("gain", torch.ones(len(freqs)))
        self.register_buffer("freqs", freqs, persistent=False)
        self.register_buffer("taper", taper, persistent=False)
        self.register_buffer("trends", trends / trends.norm(dim=1, keepdim=True), persistent=False)
        # MNE's trials hold both ends, so their length often has a large prime factor. An FFT is
        # then slower than a product with the band's own waves.
        is_awkward = next_fast_len(n_times) > n_times and 2 * n_times * len(freqs) <= _MAX_MATRIX
        self.register_buffer("matrix", self._make_matrix() if is_awkward else None, False)

    def _make_matrix(self) -> Tensor:
        """Give the map from samples to each coefficient's real and imaginary part."""
        steps, trends = np.arange(self.n_times), self.trends.double().numpy()
        circle = np.exp(-2j * np.pi * steps / self.n_times)
        waves = circle[np.outer(steps, steps[self.bins][: len(self.freqs)]) % self.n_times]
        waves = waves.view(float) * self.taper.numpy()[:, None]
        return torch.tensor(waves - trends.T @ (trends @ waves), dtype=torch.float32)

    def forward(self, x: Tensor) -> Tensor:
        """Map ``(batch, n_channels, n_times)`` to complex ``(batch, n_channels, n_freqs)``."""
        if self.matrix is not None:
            return torch.view_as_complex((x @ self.matrix).unflatten(-1, (-1, 2))) * self.gain
        trends = self.trends
        level = (x - nn.functional.linear(x, trends) @ trends) * self.taper
        return torch.fft.rfft(level)[..., self.bins] * self.gain

    def transform(self, data: np.ndarray) -> Tensor:
        """Do the same for an array of any size and type."""
        return torch.cat([self(x) for _, x in to_chunks(data)])


def synthesise(spectrum: Tensor, first_bin: int, n_freqs: int, n_samples: int) -> Tensor:
    """Turn the lowest of a band's ``n_freqs`` coefficients into signal, shape (..., n_samples)."""
    whole = nn.functional.pad(spectrum, (first_bin, 0))
    return torch.fft.irfft(whole, n_samples, norm="forward") / math.sqrt(2 * n_freqs)


def select(points: Tensor, intervals: Any) -> Tensor:
    """Mark the points in each interval, shape (n_intervals, n_points); at least the nearest."""
    edges = torch.tensor(list(intervals), dtype=points.dtype)
    distance = torch.maximum(edges[:, :1] - points, points - edges[:, 1:]).clamp_min(1e-4)
    return (distance == distance.amin(1, keepdim=True)).float()


def count_chunk_trials(n_features: int) -> int:
    """Give how many trials to encode at once: larger arrays cost more to allocate than to fill."""
    return max(6, min(256, CHUNK_SAMPLES // n_features))


def to_chunks(data: np.ndarray) -> Iterator[tuple[slice, Tensor]]:
    """Yield ``(n_epochs, n_channels, n_times)`` data in single precision, in chunks."""
    n_channels, n_times = data.shape[1:]
    step = max(1, CHUNK_SAMPLES // (n_channels * n_times))
    step = min(step, max(8, CHUNK_SAMPLES // (4 * n_channels**2)))
    for start in range(0, len(data), step):
        part = data[start : start + step]
        # Offsets go first, since single precision cannot hold them and the signal too.
        level = np.subtract(part, part[..., :1], out=np.empty(part.shape, np.float32))
        yield slice(start, start + step), torch.from_numpy(level)
