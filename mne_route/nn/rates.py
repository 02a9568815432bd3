"""Tables that depend on the share of channels that is missing."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class RateTable(nn.Module):
    """Values at a few missing rates, interpolated between them and clamped outside.

    Parameters
    ----------
    anchors : sequence of float
        Increasing rates.
    n_values : int

    Attributes
    ----------
    values : Tensor, shape (n_anchors, n_values)
    """

    anchors: Tensor
    values: Tensor

    def __init__(self, anchors: Sequence[float], n_values: int) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(anchors).float(), persistent=False)
        self.register_buffer("values", torch.ones(len(anchors), n_values))

    def forward(self, mask: Tensor | None) -> Tensor:
        """Map a ``(batch, n_channels)`` mask to ``(batch, n_values)``, or None to one row."""
        return self.values[:1] if mask is None else self.read(1 - mask.mean(1))

    def read(self, rates: Tensor) -> Tensor:
        """Map ``(batch,)`` rates to ``(batch, n_values)``."""
        anchors, values = self.anchors, self.values
        passed = ((rates[:, None] - anchors[:-1]) / (anchors[1:] - anchors[:-1])).clamp(0, 1)
        return values[0] + (passed[..., None] * (values[1:] - values[:-1])).sum(1)
