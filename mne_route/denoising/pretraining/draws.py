"""Random numbers and simple shapes for the simulations.

Signals are ``(batch, n_rows, n_times)`` at ``SFREQ``. Everything is drawn from torch's global
generator, on its default device.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import interpolate

SFREQ = 256


def uniform(low: float, high: float, *shape: int) -> Tensor:
    """Draw evenly between two bounds."""
    return torch.empty(shape).uniform_(low, high)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    """Draw evenly on a log scale."""
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(probability: float | Tensor, *shape: int) -> Tensor:
    """Draw booleans."""
    return torch.rand(shape) < probability


def sign(probability: float, *shape: int) -> Tensor:
    """Draw -1 with this probability, and otherwise 1."""
    return torch.where(chance(probability, *shape), -1.0, 1.0)


def choose(options: Sequence[float], *shape: int) -> Tensor:
    """Draw evenly from a list."""
    return torch.tensor(options)[torch.randint(len(options), shape)]


def wander(batch: int, n_rows: int, n_knots: int, n_times: int) -> Tensor:
    """Join standard normal numbers by straight lines."""
    knots = torch.randn(batch, n_rows, max(2, n_knots))
    return interpolate(knots, n_times, mode="linear", align_corners=True)


def axes(n_times: int) -> tuple[Tensor, Tensor]:
    """Give a signal's times, and its frequencies with the first kept clear of zero."""
    return torch.arange(n_times) / SFREQ, torch.fft.rfftfreq(n_times, 1 / SFREQ).clamp_min(0.1)


def bump(x: Tensor) -> Tensor:
    """Give a Gaussian of height one."""
    return (-x.square().clamp_max(40)).exp()


def rms(signal: Tensor, dim: int | tuple[int, ...] = (1, 2)) -> Tensor:
    """Give the size of each piece or, with ``dim=-1``, of each row."""
    return (signal.square().mean(dim, keepdim=True) + 1e-12).sqrt()


def filtered(signal: Tensor, response: Tensor) -> Tensor:
    """Filter each row, and scale it to a power of one."""
    signal = torch.fft.irfft(torch.fft.rfft(signal) * response, signal.shape[-1])
    return signal / rms(signal, -1)


def end_to_end(signal: Tensor, n_times: int) -> Tensor:
    """Give the line whose removal leaves no step where an FFT joins a piece's ends."""
    return (signal[..., -1:] - signal[..., :1]) * torch.linspace(-0.5, 0.5, n_times)
