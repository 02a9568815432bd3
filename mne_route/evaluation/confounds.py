"""Notice labels that are confounded with time."""

import numpy as np

from .protocols import Split

# Labels come in blocks if they change this much less often than shuffled ones would.
_BLOCKED = 0.25


def is_confounded(y: np.ndarray, rows: np.ndarray, runs: np.ndarray, splits: list[Split]) -> bool:
    """Tell whether a slow drift could pass for one subject's classes.

    That is so if the labels come in long blocks, and either a fold cuts a block, or each class
    has only one block in every run.

    Parameters
    ----------
    y : ndarray, shape (n_epochs,)
    rows : ndarray of int
        The subject's trials, in the order of recording.
    runs : ndarray of int, shape (n_epochs,)
        The recording that each trial is from.
    splits : list of (train, test)
    """
    labels, shares = y[rows], np.unique(y[rows], return_counts=True)[1] / len(rows)
    changes = labels[1:] != labels[:-1]
    if changes.sum() >= _BLOCKED * len(rows) * (1 - shares @ shares):
        return False
    blocks = np.full(len(y), -1)
    blocks[rows] = np.r_[0, changes.cumsum()]
    if any((np.intersect1d(blocks[train], blocks[test]) >= 0).any() for train, test in splits):
        return True
    in_runs = [rows[runs[rows] == run] for run in np.unique(runs[rows])]
    counts = [(len(set(blocks[own])), len(set(y[own]))) for own in in_runs]
    mixed = [n_blocks == n_classes for n_blocks, n_classes in counts if n_classes > 1]
    return bool(mixed) and all(mixed)
