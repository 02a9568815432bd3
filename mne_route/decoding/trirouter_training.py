"""Train TriRouter's paths.

On the built-in features, one copy of the paths for each fold trains beside the final copy, in the
same tensors. So every trial both trains the model and validates the router. A user's backbone is
too costly for that: it trains once, and one fold is kept from it.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ..nn.trirouter import TriRouterNet
from ..training import Batch, train
from .training_set import TrainingSet

_LR, _BACKBONE_LR = 0.02, 0.003
_BATCH_SIZE = 32


class _AroundStart(nn.Module):
    """Express a read-out as its closed-form start plus a shift, in units of each view's size."""

    start: Tensor
    spread: Tensor

    def __init__(self, start: Tensor, sizes: list[int]) -> None:
        super().__init__()
        spreads = [
            view.square().mean((1, 2), keepdim=True).sqrt() for view in start.split(sizes, -1)
        ]
        spread = torch.cat(spreads, -1).repeat_interleave(torch.tensor(sizes), -1)
        self.register_buffer("start", start[:, None])
        self.register_buffer("spread", 2 * spread[:, None])

    def forward(self, shift: Tensor) -> Tensor:
        return torch.addcmul(self.start, shift, self.spread)


class PathTrainer:
    """Batches, loss and held-out scores for one fit.

    Parameters
    ----------
    net : TriRouterNet
    data : TrainingSet
    completion_weight : float
        The paper's λ.
    """

    def __init__(self, net: TriRouterNet, data: TrainingSet, completion_weight: float) -> None:
        self.net, self.data, self.completion_weight = net, data, completion_weight
        self.has_backbone = net.backbones is not None
        self.held_out = torch.where(data.membership.amin(0) == 0)[0]
        self.n_batches = math.ceil(len(data) / _BATCH_SIZE)

    def train(self, start: Tensor | None, n_passes: int, **options: Any) -> list[float]:
        """Train from a ``(n_members, n_classes, n_features)`` read-out, or None for a backbone."""
        paths = self.net.paths
        if paths.completer is not None:
            # Channels whose power moves together stand in for one another from the first step.
            course = nn.functional.normalize(self.data.power.transpose(0, 1).flatten(1), dim=1)
            paths.completer.affinity.copy_(10 * course @ course.T)
        if start is None:
            paths.readout.normal_(0, paths.readout.shape[-1] ** -0.5, generator=self.data.generator)
        else:
            around = _AroundStart(start, self.net.front_end.view_sizes)
            parametrize.register_parametrization(paths, "readout", around)
        losses = train(
            self.net,
            self._loss,
            self._batches,
            n_passes=n_passes,
            n_batches=self.n_batches,
            lr=_BACKBONE_LR if self.has_backbone else _LR,
            generator=self.data.generator,
            **options,
        )
        if start is not None:
            parametrize.remove_parametrizations(paths, "readout")
        return losses

    def score_held_out(self, rows: Tensor, mask: Tensor) -> Tensor:
        """Score trials by the member that did not see them; shape (n_paths, n_rows, n_classes)."""
        crops = self.data.draw_crops(rows)
        features, power = self.data.encode(crops, mask)
        if self.has_backbone:
            spectra = self.data.spectra[crops] * mask[..., None]
            features = self.net.run_backbones([spectra] * len(self.net.paths.names))
        scores = self.net.paths(features, power, mask)[0]
        return scores[self.data.fold[rows], :, :, torch.arange(len(rows))].transpose(0, 1)

    def _batches(self) -> Iterator[Batch]:
        data = self.data
        for rows in data.shuffle(self.n_batches):
            # Trials that no member learns from stay out, or batch norm would still see them.
            rows = rows[data.membership[:, rows].any(0)]
            if len(rows) < 2:
                continue
            crops, mask, recorded = data.draw_crops(rows), data.draw_masks(rows), data.mask[rows]
            masked, power = data.encode(crops, mask)
            complete = data.features[rows]
            if self.has_backbone:
                complete = data.spectra[crops]
                masked = complete * mask[..., None]
            inputs = [complete if p == "discriminative" else masked for p in self.net.paths.names]
            yield {
                "inputs": torch.stack(inputs),
                "power": power,
                "mask": mask,
                "true_power": data.power[rows],
                "hidden": recorded - mask,
                "labels": data.labels[rows],
                "weights": data.membership[:, rows] * data.balance[rows],
            }

    def _loss(self, net: TriRouterNet, batch: Batch) -> Tensor:
        paths, inputs, weights = net.paths, batch["inputs"], batch["weights"]
        features = net.run_backbones(inputs.unbind()) if self.has_backbone else inputs
        scores, completed = paths(features, batch["power"], batch["mask"])
        truth = nn.functional.one_hot(batch["labels"], scores.shape[2]).T
        loss = -(scores.log_softmax(2) * truth).sum((1, 2))
        penalty = torch.zeros((), device=loss.device)
        if paths.completer is not None:
            # Only channels that were recorded and then hidden have a target.
            errors = (completed - batch["true_power"]).square().mean(-1) * batch["hidden"]
            loss = loss + self.completion_weight * errors.sum(-1) / batch["hidden"].sum(
                1
            ).clamp_min(1)
            penalty = 4 * paths.power_readout.square().sum() + paths.completer.output.square().sum()
        if not self.has_backbone:
            penalty = penalty + paths.parametrizations.readout.original.square().sum()
        return (loss * weights).mean(1).sum() + penalty / (2 * len(self.data))
