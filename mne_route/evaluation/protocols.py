"""Split trials within days, between days, forward in time or between subjects."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

from ..gate.names import list_names
from .inputs import check_per_trial

Split = tuple[np.ndarray, np.ndarray]
PROTOCOLS = ("within-day", "day-to-day", "forward", "leave-one-subject-out")
# Of a single day, the first fifths that only train; each later one is tested.
_N_PARTS, _N_CALIBRATING = 5, 2


def make_splits(
    cv: Any, y: Any, *, subjects: Any = None, days: Any = None, times: Any = None
) -> list[Split]:
    """Turn a protocol into folds, which scikit-learn's functions take as ``cv`` too.

    Parameters
    ----------
    cv : str | int | splitter | iterable of (train, test)
        ``"within-day"`` makes five stratified folds of each subject's day, and an int that many.
        They keep the trials' order, so that slow drifts do not flatter the score.
        ``"day-to-day"`` holds out each day of each subject, and ``"leave-one-subject-out"`` each
        subject. ``"forward"`` tests each later day on the days before it or, for a subject with one
        day, each of the last three fifths on the trials before it. A splitter is run on each
        subject, with the days as its groups.
    y : array-like, shape (n_epochs,)
    subjects, days : array-like, shape (n_epochs,) | None
        Each trial's subject and day (or run, or file). None means that all share one. Numbers and
        dates give the days' order; named days follow the trials' order.
    times : array-like, shape (n_epochs,) | None
        When each trial was recorded, for ``"forward"``. None means in the order given.

    Returns
    -------
    splits : list of tuple of ndarray
        The training and the test indices of each fold.
    """
    y = np.asarray(y)
    subjects, days, times = (
        np.zeros(len(y), int) if values is None else check_per_trial(values, len(y), name)
        for name, values in (("subjects", subjects), ("days", days), ("times", times))
    )
    if len(np.unique(y)) < 2:
        raise ValueError(f"Need two classes or more, but every trial is {y.tolist()[0]!r}.")
    splits = [
        (np.arange(len(y))[train], np.arange(len(y))[test])
        for train, test in _split(cv, y, subjects, days, times)
    ]
    if not splits:
        raise ValueError("cv gave no fold. A generator of splits can be used only once.")
    for number, (train, test) in enumerate(splits):
        if np.intersect1d(train, test).size:
            raise ValueError(f"Fold {number} tests on trials that it trains on.")
        if untrained := np.setdiff1d(y[test], y[train]).tolist():
            raise ValueError(
                f"Fold {number} tests {list_names(untrained)} but has no such trial to train on. "
                "Every class must occur in more than one of the parts that are held out."
            )
    return splits


def hold_out(tested: np.ndarray, subjects: np.ndarray) -> Iterator[Split]:
    """Test each subject's marked trials on their others or, if they have none, on everyone's."""
    if tested.dtype != bool or tested.all() or not tested.any():
        raise ValueError("test must be True for some of the trials, and False for the others.")
    for subject in np.unique(subjects[tested]):
        own = subjects == subject
        train = own & ~tested if (own & ~tested).any() else ~tested
        yield np.flatnonzero(train), np.flatnonzero(own & tested)


def _split(
    cv: Any, y: np.ndarray, subjects: np.ndarray, days: np.ndarray, times: np.ndarray
) -> Iterator[Split]:
    if isinstance(cv, str):
        if cv not in PROTOCOLS:
            raise ValueError(f"cv must be one of {PROTOCOLS}, a number or a splitter, got {cv!r}.")
        if cv == "leave-one-subject-out":
            if len(np.unique(subjects)) < 2:
                raise ValueError("Leaving a subject out needs two or more subjects.")
            yield from LeaveOneGroupOut().split(y, y, subjects)
            return
        if cv == "forward":
            order = np.argsort(times, kind="stable")
            for subject in np.unique(subjects):
                yield from _forward(order[subjects[order] == subject], days)
            return
        cv = 5 if cv == "within-day" else LeaveOneGroupOut()
    if isinstance(cv, Integral):
        for subject in np.unique(subjects):
            for day in np.unique(days[subjects == subject]):
                yield from _within(np.flatnonzero((subjects == subject) & (days == day)), y, cv)
    elif hasattr(cv, "split"):
        for subject in np.unique(subjects).tolist():
            rows = np.flatnonzero(subjects == subject)
            # A plain splitter does not say whether it uses groups, so it is always given them.
            is_plain = not hasattr(cv, "get_metadata_routing")
            grouped = is_plain or bool(cv.get_metadata_routing().consumes("split", ["groups"]))
            if grouped and not is_plain and len(np.unique(days[rows])) < 2:
                raise ValueError(
                    f"Holding out days needs two or more; subject {subject!r} has one."
                )
            for train, test in cv.split(rows, y[rows], days[rows] if grouped else None):
                yield rows[train], rows[test]
    else:
        yield from cv


def _forward(rows: np.ndarray, days: np.ndarray) -> Iterator[Split]:
    """Split one subject's trials, which are in the order of recording."""
    in_order = pd.unique(days[rows])
    if not isinstance(in_order[0], str):
        in_order = np.sort(in_order)
    parts, first = [rows[days[rows] == day] for day in in_order], 1
    if len(parts) == 1:
        parts, first = np.array_split(rows, _N_PARTS), _N_CALIBRATING
    for index in range(first, len(parts)):
        yield np.concatenate(parts[:index]), parts[index]


def _within(rows: np.ndarray, y: np.ndarray, n_splits: Any) -> Iterator[Split]:
    classes, counts = np.unique(y[rows], return_counts=True)
    if counts.min() < n_splits:
        raise ValueError(
            f"{n_splits} folds need {n_splits} trials of each class, but there are {counts.min()} "
            f"of {classes.tolist()[counts.argmin()]!r}. Use fewer folds or more trials."
        )
    for train, test in StratifiedKFold(n_splits).split(rows, y[rows]):
        yield rows[train], rows[test]
