"""The steps that all evaluations share: read the trials, run the folds, predict under masks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
import torch
from joblib import Parallel, delayed
from mne.utils import ProgressBar
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from ..decoding.labels import read_labels
from ..gate import TrialArray, Trials, fit_layout
from .inputs import check_per_trial, list_epochs, name_events
from .protocols import Split, make_splits
from .repair import RepairedClassifier, find_repair

_BATCH_SAMPLES = 2**22


@dataclass(frozen=True)
class Fold:
    """One split's trials and labels; ``rows`` and ``subjects`` describe the test trials."""

    number: int
    train: Trials
    y_train: np.ndarray
    test: Trials
    y_test: np.ndarray
    rows: np.ndarray
    subjects: np.ndarray

    @property
    def usable(self) -> np.ndarray:
        """Indices of the channels that were recorded on both sides."""
        return np.flatnonzero(self.train.mask.any(0) & self.test.mask.any(0))


@dataclass(frozen=True)
class Study:
    """Trials on one set of channels, with their labels, subjects and splits."""

    trials: Trials
    y: np.ndarray
    subjects: np.ndarray
    splits: list[Split]

    def folds(self) -> Iterator[Fold]:
        """Copy out one fold at a time."""
        for number, (train, test) in enumerate(self.splits):
            select, y = self.trials.select, self.y
            yield Fold(
                number, select(train), y[train], select(test), y[test], test, self.subjects[test]
            )


def read_study(
    X: Any, y: Any, cv: Any, subjects: Any, days: Any, picks: Any, sfreq: float | None
) -> Study:
    """Read the arguments that :func:`predict_missing` describes."""
    if sfreq is None and type(X) is np.ndarray:
        raise ValueError("A plain array does not say its sampling rate. Pass sfreq=, or Epochs.")
    _, trials = fit_layout(X, picks=picks, sfreq=sfreq)
    y = read_labels(name_events(X) if y is None else y, trials)
    sizes = [len(epochs.events) for epochs in list_epochs(X)]

    def spread(values: Any, name: str) -> np.ndarray:
        if values is None:
            return np.zeros(len(y), int)
        per_item = np.shape(values) == (len(sizes),)
        return check_per_trial(np.repeat(values, sizes) if per_item else values, len(y), name)

    subjects, days = spread(subjects, "subjects"), spread(days, "days")
    return Study(trials, y, subjects, make_splits(cv, y, subjects=subjects, days=days))


def prepare(model: Any, seed: int) -> Any:
    """Copy a model so that it takes missing channels, and seed whatever has no seed."""
    model = clone(model if find_repair(model) else RepairedClassifier(model, picks="all"))
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def predict_under(model: Any, trials: Trials, masks: np.ndarray, method: str) -> np.ndarray:
    """Call a model's method on all trials under each mask.

    Parameters
    ----------
    model : fitted classifier
    trials : Trials
    masks : ndarray of bool, shape (n_masks, n_channels)
    method : str

    Returns
    -------
    results : ndarray, shape (n_masks, n_epochs, ...)
    """
    distinct, index = np.unique(masks, axis=0, return_inverse=True)
    step, results = max(1, _BATCH_SAMPLES // trials.data.size), []
    for start in range(0, len(distinct), step):
        present = distinct[start : start + step, None] & trials.mask
        # A trial's own dead channels may be just those that the mask spares. It keeps one.
        emptied = np.nonzero(~present.any(-1))
        present[*emptied, trials.mask.argmax(1)[emptied[1]]] = True
        data = (trials.data * present[..., None]).reshape(-1, *trials.data.shape[1:])
        batch = replace(trials, data=data, mask=present.reshape(len(data), -1), codes=None)
        result = np.asarray(getattr(model, method)(TrialArray(batch)))
        results.append(result.reshape(*present.shape[:2], *result.shape[1:]))
    return np.concatenate(results)[index]


@contextmanager
def _quiet_on_one_thread() -> Iterator[None]:
    """Keep workers from fighting over cores, and rounding from depending on ``n_jobs``."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), mne.use_log_level("error"):
            yield
    finally:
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
