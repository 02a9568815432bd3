"""The decoding networks' loss."""

import torch
from torch import Tensor, nn


class DecodingLoss(nn.Module):
    """Cross-entropy, averaged over a network's paths, plus TriRouter's completion loss.

    Parameters
    ----------
    completion_weight : float
        The paper's λ.
    label_smoothing : float
    """

    def __init__(self, completion_weight: float = 0.0, label_smoothing: float = 0.1) -> None:
        super().__init__()
        self.completion_weight, self.label_smoothing = completion_weight, label_smoothing

    def forward(
        self, result: tuple[Tensor, dict[str, Tensor]], labels: Tensor, weights: Tensor
    ) -> Tensor:
        """Take probabilities with the network's outputs, and ``(batch,)`` labels and weights."""
        outputs = result[1]
        scores = outputs["raw"].mT
        labels = labels[:, None].expand(-1, scores.shape[2])
        losses = nn.functional.cross_entropy(
            scores, labels, reduction="none", label_smoothing=self.label_smoothing
        ).sum(1)
        if "power" in outputs and "true_power" in outputs:
            # Only channels that were recorded and then hidden have a target.
            hidden = outputs["hidden"]
            errors = (outputs["power"] - outputs["true_power"]).square().mean(-1) * hidden
            losses = losses + self.completion_weight * errors.sum(1) / hidden.sum(1).clamp_min(1)
        return (torch.dot(losses, weights) / len(labels) + outputs["penalty"]) / labels.shape[1]
