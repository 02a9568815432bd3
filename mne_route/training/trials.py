"""Batches of labelled trials, shifted, scaled, and with electrodes hidden at random."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..linear.validation import draw_masks
from .net import Batch, Batches

# Of the logarithm of a trial's amplitude: about what a new day brings.
_GAIN_SPREAD = 0.3
# How much more a class's last trial counts than its first.
_RECENCY = 4.0


def weigh_by_recency(labels: np.ndarray, groups: np.ndarray) -> Tensor:
    """Favour each group's later trials, which are more like those to come; shape (n_epochs,)."""
    weights, cells = np.ones(len(labels), np.float32), groups * (labels.max() + 1) + labels
    for cell in np.unique(cells):
        rows = cells == cell
        ramp = _RECENCY ** np.linspace(0, 1, rows.sum())
        weights[rows] = ramp / ramp.mean()
    return torch.from_numpy(weights)


@dataclass(eq=False, repr=False)
class TrialBatches(Batches):
    """Some of the training trials.

    Attributes
    ----------
    spectra : Tensor, shape (n_crops, n_epochs, n_channels, n_freqs)
    mask : Tensor, shape (n_epochs, n_channels)
    labels, weights : Tensor, shape (n_epochs,)
    rows : Tensor of int, shape (n_rows,)
        The trials to deal.
    generator : torch.Generator
    masked_share : float
        The share of each batch that loses channels.
    with_recorded : bool
        Whether the network is told what was there before, too.
    """

    spectra: Tensor
    mask: Tensor
    labels: Tensor
    weights: Tensor
    rows: Tensor
    generator: torch.Generator
    masked_share: float
    with_recorded: bool

    def __len__(self) -> int:
        return len(self.rows)

    def count(self, batch_size: int) -> int:
        """Give the number of batches, none of which is a single trial."""
        return max(1, min(super().count(batch_size), len(self) // 2))

    def deal(self, batch_size: int) -> Iterator[Batch]:
        """Yield one pass, in batches of nearly equal size."""
        order = self.rows[torch.randperm(len(self), generator=self.generator)]
        for rows in order.tensor_split(self.count(batch_size)):
            crops = torch.randint(len(self.spectra), rows.shape, generator=self.generator)
            recorded, n_masked = self.mask[rows], math.ceil(self.masked_share * len(rows))
            mask = torch.cat([draw_masks(recorded[:n_masked], self.generator), recorded[n_masked:]])
            gain = (_GAIN_SPREAD * torch.randn(len(rows), 1, 1, generator=self.generator)).exp()
            inputs = {"x": self.spectra[crops, rows] * gain, "mask": mask}
            inputs["loss__weights"] = self.weights[rows]
            if self.with_recorded:
                inputs["recorded"] = recorded
            yield inputs, self.labels[rows]
