"""The decoding networks' loss."""

import torch
from torch import Tensor, nn

# Each of DMB-EDN's branches must classify by itself too, or the quickest learner silences the rest.
_BRANCH_WEIGHT = 0.5


class DecodingLoss(nn.Module):
    """Cross-entropy for each of a network's paths, plus TriRouter's completion loss.

    Parameters
    ----------
    completion_weight : float
        The paper's λ.
    """

    def __init__(self, completion_weight: float = 0.0) -> None:
        super().__init__()
        self.completion_weight = completion_weight

    def forward(
        self, result: tuple[Tensor, dict[str, Tensor]], labels: Tensor, weights: Tensor
    ) -> Tensor:
        """Take probabilities with the network's outputs, and ``(batch,)`` labels and weights."""
        outputs = result[1]
        losses = self._cross_entropy(outputs["raw"], labels).sum(1)
        if "by_branch" in outputs:
            by_branch = self._cross_entropy(outputs["by_branch"], labels)
            losses = losses + _BRANCH_WEIGHT * by_branch.mean(1)
        if "power" in outputs and "true_power" in outputs:
            # Only channels that were recorded and then hidden have a target.
            hidden = outputs["hidden"]
            errors = (outputs["power"] - outputs["true_power"]).square().mean(-1) * hidden
            losses = losses + self.completion_weight * errors.sum(1) / hidden.sum(1).clamp_min(1)
        n_paths = outputs["raw"].shape[1]
        return (torch.dot(losses, weights) / len(labels) + outputs["penalty"]) / n_paths

    def _cross_entropy(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Map ``(batch, n, n_classes)`` scores to ``(batch, n)`` losses."""
        labels = labels[:, None].expand(-1, scores.shape[1])
        return nn.functional.cross_entropy(scores.mT, labels, reduction="none")
