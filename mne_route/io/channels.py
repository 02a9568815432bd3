"""Choose a file's channels and their reference, and notice a file that is unlike the others."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from ..gate import OddPieceError, find_present, fit_layout, pick_channels, pick_eeg
from ..gate.names import locate
from ..gate.stacking import locate_fitted
from .cutting import FileTrials

_COMPARED = 24


def list_words(words: Sequence[str] | str | None) -> list[str]:
    """Take one name, or none, for a list."""
    return [words] if isinstance(words, str) else list(words or [])


def has_channel(recording: Any, name: str) -> bool:
    """Tell whether a recording has a channel of this name or type."""
    kinds = ("all", *recording.get_channel_types())
    return name in kinds or name in recording.ch_names or locate([name], recording.ch_names)[0] >= 0


def choose_channels(recording: Any, channels: Sequence[str]) -> np.ndarray:
    """Give the indices of the named channels that the recording has; by default, of its EEG."""
    own = [name for name in channels if has_channel(recording, name)]
    return pick_eeg(recording, own or channels or None, warn=False)


def prepare(
    file: FileTrials, channels: Sequence[str], reference: Sequence[str], *, pick: bool = True
) -> FileTrials:
    """Re-reference, keep the named channels, and leave out trials in which none has a signal."""
    epochs = file.epochs
    if not len(epochs):
        return file
    try:
        if reference:
            _set_reference(epochs, reference)
        # A model says for itself what is wrong with a file that has none of its channels.
        is_known = pick or any(has_channel(epochs, name) for name in channels)
        picks = choose_channels(epochs, channels if is_known else [])
    except ValueError as error:
        raise ValueError(f"{file.path}: {error}") from error
    alive = np.asarray(_find_live(epochs, picks).any(1))
    if channels and pick:
        file = replace(file, epochs=epochs.pick(picks))
    return file.keep(alive, "with no signal")


def _find_live(epochs: mne.BaseEpochs, picks: np.ndarray) -> np.ndarray:
    good = ~np.isin(epochs.ch_names, epochs.info["bads"])[picks]
    return np.array([find_present(trial[picks], good) for trial in epochs.get_data(copy=False)])


def _set_reference(epochs: mne.BaseEpochs, reference: Sequence[str]) -> None:
    """Subtract the mean of the live reference channels. MNE's would take in NaN and non-EEG."""
    eeg = choose_channels(epochs, [])
    is_average = list(reference) == ["average"]
    kinds = epochs.get_channel_types()
    picks = eeg if is_average else pick_channels(epochs.ch_names, kinds, list(reference))
    trials = zip(epochs.get_data(copy=False), _find_live(epochs, picks), strict=True)
    for trial, live in trials:
        # A channel that is the reference already holds zeros.
        live = live if is_average else live | ~trial[picks].any(1)
        if live.all() or (is_average and live.any()):
            # A flat electrode must stay flat, or it would pass for a live one.
            trial[eeg[find_present(trial[eeg])]] -= trial[picks[live]].mean(0)
        else:
            trial[eeg] = np.nan
    epochs.set_eeg_reference([], verbose="error")


def check_alike(files: Sequence[FileTrials], picks: str | None) -> None:
    """Name a file whose unit, reference or naming of channels is not that of the others."""
    first = files[0].epochs
    names = tuple(np.take(first.ch_names, pick_eeg(first, picks, warn=False)).tolist())
    for file in files[1:]:
        try:
            locate_fitted(
                names, tuple(file.epochs.ch_names), tuple(file.epochs.get_channel_types())
            )
        except ValueError as error:
            raise ValueError(f"{file.path} does not match {files[0].path}. {error}") from None
    samples = [file.epochs[:: 1 + len(file.labels) // _COMPARED] for file in files]
    try:
        with warnings.catch_warnings(action="ignore"):
            fit_layout(samples, picks=picks, keep_empty=True)
    except OddPieceError as error:
        raise ValueError(
            f"{files[error.index].path} is unlike the other files. {error.reason} Or leave it out."
        ) from None
