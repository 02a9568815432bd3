"""Simulated brain signals, artifacts and nuisances, a batch at a time.

``sites`` is ``(batch, n_channels, 3)`` in metres, and signals are ``(batch, n_channels, n_times)``
at ``SFREQ``. Everything is drawn from torch's global generator, which the training loop seeds.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from .sources import SFREQ


def uniform(low: float, high: float, *shape: int) -> Tensor:
    """Draw evenly between two bounds."""
    return low + (high - low) * torch.rand(shape)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    """Draw evenly on a log scale."""
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(probability: float, *shape: int) -> Tensor:
    """Draw booleans."""
    return torch.rand(shape) < probability


def unit_power(signal: Tensor) -> Tensor:
    """Scale each piece to a mean power of one."""
    return signal * (signal.square().mean((1, 2), keepdim=True) + 1e-20).rsqrt()


def _axes(n_times: int) -> tuple[Tensor, Tensor]:
    return torch.arange(n_times) / SFREQ, torch.fft.rfftfreq(n_times, 1 / SFREQ).clamp_min(0.1)


def _bump(x: Tensor) -> Tensor:
    return (-x.square().clamp_max(40)).exp()


def _filtered(signal: Tensor, response: Tensor) -> Tensor:
    signal = torch.fft.irfft(torch.fft.rfft(signal) * response, signal.shape[-1])
    return signal * (signal.square().mean(-1, keepdim=True) + 1e-20).rsqrt()


def _wander(batch: int, n_rows: int, n_knots: int, n_times: int) -> Tensor:
    knots = torch.randn(batch, n_rows, max(2, n_knots))
    return interpolate(knots, n_times, mode="linear", align_corners=True)


def _maps(sites: Tensor, centres: Tensor, radius: Tensor, dipolar: float) -> Tensor:
    """Give patches of scalp, some with two poles, as ``(batch, n_channels, n_sources)``."""
    offset = (sites[:, :, None] - centres[:, None]) / radius[..., None]
    batch, n_sources = centres.shape[:2]
    tilt = torch.randn(batch, 1, n_sources, 3) * chance(dipolar, batch, 1, n_sources, 1)
    distance = offset.norm(dim=-1)
    fall = torch.where(chance(0.6, batch, 1, 1), _bump(distance), (1 + distance**2) ** -2)
    return fall * (1 + 2 * (offset * tilt).sum(-1))


def _scatter(positions: Tensor, batch: int, n_sources: int) -> Tensor:
    chosen = positions[torch.randint(len(positions), (batch, n_sources))]
    return chosen + 0.01 * torch.randn_like(chosen)


def background(sites: Tensor, positions: Tensor, n_times: int) -> Tensor:
    """Simulate ongoing EEG: patches with 1/f spectra and a rhythm each."""
    batch, n_sources = len(sites), min(sites.shape[1] + 1, 48)
    _, freqs = _axes(n_times)
    slope, knee = uniform(0.4, 1.2, batch, 1, 1), log_uniform(0.3, 5, batch, 1, 1)
    peak = uniform(8, 12, batch, 1, 1) * log_uniform(0.5, 2.5, batch, n_sources, 1) ** chance(
        0.3, batch, n_sources, 1
    )
    rhythm = log_uniform(0.3, 8, batch, n_sources, 1) / (1 + (freqs - peak) ** 2)
    sources = _filtered(
        torch.randn(batch, n_sources, n_times), (knee + freqs) ** -slope * (1 + rhythm)
    )
    radius = log_uniform(0.03, 0.15, batch, 1, n_sources)
    maps = _maps(sites, _scatter(positions, batch, n_sources), radius, 0.5)
    return unit_power((maps * log_uniform(0.3, 1, batch, 1, n_sources)) @ sources)


def brain_events(sites: Tensor, positions: Tensor, n_times: int) -> Tensor:
    """Simulate what must be kept: evoked waves, spikes, K-complexes, and rhythms up to 110 Hz."""
    batch = len(sites)
    times, _ = _axes(n_times)
    one = (batch, 1, 1)

    def lag() -> Tensor:
        return times - uniform(0.1, 0.9, *one) * times[-1]

    def burst(hz: Tensor, seconds: Tensor) -> Tensor:
        since = lag()
        return _bump(since / seconds) * (2 * math.pi * (hz * since + torch.rand(one))).cos()

    evoked = burst(uniform(0, 1, *one) ** 2 * 6, log_uniform(0.04, 0.35, *one))
    since, period = lag(), uniform(0.25, 0.5, *one)
    is_train = chance(0.15, *one)
    span = _bump(since / uniform(0.5, 3, *one))
    since = torch.where(is_train, (since + 0.06) % period - 0.06, since)
    sharp = log_uniform(0.008, 0.04, *one)
    wave = uniform(0, 0.7, *one) * _bump(
        (since - uniform(0.08, 0.25, *one)) / uniform(0.04, 0.13, *one)
    )
    rebound = uniform(-0.2, 0.5, *one) * _bump(since / sharp - 2)
    spike = (wave * torch.where(chance(0.7, *one), 1, -1) + rebound - _bump(since / sharp)) * span
    gamma = burst(uniform(30, 110, *one), log_uniform(0.06, 2, *one))
    rhythm = burst(log_uniform(5, 30, *one), log_uniform(0.2, 4, *one))
    since, slow = lag(), log_uniform(0.06, 0.3, *one)
    k_complex = uniform(0, 0.5, *one) * _bump(since / slow / 2 - 1.3) - _bump(since / slow)
    kinds = [
        (evoked, 0.5, 3.5),
        (spike, 2, 16),
        (gamma, 0.05, 1.5),
        (rhythm, 0.7, 6),
        (k_complex, 2, 10),
    ]
    courses = torch.cat([course * log_uniform(low, high, *one) for course, low, high in kinds], 1)
    signs = torch.where(
        torch.rand(batch, 5, 1) < torch.tensor([[0.5], [0.2], [0], [0], [0]]), -1, 1
    )
    # At the forehead, only a negative wave can be told from a blink.
    behind, front = positions[positions[:, 1] < 0.055], positions[positions[:, 1] > 0]
    centres = torch.cat([_scatter(behind, batch, 4), _scatter(front, batch, 1)], 1)
    maps = _maps(sites, centres, log_uniform(0.035, 0.11, batch, 1, 5), 0.15)
    # Over-corrected recordings dip where the eyes would peak.
    maps[..., -1] = torch.where(chance(0.4, batch, 1), eye_maps(sites)[..., 0], maps[..., -1])
    maps = maps / maps.abs().amax(1, keepdim=True).clamp_min(0.05)
    return maps @ (courses * signs * chance(0.18, batch, 5, 1))


def nuisances(batch: int, n_channels: int, n_times: int, stretch: float) -> Tensor:
    """Simulate what is not ours to remove: mains hum, drift, electrode pops and amplifier noise."""
    times, _ = _axes(n_times)
    one, each = (batch, 1, 1), (batch, n_channels, 1)
    phase = 2 * math.pi * torch.where(chance(0.5, *one), 50.0, 60.0) * times / stretch
    hum = torch.cat([phase.cos(), phase.sin(), 0.1 * (2 * phase).cos()], 1)
    hum = (1 + 0.5 * torch.randn(batch, n_channels, 3)) @ hum
    hum = hum * (log_uniform(0.02, 3, *one) * chance(0.25, *one))
    ramp = torch.linspace(-1, 1, n_times)
    shapes = torch.stack([ramp, 0.3 * ramp**2, 0.2 * ramp**3])
    weights = torch.randn(batch, n_channels, 3) + torch.randn(batch, 1, 3)
    drift = (weights * log_uniform(0.2, 10, *one) * chance(0.12, *one)) @ shapes
    level = log_uniform(0.01, 0.3, *one) * log_uniform(0.7, 1.4, *each) * chance(0.35, *one)
    since = times - uniform(0, 1, *one) * times[-1]
    pop = (since / log_uniform(0.003, 0.05, *one)).sigmoid()
    pop = pop * (-since.abs() / log_uniform(0.1, 1.5, *one)).exp()
    pops = chance(0.1 / n_channels if n_channels > 4 else 0, *each) * 6 * torch.randn(each) * pop
    return hum + drift + pops + level * torch.randn(batch, n_channels, n_times)


def eye_courses(batch: int, n_times: int) -> Tensor:
    """Simulate vertical and horizontal eye activity: blinks and saccades."""
    times, freqs = _axes(n_times)
    seconds = float(times[-1])
    n_events = math.ceil(seconds)
    shape = (batch, n_events, 1)
    since = times - uniform(0, seconds, *shape)
    rise = log_uniform(0.035, 0.12, batch, 1, 1) * log_uniform(0.8, 1.3, *shape)
    width = torch.where(since < 0, rise, rise * uniform(1.1, 2.5, batch, 1, 1))
    happens = torch.rand(shape) < uniform(0, 0.8, batch, 1, 1)
    happens[:, 0] = chance(0.85, batch, 1)
    blinks = (_bump(since / width) * log_uniform(0.5, 1.3, *shape) * happens).sum(1, keepdim=True)
    steps = ((times - uniform(0, seconds, *shape)) / uniform(0.008, 0.03, *shape)).sigmoid()
    sizes = torch.randn(batch, 2, n_events) * chance(0.4, batch, 1, n_events)
    gaze = (sizes * log_uniform(0.02, 0.5, batch, 2, 1)) @ steps
    gaze = gaze - gaze[..., :1] - (gaze[..., -1:] - gaze[..., :1]) * times / seconds
    courses = gaze + blinks * torch.tensor([[1.0], [0.0]])
    # Amplifiers and analysts high-pass, the first causally and the second not.
    response = 1 / (1 + log_uniform(0.05, 0.8, batch, 1, 1) / (1j * freqs))
    response = torch.where(chance(0.5, batch, 1, 1), response, response.abs() ** 2)
    response[..., 0] = 0
    return torch.fft.irfft(torch.fft.rfft(courses) * response, n_times)


def brisk_blinks(batch: int, n_times: int) -> Tensor:
    """Simulate one or two blinks that rise in tens of milliseconds, as ``(batch, n_times)``."""
    times, _ = _axes(n_times)
    since = times - uniform(0.1, 0.9, batch, 2, 1) * times[-1]
    fall = (1 + (since / log_uniform(0.06, 0.15, batch, 1, 1)) ** 2) ** -1.5
    blinks = torch.where(since < 0, _bump(since / log_uniform(0.022, 0.06, batch, 1, 1)), fall)
    return blinks[:, 0] + blinks[:, 1] * chance(0.25, batch, 1)


def eye_maps(sites: Tensor) -> Tensor:
    """Give the eyes' dipole fields, turned up and sideways: ``(batch, n_channels, 2)``."""
    batch = len(sites)
    eyes = torch.tensor([[-0.032, 0.06, -0.04], [0.032, 0.06, -0.04]])
    offset = sites[:, :, None] - (eyes + 0.006 * torch.randn(batch, 1, 1, 3))
    distance = (offset.square().sum(-1, keepdim=True) + 0.03**2).sqrt()
    field = (offset / distance * (0.05 / distance) ** uniform(1.5, 3, batch, 1, 1, 1)).sum(2)
    axes = torch.tensor([[0.0, -1.0], [0.7, 0.0], [0.7, 0.0]]) + 0.15 * torch.randn(batch, 3, 2)
    return field @ axes


def muscles(sites: Tensor, positions: Tensor, n_times: int) -> Tensor:
    """Simulate up to ten muscles near the cap's rim, in bursts or held, smooth or spiky."""
    batch, n_sources = len(sites), min(sites.shape[1], 10)
    times, freqs = _axes(n_times)
    one, each = (batch, 1, 1), (batch, n_sources, 1)
    low = log_uniform(12, 70, *one) * log_uniform(0.75, 1.33, *each)
    high = log_uniform(60, 250, *one) * log_uniform(0.75, 1.33, *each)
    response = ((1 + (low / freqs) ** uniform(2, 6, *one)) * (1 + (freqs / high) ** 4)).rsqrt()
    response = response * (0.2 * _wander(batch, n_sources, 12, len(freqs))).exp()
    response = response + log_uniform(0.003, 0.1, *one)
    firing = torch.randn(batch, n_sources, n_times)
    firing = firing * (torch.rand_like(firing) < log_uniform(0.05, 10, *one))
    n_bursts = n_sources if chance(0.3) else 1
    shape = (batch, n_bursts, 1)
    since = (times - uniform(0, 1, *shape) * times[-1]) / log_uniform(0.15, 3, *shape)
    envelope = torch.where(chance(0.6, *one), _bump(since), (12 * (1 - since.abs())).sigmoid())
    envelope = torch.where(chance(0.35 if sites.shape[1] <= 2 else 0.15, *one), 1.0, envelope)
    flutter = _wander(batch, n_sources, round(3 * n_times / SFREQ), n_times)
    sources = _filtered(firing, response) * envelope * (flutter * uniform(0, 0.6, *one)).exp()
    centres = _scatter(positions[positions[:, 2] < 0.03], batch, n_sources)
    radius = log_uniform(0.025, 0.09, *one) * log_uniform(0.7, 1.4, batch, 1, n_sources)
    active = torch.arange(n_sources) <= torch.randint(n_sources + 2, one)
    gains = active * log_uniform(0.15, 1, batch, 1, n_sources)
    return (_maps(sites, centres, radius, 0.25) * gains) @ sources
