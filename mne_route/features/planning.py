"""Choose the band and the features that suit the training trials."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..gate import SHORTEST_TRIAL, Trials
from ..spectra import find_occupied, power_spectrum
from .base import Setting
from .paradigms import KINDS, Paradigm
from .spectrum import BandSpectrum

MAX_SECONDS, MAX_CHANNELS = 120.0, 512
_SHIFTS = (0.0, -1.0, -0.5, 0.5, 1.0)


def cut_crops(whole: Trials, max_shift: float, shortest: float = SHORTEST_TRIAL) -> list[Trials]:
    """Cut a window, ``max_shift`` seconds short at each end, at each shift; unshifted first."""
    if not max_shift >= 0:
        raise ValueError(f"max_shift must be 0 or more seconds, got {max_shift!r}.")
    sfreq, (_, n_channels, n_times) = whole.header.sfreq, whole.data.shape
    margin = round(max_shift * sfreq)
    n_times = max(0, n_times - 2 * margin)
    check_shape(n_channels, n_times, sfreq, shortest)
    tmin = whole.tmin + margin / sfreq
    starts = dict.fromkeys(round(margin * (1 + shift)) for shift in _SHIFTS)
    return [replace(whole, data=whole.data[..., s : s + n_times], tmin=tmin) for s in starts]


def check_shape(n_channels: int, n_times: int, sfreq: float, shortest: float) -> None:
    """Refuse trials outside the classifiers' limits."""
    seconds = n_times / sfreq
    hint = f"The input was read as {n_channels} channels of {n_times} samples at {sfreq:g} Hz"
    hint += ". Is it transposed?" if n_channels > n_times else "."
    if n_channels > MAX_CHANNELS:
        raise ValueError(f"The classifiers take at most {MAX_CHANNELS} channels. {hint}")
    if not shortest - 0.5 / sfreq <= seconds <= MAX_SECONDS + 1 / sfreq:
        raise ValueError(
            f"Trials must last from {shortest:g} to {MAX_SECONDS:g} seconds; these are too "
            f"{'short' if seconds < shortest else 'long'}, at {seconds:.3g} s. {hint}"
        )


def measure_band(
    trials: Trials, l_freq: float | None, h_freq: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Give frequencies, and whether each is asked for, passed by the Info, and not empty."""
    header = trials.header
    asked = (l_freq or 0.0, np.inf if h_freq is None else h_freq)
    if not 0 <= asked[0] < asked[1]:
        raise ValueError(f"Need 0 <= l_freq < h_freq, got l_freq={l_freq} and h_freq={h_freq}.")
    rows = np.argwhere(trials.mask)
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, 500).astype(int))]
    freqs, density = power_spectrum(trials.data[*rows.T].astype(float), header.sfreq)
    low = max(asked[0], header.highpass, freqs[1])
    high = min(asked[1], header.lowpass, 0.48 * header.sfreq)
    occupied = np.zeros(len(freqs), bool)
    if high - low >= freqs[1]:
        # Bins just outside count too, so that an edge between two bins is kept as asked.
        margin = 0.999 * freqs[1]
        occupied = find_occupied(freqs, np.median(density, 0), (low - margin, high + margin))
    if occupied.sum() < 2:
        raise ValueError(
            f"Nothing is left to decode between l_freq={l_freq} and h_freq={h_freq}: the data "
            f"pass {header.highpass:g}-{header.lowpass:g} Hz. Choose a band inside that."
        )
    return freqs.clip(low, high), occupied


def plan_features(setting: Setting, paradigm: Paradigm, linear: bool) -> dict[str, Any]:
    """Give the arguments of :class:`FeatureSet`.

    Without a ``linear`` model only the first kind is kept, whose reference whitens the channels.
    """
    plans = {kind: KINDS[kind].plan(setting) for kind in paradigm.kinds[: None if linear else 1]}
    return {
        "n_channels": setting.n_channels,
        "n_times": setting.trials.data.shape[2],
        "sfreq": setting.trials.header.sfreq,
        "band": setting.band,
        "transient": paradigm.transient,
        "kinds": {kind: plan for kind, plan in plans.items() if plan is not None},
    }


def fit_gain(
    spectrum: BandSpectrum, crops: list[Trials], passed: np.ndarray, amplitude: float
) -> Tensor:
    """Set the gain that gives the crops unit scale where ``passed``, shape (n_freqs,).

    Returns
    -------
    spectra : Tensor, shape (n_crops, n_epochs, n_channels, n_freqs)
    """
    spectrum.gain.copy_(torch.tensor(passed / amplitude))
    spectra = torch.stack([spectrum.transform(crop.data) for crop in crops])
    power = torch.view_as_real(spectra[0]).square().sum((-2, -1)) / spectra.shape[-1]
    scale = power[torch.tensor(crops[0].mask)].median().rsqrt()
    spectrum.gain *= scale
    return spectra.mul_(scale)
