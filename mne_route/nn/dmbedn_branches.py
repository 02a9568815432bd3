"""DMB-EDN's three branches. Each maps a few sources' spectra to a vector of ``WIDTH``."""

from collections.abc import Sequence
from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn

from .attention import ATTENTIONS, SelfAttention
from .front_end import select

WIDTH = 16
_N_STEPS = 12
_N_TAPS, _KERNEL_SECONDS = 16, 0.2
_N_GABORS, _GABOR_RANGE, _GABOR_STEPS = 8, (1.0, 30.0), 4


def _log_power_course(spectra: Tensor, n_steps: int) -> Tensor:
    """Give the log power of ``(..., n_freqs)`` spectra in ``n_steps`` parts of the trial."""
    n_samples = n_steps * next_fast_len(-(-spectra.shape[-1] // n_steps), real=True)
    signal = torch.view_as_real(torch.fft.ifft(spectra, n_samples, norm="ortho"))
    return (signal.flatten(-2).unflatten(-1, (n_steps, -1)).square().mean(-1) + 1e-6).log()


class CausalLayer(nn.Module):
    """One residual layer of a temporal convolutional network, on ``(batch, n_steps, WIDTH)``."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation, self.taps = dilation, nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        """Convolve each step with an earlier one; at this size a product beats ``Conv1d``."""
        earlier = nn.functional.pad(x, (0, 0, self.dilation, -self.dilation))
        return x + nn.functional.elu(self.taps.forward(torch.cat([earlier, x], -1)))


class TemporalBranch(nn.Module):
    """Temporal convolution, overlapping windows, attention, and a causal network."""

    n_sources = WIDTH // 2
    basis: Tensor

    def __init__(self, freqs: Tensor, n_windows: int, attention: str) -> None:
        super().__init__()
        # The kernels act as products in frequency, and their taps are spaced in seconds.
        phase = -2 * torch.pi * torch.linspace(0, _KERNEL_SECONDS, _N_TAPS)[:, None] * freqs
        self.register_buffer("basis", torch.stack([phase.cos(), phase.sin()], -1).flatten(1), False)
        self.kernels = nn.Parameter(torch.randn(2, self.n_sources, _N_TAPS) / _N_TAPS**0.5)
        self.norm = nn.BatchNorm1d(WIDTH, momentum=0.2)
        self.window_steps = _N_STEPS - (n_windows - 1)
        self.attention = ATTENTIONS[attention](WIDTH)
        self.network = nn.ModuleList(CausalLayer(dilation) for dilation in (1, 2))
        self.over_time = nn.Parameter(torch.full((self.window_steps,), 1 / self.window_steps))

    def forward(self, sources: Tensor) -> Tensor:
        """Map complex ``(batch, n_sources, n_freqs)`` to ``(batch, WIDTH)``."""
        response = torch.view_as_complex((self.kernels @ self.basis).unflatten(-1, (-1, 2)))
        course = _log_power_course((sources[:, None] * response).flatten(1, 2), _N_STEPS)
        windows = self.norm.forward(course).unfold(2, self.window_steps, 1).permute(0, 2, 3, 1)
        x = self.attention.forward(windows.flatten(0, 1))
        for layer in self.network:
            x = layer.forward(x)
        return (self.over_time @ x).unflatten(0, (-1, windows.shape[1])).mean(1)


class GaborBranch(nn.Module):
    """The power of a bank of Gabor filters over time."""

    n_sources = 4
    freqs: Tensor

    def __init__(self, freqs: Tensor, learn: bool) -> None:
        super().__init__()
        low, high = max(_GABOR_RANGE[0], float(freqs[0])), min(_GABOR_RANGE[1], float(freqs[-1]))
        if high - low < 2:
            low, high = float(freqs[0]), float(freqs[-1])
        spacing = max(high - low, 1.0) / _N_GABORS
        centres = low + spacing * (torch.arange(_N_GABORS) + 0.5)
        shape = torch.stack([centres, torch.full_like(centres, 0.6 * spacing)])
        self.log_shape = nn.Parameter(shape.log()[..., None], requires_grad=learn)
        self.register_buffer("freqs", freqs, persistent=False)
        n_features = self.n_sources * _N_GABORS * _GABOR_STEPS
        self.norm = nn.BatchNorm1d(n_features, momentum=0.2, affine=False)
        self.project = nn.Linear(n_features, WIDTH)

    def forward(self, sources: Tensor) -> Tensor:
        """Map complex ``(batch, n_sources, n_freqs)`` to ``(batch, WIDTH)``."""
        centres, widths = self.log_shape.exp().unbind()
        # The clamp keeps far tails from becoming denormal numbers, which are slow.
        bank = (-0.5 * ((self.freqs - centres) / widths).square()).clamp_min(-20).exp()
        power = _log_power_course(sources[:, :, None] * bank, _GABOR_STEPS)
        return self.project.forward(self.norm.forward(power.flatten(1)))


class RhythmBranch(nn.Module):
    """Each rhythm's power in its own sources, with attention between the rhythms."""

    _SOURCES_EACH = 4
    bands: Tensor

    def __init__(self, freqs: Tensor, rhythms: Sequence[Any], attend: bool) -> None:
        super().__init__()
        self.n_sources = len(rhythms) * self._SOURCES_EACH
        bands = select(freqs, rhythms).repeat_interleave(2, 1)
        bands = (bands / bands.sum(1, keepdim=True)).repeat_interleave(self._SOURCES_EACH, 0)
        self.register_buffer("bands", bands, persistent=False)
        self.norm = nn.BatchNorm1d(self.n_sources, momentum=0.2, affine=False)
        self.embed = nn.Parameter(torch.randn(len(rhythms), self._SOURCES_EACH, WIDTH) / 2)
        self.attention = SelfAttention(WIDTH) if attend else nn.Identity()

    def forward(self, sources: Tensor) -> Tensor:
        """Map complex ``(batch, n_sources, n_freqs)`` to ``(batch, WIDTH)``."""
        power = (torch.view_as_real(sources).flatten(-2).square() * self.bands).sum(-1)
        power = self.norm.forward((power + 1e-6).log()).unflatten(1, (-1, self._SOURCES_EACH, 1))
        return self.attention.forward((power * self.embed).sum(2)).mean(1)
