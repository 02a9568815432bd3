"""DMB-EDN's three branches. Each maps its sources' spectra to a vector of ``width``."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..features.spectrum import select
from .attention import SelfAttention
from .convolutions import LogPower, MatchedFilters, TemporalConvolution

_GABOR_RANGE = (1.0, 30.0)


def _fade(features: Tensor, coverage: Tensor | None) -> Tensor:
    """Weigh ``(batch, n_sources, n)`` features by how much of each source is seen."""
    return features if coverage is None else features * coverage[..., None]


class CausalLayer(nn.Module):
    """One residual layer of a temporal convolutional network, on ``(batch, n_steps, width)``."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.taps = dilation, nn.Linear(2 * width, width)
        # Starting near the identity, depth costs little when trials are few.
        nn.init.normal_(self.taps.weight, std=0.1 / width**0.5)
        nn.init.zeros_(self.taps.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Convolve each step with an earlier one; at this size a product beats ``Conv1d``."""
        earlier = nn.functional.pad(x, (0, 0, self.dilation, 0))[:, : x.shape[1]]
        return x + nn.functional.elu(self.taps(torch.cat([earlier, x], -1)))


class TemporalBranch(nn.Module):
    """Temporal convolution, overlapping windows, attention, and a causal network.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    attention : torch.nn.Module
        Acts on ``(batch, n_steps, width)``.
    width, n_windows, n_classes : int
    dropout : float
    n_kernels, lags, n_taps
        Kernels for each source; see :class:`TemporalConvolution`.
    n_steps, reach : int
        See :class:`LogPower`.
    n_layers : int
        The causal network's depth; each layer doubles the dilation.
    n_locked : int
        Further sources, for phase-locked responses.
    """

    def __init__(
        self,
        freqs: Tensor,
        attention: nn.Module,
        width: int,
        n_windows: int,
        n_classes: int,
        dropout: float,
        *,
        n_kernels: int,
        lags: Sequence[float],
        n_taps: int | None,
        n_steps: int,
        reach: int,
        n_layers: int,
        n_locked: int,
    ) -> None:
        super().__init__()
        self.sizes = [width // n_kernels, n_locked]
        self.n_sources = sum(self.sizes)
        self.convolution = TemporalConvolution(freqs, (n_kernels, self.sizes[0]), lags, n_taps)
        self.power = LogPower(n_steps, reach)
        self.norm = nn.BatchNorm1d(width, momentum=0.2)
        self.dropout = nn.Dropout(dropout)
        self.window_steps = n_steps - (n_windows - 1)
        self.attention = attention
        self.network = nn.Sequential(*(CausalLayer(width, 2**i) for i in range(n_layers)))
        self.over_time = nn.Parameter(torch.full((self.window_steps,), 1 / self.window_steps))
        self.locked = None
        if n_locked:
            self.locked = MatchedFilters(1, n_locked, len(freqs), n_steps, n_classes)

    def forward(self, sources: Tensor, coverage: Tensor | None) -> Tensor:
        """Map complex ``(batch, n_sources, n_freqs)`` to ``(batch, [n_classes +] width)``."""
        sources, locked = sources[:, None].split(self.sizes, 2)
        course = self.norm(self.power(self.convolution(sources)).flatten(1, 2))
        course = self.dropout(
            _fade(course, None if coverage is None else coverage[:, : self.sizes[0]])
        )
        windows = course.unfold(2, self.window_steps, 1).permute(0, 2, 3, 1)
        x = self.network(self.attention(windows.flatten(0, 1)))
        vector = (self.over_time @ x).unflatten(0, (-1, windows.shape[1])).mean(1)
        return vector if self.locked is None else torch.cat([self.locked(locked)[:, 0], vector], 1)


class GaborBranch(nn.Module):
    """The power over time of a bank of Gabor filters, whose centres and widths can be learned.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    width : int
    learn : bool
    dropout : float
    n_sources, n_filters, n_steps : int
    """

    freqs: Tensor

    def __init__(
        self,
        freqs: Tensor,
        width: int,
        learn: bool,
        dropout: float,
        *,
        n_sources: int,
        n_filters: int,
        n_steps: int,
    ) -> None:
        super().__init__()
        low, high = max(_GABOR_RANGE[0], float(freqs[0])), min(_GABOR_RANGE[1], float(freqs[-1]))
        if high - low < 2:
            low, high = float(freqs[0]), float(freqs[-1])
        spacing = max(high - low, 1.0) / n_filters
        centres = low + spacing * (torch.arange(n_filters) + 0.5)
        shape = torch.stack([centres, torch.full_like(centres, 0.6 * spacing)])
        self.n_sources = n_sources
        self.log_shape = nn.Parameter(shape.log()[..., None], requires_grad=learn)
        self.register_buffer("freqs", freqs, persistent=False)
        self.power = LogPower(n_steps)
        self.norm = nn.BatchNorm1d(n_sources * n_filters * n_steps, momentum=0.2, affine=False)
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(self.norm.num_features, width)

    def forward(self, sources: Tensor, coverage: Tensor | None) -> Tensor:
        """Map complex ``(batch, n_sources, n_freqs)`` to ``(batch, width)``."""
        centres, widths = self.log_shape.exp().unbind()
        # The clamp keeps far tails from becoming denormal numbers, which are slow.
        bank = (-0.5 * ((self.freqs - centres) / widths).square()).clamp_min(-20).exp()
        power = self.norm(self.power(sources[:, :, None] * bank).flatten(1))
        power = _fade(power.unflatten(1, (self.n_sources, -1)), coverage)
        return self.project(self.dropout(power.flatten(1)))


class RhythmBranch(nn.Module):
    """Each rhythm's power in its own sources, with attention between the rhythms.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    rhythms : sequence of tuple
        Edges, in Hz.
    width : int
    attend : bool
    n_sources : int
        For each rhythm.
    """

    bands: Tensor

    def __init__(
        self, freqs: Tensor, rhythms: Sequence[Any], width: int, attend: bool, *, n_sources: int
    ) -> None:
        super().__init__()
        self.n_sources = len(rhythms) * n_sources
        bands = select(freqs, rhythms).repeat_interleave(2, 1)
        bands = (bands / bands.sum(1, keepdim=True)).repeat_interleave(n_sources, 0)
        self.register_buffer("bands", bands, persistent=False)
        self.norm = nn.BatchNorm1d(self.n_sources, momentum=0.2, affine=False)
        self.embed = nn.Parameter(torch.randn(len(rhythms), n_sources, width) / n_sources**0.5)
        attention = SelfAttention(width)
        self.attention = attention if attend else nn.Identity()

    def forward(self, sources: Tensor, coverage: Tensor | None) -> Tensor:
        """Map complex ``(batch, n_sources, n_freqs)`` to ``(batch, width)``."""
        power = (torch.view_as_real(sources).flatten(-2).square() * self.bands).sum(-1)
        power = _fade(self.norm((power + 1e-6).log())[..., None], coverage)
        power = power.unflatten(1, self.embed.shape[:2])
        return self.attention((power * self.embed).sum(2)).mean(1)
