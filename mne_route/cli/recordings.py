"""Find and open the user's files, and cut trials from them."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import mne
import numpy as np

from ..gate import Header, Layout, canonical_name
from ..gate.forms import MAX_SAMPLES
from ..gate.names import list_names
from .events import assign_labels, list_events, match_event, offer_events

Recording: TypeAlias = mne.io.BaseRaw | mne.BaseEpochs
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


def open_recording(path: Path, montage: str | None = None) -> Recording:
    """Open continuous data or epochs, leaving the samples on disk where MNE can."""
    recording = _read(path)
    if montage is not None:
        _place(recording, montage, path)
    return recording


def _read(path: Path) -> Recording:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    name = path.name.lower()
    if name.endswith((".eeg", ".fdt")):
        header = path.with_suffix(".set" if name.endswith(".fdt") else ".vhdr")
        if header.exists():
            raise ValueError(f"{path} holds only the samples. Pass {header} instead.")
    try:
        return _read_either(path)
    except Exception as error:  # The readers fail on damaged files in many ways.
        raise ValueError(f"Cannot read {path}: {str(error) or type(error).__name__}") from error


def _read_either(path: Path) -> Recording:
    try:
        raw = mne.io.read_raw(path)
    except (ValueError, TypeError) as error:
        # MNE's two ways to say that the file holds trials.
        if "No raw data in" in str(error):
            return mne.read_epochs(path)
        if "read_epochs_eeglab" in str(error):
            return mne.read_epochs_eeglab(path)
        raise
    try:
        raw.get_data(start=raw.n_times - 1)
    except (ValueError, RuntimeError) as error:
        raise ValueError("its samples end early. Was it copied in full?") from error
    return raw


def _place(recording: Recording, name: str, path: Path) -> None:
    """Set a montage. Channels that are only numbered take its names, in order."""
    is_file = Path(name).is_file()
    read = mne.channels.read_custom_montage if is_file else mne.channels.make_standard_montage
    try:
        montage = read(name)
    except Exception as error:  # As with recordings.
        raise ValueError(f"Cannot read --montage {name}: {error}") from error
    eeg = [
        recording.ch_names[index] for index in mne.pick_types(recording.info, eeg=True, exclude=())
    ]
    numbered = all(canonical_name(channel).isdigit() for channel in eeg)
    if numbered and is_file and len(eeg) == len(montage.ch_names):
        recording.rename_channels(dict(zip(eeg, montage.ch_names, strict=True)))
    recording.set_montage(montage, match_case=False, on_missing="ignore")
    if not np.any(Header.from_info(recording.info).positions):
        raise ValueError(f"The montage {name} names none of the channels of {path}.")


def read_trials(
    args: Namespace, tmin: float | None, tmax: float | None, classes: Sequence[str] = ()
) -> list[FileTrials]:
    """Cut ``args.events`` from each of ``args.files``. Without events, epochs give all trials.

    ``classes`` are those of a fitted model. They are then the default events, and trials in
    spans that are marked bad are kept.
    """
    files, events = find_files(args.files), args.events
    recordings = [open_recording(file, args.montage) for file in files]
    listed = [list_events(recording) for recording in recordings]
    present = np.unique(np.concatenate([names for _, names in listed])).tolist()
    if events is None and any(isinstance(item, mne.io.BaseRaw) for item in recordings):
        events = [name for name in classes if match_event(name, present)]
        if not events:
            need = "Say where trials start with --every or" if classes else "Name the classes with"
            raise ValueError(f"{need} --events. {offer_events(present)}")
    label_of = assign_labels(events, present) if events else {name: name for name in present}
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
            trials.append(cut(file, recording, samples[rows], labels, tmin, tmax, not classes))
    return trials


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
    starts = (samples - raw.first_samp) / sfreq
    if not np.any((starts + tmin > -0.5 / sfreq) & (starts + tmax < raw.times[-1] + 0.5 / sfreq)):
        raise ValueError(
            f"{path} lasts {raw.duration:.4g} s, and no trial of {tmin:g} to {tmax:g} s fits in it."
        )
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
        raise ValueError(f"Every trial of {path} touches a span that is marked bad.")
    kept = epochs.selection
    return FileTrials(
        path, epochs, labels[first][kept], starts[kept], len(samples) - len(kept), True
    )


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
    epochs = epochs.crop(start, end, verbose="error")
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
