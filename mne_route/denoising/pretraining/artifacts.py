"""What is to be removed, eyes and muscles, and the faults of recording that are to be left."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from ...nn.bandroute.fields import EYE, eye_fields, temple_field
from .caps import DENSE, HEADSET_SIZES, Caps, difference, landmarks
from .draws import (
    SFREQ,
    axes,
    bump,
    chance,
    end_to_end,
    filtered,
    log_uniform,
    rms,
    sign,
    uniform,
    wander,
)
from .sources import Sources

_MAX_BLINKS = 7


def _blinks(batch: int, n_times: int, run_share: float) -> Tensor:
    """Simulate blinks, scattered or in a quick run, some of them held."""
    times, _ = axes(n_times)
    one, each = (batch, 1, 1), (batch, _MAX_BLINKS, 1)
    is_run, period = chance(run_share, *one), log_uniform(0.17, 0.45, *one)
    order = torch.arange(_MAX_BLINKS)[:, None]
    run = (order - 2 + 0.08 * torch.randn(each)) * period + uniform(0, 1, *one) * times[-1]
    since = times - torch.where(is_run, run, uniform(0.05, 0.95, *each) * times[-1])
    rise = log_uniform(0.03, 0.12, *one)
    rise = torch.where(is_run, rise.minimum(period * uniform(0.15, 0.28, *one)), rise)
    rise = rise * log_uniform(0.85, 1.2, *each)
    held = chance(0.06, *each) * ~is_run * log_uniform(0.05, 0.8, *each)
    falling = (since - held).clamp_min(0) / (rise * uniform(1.1, 2.4, *one))
    fall = torch.where(chance(0.5, *one), bump(falling), (1 + falling**2) ** -1.5)
    count = torch.where(is_run, uniform(2, 8, *one), uniform(0, 0.7, *one) ** 2 * 1.5 * times[-1])
    heights = (order <= count) * (uniform(0, 0.3, *one) * torch.randn(each)).exp()
    return (torch.where(since < 0, bump(since / rise), fall) * heights).sum(1, keepdim=True)


def _gaze(batch: int, n_times: int) -> Tensor:
    """Simulate vertical and horizontal gaze: saccades, and a little slow roving."""
    times, _ = axes(n_times)
    n_saccades, one = 2 + n_times // SFREQ, (batch, 1, 1)
    moments = uniform(0, float(times[-1]), batch, n_saccades, 1).sort(1).values
    steps = ((times - moments) / log_uniform(0.004, 0.02, batch, n_saccades, 1)).sigmoid()
    happens = chance(uniform(0.2, 1, *one), batch, 1, n_saccades)
    happens[..., n_saccades // 2] = True
    sizes = torch.randn(batch, 2, n_saccades) * happens
    # The eyes cannot wander off: a saccade tends to undo the one before.
    sizes = sizes - 0.7 * sizes.roll(1, -1) * happens
    gaze = sizes @ steps + wander(batch, 2, n_saccades, n_times) * chance(0.15, *one) * 0.3
    gaze = gaze - gaze[..., :1] - (gaze[..., -1:] - gaze[..., :1]) * times / times[-1]
    return gaze * torch.cat([log_uniform(0.1, 1, *one), torch.ones(one)], 1)


def _simulated_eyes(batch: int, n_times: int, run_share: float) -> Tensor:
    """Give the lids, vertical gaze and horizontal gaze, through an amplifier's high-pass."""
    _, freqs = axes(n_times)
    one, way = (batch, 1, 1), torch.rand(batch, 1, 1)
    gaze = _gaze(batch, n_times) * log_uniform(0.04, 0.4, *one) * (way > 0.5)
    courses = torch.cat([_blinks(batch, n_times, run_share) * (way < 0.72), gaze], 1)
    # Amplifiers and analysts high-pass, the first causally and the second not.
    response = 1 / (1 + log_uniform(0.02, 0.8, *one) / (1j * freqs))
    response = torch.where(chance(0.5, *one), response, response.abs() ** 2)
    spectrum = torch.fft.rfft(courses) * response
    # Blinks rise from the baseline, but nobody can know where the eyes look on average.
    spectrum[:, 1:, 0] = 0
    return torch.fft.irfft(spectrum, n_times)


def _recorded_eyes(sources: Sources, batch: int, n_times: int) -> Tensor:
    """Cut real eye activity, as :func:`_simulated_eyes` gives it, at another person's pace."""
    one, n_cut = (batch, 1, 1), round(n_times * float(log_uniform(0.6, 1.2)))
    real = sources.eyes.cut(torch.arange(2), sources.eyes.starts(n_cut, batch, 1), n_cut)
    real = interpolate(real, n_times, mode="linear")
    _, freqs = axes(n_times)
    high_pass = log_uniform(0.1, 0.8, *one) * chance(0.5, *one)
    response = 1 / (1 + (high_pass / freqs) ** 4) / (1 + (freqs / uniform(7, 25, *one)) ** 8)
    line = end_to_end(real, n_times)
    real = torch.fft.irfft(torch.fft.rfft(real - line) * response, n_times)
    real += line * (high_pass == 0)
    sideways = log_uniform(0.4, 3, *one) * sign(0.5, *one)
    return torch.cat([real[:, :1], 0 * real[:, :1], real[:, 1:] * sideways], 1)


def _modelled_maps(caps: Caps) -> Tensor:
    """Give the maps of the lids and of both directions of gaze: ``(batch, n_channels, 3)``."""
    batch = len(caps.sites)
    one = (batch, 1, 1)
    eye = torch.tensor(EYE) + 0.04 * torch.randn(batch, 1, 3)
    reach, decay = log_uniform(0.28, 0.5, *one), uniform(2.3, 4.4, *one)
    axis = torch.tensor([[0, 0, -0.75], [0.42, 0.2, 0], [0.6, 0.8, 0], [0, 0, 0.3]])
    spread = torch.tensor(
        [[0.05, 0.05, 0], [0.15, 0.15, 0.1], [0.15, 0.15, 0.2], [0.02, 0.02, 0.3]]
    )
    weights = axis + spread * torch.randn(batch, 4, 3)

    def field(places: Tensor) -> Tensor:
        dipoles = eye_fields(places, eye, reach, decay) / 2.5
        return torch.cat([dipoles, -temple_field(places)], -1) @ weights

    # Against an ear, the back of the head records little of the eyes.
    standard = field(landmarks(batch))
    back = standard[:, -2:].mean(1, keepdim=True)
    maps = caps.sample(lambda places: field(places) - back)
    return difference(maps) / (standard - back).abs().amax(1, keepdim=True)


def _recorded_maps(sources: Sources, caps: Caps, runs: Tensor) -> Tensor:
    return difference(sources.eye_maps[runs.view(-1, 1, 1), caps.rows(len(DENSE))])


def own_eyes(sources: Sources, caps: Caps, starts: Tensor, n_times: int) -> Tensor:
    """Give the eye activity that was taken out of mmidb at ``starts``."""
    runs = torch.bucketize(starts + n_times // 2, sources.run_ends, right=True)
    return _recorded_maps(sources, caps, runs) @ sources.taken.cut(torch.arange(2), starts, n_times)


def eyes(sources: Sources, caps: Caps, n_times: int) -> Tensor:
    """Draw real or simulated eye activity, whose power is one where it is greatest."""
    batch, n_channels = caps.sites.shape[:2]
    one = (batch, 1, 1)
    # People try out a headset by blinking at it, quickly.
    real_share, run_share = (0.25, 0.5) if n_channels in HEADSET_SIZES else (0.65, 0.2)
    courses = torch.where(
        chance(real_share, *one),
        _recorded_eyes(sources, batch, n_times),
        _simulated_eyes(batch, n_times, run_share),
    )
    runs = torch.randint(len(sources.eye_maps), (batch,))
    recorded = _recorded_maps(sources, caps, runs)[..., [0, 0, 1]]
    recorded = recorded * torch.tensor([1, 1, 1.6])
    is_on_grid = (caps.sites[..., 0] < len(DENSE)).all(1).view(one)
    blend = torch.where(is_on_grid, uniform(-1, 2, *one).clamp(0, 1), 1)
    maps = torch.lerp(recorded, _modelled_maps(caps), blend)
    maps = maps * (1 + uniform(0, 0.1, *one) * torch.randn_like(maps))
    return maps @ courses / (3**0.5 * rms(courses - courses.mean(-1, keepdim=True)))


def muscles(caps: Caps, n_times: int) -> Tensor:
    """Simulate up to ten muscles near the cap's rim, in bursts or held, smooth or spiky."""
    batch, n_channels = caps.sites.shape[:2]
    n_sources = min(n_channels + 1, 10)
    times, freqs = axes(n_times)
    one, each = (batch, 1, 1), (batch, n_sources, 1)
    low = log_uniform(12, 70, *one) * log_uniform(0.75, 1.33, *each)
    high = log_uniform(60, 250, *one) * log_uniform(0.75, 1.33, *each)
    response = ((1 + (low / freqs) ** uniform(2, 6, *one)) * (1 + (freqs / high) ** 4)).rsqrt()
    response = response * (0.2 * wander(batch, n_sources, 12, len(freqs))).exp()
    response = response + log_uniform(0.003, 0.1, *one)
    firing = torch.randn(batch, n_sources, n_times)
    firing = firing * (torch.rand_like(firing) < log_uniform(0.05, 10, *one))
    centre, width = uniform(0, 1, *each) * times[-1], log_uniform(0.15, 3, *each)
    together = chance(0.7, *one)
    centre, width = (torch.where(together, value[:, :1], value) for value in (centre, width))
    since = (times - centre) / width
    envelope = torch.where(chance(0.6, *one), bump(since), (12 * (1 - since.abs())).sigmoid())
    envelope = torch.where(chance(0.4 if n_channels <= 2 else 0.15, *one), 1.0, envelope)
    flutter = wander(batch, n_sources, 3 * n_times // SFREQ, n_times)
    courses = filtered(firing, response) * envelope * (flutter * uniform(0, 0.6, *one)).exp()

    around = normalize(torch.randn(batch, n_sources, 2), dim=-1)
    centres = torch.cat([around, uniform(-0.4, 0.3, *each)], -1)
    radius = log_uniform(0.25, 0.95, *one) * log_uniform(0.7, 1.4, batch, 1, n_sources)
    tilt = 2 * torch.randn(batch, 1, n_sources, 3) * chance(0.25, batch, 1, n_sources, 1)
    is_steep = chance(0.6, *one) & (n_channels > 4)

    def field(places: Tensor) -> Tensor:
        offset = (places[:, :, None] - centres[:, None]) / radius[..., None]
        distance = offset.norm(dim=-1)
        fall = torch.where(is_steep, bump(distance), (1 + distance**2) ** -2)
        return fall * (1 + (offset * tilt).sum(-1))

    active = torch.arange(n_sources) <= torch.randint(n_sources + 2, one)
    gains = active * log_uniform(0.15, 1, batch, 1, n_sources)
    return difference(caps.sample(field)) * gains @ courses


def nuisances(is_unfiltered: Tensor, n_channels: int, n_times: int, sfreq: float) -> Tensor:
    """Simulate, at ``sfreq``, what is not ours to remove: mains hum, drift and electrode pops."""
    batch, times = len(is_unfiltered), torch.arange(n_times) / sfreq
    one, each = (batch, 1, 1), (batch, n_channels, 1)
    mains = torch.where(chance(0.5, *one), 50.0, 60.0) + 0.05 * torch.randn(one)
    phase = 2 * math.pi * (mains * times + torch.rand(one))
    overtone = log_uniform(0.003, 0.2, *one) * (2 * phase).cos() * (2 * mains < sfreq / 2)
    hum = torch.cat([phase.cos(), phase.sin(), overtone], 1) * (mains < sfreq / 2)
    hum = hum * (1 + log_uniform(1e-3, 0.05, *one) * wander(batch, 1, 6, n_times))
    is_raw = is_unfiltered & chance(0.7 if n_channels in HEADSET_SIZES else 0.3, *one)
    sizes = torch.where(is_raw, log_uniform(0.3, 80, *one), log_uniform(0.02, 30, *one))
    sizes = sizes * (uniform(0, 1.2, *one) * torch.randn(each)).exp()
    hum = (
        (1 + 0.5 * torch.randn(batch, n_channels, 3))
        * sizes
        * chance(0.2 + 0.5 * is_raw, *one)
        @ hum
    )

    since = times - times[-1] / 2
    bends = [(2 * math.pi * (times * log_uniform(0.03, 0.25, *one) + torch.rand(one))).cos()]
    shapes = torch.cat(
        [since.expand(batch, 1, -1), 0.03 * since.expand(batch, 1, -1) ** 2, *bends], 1
    )
    weights = torch.randn(batch, n_channels, 3) + torch.randn(batch, 1, 3)
    weights[..., :2] *= log_uniform(0.3, 60, *one)
    weights[..., 2:] *= log_uniform(0.1, 10, *one)
    settling = wander(batch, n_channels, 2 + round(n_times / sfreq / 2), n_times)
    drift = (weights @ shapes + settling * log_uniform(0.05, 3, *one) * (n_channels > 2)) * is_raw

    since = times - uniform(0, 1, *one) * times[-1]
    pop = (since / log_uniform(0.003, 0.1, *one)).sigmoid()
    pop = pop * (-since.abs() / log_uniform(0.1, 2, *one)).exp() * log_uniform(2, 40, *one)
    # A pop of the reference shows in every channel.
    pops = chance(0.06 / n_channels, *each) * torch.randn(each) + chance(0.02, *one) * sign(
        0.5, *one
    )
    return hum + drift + pops * pop * (n_channels > 2)
