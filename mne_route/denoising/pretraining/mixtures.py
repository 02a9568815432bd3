"""Training pairs over many caps, references, rates, pass bands and lengths."""

import math
from collections.abc import Sequence

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ...training import Batch
from . import simulate
from .simulate import chance, log_uniform, uniform, unit_power
from .sources import RECORDED, SFREQ, TEN_TWENTY, Sources

# Choices are drawn evenly from these, so repeats make one likelier.
_CHANNELS = (1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 4, 8, 12, 16, 19, 19, 19, 19, 19, 22, 22, 22, 30, 64)
_SECONDS = (0.5, 1, 2, 2, 3, 4, 4, 4, 4, 4, 6, 8)
_SINGLE_CHANNEL_SECONDS = (0.5, 1, 2, 2, 2, 2, 2, 3, 4, 8)
_RATES = (100, 128, 160, 160, 160, 200, 250, 256, 256, 256)
_HIGH_PASS = (0, 0, 0, 0, 0, 0, 0, 0.5, 0.5, 0.5, 1, 1, 1, 2, 4, 8)
_LOW_PASS = (999, 999, 999, 999, 999, 999, 999, 999, 100, 70, 45, 40, 40, 30)
_MARGIN_SECONDS = 0.4


def _choose(options: Sequence[float], *shape: int) -> Tensor:
    return torch.tensor(options)[torch.randint(len(options), shape)]


def draw_batch(sources: Sources, channel_seconds: float) -> Batch:
    """Draw one cap size, length and rate, and mix about ``channel_seconds`` of such pieces."""
    n_channels = int(_choose(_CHANNELS))
    seconds = float(_choose(_SINGLE_CHANNEL_SECONDS if n_channels == 1 else _SECONDS))
    batch = math.ceil(channel_seconds / (n_channels + 1) / (seconds + 0.5))
    return mix(sources, batch, n_channels, seconds, int(_choose(_RATES)))


def mix(sources: Sources, batch: int, n_channels: int, seconds: float, sfreq: int) -> Batch:
    """Mix pieces of one shape.

    Returns
    -------
    pairs : dict
        ``"noisy"`` and ``"clean"``, each ``(batch, n_channels, n_times)``, with ``"mask"`` and
        ``"sfreq"``. About a third of the pieces have no artifact.
    """
    n_out = next_fast_len(round((seconds + 2 * _MARGIN_SECONDS) * sfreq), real=True)
    # Playing the sources a little fast or slow moves their rhythms, as another person would.
    n_in = next_fast_len(round(n_out * SFREQ / sfreq * float(log_uniform(0.85, 1.12))), real=True)
    stretch = n_in / SFREQ / (n_out / sfreq)
    # One electrode more than asked for serves as a reference.
    rows, brain = _brain(sources, batch, n_channels + 1, n_in)
    sites = sources.positions[rows]
    clean = brain + simulate.brain_events(sites, sources.positions, n_in)
    clean = clean + simulate.nuisances(batch, n_channels + 1, n_in, stretch)
    montage = _montage(sites)
    level = (montage @ brain).square().mean((1, 2), keepdim=True).sqrt()
    artifact = torch.zeros(batch, n_channels, n_in)
    is_dirty = chance(0.8 if n_channels == 1 else 0.62, batch)
    kind = torch.rand(batch)
    levels = (0.55, 6) if n_channels <= 2 else (0.35, 3.5)
    for wanted, make in ((kind < 0.7, _eyes), (kind > 0.45, _muscles)):
        chosen = torch.nonzero(wanted & is_dirty)[:, 0]
        if len(chosen):
            gain = level[chosen] * log_uniform(*levels, len(chosen), 1, 1)
            artifact[chosen] += gain * unit_power(
                montage[chosen] @ make(sources, rows[chosen], n_in)
            )
    pair = _record(torch.stack([montage @ clean, artifact]), n_out, sfreq)
    start, n_times = round(_MARGIN_SECONDS * sfreq), round(seconds * sfreq)
    clean, artifact = pair[..., start : start + n_times]
    return {
        "noisy": clean + artifact,
        "clean": clean.contiguous(),
        "mask": torch.ones(batch, n_channels),
        "sfreq": torch.full((batch,), sfreq),
    }


def _brain(sources: Sources, batch: int, n_rows: int, n_times: int) -> tuple[Tensor, Tensor]:
    """Choose electrodes, and give them real EEG where it was recorded, simulated elsewhere."""
    if n_rows > len(RECORDED):
        rows = torch.rand(batch, len(sources.positions)).argsort()[:, :n_rows]
        return rows, simulate.background(sources.positions[rows], sources.positions, n_times)
    is_eegmat = chance(0.6 if n_rows - 1 <= len(TEN_TWENTY) else 0, batch, 1)
    order = torch.rand(batch, len(RECORDED))
    order[:, len(TEN_TWENTY) :] += 2 * is_eegmat
    # Motor caps have no electrode near the eyes.
    is_rim = sources.positions[: len(RECORDED), 2] < 0.03
    order += is_rim * (~is_eegmat & chance(0.4, batch, 1))
    rows = order.argsort()[:, :n_rows]
    rows = torch.where(is_eegmat & (rows >= len(TEN_TWENTY)), rows[:, :1], rows)
    brain = torch.empty(batch, n_rows, n_times)
    for pool, chosen in ((sources.eegmat, is_eegmat[:, 0]), (sources.mmidb, ~is_eegmat[:, 0])):
        one = (int(chosen.sum()), 1, 1)
        other = pool.draw(rows[chosen], n_times).flip(-1) * uniform(-1, 2, *one).clamp(0)
        brain[chosen] = pool.draw(rows[chosen], n_times) + other
    brain = unit_power(_reshape_spectrum(brain, is_eegmat[..., None]))
    few = max(1, batch // 5)
    simulated = simulate.background(sources.positions[rows[:few]], sources.positions, n_times)
    brain[:few] = unit_power(brain[:few] + log_uniform(0.2, 3, few, 1, 1) * simulated)
    return rows, brain


def _reshape_spectrum(signal: Tensor, keep_polarity: Tensor) -> Tensor:
    """Tilt the spectrum and turn the phases, so that no piece is ever seen twice.

    ICA left blink-shaped dips in ``eegmat``. Turned over, they would teach that blinks are clean.
    """
    batch, _, n_times = signal.shape
    freqs = torch.fft.rfftfreq(n_times, 1 / SFREQ)
    tilt = (freqs + 2) ** uniform(-0.25, 0.2, batch, 1, 1)
    freedom = torch.where(keep_polarity, (0.1 + (freqs / 9) ** 2).clamp_max(1), 1.0)
    turn = torch.polar(tilt, uniform(-math.pi, math.pi, batch, 1, 1) * freedom)
    # Without its end-to-end step, a piece has no false edge to spread.
    step = (signal[..., -1:] - signal[..., :1]) * torch.linspace(-0.5, 0.5, n_times)
    return torch.fft.irfft(torch.fft.rfft(signal - step) * turn * (freqs > 0), n_times)


def _eyes(sources: Sources, rows: Tensor, n_times: int) -> Tensor:
    batch, n_rows = rows.shape
    one = (batch, 1, 1)
    both = torch.arange(2).expand(batch, 2)
    other = sources.eyes.draw(both, n_times) * uniform(0, 0.7, *one) * chance(0.3, *one)
    courses = sources.eyes.draw(both, n_times) + other
    few = int(chance(0.3, batch).sum())
    if few:
        courses[:few] = simulate.eye_courses(few, n_times)
    if sources.brisk_share:
        brisk = simulate.brisk_blinks(batch, n_times)[:, None] * torch.tensor([[1.0], [0.0]])
        courses = torch.where(chance(sources.brisk_share, *one), brisk, courses)
    sideways = log_uniform(0.4, 2, batch, 1) * torch.where(chance(0.5, batch, 1), 1, -1)
    courses[:, 1] *= sideways
    recorded = sources.eye_maps[torch.randint(len(sources.eye_maps), (batch, 1)), rows]
    modelled = simulate.eye_maps(sources.positions[rows])
    blend = uniform(-1, 1.2, *one).clamp(0, 1)
    maps = (1 - blend) * recorded + blend * modelled
    maps = maps * (1 + 0.07 * torch.randn_like(maps))
    if n_rows == 2:  # a lone electrode is most often worn on the forehead
        maps[:, 0] = torch.where(chance(0.6, batch, 1), torch.tensor([1.0, 0.1]), maps[:, 0])
    return maps @ courses


def _muscles(sources: Sources, rows: Tensor, n_times: int) -> Tensor:
    return simulate.muscles(sources.positions[rows], sources.positions, n_times)


def _montage(sites: Tensor) -> Tensor:
    """Draw references (as recorded, one electrode, average or bipolar) and amplifier gains."""
    batch, n_rows, _ = sites.shape
    eye = torch.eye(n_rows)
    distance = torch.cdist(sites, sites)
    is_later = torch.ones(n_rows, n_rows, dtype=torch.bool).triu(1)
    neighbour = eye[torch.where(is_later, distance, 1.0).argmin(-1)]
    average = (1 - eye[-1]) / (n_rows - 1) if n_rows > 3 else 0 * eye
    kind = torch.rand(batch, 1, 1)
    reference = (kind < 0.1) * eye[-1] + (kind > 0.93) * neighbour
    gains = log_uniform(0.9, 1.1, batch, n_rows, 1)
    is_average = (kind > 0.1) & (kind < 0.27)
    return ((eye - reference - is_average * average) * gains.mT)[:, :-1]


def _record(pair: Tensor, n_out: int, sfreq: int) -> Tensor:
    """Filter and resample ``(2, batch, n_channels, n_times)`` as a laboratory might."""
    one = (pair.shape[1], 1, 1)
    freqs = torch.fft.rfftfreq(n_out, 1 / sfreq)
    low, high = _choose(_HIGH_PASS, *one), _choose(_LOW_PASS, *one)
    response = 1 / (1 + (low / freqs.clamp_min(0.05)) ** 6)
    response = response * ((1.12 - freqs / high) * _choose((8, 40, 40), *one)).sigmoid()
    notch = (
        -(((freqs - _choose((50, 60), *one)) / uniform(0.5, 3, *one)) ** 2).clamp_max(40)
    ).exp()
    response = response * (1 - notch * chance(0.2, *one))
    step = (pair[..., -1:] - pair[..., :1]) * torch.linspace(-0.5, 0.5, pair.shape[-1])
    spectrum = torch.fft.rfft(pair - step, n=None, norm="forward")[..., : len(freqs)]
    response = response[..., : spectrum.shape[-1]]
    ramp = (pair[..., -1:] - pair[..., :1]) * torch.linspace(-0.5, 0.5, n_out) * (low == 0)
    return torch.fft.irfft(spectrum * response, n_out, norm="forward") + ramp
