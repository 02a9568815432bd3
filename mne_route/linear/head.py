"""The fitted linear model as a torch module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..nn.rates import RateTable

ANCHORS = (0.0, 0.3, 0.6, 0.9)


class LinearHead(nn.Module):
    """Features in, logits under equal class priors out, less confident as channels go missing.

    Parameters
    ----------
    n_classes, n_features : int
    anchors : sequence of float
        The missing rates at which the confidence is known.
    n_sets : int
        Sets of weights. Files of format 1 have one for each path or branch; a fit makes one.

    Attributes
    ----------
    weight : Tensor, shape (n_sets, n_classes, n_features)
    """

    weight: Tensor

    def __init__(
        self, n_classes: int, n_features: int, anchors: Sequence[float] = ANCHORS, n_sets: int = 1
    ) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(n_sets, n_classes, n_features))
        self.confidence = RateTable(anchors, n_sets)

    def forward(self, features: Tensor, mask: Tensor | None) -> Tensor:
        """Map ``(batch, n_features)`` to ``(batch, n_sets, n_classes)``."""
        weight = self.weight
        scores = nn.functional.linear(features, weight.flatten(0, 1))
        return scores.unflatten(1, weight.shape[:2]) * self.confidence(mask)[..., None]
