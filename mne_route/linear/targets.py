"""The labels, and how much each trial and class counts."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

# Added to each class's count: in a short calibration, imbalance is mostly luck.
_PRIOR_TRIALS = 10


@dataclass(frozen=True)
class Targets:
    """What is to be learnt. Models train with the classes level, and add the prior afterwards.

    Attributes
    ----------
    labels : Tensor of int, shape (n_epochs,)
    weights : Tensor, shape (n_epochs,)
        The user's weights, with mean 1.
    balance : Tensor, shape (n_epochs,)
        The same, rescaled so that the classes count the same.
    log_prior : Tensor, shape (n_classes,)
    """

    labels: Tensor
    weights: Tensor
    balance: Tensor
    log_prior: Tensor

    @classmethod
    def from_labels(cls, labels: np.ndarray, weights: np.ndarray) -> Targets:
        """Take labels numbered from 0, and positive weights, each of shape (n_epochs,)."""
        weights = weights / weights.mean()
        totals = np.bincount(labels, weights)
        prior = totals + _PRIOR_TRIALS * (totals / np.bincount(labels)).min()
        balance = weights * (totals.mean() / totals)[labels]
        reals = (weights, balance, np.log(prior / prior.sum()))
        return cls(torch.tensor(labels), *(torch.tensor(real).float() for real in reals))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.log_prior)

    @property
    def contrasts(self) -> Tensor:
        """Each class against the mean of all, shape (n_epochs, n_classes)."""
        return torch.eye(self.n_classes)[self.labels] - 1 / self.n_classes
