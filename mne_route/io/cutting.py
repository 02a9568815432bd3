"""Cut one file's trials, and leave out those that cannot be used."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import mne
import numpy as np

from ..gate.forms import MAX_SAMPLES, find_onsets
from ..gate.splices import find_stretches
from .events import is_bad
from .lazy import from_first_sample

# Seconds from the event. Eyes take a second to find a flicker, and the response to build up.
WINDOWS = {"rhythm": (0.0, 4.0), "evoked": (0.0, 0.8), "steady-state": (1.0, 4.0)}
_SHORTEST_FLICKER = 0.7


@dataclass(frozen=True)
class FileTrials:
    """One file's trials.

    Attributes
    ----------
    path : Path
    epochs : Epochs
    labels : ndarray of str, shape (n_epochs,)
    onsets : ndarray, shape (n_epochs,)
        Each trial's time zero, in seconds from the first sample. A file of epochs counts from the
        start of the acquisition.
    left_out : collections.Counter
        How many trials were left out, for each reason.
    """

    path: Path
    epochs: mne.BaseEpochs
    labels: np.ndarray
    onsets: np.ndarray
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def n_dropped(self) -> int:
        """How many trials were left out."""
        return self.left_out.total()

    def keep(self, kept: np.ndarray, reason: str) -> FileTrials:
        """Leave out the trials at which ``kept`` is False."""
        if kept.all():
            return self
        left_out = self.left_out + Counter({reason: int((~kept).sum())})
        with mne.use_log_level("error"):
            epochs = self.epochs[kept]
        return replace(
            self,
            epochs=epochs,
            labels=self.labels[kept],
            onsets=self.onsets[kept],
            left_out=left_out,
        )


def list_reasons(left_out: Counter[str]) -> str:
    """Say how many trials were left out, and why."""
    return ", ".join(f"{count} {reason}" for reason, count in left_out.items())


def fill_window(
    window: tuple[float | None, float | None], paradigm: str, gaps: np.ndarray
) -> tuple[float, float]:
    """Take the ends that were not given from the paradigm. ``gaps`` lie between the events."""
    if paradigm not in WINDOWS:
        raise ValueError(f"paradigm must be one of {tuple(WINDOWS)}, got {paradigm!r}.")
    (tmin, tmax), gaps = WINDOWS[paradigm], gaps[gaps >= _SHORTEST_FLICKER]
    if window[1] is not None:
        tmax = window[1]
    elif paradigm == "steady-state" and len(gaps):
        tmax = min(tmax, float(np.quantile(gaps, 0.1)))
    # A short trial cannot spare its start.
    return min(tmin, max(tmax, 0) / 4) if window[0] is None else window[0], tmax


def cut(
    path: Path,
    raw: mne.io.BaseRaw,
    samples: np.ndarray,
    labels: np.ndarray,
    window: tuple[float, float],
    *,
    keep_bad: bool,
) -> FileTrials:
    """Cut trials at the given samples, which count from the start of the acquisition."""
    (tmin, tmax), sfreq = window, raw.info["sfreq"]
    if tmin >= tmax:
        raise ValueError(f"tmin= ({tmin:g} s) must come before tmax= ({tmax:g} s).")
    samples, first, inverse = np.unique(samples, return_index=True, return_inverse=True)
    onsets = (samples - raw.first_samp) / sfreq
    if (clash := labels != labels[first][inverse]).any():
        raise ValueError(f"{path} has events of two classes at {onsets[inverse][clash][0]:g} s.")
    starts, lasts = (samples - raw.first_samp + round(time * sfreq) for time in (tmin, tmax))
    fits = (starts >= 0) & (lasts < raw.n_times)
    if not fits.any():
        raise ValueError(
            f"{path} lasts {raw.duration:.4g} s, and no trial of {tmin:g} to {tmax:g} s fits in it."
        )
    if len(samples) * len(raw.ch_names) * (tmax - tmin) * sfreq > MAX_SAMPLES:
        raise ValueError(f"The trials of {path} are over the limit of {MAX_SAMPLES:,} samples.")
    breaks = [stretch.start for stretch in find_stretches(raw)]
    is_whole = np.searchsorted(breaks, starts, "right") == np.searchsorted(breaks, lasts, "right")
    is_good = keep_bad | ~_touches_bad(raw, starts / sfreq, (lasts + 1) / sfreq)
    reasons = np.select(
        [~fits, ~is_whole, ~is_good], ["cut short", "across a break", "marked bad"], ""
    )
    kept = reasons == ""
    # MNE makes no empty Epochs, so a first trial stands in where none is kept.
    events = samples[kept] if kept.any() else samples[fits][:1]
    with mne.use_log_level("error"):
        epochs = mne.Epochs(
            raw,
            np.column_stack([events, np.zeros_like(events), np.ones_like(events)]),
            tmin=tmin,
            tmax=tmax,
            baseline=None,
            reject_by_annotation=False,
            preload=True,
        )
        epochs = epochs if kept.any() else epochs[:0]
    left_out = Counter(reasons[~kept].tolist())
    return FileTrials(path, epochs, labels[first][kept], onsets[kept], left_out)


def _touches_bad(raw: mne.io.BaseRaw, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    notes = from_first_sample(raw)
    rows = np.flatnonzero([is_bad(text) for text in notes.description])
    onsets, slack = notes.onset[rows], 0.1 / raw.info["sfreq"]
    begun = np.searchsorted(onsets, stops - slack)
    return begun > np.searchsorted(np.sort(onsets + notes.duration[rows]), starts + slack)


def crop(
    path: Path,
    epochs: mne.BaseEpochs,
    labels: np.ndarray,
    window: tuple[float | None, float | None],
) -> FileTrials:
    """Take a window from trials that are already cut."""
    start = epochs.tmin if window[0] is None else window[0]
    end = epochs.tmax if window[1] is None else window[1]
    slack = 1.01 / epochs.info["sfreq"]
    if not epochs.tmin - slack <= start < end <= epochs.tmax + slack:
        raise ValueError(
            f"The trials of {path} span {epochs.tmin:.4g} to {epochs.tmax:.4g} s, which does not "
            f"hold {start:.4g} to {end:.4g} s."
        )
    with mne.use_log_level("error"):
        epochs = epochs.crop(start, end).apply_proj()
    return FileTrials(path, epochs, labels, find_onsets(epochs))
