"""DMB-EDN's three branches.

Each maps complex ``(batch, n_sources, n_freqs)`` spectra, and the sources' coverage if channels are
missing, to a vector of ``width``. Each takes ``pooling``: arguments of :class:`PowerCourse`.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..features.spectrum import select
from .attention import SelfAttention
from .convolutions import MatchedFilters, TemporalConvolution, count_step_length
from .pooling import PowerCourse, Profile

_GABOR_RANGE = (1.0, 30.0)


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
    width, n_windows, n_classes : int
    attention : torch.nn.Module
        Acts on ``(batch, n_steps, width)``.
    pooling : dict
    n_kernels, lags, n_taps
        Kernels for each source; see :class:`TemporalConvolution`.
    n_layers : int
        The causal network's depth; each layer doubles the dilation.
    n_locked : int
        Further sources, for phase-locked responses. Their class scores precede the vector.
    """

    def __init__(
        self,
        freqs: Tensor,
        width: int,
        n_windows: int,
        n_classes: int,
        attention: nn.Module,
        *,
        pooling: dict[str, Any],
        n_kernels: int,
        lags: Sequence[float],
        n_taps: int | None,
        n_layers: int,
        n_locked: int,
    ) -> None:
        super().__init__()
        self.sizes = [width // n_kernels, n_locked]
        self.n_sources, n_steps = sum(self.sizes), pooling["n_steps"]
        self.convolution = TemporalConvolution(freqs, (n_kernels, self.sizes[0]), lags, n_taps)
        self.power = PowerCourse(width, affine=True, **pooling)
        self.window_steps = n_steps - (n_windows - 1)
        self.attention = attention
        self.causal = nn.Sequential(*(CausalLayer(width, 2**i) for i in range(n_layers)))
        self.over_time = nn.Parameter(torch.full((self.window_steps,), 1 / self.window_steps))
        self.locked = None
        if n_locked:
            self.locked = MatchedFilters(1, n_locked, len(freqs), n_steps, n_classes)

    def forward(self, sources: Tensor, coverage: Tensor | None) -> Tensor:
        """Give ``(batch, [n_classes +] width)``."""
        sources, locked = sources[:, None].split(self.sizes, 2)
        coverage = None if coverage is None else coverage[:, None, : self.sizes[0]]
        course = self.power(self.convolution(sources), coverage).flatten(1, 2)
        windows = course.unfold(2, self.window_steps, 1).permute(0, 2, 3, 1)
        x = self.causal(self.attention(windows.flatten(0, 1)))
        vector = (self.over_time @ x).unflatten(0, (-1, windows.shape[1])).mean(1)
        return vector if self.locked is None else torch.cat([self.locked(locked)[:, 0], vector], 1)


class GaborBranch(nn.Module):
    """The power over time of a bank of Gabor filters, whose centres and widths can be learned.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    width : int
    learn : bool
    pooling : dict
    n_sources, n_filters : int
    profile : bool
        Whether the steps are averaged by a :class:`Profile`, or each has its own weights.
    """

    freqs: Tensor

    def __init__(
        self,
        freqs: Tensor,
        width: int,
        learn: bool,
        *,
        pooling: dict[str, Any],
        n_sources: int,
        n_filters: int,
        profile: bool,
    ) -> None:
        super().__init__()
        low, high = max(_GABOR_RANGE[0], float(freqs[0])), min(_GABOR_RANGE[1], float(freqs[-1]))
        if high - low < 2:
            low, high = float(freqs[0]), float(freqs[-1])
        spacing = max(high - low, 1.0) / n_filters
        centres = low + spacing * (torch.arange(n_filters) + 0.5)
        shape = torch.stack([centres, torch.full_like(centres, 0.6 * spacing)])
        self.n_sources, n_steps = n_sources, pooling["n_steps"]
        self.log_shape = nn.Parameter(shape.log()[..., None], requires_grad=learn)
        self.register_buffer("freqs", freqs, persistent=False)
        self.power = PowerCourse(n_sources * n_filters, **pooling)
        self.profile = Profile(n_steps) if profile else nn.Flatten()
        self.project = nn.Linear(n_sources * n_filters * (1 if profile else n_steps), width)

    def forward(self, sources: Tensor, coverage: Tensor | None) -> Tensor:
        """Give ``(batch, width)``."""
        centres, widths = self.log_shape.exp().unbind()
        # The clamp keeps far tails from becoming denormal numbers, which are slow.
        bank = (-0.5 * ((self.freqs - centres) / widths).square()).clamp_min(-20).exp()
        if coverage is not None:
            coverage = coverage.expand(-1, -1, len(bank)).flatten(1)[..., None]
        course = self.power((sources[:, :, None] * bank).flatten(1, 2), coverage)
        return self.project(self.profile(course))


class RhythmBranch(nn.Module):
    """Each rhythm's power in its own sources, with attention between the rhythms.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    width : int
    rhythms : sequence of tuple
        Edges, in Hz.
    attend : bool
    pooling : dict
    n_sources : int
        For each rhythm.
    """

    bands: Tensor

    def __init__(
        self,
        freqs: Tensor,
        width: int,
        rhythms: Sequence[Any],
        attend: bool,
        *,
        pooling: dict[str, Any],
        n_sources: int,
    ) -> None:
        super().__init__()
        self.n_sources, n_steps = len(rhythms) * n_sources, pooling["n_steps"]
        bands = select(freqs, rhythms).repeat_interleave(n_sources, 0)
        # Scaled so that a rhythm's power is that of its mean coefficient.
        n_samples = n_steps * count_step_length(len(freqs), n_steps) / 2
        self.register_buffer("bands", bands * (n_samples / bands.sum(1, True)).sqrt(), False)
        self.power, self.profile = PowerCourse(self.n_sources, **pooling), Profile(n_steps)
        self.embed = nn.Parameter(torch.randn(len(rhythms), n_sources, width) / n_sources**0.5)
        attention = SelfAttention(width)
        self.attention = attention if attend else nn.Identity()

    def forward(self, sources: Tensor, coverage: Tensor | None) -> Tensor:
        """Give ``(batch, width)``."""
        power = self.profile(self.power(sources * self.bands, coverage))
        tokens = (power.unflatten(1, (*self.embed.shape[:2], 1)) * self.embed).sum(2)
        return self.attention(tokens).mean(1)
