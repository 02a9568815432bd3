"""The steps that all evaluations share: read the trials, plan the folds, and run them."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from joblib import Parallel, delayed
from mne.utils import ProgressBar
from threadpoolctl import threadpool_limits

from ..decoding.labels import find_recorded, read_labels
from ..gate import Trials, fit_layout
from ..gate.names import list_names
from .confounds import is_confounded
from .inputs import check_per_trial, list_epochs
from .overlaps import find_moments, purge
from .protocols import Split, hold_out, make_splits


@dataclass(frozen=True)
class Fold:
    """One split's trials and labels.

    Attributes
    ----------
    groups : ndarray | None
        The training trials' subjects, if they are several.
    rows, subjects, confounded : ndarray, shape (n_test,)
        The test trials' indices and subjects, and whether that subject's labels follow time.
    sessions : list of ndarray
        The test trials of each subject's day, in the order of recording.
    """

    number: int
    train: Trials
    y_train: np.ndarray
    groups: np.ndarray | None
    test: Trials
    y_test: np.ndarray
    rows: np.ndarray
    subjects: np.ndarray
    confounded: np.ndarray
    sessions: list[np.ndarray]

    @property
    def usable(self) -> np.ndarray:
        """Indices of the channels that were recorded on both sides."""
        return np.flatnonzero(self.train.mask.any(0) & self.test.mask.any(0))


@dataclass(frozen=True)
class Study:
    """Trials on one set of channels, with their splits and what is known of each trial."""

    trials: Trials
    splits: list[Split]
    y: np.ndarray
    subjects: np.ndarray
    sessions: np.ndarray
    times: np.ndarray
    confounded: np.ndarray

    def folds(self) -> Iterator[Fold]:
        """Copy out one fold at a time."""
        for number, (train, test) in enumerate(self.splits):
            groups, order = self.subjects[train], np.argsort(self.times[test])
            sessions = self.sessions[test][order]
            yield Fold(
                number,
                self.trials.select(train),
                self.y[train],
                groups if len(np.unique(groups)) > 1 else None,
                self.trials.select(test),
                self.y[test],
                test,
                self.subjects[test],
                self.confounded[test],
                [order[sessions == session] for session in np.unique(sessions)],
            )


def read_study(
    X: Any,
    y: Any,
    cv: Any,
    subjects: Any,
    days: Any,
    picks: Any,
    sfreq: float | None,
    test: Any = None,
) -> Study:
    """Read the arguments that :func:`predict_missing` describes."""
    if sfreq is None and type(X) is np.ndarray:
        raise ValueError("A plain array does not say its sampling rate. Pass sfreq=, or Epochs.")
    _, trials = fit_layout(X, picks=picks, sfreq=sfreq, keep_empty=True)
    y = read_labels(trials.name_events() if y is None else y, trials)
    sources = list_epochs(X)
    sizes = [len(epochs.events) for epochs in sources]

    def spread(values: Any, name: str) -> np.ndarray:
        if values is None:
            return np.zeros(len(y), int)
        per_item = np.shape(values) == (len(sizes),)
        return check_per_trial(np.repeat(values, sizes) if per_item else values, len(y), name)

    subjects, days = spread(subjects, "subjects"), spread(days, "days")
    source, times = spread(np.arange(len(sizes)) if sizes else None, "X"), np.arange(len(y))
    if sources:
        samples = np.concatenate([epochs.events[:, 0] for epochs in sources])
        times = np.argsort(np.lexsort((samples, source)))
    if test is None:
        splits = make_splits(cv, y, subjects=subjects, days=days, times=times)
    else:
        splits = make_splits(hold_out(spread(test, "test"), subjects), y)
    recorded = find_recorded(trials)
    splits = [(train[recorded[train]], held[recorded[held]]) for train, held in splits]
    splits = [split for split in splits if len(split[1])]
    splits = purge(splits, find_moments(trials, sources), y)
    confounded = _flag_confounds(y, subjects, _number(days, source), times, splits)
    return Study(trials, splits, y, subjects, _number(subjects, days), times, confounded)


def _number(*columns: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of several values for each trial."""
    codes = [np.unique(column, return_inverse=True)[1] for column in columns]
    return np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _flag_confounds(
    y: np.ndarray, subjects: np.ndarray, runs: np.ndarray, times: np.ndarray, splits: list[Split]
) -> np.ndarray:
    order, names = np.argsort(times), np.unique(subjects).tolist()
    flagged = [s for s in names if is_confounded(y, order[subjects[order] == s], runs, splits)]
    if flagged:
        warnings.warn(
            f"The classes{f' of subject {list_names(flagged)}' * (len(names) > 1)} are confounded "
            "with time: they were recorded, or are sorted, in blocks, so a slow drift can pass for "
            "decoding. Interleave the classes, or hold out whole blocks of several for each.",
            RuntimeWarning,
            stacklevel=4,
        )
    return np.isin(subjects, flagged)


@contextmanager
def _quiet_on_one_thread() -> Iterator[None]:
    """Keep workers from fighting over cores, and rounding from depending on ``n_jobs``."""
    # A model that uses torch has imported it by now; the others should not pay for that.
    torch = sys.modules.get("torch")
    n_threads = torch and torch.get_num_threads()
    try:
        if torch:
            torch.set_num_threads(1)
        with threadpool_limits(1), mne.use_log_level("error"):
            yield
    finally:
        if torch:
            torch.set_num_threads(n_threads)


def _work(function: Callable[..., Any], *args: Any) -> Any:
    with _quiet_on_one_thread():
        return function(*args)


def run_tasks(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    n_tasks: int,
    n_jobs: int | None,
    verbose: bool | str | int | None,
) -> list[Any]:
    """Call ``function(*task)`` through joblib, with MNE's progress bar on a long run."""
    with mne.use_log_level(verbose):
        bar = ProgressBar(n_tasks, mesg="Evaluating", delay=3.0)
    results = []
    # Here too, since workers that are threads would put back one another's settings.
    with _quiet_on_one_thread():
        calls = (delayed(_work)(function, *task) for task in tasks)
        for result in Parallel(n_jobs, return_as="generator")(calls):
            results.append(result)
            bar.update(len(results))
    return results
