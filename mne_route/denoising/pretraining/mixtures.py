"""Training pairs over many brains, caps, references, rates, pass bands and lengths."""

import math

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from . import artifacts, brain
from .caps import HEADSET_SIZES, Caps, draw_caps
from .draws import SFREQ, axes, bump, chance, choose, end_to_end, log_uniform, rms, sign, uniform
from .sources import Sources

# Choices are drawn evenly from these, so repeats make one likelier.
_CHANNELS = 7 * (1,) + (2, 3, 4, 6, 8, 8, 8, 14, 18) + 5 * (19,) + (22, 22, 22, 32, 64)
_SECONDS = (0.5, 1, 2, 2, 4, 4, 4, 4, 4, 6, 8, 8, 8, 8)
_SINGLE_CHANNEL_SECONDS = (0.5, 1, 2, 2, 2, 2, 2, 4, 4, 8, 8, 8)
_RATES = (100, 128, 160, 160, 160, 200, 250, 256, 256, 256)
# Playing the sources a little fast or slow moves their rhythms, as another person would.
_SPEEDS = (0.88, 0.95, 1, 1, 1.05, 1.12)
_HIGH_PASS = (0, 0, 0, 0, 0, 0, 0, 0, 0, 0.3, 0.5, 0.5, 0.5, 1, 1, 1, 1, 2, 4, 8)
_LOW_PASS = (999, 999, 999, 999, 999, 999, 999, 999, 100, 70, 45, 40, 40, 30)
_MARGIN_SECONDS = 0.4


def draw_batches(sources: Sources, channel_seconds: float, n_batches: int) -> list[dict]:
    """Draw one cap size, length and rate, and mix batches of about ``channel_seconds`` each."""
    n_channels = int(choose(_CHANNELS))
    seconds = float(choose(_SINGLE_CHANNEL_SECONDS if n_channels == 1 else _SECONDS))
    size, sfreq = math.ceil(channel_seconds / (n_channels + 2) / (seconds + 0.5)), choose(_RATES)
    pairs = mix(sources, size * n_batches, n_channels, seconds, int(sfreq))
    return [
        {name: values[start : start + size] for name, values in pairs.items()}
        | {"sfreq": float(sfreq)}
        for start in range(0, size * n_batches, size)
    ]


def mix(
    sources: Sources, batch: int, n_channels: int, seconds: float, sfreq: int
) -> dict[str, Tensor]:
    """Mix pieces of one shape. About two in five have no artifact.

    Returns
    -------
    pairs : dict
        ``"noisy"`` is the network's input, ``(batch, n_channels, n_times)``, and ``"sites"`` what
        it is told of the cap. ``"artifact"`` is the part to remove. Errors, times each channel's
        ``"weight"``, are in the unit of ``"brain"``, the signal without any fault of recording.
    """
    n_out = next_fast_len(round((seconds + 2 * _MARGIN_SECONDS) * sfreq), real=True)
    n_in = next_fast_len(round(n_out * SFREQ / sfreq * float(choose(_SPEEDS))), real=True)
    caps, one, each = draw_caps(batch, n_channels), (batch, 1, 1), (batch, n_channels, 1)
    pair = torch.stack(_brain_and_artifact(sources, caps, n_in))
    polarity = sign(0.45 if n_channels in HEADSET_SIZES else 0.22, *one)
    pair = pair * (uniform(0, 0.08, *one) * torch.randn(each)).exp() * polarity
    high_pass = choose(_HIGH_PASS, *one)
    start, n_times = round(_MARGIN_SECONDS * sfreq), round(seconds * sfreq)
    clean, artifact = _record(pair, high_pass, n_out, sfreq)[..., start : start + n_times]
    extra = artifacts.nuisances(high_pass == 0, n_channels, n_times, sfreq)

    is_faulty = chance(0.14 * (n_channels > 2), *one) & chance(0.7 / n_channels + 0.03, *each)
    noise = (is_faulty & chance(0.6, *each)) * log_uniform(1, 40, *each)
    gain = torch.where(is_faulty & chance(0.5, *each), log_uniform(0.02, 5000, *each), 1)
    hiss = torch.randn_like(clean)
    extra += noise * torch.where(chance(0.5, *each), hiss, hiss.cumsum(-1) / sfreq**0.5)
    clean, artifact, extra = (
        part - part.mean(1, keepdim=True) * caps.is_averaged for part in (clean, artifact, extra)
    )
    weight = (1 + noise.square() / 4).rsqrt()
    return {
        "noisy": (clean + artifact + extra) * gain,
        "sites": caps.told,
        "artifact": artifact * gain,
        "brain": clean * weight,
        "weight": weight / gain,
    }


def _brain_and_artifact(sources: Sources, caps: Caps, n_times: int) -> tuple[Tensor, Tensor]:
    batch, n_channels = caps.sites.shape[:2]
    one, each = (batch, 1, 1), (batch, n_channels, 1)
    state = torch.rand(one)
    is_on_grid = (caps.sites[..., 0] < len(sources.mmidb.signal) - 1).all(1).view(one)
    is_asleep = state < 0.12
    is_slowed = ~is_asleep & (state < (0.25 if n_channels > 8 else 0.19))
    is_real = (state > (0.32 if n_channels > 8 else 0.27)) & is_on_grid
    # These are mmidb as it was recorded, with the person's own eye movements to remove.
    as_recorded = is_real & (state > (0.78 if n_channels > 8 else 0.92))
    starts = sources.mmidb.starts(n_times, batch, 1)
    real = brain.recorded(sources.eegmat, sources.mmidb, caps, starts, as_recorded, n_times)
    made = brain.simulated(sources.sleep, caps, is_asleep, is_slowed, n_times)
    made *= torch.where(is_slowed & chance(0.2, *one), brain.suppression(batch, n_times), 1)
    admixed = log_uniform(0.15, 1.2, *one) * (chance(0.3, *one) & ~as_recorded)
    background = torch.where(is_real, real + admixed * made, made)
    level = rms(background)
    floor = torch.where(is_real & chance(0.6, *one), 0.003, log_uniform(0.01, 0.3, *one))
    if n_channels in HEADSET_SIZES:
        floor = torch.where(chance(0.4, *one), log_uniform(0.15, 1, *one), floor)
    hiss = level * floor * log_uniform(0.7, 1.4, *each) * torch.randn_like(background)
    # Disease is looked for with full caps, and mostly slows the background too.
    rate = torch.where(is_slowed, 3, 0.9 if n_channels > 8 else 0.35)
    clean = background + hiss + brain.events(caps, rate, n_times) * ~as_recorded

    is_dirty = chance(torch.where(is_asleep | is_slowed, 0.35, 0.72), *one)
    kind = torch.rand(one)
    has_eyes = is_dirty & (kind < torch.where(is_asleep, 0.3, 0.75))
    eye_size = log_uniform(0.6, 6 if n_channels <= 2 else 9, *one) * has_eyes
    ocular = torch.where(
        as_recorded,
        artifacts.own_eyes(sources, caps, starts, n_times),
        artifacts.eyes(sources, caps, n_times) * eye_size,
    )
    muscular = artifacts.muscles(caps, n_times)
    muscle_size = log_uniform(*((0.5, 6) if n_channels <= 2 else (0.3, 3.5)), *one)
    muscle_size *= is_dirty & (kind > torch.where(as_recorded, 0.75, 0.5))
    return clean, ocular + muscular * (muscle_size * level / rms(muscular))


def _record(pair: Tensor, high_pass: Tensor, n_out: int, sfreq: int) -> Tensor:
    """Filter and resample ``(2, batch, n_channels, n_times)`` as a laboratory might."""
    one, freqs = high_pass.shape, axes(n_out)[1] * sfreq / SFREQ
    response = 1 / (1 + (high_pass / freqs) ** 6)
    response *= ((1.12 - freqs / choose(_LOW_PASS, *one)) * choose((8, 40, 40), *one)).sigmoid()
    notch = bump((freqs - choose((50, 60), *one)) / uniform(0.5, 3, *one))
    response *= 1 - notch * chance(0.2, *one)
    spectrum = torch.fft.rfft(pair - end_to_end(pair, pair.shape[-1]), norm="forward")
    n_kept = min(len(freqs), spectrum.shape[-1])
    kept = torch.fft.irfft(spectrum[..., :n_kept] * response[..., :n_kept], n_out, norm="forward")
    return kept + end_to_end(pair, n_out) * (high_pass == 0)
