"""Decide which of the files' trials are held out together."""

import re
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import GroupKFold

from ..evaluation.protocols import Split, make_splits
from ..io import FileTrials
from ..io.bids import find_subject

_FEWEST_TO_TRAIN = 3


def name_subjects(files: Sequence[FileTrials], pattern: re.Pattern[str] | None) -> list[str]:
    """Give each file's subject: the pattern's last match in its path, or that match's group.

    Without a pattern, BIDS names say who it is.
    """
    if pattern is None:
        named = [find_subject(file.path) or "" for file in files]
        return named if all(named) else ["all"] * len(files)
    subjects = []
    for file in files:
        if not (matches := list(pattern.finditer(file.path.as_posix()))):
            raise ValueError(f"--subjects {pattern.pattern} matches no part of {file.path}.")
        subjects.append(matches[-1][min(1, pattern.groups)])
    return subjects


def plan_folds(
    files: Sequence[FileTrials], subjects: Sequence[str], n_folds: int, across: bool
) -> tuple[list[Split], str]:
    """Split the files' trials, taken in order, and say in words how."""
    y = np.concatenate([file.labels for file in files])
    source = np.repeat(np.arange(len(files)), [len(file.labels) for file in files])
    subject_of = np.array(subjects)[source]
    if across:
        if len(set(subjects)) < 2:
            raise ValueError("--across-subjects needs --subjects to tell two or more apart.")
        return make_splits("leave-one-subject-out", y, subjects=subject_of), "whole subjects"
    splits, ways = [], set()
    for subject in dict.fromkeys(subjects):
        rows = np.flatnonzero(subject_of == subject)
        if (n_files := subjects.count(subject)) > 1:
            own = make_splits(GroupKFold(min(n_folds, n_files)), y[rows], days=source[rows])
            ways.add("whole files")
        else:
            rarest = np.unique(y[rows], return_counts=True)[1].min()
            file = files[source[rows[0]]]
            if rarest <= _FEWEST_TO_TRAIN:
                raise ValueError(f"Too few trials: {file.path} has only {rarest} of a class.")
            own = make_splits(min(rarest, n_folds), y[rows])
            own = [(_keep_apart(train, test, file), test) for train, test in own]
            ways.add("consecutive trials of each class")
        splits += [(rows[train], rows[test]) for train, test in own]
    fewest = min((y[train] == name).sum() for train, test in splits for name in set(y[test]))
    if fewest < _FEWEST_TO_TRAIN:
        raise ValueError(
            f"Too few trials: a fold would train on {fewest} of a class, and needs "
            f"{_FEWEST_TO_TRAIN}. Pass more recordings."
        )
    return splits, " or ".join(sorted(ways))


def _keep_apart(train: np.ndarray, test: np.ndarray, file: FileTrials) -> np.ndarray:
    """Leave out the training trials that share samples with a test trial."""
    length = file.epochs.tmax - file.epochs.tmin - 0.5 / file.epochs.info["sfreq"]
    starts = np.sort(file.onsets[test])
    before, after = (
        np.searchsorted(starts, file.onsets[train] + shift) for shift in (-length, length)
    )
    return train[before == after]
