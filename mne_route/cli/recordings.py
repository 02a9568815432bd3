"""Find and open the user's files, and cut trials from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np

from ..gate import Layout
from ..gate.forms import MAX_SAMPLES
from ..gate.names import list_names

Recording = mne.io.BaseRaw | mne.BaseEpochs
_IN_FOLDERS = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".fif.gz", ".cnt")
_FOLDER_FORMATS = (".mff", ".ds", ".mefd")
_DEFAULT_WINDOW = (0.0, 4.0)


@dataclass(frozen=True)
class FileTrials:
    """One file's trials, with each one's event name and onset in seconds."""

    path: Path
    epochs: mne.BaseEpochs
    labels: np.ndarray
    onsets: np.ndarray
    n_dropped: int
    is_continuous: bool


def find_files(paths: Sequence[Path]) -> list[Path]:
    """Put the recordings that a folder holds, at any depth, in its place."""
    files = []
    for path in paths:
        if not path.is_dir() or path.suffix.lower() in _FOLDER_FORMATS:
            files.append(path)
        elif inside := [
            file
            for file in sorted(path.rglob("[!.]*"))
            if file.name.lower().endswith(_IN_FOLDERS) and file.is_file()
        ]:
            files += inside
        else:
            raise ValueError(f"The folder {path} holds no {', '.join(_IN_FOLDERS)} file.")
    return files


def open_recording(path: Path) -> Recording:
    """Open continuous data or epochs, leaving the samples on disk where MNE can."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    name = path.name.lower()
    if name.endswith((".eeg", ".fdt")):
        header = path.with_suffix(".set" if name.endswith(".fdt") else ".vhdr")
        if header.exists():
            raise ValueError(f"{path} holds only the samples. Pass {header} instead.")
    try:
        try:
            return mne.io.read_raw(path)
        except (ValueError, TypeError) as error:
            # MNE's two ways to say that the file holds trials.
            if "No raw data in" in str(error):
                return mne.read_epochs(path, preload=False)
            if "read_epochs_eeglab" in str(error):
                return mne.read_epochs_eeglab(path)
            raise
    except Exception as error:  # The readers fail on damaged files in many ways.
        raise ValueError(f"Cannot read {path}: {error or type(error).__name__}") from error


def read_trials(
    paths: Sequence[Path],
    events: Sequence[str] | None,
    tmin: float | None,
    tmax: float | None,
    *,
    skip_bad: bool = True,
    classes: Sequence[str] | None = None,
) -> list[FileTrials]:
    """Cut the named events from each file.

    With no names, epochs files give all their trials, and continuous ones those of a fitted
    model's ``classes`` that they hold.
    """
    files = find_files(paths)
    recordings = [open_recording(file) for file in files]
    listed = [_list_events(recording) for recording in recordings]
    present = np.unique(np.concatenate([names for _, names in listed])).tolist()
    offer = (
        f"The events present are {list_names(present, 40)}." if present else "There is no event."
    )
    if events is None and any(isinstance(item, mne.io.BaseRaw) for item in recordings):
        events = [name for name in classes or () if _match(name, present)]
        if not events:
            need = "Say where trials start with --every or" if classes else "Name the classes with"
            raise ValueError(f"{need} --events. {offer}")
    label_of = {} if events else {name: name for name in present}
    for event in events or ():
        if not (matches := _match(event, present)):
            raise ValueError(f"No event is named {event!r}. {offer}")
        for name in matches:
            if label_of.setdefault(name, event) != event:
                raise ValueError(f"Both {label_of[name]!r} and {event!r} mean the event {name!r}.")
    trials = []
    for file, recording, (samples, names) in zip(files, recordings, listed, strict=True):
        rows = np.flatnonzero(np.isin(names, list(label_of)))
        if not len(rows):
            own = list_names(np.unique(names).tolist()) or "none"
            raise ValueError(f"{file} has none of these events (it has {own}). Leave it out.")
        labels = np.array([label_of[name] for name in names[rows]])
        if isinstance(recording, mne.BaseEpochs):
            trials.append(_crop(file, recording[rows], labels, tmin, tmax))
        else:
            trials.append(cut(file, recording, samples[rows], labels, tmin, tmax, skip_bad))
    return trials


def _list_events(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """Give each event's sample and name, from the annotations and the trigger channels."""
    if isinstance(recording, mne.BaseEpochs):
        name_of = {code: name for name, code in recording.event_id.items()}
        return recording.events[:, 0], np.array([name_of[code] for code in recording.events[:, 2]])
    notes = recording.annotations
    codes = {name: number for number, name in enumerate(dict.fromkeys(notes.description))}
    samples, names = [], []
    if codes:
        found, _ = mne.events_from_annotations(recording, codes, regexp=None)
        samples, names = found[:, 0].tolist(), np.array(list(codes))[found[:, 2]].tolist()
    if "stim" in recording:
        # The low 16 bits: BioSemi keeps its own status above them.
        found = mne.find_events(
            recording, consecutive=True, shortest_event=1, mask=0xFFFF, verbose="error"
        )
        samples, names = samples + found[:, 0].tolist(), names + list(map(str, found[:, 2]))
    order = np.argsort(samples, kind="stable")
    return np.array(samples, int)[order], np.array(names, str)[order]


def _match(event: str, present: list[str]) -> list[str]:
    """Match a name whole or as one of MNE's tags, without spaces: S1 is 'Stimulus/S  1'."""

    def tags(name: str) -> set[str]:
        return set("".join(name.split()).split("/"))

    return [name for name in present if tags(event) <= tags(name)]


def cut(
    path: Path,
    raw: mne.io.BaseRaw,
    samples: np.ndarray,
    labels: np.ndarray,
    tmin: float | None,
    tmax: float | None,
    skip_bad: bool,
) -> FileTrials:
    """Cut trials at the given samples, which count from the start of the acquisition."""
    tmin = _DEFAULT_WINDOW[0] if tmin is None else tmin
    tmax = _DEFAULT_WINDOW[1] if tmax is None else tmax
    sfreq = raw.info["sfreq"]
    if tmin >= tmax:
        raise ValueError(f"--tmin ({tmin:g} s) must come before --tmax ({tmax:g} s).")
    samples, first, inverse = np.unique(samples, return_index=True, return_inverse=True)
    if (clash := labels != labels[first][inverse]).any():
        onset = (samples[inverse][clash][0] - raw.first_samp) / sfreq
        raise ValueError(f"{path} has events of two classes at {onset:g} s.")
    if len(samples) * len(raw.ch_names) * (tmax - tmin) * sfreq > MAX_SAMPLES:
        raise ValueError(f"The trials of {path} are over the limit of {MAX_SAMPLES:,} samples.")
    epochs = mne.Epochs(
        raw,
        np.column_stack([samples, np.zeros_like(samples), np.ones_like(samples)]),
        tmin=tmin,
        tmax=tmax,
        baseline=None,
        reject_by_annotation=skip_bad,
        preload=True,
        verbose="error",
    )
    if not len(epochs):
        raise ValueError(
            f"{path} lasts {raw.duration:.4g} s, and none of its trials of {tmin:g} to {tmax:g} s "
            "lies within it and outside the spans marked bad."
        )
    kept = epochs.selection
    onsets = (samples[kept] - raw.first_samp) / sfreq
    return FileTrials(path, epochs, labels[first][kept], onsets, len(samples) - len(kept), True)


def _crop(
    path: Path, epochs: mne.BaseEpochs, labels: np.ndarray, tmin: float | None, tmax: float | None
) -> FileTrials:
    start, end = epochs.tmin if tmin is None else tmin, epochs.tmax if tmax is None else tmax
    slack = 1.01 / epochs.info["sfreq"]
    if not epochs.tmin - slack <= start < end <= epochs.tmax + slack:
        raise ValueError(
            f"The trials of {path} span {epochs.tmin:.4g} to {epochs.tmax:.4g} s, which does not "
            f"hold {start:.4g} to {end:.4g} s."
        )
    epochs = epochs.load_data().crop(start, end, verbose="error")
    onsets = epochs.events[:, 0] / epochs.info["sfreq"]
    return FileTrials(path, epochs, labels, onsets, 0, False)


def describe_trials(files: Sequence[FileTrials], layout: Layout) -> str:
    """Say in a sentence what was read."""
    classes, counts = np.unique(np.concatenate([file.labels for file in files]), return_counts=True)
    shares = ", ".join(f"{count} {name}" for name, count in zip(classes, counts, strict=True))
    dropped = sum(file.n_dropped for file in files)
    return (
        f"{counts.sum()} trials ({shares}) from {len(files)} file{'s' * (len(files) > 1)}: "
        f"{len(layout.header.ch_names)} channels at {layout.header.sfreq:g} Hz, "
        f"{layout.tmin:.3g} to {layout.tmax:.3g} s."
        + f" Left out: {dropped} marked bad or cut short."
        * bool(dropped)
    )
