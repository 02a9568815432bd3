"""Simulate responses to stimuli, on the background of the motor imagery simulator."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from sklearn.utils import check_random_state

from .head import standard_positions
from .simulation import simulate_motor_imagery

_CAP = ("Fz", "C3", "Cz", "C4", "Pz", "PO7", "Oz", "PO8")
# Site, reach in metres, latency and width in seconds, and microvolts for others and for targets.
_WAVES = (
    ("Oz", 0.06, 0.10, 0.02, (3.0, 3.0)),
    ("POz", 0.07, 0.19, 0.03, (-2.0, -7.0)),
    ("CPz", 0.10, 0.36, 0.07, (0.0, 14.0)),
)
_HARMONIC_MICROVOLTS = (5.0, 2.5, 1.0)


def simulate_evoked(
    n_epochs: int = 300,
    *,
    target_share: float = 0.2,
    tmin: float = -0.1,
    tmax: float = 0.7,
    effect: float = 1.0,
    ch_names: Sequence[str] | int = _CAP,
    sfreq: float = 160.0,
    subject: int = 0,
    random_state: Any = None,
) -> mne.EpochsArray:
    """Simulate an oddball task: every flash evokes a visual response, and targets a P300 too.

    Parameters
    ----------
    n_epochs : int
    target_share : float
        The share of trials with the event ``"target"`` (code 2); the rest are ``"other"`` (1).
    tmin, tmax : float
        Seconds from the flash.
    effect : float
        Scales what tells targets apart. At 0, labels mean nothing.
    ch_names, sfreq, subject, random_state
        As in :func:`simulate_motor_imagery`.

    Returns
    -------
    epochs : mne.EpochsArray
    """
    if not 0 < target_share < 1:
        raise ValueError(f"target_share must lie between 0 and 1, got {target_share!r}.")
    rng = check_random_state(random_state)
    quiet = _simulate_rest(n_epochs, tmax - tmin, ch_names, sfreq, subject, rng)
    labels = rng.permutation(np.arange(n_epochs) < target_share * n_epochs).astype(int)
    data, times = quiet.get_data(copy=False), quiet.times + round(tmin * sfreq) / sfreq
    for site, reach, latency, width, (other, target) in _WAVES:
        peaks = latency * rng.normal(1, 0.06, (n_epochs, 1, 1))
        height = other + effect * (target - other) * labels[:, None, None]
        pattern = _spread(site, reach, quiet.ch_names, subject)
        data += pattern * (height * np.exp(-0.5 * ((times - peaks) / width) ** 2))
    return _label(quiet, labels, ["other", "target"], times[0], "Simulated evoked responses")


def simulate_steady_state(
    n_epochs: int = 60,
    *,
    freqs: Sequence[float | None] = (8.5, 12.0, 15.0),
    duration: float = 2.0,
    phase_locked: bool = False,
    effect: float = 1.0,
    ch_names: Sequence[str] | int = _CAP,
    sfreq: float = 160.0,
    subject: int = 0,
    random_state: Any = None,
) -> mne.EpochsArray:
    """Simulate looking at flickering lights: the visual cortex follows, with two harmonics.

    Parameters
    ----------
    n_epochs : int
        Trials, in random order and as balanced as their number allows.
    freqs : sequence of float | None
        Each class's flicker in Hz, with codes from 1. None is a class that rests.
    duration : float
        In seconds.
    phase_locked : bool
        Whether the flicker starts each trial at the same phase.
    effect : float
        Scales the response. At 0, labels mean nothing.
    ch_names, sfreq, subject, random_state
        As in :func:`simulate_motor_imagery`.

    Returns
    -------
    epochs : mne.EpochsArray
    """
    names = ["rest" if freq is None else f"{freq:g} Hz" for freq in freqs]
    if len(set(names)) < len(names) or not all(f is None or 0 < f < sfreq / 2 for f in freqs):
        raise ValueError(f"freqs must differ, and lie below {sfreq / 2:g} Hz; got {freqs!r}.")
    rng = check_random_state(random_state)
    quiet = _simulate_rest(n_epochs, duration, ch_names, sfreq, subject, rng)
    labels = rng.permutation(np.arange(n_epochs) % len(freqs))
    flicker = np.array([freq or 0.0 for freq in freqs])[labels, None, None]
    cycles = flicker * quiet.times + rng.random((n_epochs, 1, 1)) * (not phase_locked)
    response = sum(
        height * (order * flicker < sfreq / 2) * np.sin(2 * np.pi * order * cycles)
        for order, height in enumerate(_HARMONIC_MICROVOLTS, 1)
    )
    response = response * effect * (flicker > 0) * rng.lognormal(0, 0.2, (n_epochs, 1, 1))
    quiet.get_data(copy=False)[:] += _spread("Oz", 0.06, quiet.ch_names, subject) * response
    return _label(quiet, labels, names, 0.0, "Simulated steady-state responses")


def _simulate_rest(
    n_epochs: int, duration: float, ch_names: Any, sfreq: float, subject: int, rng: Any
) -> mne.EpochsArray:
    options = {"ch_names": ch_names, "sfreq": sfreq, "subject": subject, "random_state": rng}
    return simulate_motor_imagery(n_epochs, duration=duration, effect=0.0, **options)


def _spread(site: str, reach: float, ch_names: list[str], subject: int) -> np.ndarray:
    """Give the volts that a microvolt near a site leaves on each channel, (n_channels, 1)."""
    source = standard_positions([site]) + np.random.default_rng(subject).normal(0, 0.005, 3)
    distance = np.linalg.norm(standard_positions(ch_names) - source, axis=1, keepdims=True)
    return 1e-6 * (1 + (distance / reach) ** 2) ** -1.5


def _label(
    epochs: mne.EpochsArray, labels: np.ndarray, names: list[str], tmin: float, description: str
) -> mne.EpochsArray:
    events = np.column_stack([epochs.events[:, :2], labels + 1])
    event_id = {names[label]: int(label) + 1 for label in np.unique(labels)}
    epochs.info["description"] = description
    data = epochs.get_data(copy=False)
    return mne.EpochsArray(data, epochs.info, events, tmin, event_id, verbose="error")
