"""Choose training trials to hold out, and electrodes to hide."""

import numpy as np
import torch
from sklearn.model_selection import GroupKFold, StratifiedKFold
from torch import Tensor

_MOST_GROUP_FOLDS = 5
_CHANNELS_A_SHARER = 40


def assign_folds(labels: np.ndarray, groups: np.ndarray, n_folds: int) -> Tensor:
    """Give each trial's fold, shape (n_epochs,): whole groups, or else stretches of each class."""
    # Few, unshuffled parts: EEG drifts, so validating on neighbours breeds overconfidence.
    if groups.max() > 0:
        splits = GroupKFold(min(_MOST_GROUP_FOLDS, groups.max() + 1)).split(labels, labels, groups)
    else:
        splits = StratifiedKFold(min(n_folds, np.bincount(labels).min())).split(labels, labels)
    fold = np.empty(len(labels), int)
    for number, (_, held_out) in enumerate(splits):
        fold[held_out] = number
    return torch.tensor(fold)


def draw_masks(
    present: Tensor, generator: torch.Generator, rate: float | None = None, n_sharers: int = 1
) -> Tensor:
    """Drop channels from ``(batch, n_channels)`` masks, at ``rate`` or at a uniformly drawn one.

    One channel always stays. At least ``n_sharers`` trials in a row share each draw.
    """
    n_trials, n_channels = present.shape
    # On dense caps the work for a mask outweighs that for a trial, so trials share draws.
    draw = torch.arange(n_trials) // (n_sharers + n_channels // _CHANNELS_A_SHARER)
    chance = torch.rand(n_trials, 1, generator=generator)[draw]
    # Rounding at random makes the mean rate exact even on three channels.
    n_missing = chance * n_channels if rate is None else rate * n_channels + chance
    n_kept = (n_channels - n_missing.floor()).clamp_min(1)
    order = torch.rand(present.shape, generator=generator)[draw] - present
    return present * (order.argsort(1).argsort(1) < n_kept)


def repeat_or_thin(rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Give about ``count`` of ``rows`` to mask and score: few are repeated, many sampled."""
    rows = rows[torch.randperm(len(rows), generator=generator)][: 2 * count]
    return rows.repeat(min(4, max(1, count // len(rows))))
