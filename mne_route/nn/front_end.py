"""From samples to the features that both classifiers read."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from scipy.fft import next_fast_len
from scipy.signal.windows import tukey
from torch import Tensor, nn

from .views import CovarianceViews, WaveformViews

_RAMP_SECONDS = 0.125


class BandSpectrum(nn.Module):
    """The Fourier coefficients of the fitted band, free of offset, drift and unit.

    Parameters
    ----------
    n_times : int
    sfreq : float
    band : tuple of float
        In Hz.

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

    def __init__(self, n_times: int, sfreq: float, band: Sequence[float]) -> None:
        super().__init__()
        seconds = n_times / sfreq
        self.n_times = n_times
        self.bins = slice(math.ceil(band[0] * seconds - 1e-6), int(band[1] * seconds + 1e-6) + 1)
        freqs = torch.arange(n_times // 2 + 1)[self.bins] / seconds
        # The taper keeps drift and hum, which the training data may have lacked, out of the band.
        taper = torch.tensor(tukey(n_times, min(2 * _RAMP_SECONDS / seconds, 0.5))).float()
        trends = torch.stack([torch.ones(n_times), torch.linspace(-1, 1, n_times)])
        self.register_buffer("gain", torch.ones(len(freqs)))
        self.register_buffer("freqs", freqs, persistent=False)
        self.register_buffer("taper", taper, persistent=False)
        self.register_buffer("trends", trends / trends.norm(dim=1, keepdim=True), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Map ``(batch, n_channels, n_times)`` to complex ``(batch, n_channels, n_freqs)``."""
        trends = self.trends
        level = (x - nn.functional.linear(x, trends) @ trends) * self.taper
        return torch.fft.rfft(level)[..., self.bins] * self.gain

    def synthesise(self, spectrum: Tensor, n_samples: int) -> Tensor:
        """Turn coefficients back into ``n_samples`` of signal over the trial's duration."""
        whole = nn.functional.pad(spectrum, (self.bins.start, 0))
        return torch.fft.irfft(whole, n_samples, norm="forward") / math.sqrt(2 * len(self.freqs))


class FrontEnd(nn.Module):
    """Covariance views, slow waves and band power of a trial, under any mask.

    :meth:`summarise` does the work that no mask changes, so training does it once.

    Parameters
    ----------
    n_channels, n_times : int
    sfreq : float
    band : tuple of float
        All that is ever read, in Hz.
    rhythms : dict
        Name and edges of each band whose power is measured.
    bands : dict
        Name and edges of each band that is filtered out. The first is the main one.
    n_stacked : int
        The main band is also split in this many sub-bands.
    plain : dict
        The covariances of single bands: name, then band and window. A window is a start and a
        stop, as shares of the trial.
    stacked : dict
        Name and window of each joint covariance of the sub-bands.
    waves : dict
        Name and window of each piece of the slow waveform; each lasts as long as the first.
    wave_top : float
        The waveform's highest frequency, in Hz.
    """

    filters: Tensor
    plain_bands: Tensor
    plain_windows: Tensor
    stacked_windows: Tensor
    rhythm_weights: Tensor
    mean_power: Tensor

    def __init__(
        self,
        n_channels: int,
        n_times: int,
        sfreq: float,
        band: Sequence[float],
        rhythms: dict[str, Any],
        bands: dict[str, Any],
        n_stacked: int,
        plain: dict[str, Any],
        stacked: dict[str, Any],
        waves: dict[str, Any],
        wave_top: float,
    ) -> None:
        super().__init__()
        self.spectrum = BandSpectrum(n_times, sfreq, band)
        freqs = self.spectrum.freqs
        self.n_bands, self.has_stack = len(bands), bool(stacked)
        self.n_samples = next_fast_len(len(freqs), real=True)
        self.view_names = [*plain, *stacked, *waves]
        self.blocks = nn.ModuleList()
        if bands:
            self.blocks.append(CovarianceViews(len(plain), n_channels))
            filters = select(freqs, bands.values())
            index = torch.tensor([list(bands).index(name) for name, _ in plain.values()])
            self.register_buffer("plain_bands", index, persistent=False)
            windows = [window for _, window in plain.values()]
            self.register_buffer("plain_windows", self._mark(windows), persistent=False)
            if stacked:
                self.blocks.append(CovarianceViews(len(stacked), n_channels, n_stacked))
                filters = torch.cat([filters, _split(freqs, filters[0], n_stacked)])
                self.register_buffer("stacked_windows", self._mark(stacked.values()), False)
            self.register_buffer("filters", filters[:, None], persistent=False)
        self.waves = []
        if waves:
            self.wave_bins = int((freqs <= wave_top).sum())
            self.wave_samples = round(2.5 * wave_top * n_times / sfreq)
            first_start, first_stop = next(iter(waves.values()))
            length = max(1, int((first_stop - first_start) * self.wave_samples))
            starts = [int(start * self.wave_samples) for start, _ in waves.values()]
            self.waves = [slice(start, start + length) for start in starts]
            self.blocks.append(WaveformViews(len(waves), n_channels, length))
        weights = select(freqs, rhythms.values())
        weights = (weights / weights.sum(1, keepdim=True)).repeat_interleave(2, dim=1)
        self.register_buffer("rhythm_weights", weights, persistent=False)
        self.register_buffer("mean_power", torch.zeros(n_channels, len(rhythms)))

    @property
    def views(self) -> list[CovarianceViews]:
        """The blocks of views, in the order of their features."""
        return list(self.blocks)  # type: ignore[arg-type]

    @property
    def view_sizes(self) -> list[int]:
        """How many features each of ``view_names`` has."""
        return [b.shape[1] * b.shape[2] for b in self.views for _ in range(b.shape[0])]

    def split_blocks(self, features: Tensor) -> list[Tensor]:
        """Cut ``(..., n_features)`` into one ``(..., *block.shape)`` for each block."""
        parts = features.split([math.prod(block.shape) for block in self.views], -1)
        return [p.unflatten(-1, b.shape) for p, b in zip(parts, self.views, strict=True)]

    def summarise(self, spectrum: Tensor) -> list[Tensor]:
        """Give the log band power, then each block's statistic, from ``self.spectrum(x)``."""
        squares = torch.view_as_real(spectrum).flatten(-2).square()
        statistics = [nn.functional.linear(squares, self.rhythm_weights).clamp_min(1e-12).log()]
        if self.n_bands:
            # Shifted down to 0 Hz, each band needs only as many samples as it has coefficients.
            signals = torch.fft.ifft(spectrum[:, None] * self.filters, self.n_samples)
            signals = torch.view_as_real(signals).flatten(-2)
            plain = signals.index_select(1, self.plain_bands) * self.plain_windows
            statistics.append(plain @ plain.mT)
            if self.has_stack:
                stacked = signals[:, None, self.n_bands :].flatten(2, 3) * self.stacked_windows
                statistics.append(stacked @ stacked.mT)
        if self.waves:
            wave = self.spectrum.synthesise(spectrum[..., : self.wave_bins], self.wave_samples)
            statistics.append(torch.stack([wave[..., window] for window in self.waves], 1))
        return statistics

    def forward(self, statistics: list[Tensor], mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """Turn statistics into features; ``mask`` is ``(batch, n_channels)``, None if intact.

        Returns
        -------
        features : Tensor, shape (batch, n_features)
        power : Tensor, shape (batch, n_channels, n_rhythms)
            Log band power against the reference; zero where missing.
        """
        power, *rest = statistics
        power = power - self.mean_power
        parts = [b.forward(s, mask).flatten(1) for b, s in zip(self.blocks, rest, strict=True)]
        features = torch.cat(parts, 1) if parts else power[:, :0, 0]
        return features, power if mask is None else power * mask[..., None]

    def whiten(self, spectrum: Tensor, mask: Tensor | None) -> Tensor:
        """Whiten a spectrum across channels, as reals of shape (batch, n_channels, 2 * n_freqs)."""
        return self.views[0].whitener(mask) @ torch.view_as_real(spectrum).flatten(-2)

    def recentre(
        self, statistics: list[Tensor], mask: Tensor, weights: Tensor, inertia: float = 0.0
    ) -> None:
        """Make these trials the reference; see :meth:`CovarianceViews.recentre`."""
        weights = weights / weights.sum()
        seen = (weights[:, None] * mask)[..., None]
        shift = (seen * (statistics[0] - self.mean_power)).sum(0)
        # A channel that was never seen follows the others.
        shift = torch.where(seen.sum(0) > 0, shift / seen.sum(0), shift.sum(0) / seen.sum())
        self.mean_power += shift
        for block, statistic in zip(self.views, statistics[1:], strict=True):
            block.recentre(statistic, mask, weights, inertia)

    def _mark(self, windows: Any) -> Tensor:
        """Weigh time so that a product is a window's mean power, shape (n_windows, 1, n)."""
        # Real and imaginary parts lie interleaved along time.
        times = ((torch.arange(self.n_samples) + 0.5) / self.n_samples).repeat_interleave(2)
        inside = select(times, windows)
        return (inside * inside.mean(1, keepdim=True).rsqrt())[:, None]


def select(points: Tensor, intervals: Any) -> Tensor:
    """Mark the points in each interval, shape (n_intervals, n_points); at least the nearest."""
    edges = torch.tensor(list(intervals), dtype=points.dtype)
    distance = torch.maximum(edges[:, :1] - points, points - edges[:, 1:]).clamp_min(1e-4)
    return (distance == distance.amin(1, keepdim=True)).float()


def _split(freqs: Tensor, band: Tensor, count: int) -> Tensor:
    """Cover a marked band with overlapping Gaussians, evenly spaced in log frequency."""
    octaves = freqs.clamp_min(0.1).log()
    low, high = octaves[band > 0].aminmax()
    position = (octaves - low) / (high - low).clamp_min(1e-3) * count
    return band * torch.exp(-0.5 * ((position - 0.5 - torch.arange(count)[:, None]) / 0.6) ** 2)
