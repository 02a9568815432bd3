"""Decide which of the files' trials are held out together."""

import re
from argparse import Namespace

import numpy as np

from ..io import TrialSet, find_files
from ..io.bids import find_subject

Split = tuple[np.ndarray, np.ndarray]
_FEWEST_TO_TRAIN = 3


def name_subjects(files: TrialSet, pattern: re.Pattern[str] | None) -> np.ndarray:
    """Give each file's subject: the pattern's last match in its path, or that match's group.

    Without a pattern, BIDS names say who it is.
    """
    if pattern is None:
        named = [find_subject(file.path) for file in files]
        return np.array(named if all(named) else ["all"] * len(files))
    subjects = []
    for file in files:
        if not (matches := list(pattern.finditer(file.path.as_posix()))):
            raise ValueError(f"--subjects {pattern.pattern} matches no part of {file.path}.")
        subjects.append(matches[-1][min(1, pattern.groups)])
    return np.array(subjects)


def plan_folds(files: TrialSet, subjects: np.ndarray, args: Namespace) -> tuple[list[Split], str]:
    """Split the files' trials, taken in order, and say in words what is held out."""
    from ..evaluation.protocols import hold_out, make_splits

    y, subject_of = files.labels, subjects[files.runs]
    if args.across_subjects:
        if len(set(subjects)) < 2:
            raise ValueError("--across-subjects needs --subjects to tell two or more apart.")
        splits, way = make_splits("leave-one-subject-out", y, subjects=subject_of), "whole subjects"
    elif args.test:
        wanted = {path.resolve() for path in find_files(args.test)}
        tested = np.array([file.path.resolve() in wanted for file in files])
        if tested.all() or not tested.any():
            raise ValueError("--test needs trials both in its own files and in the others.")
        splits, way = make_splits(hold_out(tested[files.runs], subject_of), y), "the --test files"
    elif args.forward:
        ranks, order = _rank_by_time(files)
        times = np.concatenate([file.onsets for file in files])
        splits = make_splits("forward", y, subjects=subject_of, days=ranks[files.runs], times=times)
        way = f"trials that follow its training trials, with the files in {order}"
    else:
        splits, way = _cross_validate(files, subjects, args.folds)
    fewest = min((y[train] == name).sum() for train, test in splits for name in set(y[test]))
    if fewest < _FEWEST_TO_TRAIN:
        raise ValueError(
            f"Too few trials: a fold would train on {fewest} of a class, and needs "
            f"{_FEWEST_TO_TRAIN}. Pass more recordings."
        )
    return splits, way


def _rank_by_time(files: TrialSet) -> tuple[np.ndarray, str]:
    """Order the files by their dates, if all have one; files of one date stay as given."""
    dates = [epochs.info["meas_date"] for epochs in files.epochs]
    if not all(dates) or len(set(dates)) == 1:
        return np.arange(len(files)), "the order given"
    order = np.argsort([date.timestamp() for date in dates], kind="stable")
    return np.argsort(order), "order of date"


def _cross_validate(files: TrialSet, subjects: np.ndarray, most: int) -> tuple[list[Split], str]:
    """Hold out each subject's files or, if they have only one, parts of it."""
    from sklearn.model_selection import GroupKFold

    from ..evaluation.protocols import make_splits

    y, runs, splits, ways = files.labels, files.runs, [], set()
    for subject in dict.fromkeys(subjects):
        rows = np.flatnonzero(subjects[runs] == subject)
        if (n_files := (subjects == subject).sum()) > 1:
            own = make_splits(GroupKFold(min(most, n_files)), y[rows], days=runs[rows])
            ways.add("whole files")
        else:
            rarest = np.unique(y[rows], return_counts=True)[1].min()
            if rarest <= _FEWEST_TO_TRAIN:
                path = files[runs[rows[0]]].path
                raise ValueError(f"Too few trials: {path} has only {rarest} of a class.")
            own = make_splits(min(rarest, most), y[rows])
            ways.add("consecutive trials of each class")
        splits += [(rows[train], rows[test]) for train, test in own]
    return splits, " or ".join(sorted(ways))
