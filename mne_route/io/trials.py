"""Read the labelled trials of several files in one call."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..gate.names import list_names
from .bids import find_subject
from .channels import check_alike, choose_channels, has_channel, list_words, prepare
from .copies import find_copies
from .cutting import FileTrials, crop, cut, fill_window, list_reasons
from .events import Events, assign_labels, list_events, match_event, offer_events, pair_events
from .finding import Paths, find_files, list_paths
from .reading import Recording, read_recording


class TrialSet(tuple[FileTrials, ...]):
    """The :class:`FileTrials` of several files, with what ``fit`` and ``evaluate`` take."""

    @property
    def epochs(self) -> list[mne.BaseEpochs]:
        """Each file's Epochs. Their events are named after the classes."""
        return [file.epochs for file in self]

    @property
    def labels(self) -> np.ndarray:
        """Each trial's class, shape (n_epochs,)."""
        return np.concatenate([file.labels for file in self])

    @property
    def runs(self) -> np.ndarray:
        """The number of each trial's file, shape (n_epochs,)."""
        return np.repeat(np.arange(len(self)), [len(file.labels) for file in self])

    @property
    def subjects(self) -> np.ndarray | None:
        """Each trial's subject, shape (n_epochs,); None unless all files have BIDS names."""
        names = [find_subject(file.path) for file in self]
        return np.array(names)[self.runs] if all(names) else None

    @property
    def left_out(self) -> Counter[str]:
        """How many trials were left out, for each reason."""
        return sum((file.left_out for file in self), Counter())


def read_trials(
    paths: Paths,
    events: Events | None = None,
    *,
    paradigm: str = "rhythm",
    tmin: float | None = None,
    tmax: float | None = None,
    channels: Sequence[str] | str | None = None,
    reference: Sequence[str] | str | None = None,
    montage: Any = None,
    encoding: str = "utf-8",
    copies: str = "raise",
) -> TrialSet:
    """Cut labelled trials from recordings or files of epochs, as the command line does.

    A trial is left out, and counted, if it runs past the recording or across a break, touches a
    ``BAD`` annotation, or has no channel with a signal. A file whose unit or reference is unlike
    the others' is refused by name.

    Parameters
    ----------
    paths : path-like | sequence of path-like
        Files or folders; see :func:`find_files`.
    events : sequence of str or int | dict | None
        The classes, as annotations, trigger codes or the event names of epochs.
        ``{"left": 1, "right": [2, 3]}`` or ``["left=1", "right=2"]`` names them. None takes every
        trial of files of epochs.
    paradigm : {"rhythm", "evoked", "steady-state"}
        Gives the default window in a recording: 0 to 4, 0 to 0.8, or 1 to 4 s. The last
        shrinks if the events come sooner.
    tmin, tmax : float | None
        Seconds from the event. By default, files of epochs keep their own.
    channels : sequence of str | str | None
        Keep only these names or types. None keeps all, and the estimators pick the EEG.
    reference : sequence of str | str | None
        Re-reference the EEG to these channels, or to the ``"average"``.
    montage, encoding
        See :func:`read_recording`.
    copies : {"raise", "drop"}
        What to do if two files hold one recording, even filtered or converted: refuse them, or
        warn and leave out the one with fewer trials.

    Returns
    -------
    trials : TrialSet
        Use it as in ``model.fit(trials.epochs, trials.labels)``.
    """
    if copies not in ("raise", "drop"):
        raise ValueError(f"copies must be 'raise' or 'drop', got {copies!r}.")
    names = list_words(channels)
    recordings = {
        path: read_recording(path, montage=montage, encoding=encoding) for path in find_files(paths)
    }
    for name in names:
        if not any(has_channel(recording, name) for recording in recordings.values()):
            choose_channels(next(iter(recordings.values())), [name])
    files = []
    for file in cut_events(recordings, list_paths(paths), events, (tmin, tmax), paradigm):
        file = prepare(file, names, list_words(reference))
        if not len(file.labels):
            reasons = list_reasons(file.left_out)
            raise ValueError(f"No trial of {file.path} can be used: {reasons}. Leave it out.")
        files.append(file)
    return _name_events(check_files(files, bool(names), copies))


def check_files(files: Sequence[FileTrials], is_picked: bool, copies: str) -> TrialSet:
    """Refuse files that cannot be pooled. ``is_picked`` says that all their channels count."""
    if len(files) == 1:
        return TrialSet(files)
    check_alike(files, "all" if is_picked else None)
    picks = [choose_channels(file.epochs, ["all"] * is_picked) for file in files]
    dropped: set[int] = set()
    for pair in find_copies(files, picks):
        kept, copy = sorted(pair, key=lambda index: -len(files[index].labels))
        both = f"{files[kept].path} and {files[copy].path} hold the same trials"
        if copies == "raise":
            raise ValueError(
                f"{both}, perhaps filtered or converted, so a model would be tested on what it "
                "was trained on. Pass one of them."
            )
        if not {kept, copy} & dropped:
            warnings.warn(f"{both}, so the second is left out.", stacklevel=3)
            dropped.add(copy)
    return TrialSet(file for index, file in enumerate(files) if index not in dropped)


def cut_events(
    recordings: dict[Path, Recording],
    named: Sequence[Path],
    events: Events | None,
    window: tuple[float | None, float | None],
    paradigm: str = "rhythm",
    classes: Sequence[str] = (),
) -> Iterator[FileTrials]:
    """Cut each recording at its events. One that has none is passed over unless it is ``named``.

    ``classes`` are those of a fitted model. They are then the default events, and trials in
    spans that are marked bad are kept.
    """
    listed = {path: list_events(recording) for path, recording in recordings.items()}
    present = sorted({name for _, names in listed.values() for name in names.tolist()})
    if events is None and any(isinstance(item, mne.io.BaseRaw) for item in recordings.values()):
        events = [name for name in classes if match_event(name, present)]
        if not events:
            need = "Say where trials start with every= or" if classes else "Name the classes with"
            raise ValueError(f"{need} events=. {offer_events(present)}")
    codes = {
        path: dict.fromkeys(names.tolist()) | (getattr(recordings[path], "event_id", None) or {})
        for path, (_, names) in listed.items()
    }
    if events is None:
        labels = [{name: name for name in own} for own in codes.values()]
    else:
        labels = assign_labels(pair_events(events, present), codes)
    wanted = {}
    for (path, (_, names)), label_of in zip(listed.items(), labels, strict=True):
        if len(rows := np.flatnonzero(np.isin(names, list(label_of)))):
            wanted[path] = rows, np.array([label_of[name] for name in names[rows]])
            continue
        found = list_names(np.unique(names).tolist()) or "none"
        problem = f"{path} has none of these events (it has {found})"
        if path in named:
            raise ValueError(f"{problem}. Leave it out.")
        warnings.warn(f"{problem}, so it is left out.", stacklevel=3)
    gaps = [
        np.diff(listed[path][0][rows]) / recordings[path].info["sfreq"]
        for path, (rows, _) in wanted.items()
    ]
    filled = fill_window(window, paradigm, np.concatenate(gaps))
    for path, (rows, own) in wanted.items():
        recording, samples = recordings[path], listed[path][0][rows]
        if isinstance(recording, mne.BaseEpochs):
            is_all = len(rows) == len(recording.events)
            yield crop(path, recording if is_all else recording[rows], own, window)
        else:
            # One event that is both a trigger and an annotation may be rounded in two ways.
            is_new = np.r_[True, (np.diff(samples) > 1) | (own[1:] != own[:-1])]
            yield cut(path, recording, samples[is_new], own[is_new], filled, keep_bad=bool(classes))


def _name_events(trials: TrialSet) -> TrialSet:
    """Give each class one code in all files."""
    classes = np.unique(trials.labels)
    for file in trials:
        file.epochs.events[:, 2] = codes = 1 + np.searchsorted(classes, file.labels)
        file.epochs.event_id = dict(sorted(zip(file.labels.tolist(), codes.tolist(), strict=True)))
    return trials
