"""Batches of labelled trials, shifted in time and with electrodes hidden at random."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..linear.targets import Targets
from ..linear.validation import draw_masks
from .net import Batch, Batches


@dataclass(eq=False, repr=False)
class TrialBatches(Batches):
    """Some of the training trials.

    Attributes
    ----------
    spectra : Tensor, shape (n_crops, n_epochs, n_channels, n_freqs)
    mask : Tensor, shape (n_epochs, n_channels)
    targets : Targets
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
    targets: Targets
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
            inputs = {"x": self.spectra[crops, rows], "mask": mask}
            inputs["loss__weights"] = self.targets.balance[rows]
            if self.with_recorded:
                inputs["recorded"] = recorded
            yield inputs, self.targets.labels[rows]
