"""Convolutions in time, computed from spectra.

Channels are mixed first and a kernel acts as a product in frequency, which gives the result of a
spatio-temporal convolution for about a tenth of the work.
"""

import math
from collections.abc import Sequence

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn


def as_complex(interleaved: Tensor) -> Tensor:
    """Read ``(..., 2 * n)`` reals as ``(..., n)`` complex numbers."""
    return torch.view_as_complex(interleaved.unflatten(-1, (-1, 2)))


def in_steps(spectra: Tensor, n_steps: int) -> Tensor:
    """Turn ``(..., n_freqs)`` spectra into signals, cut into ``(..., n_steps, step_length)``.

    The band is shifted down to 0 Hz, and real and imaginary parts lie interleaved.
    """
    n_samples = n_steps * count_step_length(spectra.shape[-1], n_steps) // 2
    signal = torch.view_as_real(torch.fft.ifft(spectra, n_samples, norm="ortho"))
    return signal.flatten(-2).unflatten(-1, (n_steps, -1))


def count_step_length(n_freqs: int, n_steps: int) -> int:
    """Give the length of the last axis that :func:`in_steps` makes."""
    return 2 * next_fast_len(-(-n_freqs // n_steps), real=True)


def spatial_filters(*shape: int) -> nn.Parameter:
    """Draw filters of about unit length, shape (..., n_channels)."""
    return nn.Parameter(torch.randn(shape) / shape[-1] ** 0.5)


def find_coverage(filters: Tensor, projector: Tensor) -> Tensor:
    """Give the share of each spatial filter's power that the present channels carry.

    ``filters`` is ``(n_sources, n_channels)``, and the result (batch, n_sources, 1).
    """
    unit = nn.functional.normalize(filters, dim=-1)
    return (unit @ projector * unit).sum(-1, keepdim=True).clamp_min(1e-3)


class TemporalConvolution(nn.Module):
    """A kernel in time for each source. They start as wavelets, spread over the band.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    shape : tuple of int
        Of the bank, ``(..., n_sources)``; it broadcasts against the input.
    lags : tuple of float
        The first and last tap's delay, in seconds.
    n_taps : int | None
        None is as many as the band needs.
    """

    basis: Tensor

    def __init__(
        self, freqs: Tensor, shape: Sequence[int], lags: Sequence[float], n_taps: int | None = None
    ) -> None:
        super().__init__()
        low, high = max(float(freqs[0]), 1.0), max(float(freqs[-1]), 2.0)
        n_taps = n_taps or max(8, math.ceil(2.3 * high * (lags[1] - lags[0])))
        times = torch.linspace(lags[0], lags[1], n_taps)
        phase = -2 * torch.pi * times[:, None] * freqs
        self.register_buffer("basis", torch.stack([phase.cos(), phase.sin()], -1).flatten(1), False)
        centres = low * (high / low) ** ((torch.arange(shape[-1]) + torch.rand(*shape)) / shape[-1])
        wavelets = (2 * torch.pi * centres[..., None] * times).cos()
        wavelets = wavelets * torch.hann_window(n_taps + 2, periodic=False)[1:-1]
        self.kernels = nn.Parameter(nn.functional.normalize(wavelets, dim=-1))

    def forward(self, sources: Tensor) -> Tensor:
        """Filter complex ``(batch, ..., n_sources, n_freqs)`` spectra."""
        return sources * as_complex(self.kernels @ self.basis)


class MatchedFilters(nn.Module):
    """Kernels as long as the trial, for responses whose phase is locked to the cue.

    Power, which the other layers pool, is blind to these. The kernels start at zero.

    Parameters
    ----------
    n_groups, n_sources, n_freqs, n_steps, n_outputs : int
        Groups are independent copies.
    """

    # Keeps the many weights' steps small beside those of the other layers.
    _SCALE = 0.02
    _RIDGE, _LASSO = 0.01, 0.003

    def __init__(
        self, n_groups: int, n_sources: int, n_freqs: int, n_steps: int, n_outputs: int
    ) -> None:
        super().__init__()
        length = n_steps * count_step_length(n_freqs, n_steps)
        self.kernels = nn.Parameter(torch.zeros(n_groups, n_sources * length, n_outputs))
        self.envelope = nn.Parameter(torch.ones(n_groups, 1, n_steps, 1))

    def penalty(self) -> Tensor:
        """Favour small kernels that are brief in time, lest they learn the trials by heart."""
        return self._RIDGE * self.kernels.square().sum() + self._LASSO * self.envelope.abs().sum()

    def forward(self, sources: Tensor) -> Tensor:
        """Map complex ``(batch, n_groups, n_sources, n_freqs)`` to (batch, n_groups, n_outputs)."""
        waves = in_steps(sources, self.envelope.shape[2])
        loudness = ((waves * waves).mean((2, 3, 4)) + 1e-6).rsqrt() * self._SCALE
        matches = (waves * self.envelope).flatten(2).transpose(0, 1) @ self.kernels
        return matches.transpose(0, 1) * loudness[..., None]
