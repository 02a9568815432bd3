"""Brain activity to keep: real and simulated backgrounds, and the events of sleep and disease.

Signals are what the channels record, in units of the background's size at an electrode.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .caps import DENSE, TEN_TWENTY, Caps, difference, landmarks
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
from .sources import Pool

_LOWEST_CORTEX = -0.25


def _dipoles(places: Tensor, centres: Tensor, moments: Tensor) -> Tensor:
    """Give potentials on a uniform unit sphere, ``(batch, n_places, n_dipoles)``."""
    along = places @ centres.mT
    distance = (1 - 2 * along + centres.square().sum(-1)[:, None]).clamp_min(1e-3).sqrt()
    outward = places @ moments.mT
    toward = outward - (centres * moments).sum(-1)[:, None]
    return 2 * toward / distance**3 + (outward + toward / distance) / (distance + 1 - along)


def _cortex_maps(
    caps: Caps, towards: Tensor, depth: Tensor, tilt: Tensor, paired: Tensor
) -> Tensor:
    """Give maps that peak near 1, ``(batch, n_channels, 2, n_sources)``.

    A deeper dipole stands for a wider patch under a thicker skull. ``paired`` weighs a twin in the
    other hemisphere.
    """
    towards = normalize(towards, dim=-1)
    height = _LOWEST_CORTEX + (towards[..., 2:] - _LOWEST_CORTEX).abs()
    towards = normalize(torch.cat([towards[..., :2], height], -1), dim=-1)
    centres, moments = towards * (1 - depth), towards + tilt
    mirror = torch.tensor([-1.0, 1.0, 1.0])

    def field(places: Tensor) -> Tensor:
        twin = _dipoles(places, centres * mirror, moments * mirror)
        return _dipoles(places, centres, moments) + paired.mT * twin

    maps = caps.sample(field)
    peak = field(landmarks(len(maps))).abs().amax(1).maximum(maps.abs().amax((1, 2)))
    return maps / peak[:, None, None]


def _event_maps(caps: Caps, n_parts: int, frontal: float = 0.35) -> Tensor:
    """Give the similar maps of one event's parts: at the front, under an electrode or anywhere."""
    batch, n_channels = caps.sites.shape[:2]
    one, each = (batch, 1, 1), (batch, n_parts, 3)
    under = caps.places[torch.arange(batch), torch.randint(n_channels, (batch,)), :1]
    front = torch.cat([uniform(-0.9, 0.9, *one), torch.ones(one), uniform(-0.1, 1, *one)], -1)
    towards = torch.where(chance(0.6, *one), under, normalize(torch.randn(batch, 1, 3), dim=-1))
    towards = torch.where(chance(frontal, *one), normalize(front, dim=-1), towards)
    variety = log_uniform(0.03, 0.5, *one)
    towards = towards + 0.15 * torch.randn(batch, 1, 3) + variety * torch.randn(each)
    tilt = uniform(0, 0.6, *one) * torch.randn(batch, 1, 3) + variety * torch.randn(each)
    paired = chance(0.55, *one) * uniform(0.6, 1.6, *one).clamp_max(1)
    return difference(_cortex_maps(caps, towards, uniform(0.27, 0.75, *one), tilt, paired))


def _reshaped(signal: Tensor, turn: Tensor, boost: Tensor | float = 1.0) -> Tensor:
    """Tilt the spectrum and turn the phases, so that no piece is ever seen twice."""
    batch, n_times = len(signal), signal.shape[-1]
    _, freqs = axes(n_times)
    one = (batch, 1, 1)
    gain = (freqs + 2) ** uniform(-0.25, 0.2, *one) * boost * (freqs > 0.1)
    response = torch.polar(gain, (uniform(-math.pi, math.pi, *one) * turn).expand_as(gain))
    return torch.fft.irfft(torch.fft.rfft(signal - end_to_end(signal, n_times)) * response, n_times)


def recorded(
    eegmat: Pool, mmidb: Pool, caps: Caps, starts: Tensor, as_recorded: Tensor, n_times: int
) -> Tensor:
    """Cut real waking EEG. Pieces marked ``as_recorded`` are mmidb's from ``starts``, unchanged."""
    batch, n_channels = caps.sites.shape[:2]
    one = (batch, 1, 1)
    fits = (caps.sites < len(TEN_TWENTY)) | (caps.rows(len(DENSE)) == len(DENSE))
    is_eegmat = (fits.sum((1, 2)) >= 2 * n_channels - 1).view(one) & chance(0.8, *one)
    is_eegmat &= ~as_recorded

    def cut(pool: Pool, first: Tensor) -> Tensor:
        return pool.cut(caps.rows(len(pool.signal) - 1).flatten(1), first, n_times)

    ends = torch.where(is_eegmat, cut(eegmat, eegmat.starts(n_times, batch, 1)), cut(mmidb, starts))
    ends = ends.unflatten(1, (-1, 2))
    signal = difference(ends)
    _, freqs = axes(n_times)
    # ICA left blink-shaped dips in eegmat. Turned over, they would teach that blinks are clean.
    turn = torch.where(is_eegmat, (0.1 + (freqs / 9) ** 2).clamp_max(1), 1.0)
    # Much of mmidb's power above 25 Hz is muscle tone, which must not always pass for brain.
    quieter = (1 + (freqs / log_uniform(20, 120, *one)) ** 2 * ~is_eegmat).rsqrt()
    reshaped = _reshaped(signal, turn, quieter)
    reshaped *= rms(signal) / rms(reshaped) / rms(ends[:, :, 0]).clamp_min(0.1)
    return torch.where(as_recorded, signal, reshaped)


def simulated(
    sleep: Pool, caps: Caps, is_asleep: Tensor, is_slowed: Tensor, n_times: int
) -> Tensor:
    """Spread sources through the head: waking or slowed noise, or stretches of real sleep."""
    batch, n_channels = caps.sites.shape[:2]
    n_sources = min(n_channels + 2, 36)
    one, each = (batch, 1, 1), (batch, n_sources, 1)
    _, freqs = axes(n_times)
    slope = torch.where(is_slowed, uniform(0.9, 2.2, *one), uniform(0.4, 1.2, *one))
    knee = torch.where(is_slowed, log_uniform(1, 6, *one), log_uniform(0.3, 5, *one))
    peak = torch.where(is_slowed, uniform(2, 10, *one), uniform(8, 12, *one))
    peak = peak * log_uniform(0.5, 2.5, *each) ** chance(0.3, *each)
    rhythm = log_uniform(0.2, 8, *each) * uniform(0, 1, *one) / (1 + (freqs - peak) ** 2)
    spectrum = (knee**2 + freqs**2) ** (-slope / 2) * (1 + rhythm) * freqs / (freqs + 0.2)
    noise = filtered(torch.randn(batch, n_sources, n_times), spectrum)
    dreamt = sleep.cut(torch.tensor(0), sleep.starts(n_times, batch, n_sources), n_times)
    deeper = 1 + log_uniform(0.1, 3, *one) * bump(freqs / uniform(1.5, 4, *one))
    spindles = 1 + log_uniform(0.05, 2, *one) * bump((freqs - 13) / 2.5)
    dreamt = _reshaped(dreamt, chance(0.5, *one), deeper * spindles)
    dreamt = dreamt / rms(dreamt) + log_uniform(0.02, 0.4, *one) * noise
    sources = torch.where(is_asleep, dreamt * sign(0.3, *one), noise)

    # The first source is wide and lies under the front of the crown, as slow waves do.
    is_first = (torch.arange(n_sources) == 0)[:, None]
    crown = torch.tensor([0.0, 0.7, 0.7]) + 0.25 * torch.randn(batch, 1, 3)
    towards = torch.where(is_first, crown, torch.randn(batch, n_sources, 3))
    depth = torch.where(is_first, uniform(0.45, 0.8, *one), uniform(0.25, 0.7, *each))
    tilt = torch.randn(batch, n_sources, 3) * torch.where(is_first, 0.15, 0.5)
    maps = _cortex_maps(caps, towards, depth, tilt, is_first | chance(0.25, *each))
    leading = log_uniform(0.3, 2, *one) * n_sources**0.5 * torch.where(is_asleep, 1, 0.4)
    maps = maps * torch.where(is_first, leading, log_uniform(0.25, 1, *each)).mT[:, None]
    return difference(maps) @ sources / (rms(maps[:, :, 0]) * n_sources**0.5)


def _span(times: Tensor, shortest: float, longest: float, batch: int) -> Tensor:
    """Give an envelope that swells and fades, or that starts and stops abruptly."""
    one = (batch, 1, 1)
    since = (times - uniform(0, 1, *one) * times[-1]) / log_uniform(shortest, longest, *one)
    return torch.where(chance(0.5, *one), bump(since), (15 * (1 - since.abs())).sigmoid())


def _cycles(hz: Tensor, unsteadiness: Tensor, n_times: int) -> Tensor:
    """Count the cycles of a rhythm whose rate wanders."""
    batch = len(hz)
    change = wander(batch, 1, 2, n_times) + wander(batch, 1, 2 * n_times // SFREQ, n_times)
    return (hz * (change * unsteadiness).exp()).cumsum(-1) / SFREQ + torch.rand(batch, 1, 1)


def discharges(caps: Caps, n_times: int) -> Tensor:
    """Simulate complexes of up to four waves, once or over and over.

    They cover evoked responses, vertex waves, K-complexes, spikes, spike-and-wave seizures,
    triphasic waves and periodic discharges.
    """
    batch = len(caps.sites)
    times, _ = axes(n_times)
    one, each = (batch, 1, 1), (batch, 4, 1)
    repeats, hz = chance(0.55, *one), log_uniform(0.35, 4.5, *one)
    widths = log_uniform(0.008, 0.16, *one) * log_uniform(0.7, 2.6, *each).cumprod(1)
    widths = widths.minimum(log_uniform(0.15, 0.35, *each))
    widths = widths * torch.where(repeats, 0.5 / hz / widths.sum(1, keepdim=True), 1).clamp_max(1)
    gaps = (widths + widths.roll(1, 1)) * uniform(0.5, 1.2, *each)
    centres = gaps.cumsum(1) - gaps[:, :1]
    cycles = _cycles(hz, log_uniform(0.01, 0.3, *one), n_times) - centres * hz
    once = times - uniform(0, 1, *one) * times[-1] - centres + centres.mean(1, keepdim=True)
    since = torch.where(repeats, ((cycles + 0.5) % 1 - 0.5) / hz, once)
    heights = torch.rand(each) * chance(0.8, *each) + 1e-3
    heights = heights / heights.amax(1, keepdim=True) * sign(0.2, *each) * sign(0.5, *one)
    heights = heights * torch.tensor([[1.0], [-1.0], [1.0], [-1.0]])
    swell = (wander(batch, 1, 2 * n_times // SFREQ, n_times) * uniform(0, 0.4, *one)).exp()
    envelope = torch.where(repeats, _span(times, 1, 30, batch) * swell, 1)
    courses = bump(since / widths) * heights * envelope
    return _event_maps(caps, 4) * log_uniform(1.2, 22, *one) @ courses


def rhythms(caps: Caps, hz: Tensor, unsteadiness: Tensor, size: Tensor, n_times: int) -> Tensor:
    """Simulate a rhythm with harmonics, which travels a little: delta runs, spindles, flicker."""
    batch = len(hz)
    times, _ = axes(n_times)
    one = (batch, 1, 1)
    phase = 2 * math.pi * _cycles(hz, unsteadiness, n_times) + torch.tensor([[0], [math.pi / 2]])
    courses, sharpness = phase.cos(), uniform(-0.2, 0.65, *one).clamp_min(0)
    for order in (2, 3, 4):
        height = sharpness ** (order - 1) * (order * hz < 0.45 * SFREQ)
        courses += height * (order * phase + uniform(0, 2 * math.pi, *one)).cos()
    swell = (wander(batch, 2, 2 * n_times // SFREQ, n_times) * uniform(0, 0.5, *one)).exp()
    envelope = _span(times * (hz / 4).clamp_max(3) ** 0.7, 0.5, 25, batch) * swell
    sizes = size * torch.cat([torch.ones(one), uniform(-0.8, 0.8, *one)], -1)
    return _event_maps(caps, 2) * sizes @ (courses * envelope)


def irregular(caps: Caps, n_times: int) -> Tensor:
    """Simulate a focus of irregular waves: polymorphic delta, or bursts out of suppression."""
    batch = len(caps.sites)
    times, freqs = axes(n_times)
    one = (batch, 1, 1)
    corner = log_uniform(1, 12, *one)
    spectrum = (1 + (freqs / corner) ** uniform(3, 7, *one)).rsqrt() * freqs / (freqs + 0.6)
    courses = filtered(torch.randn(batch, 3, n_times), spectrum) * _span(times, 0.3, 15, batch)
    return _event_maps(caps, 3) * log_uniform(0.5, 7, *one) * uniform(0.1, 1, batch, 1, 3) @ courses


def suppression(batch: int, n_times: int) -> Tensor:
    """Give the envelope of burst suppression."""
    bursts = (8 * wander(batch, 1, n_times // SFREQ + 1, n_times) - 3).sigmoid()
    return 0.5 + bursts * log_uniform(1, 8, batch, 1, 1)


def events(caps: Caps, rate: Tensor, n_times: int) -> Tensor:
    """Simulate all of the above, each in some pieces; ``rate`` scales how many."""
    one = (len(caps.sites), 1, 1)

    def sometimes(probability: float) -> Tensor:
        return chance(probability * rate, *one)

    slow_hz, fast_hz = log_uniform(0.6, 16, *one), log_uniform(6, 110, *one)
    slow_size = log_uniform(1, 12, *one) * (4 / slow_hz).clamp_max(1) ** 0.5
    fast_size = log_uniform(0.3, 8, *one) * (14 / fast_hz).clamp_max(1) ** 1.2
    return (
        sometimes(0.19) * discharges(caps, n_times)
        + sometimes(0.13) * rhythms(caps, slow_hz, log_uniform(0.02, 0.3, *one), slow_size, n_times)
        + chance(0.2, *one)
        * rhythms(caps, fast_hz, log_uniform(1e-3, 0.12, *one), fast_size, n_times)
        + sometimes(0.07) * irregular(caps, n_times)
    )
