"""Simulate motor imagery: rhythms over the motor cortex that weaken after the cue."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from scipy import fft
from scipy.special import expit
from sklearn.utils import check_random_state

from ..gate.forms import MAX_SAMPLES
from .head import Head, make_head, spread_channels, standard_positions

MOTOR_CHANNELS = (
    *("Fz", "FC3", "FC1", "FCz", "FC2", "FC4", "C5", "C3", "C1", "Cz", "C2", "C4", "C6"),
    *("CP3", "CP1", "CPz", "CP2", "CP4", "P1", "Pz", "P2", "POz"),
)
CLASSES = ("left_hand", "right_hand", "feet", "tongue")
_MIN_SFREQ = 64.0
_CHUNK = 2**15


def simulate_motor_imagery(
    n_epochs: int = 60,
    *,
    n_classes: int = 2,
    ch_names: Sequence[str] | int | None = None,
    sfreq: float = 160.0,
    duration: float = 4.0,
    effect: float = 0.25,
    blinks: float = 0.0,
    muscle: float = 0.0,
    subject: int = 0,
    random_state: Any = None,
) -> mne.EpochsArray:
    """Simulate trials of imagined movement.

    Each class weakens the mu and beta rhythms of its own patch of cortex, from about 0.4 s
    after the cue. These are mixed onto the scalp with visual alpha, a 1/f background and
    sensor noise.

    Parameters
    ----------
    n_epochs : int
        Trials, in random order and as balanced as their number allows.
    n_classes : {2, 3, 4}
        Left hand, right hand, feet and tongue, in that order, with codes from 1.
    ch_names : list of str | int | None
        10-05 names, or how many of them to spread over the head. None gives the 22 channels
        of ``MOTOR_CHANNELS``.
    sfreq : float
        The sampling rate in Hz, 64 or more.
    duration : float
        Seconds from the cue.
    effect : float
        The share of its amplitude that the class's rhythm loses. At 0, labels mean nothing.
    blinks, muscle : float
        The chance that a trial holds a blink, or a burst of muscle activity. They leave the
        brain signal as it is, so equal seeds give clean and dirty copies of the same trials.
    subject : int
        Seeds the head: where the sources lie, and the rhythms' frequency.
    random_state : int | RandomState | None
        Seeds the trials.

    Returns
    -------
    epochs : mne.EpochsArray
        In volts, with a montage. The labels are ``epochs.events[:, 2]``.
    """
    if isinstance(ch_names, int | np.integer):
        ch_names = spread_channels(int(ch_names))
    names = list(MOTOR_CHANNELS if ch_names is None else ch_names)
    n_times = round(duration * sfreq)
    if n_classes not in (2, 3, 4) or n_epochs < 1:
        raise ValueError(f"Need 2 to 4 classes and some trials, got {n_classes} and {n_epochs}.")
    if sfreq < _MIN_SFREQ or n_times < 2:
        raise ValueError(
            f"Need at least {_MIN_SFREQ:g} Hz and two samples, got {sfreq} Hz for {duration} s."
        )
    for name, share in {"effect": effect, "blinks": blinks, "muscle": muscle}.items():
        if not 0 <= share <= 1:
            raise ValueError(f"{name} must lie between 0 and 1, got {share!r}.")
    if n_epochs * len(names) * n_times > MAX_SAMPLES:
        raise ValueError(f"That is over the limit of {MAX_SAMPLES:,} samples a call.")

    person = np.random.default_rng(subject)
    head, mu_freq = make_head(names, person), person.uniform(9.5, 11.5)
    seed = check_random_state(random_state).randint(2**31)
    brain, sensors, eyes, muscles = np.random.default_rng([seed, subject]).spawn(4)
    labels = brain.permutation(np.arange(n_epochs) % n_classes)
    times = np.arange(n_times) / sfreq
    data = np.empty((n_epochs, len(names), n_times))
    step = max(1, _CHUNK // n_times)
    for start in range(0, n_epochs, step):
        part = data[start : start + step]
        part[:] = _brain(head, labels[start : start + step], times, mu_freq, effect, brain)
        part += 1.5 * sensors.standard_normal(part.shape, np.float32)
        if blinks:
            part += head.eyes @ _blinks(len(part), times, blinks, eyes)
        if muscle:
            part += head.muscles @ _bursts((len(part), 4), times, muscle, muscles)
        part *= 1e-6

    info = mne.create_info(names, sfreq, "eeg")
    positions = dict(zip(names, standard_positions(names), strict=True))
    info.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"), verbose="error")
    info["description"] = "Simulated motor imagery"
    events = np.column_stack([np.arange(n_epochs) * n_times, np.zeros_like(labels), labels + 1])
    event_id = {CLASSES[label]: int(label) + 1 for label in np.unique(labels)}
    return mne.EpochsArray(data, info, events, event_id=event_id, verbose="error")


def _noise(
    shape: tuple[int, ...], times: np.ndarray, density: Any, rng: np.random.Generator
) -> np.ndarray:
    """Draw Gaussian noise whose one-sided power density is ``density(freqs)``."""
    # Longer than the trial, so that its end does not run on into its start.
    n_fft = fft.next_fast_len(len(times) * 5 // 4, real=True)
    freqs = fft.rfftfreq(n_fft, times[1])
    gain = np.sqrt(density(freqs) * n_fft / times[1] / 4).astype(np.float32)
    white = rng.standard_normal((*shape, 2 * len(freqs)), np.float32).view(np.complex64)
    return fft.irfft(white * gain, n_fft)[..., : len(times)]


def _brain(
    head: Head,
    labels: np.ndarray,
    times: np.ndarray,
    mu_freq: float,
    effect: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give scalp signals in microvolts, shape (n_epochs, n_channels, n_times)."""

    def rhythm(freqs: np.ndarray) -> np.ndarray:
        mu, beta = (freqs - mu_freq) / 1.3, (freqs - 2 * mu_freq) / 3
        return 14 * np.exp(-(mu**2) / 2) + 2.5 * np.exp(-(beta**2) / 2)

    def pink(freqs: np.ndarray) -> np.ndarray:
        return 25 * (freqs > 0) / (0.5 + freqs) ** 1.3

    shape = (len(labels), head.rhythms.shape[1])
    rhythms = _noise(shape, times, rhythm, rng) * rng.lognormal(0, 0.1, (*shape, 1))
    rhythms[np.arange(len(labels)), labels] *= 1 - effect * expit((times - 0.4) / 0.08)
    background = _noise((len(labels), head.background.shape[1]), times, pink, rng)
    return head.rhythms @ rhythms + head.background.astype(np.float32) @ background


def _moments(n_epochs: int, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give times from a random moment of each trial, shape (n_epochs, 1, n_times)."""
    return times - times[-1] * rng.uniform(0.1, 0.9, (n_epochs, 1, 1))


def _blinks(n_epochs: int, times: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Give the eyes' signal in microvolts: the lid closes fast and opens slowly."""
    height = (rng.random((n_epochs, 1, 1)) < rate) * rng.uniform(150, 350, (n_epochs, 1, 1))
    lag = _moments(n_epochs, times, rng)
    return height * np.exp(-((lag / np.where(lag < 0, 0.06, 0.13)) ** 2))


def _bursts(
    shape: tuple[int, int], times: np.ndarray, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """Give the muscles' signals in microvolts: broadband, for about a second."""

    def broadband(freqs: np.ndarray) -> np.ndarray:
        return expit((freqs - 22) / 4) / (1 + (freqs / 120) ** 2) / 50

    height = (rng.random((shape[0], 1, 1)) < rate) * rng.uniform(20, 90, (*shape, 1))
    envelope = np.exp(-((_moments(shape[0], times, rng) / 0.6) ** 4))
    return height * envelope * _noise(shape, times, broadband, rng)
