"""Check and encode labels and groups."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..gate import Trials
from ..gate.names import list_names

MIN_TRIALS, MAX_CLASSES = 6, 100


def read_labels(y: Any, trials: Trials, classes: np.ndarray | None = None) -> np.ndarray:
    """Give one label a trial, shape (n_epochs,): ``y``, or else the events.

    Events give their codes, which the layout has matched by name. For a model that was fitted on
    ``classes``, they give their names if those are its classes.
    """
    if y is not None:
        return _one_for_each(y, "y", len(trials))
    if trials.codes is None:
        raise ValueError(
            "A plain array has no event codes, so this requires y to be passed, but the "
            "target y is None."
        )
    if classes is None:
        return trials.codes
    names = np.asarray(trials.name_events())
    labels = names if classes.dtype.kind in "OU" else trials.codes
    if not set(labels.tolist()) & set(classes.tolist()):
        name_of = {code: name for name, code in trials.event_id}
        raise ValueError(
            f"The events ({list_names(np.unique(names).tolist())}) are none of the model's classes "
            f"({list_names([name_of.get(label, label) for label in classes.tolist()])}). Pass y."
        )
    return labels


def find_recorded(trials: Trials) -> np.ndarray:
    """Mark the trials that have a channel, shape (n_epochs,), and warn of the others."""
    recorded = trials.mask.sum(1) > 0
    if not recorded.all():
        warnings.warn(
            f"Left out trial {list_names(np.flatnonzero(~recorded).tolist())}, in which every "
            "channel is bad, absent, flat or not finite.",
            RuntimeWarning,
            stacklevel=2,
        )
    return recorded


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the sorted classes, and each trial's index among them."""
    if len(labels) < MIN_TRIALS:
        raise ValueError(
            f"Too few trials: fitting needs at least {MIN_TRIALS}, of two classes or more, got "
            f"n_samples={len(labels)}."
        )
    check_classification_targets(labels)
    classes, encoded, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) == 1:
        raise ValueError(
            f"The labels hold only one class, {classes.tolist()[0]!r}; fitting needs at least 2."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"The labels hold {len(classes)} classes; the limit is {MAX_CLASSES}.")
    if counts.min() < 2:
        raise ValueError(
            f"Too few trials of class {list_names(classes[counts < 2].tolist())}: each class "
            "needs at least 2."
        )
    return classes, encoded


def locate_labels(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give each label's index among a fitted model's classes, shape (n_epochs,)."""
    index = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [label for label in dict.fromkeys(labels.tolist()) if label not in index]:
        raise ValueError(
            f"Label {list_names(unknown)} is none of the model's classes "
            f"({list_names(classes.tolist())}). To add a class, fit again."
        )
    return np.array([index[label] for label in labels.tolist()])


def encode_groups(groups: Any, n_epochs: int) -> np.ndarray:
    """Number the groups from 0, shape (n_epochs,); None is one group."""
    if groups is None:
        return np.zeros(n_epochs, int)
    return np.unique(_one_for_each(groups, "groups", n_epochs), return_inverse=True)[1]


def _one_for_each(values: Any, name: str, n_epochs: int) -> np.ndarray:
    values = column_or_1d(values, warn=True)
    if len(values) != n_epochs:
        raise ValueError(
            f"Inconsistent lengths: {name} has {len(values)} entries, but there are {n_epochs} "
            "trials. If trials were dropped, take the labels from epochs.events[:, 2] or index "
            "them with epochs.selection."
        )
    assert_all_finite(values, input_name=name)
    return values
