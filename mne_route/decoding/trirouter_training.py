"""Train TriRouter's paths.

One copy of the paths for each fold trains beside the final copy, in the same tensors. So every
trial both trains the model and validates the router. A backbone is too costly for that: it trains
once, and one fold is kept from it.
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

_LR, _BACKBONE_LR = 0.02, 0.005
_BATCH_SIZE = 32


class _AroundStart(nn.Module):
    """Express a read-out as its closed-form start plus a shift, in units of each view's size."""

    start: Tensor
    spread: Tensor

    def __init__(self, start: Tensor, sizes: list[int], n_features: int) -> None:
        super().__init__()
        # A backbone's features come last, and start from zero.
        n_extra = n_features - sum(sizes)
        spread = torch.full((len(start), 1, n_features), 10 / max(n_extra, 1) ** 0.5)
        views = start.split(sizes, -1), spread[..., : sum(sizes)].split(sizes, -1)
        for view, view_spread in zip(*views, strict=True):
            view_spread.copy_(2 * view.square().mean((1, 2), keepdim=True).sqrt())
        self.register_buffer("start", nn.functional.pad(start, (0, n_extra))[:, None])
        self.register_buffer("spread", spread[:, None])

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
        # Trials that no member learns from stay out, or a batch norm would still see them.
        self.learned = torch.where(data.membership.amax(0) == 1)[0]
        self.n_batches = math.ceil(len(self.learned) / _BATCH_SIZE)

    def train(self, start: Tensor, n_passes: int, **options: Any) -> list[float]:
        """Train from a read-out of the views, shape (n_members, n_classes, n_view_features)."""
        paths = self.net.paths
        paths.repeat_members(len(start))
        if paths.completer is not None:
            # Channels whose power moves together stand in for one another from the first step.
            course = nn.functional.normalize(self.data.power.transpose(0, 1).flatten(1), dim=1)
            paths.completer.affinity.copy_(10 * course @ course.T)
        self.shift = paths.readout
        around = _AroundStart(start, self.net.front_end.view_sizes, self.shift.shape[-1])
        parametrize.register_parametrization(paths, "readout", around)
        losses = train(
            self.net,
            self._loss,
            self._batches,
            n_passes=n_passes,
            n_batches=self.n_batches,
            lr=_LR if self.net.backbones is None else _BACKBONE_LR,
            generator=self.data.generator,
            **options,
        )
        parametrize.remove_parametrizations(paths, "readout")
        return losses

    def score_held_out(self, rows: Tensor, mask: Tensor) -> Tensor:
        """Score trials by the member that did not see them; shape (n_paths, n_rows, n_classes)."""
        crops = self.data.draw_crops(rows)
        features, power = self.data.encode(crops, mask)
        if self.net.backbones is not None:
            features = self.net.add_backbones(features, self.data.spectra[crops] * mask[..., None])
        scores = self.net.paths(features, power, mask)[0]
        return scores[self.data.fold[rows], :, :, torch.arange(len(rows))].transpose(0, 1)

    def _batches(self) -> Iterator[Batch]:
        data = self.data

        def for_each_path(complete: Tensor, masked: Tensor) -> Tensor:
            names = self.net.paths.names
            return torch.stack([complete if name == "discriminative" else masked for name in names])

        for rows in data.shuffle(self.n_batches, self.learned):
            crops, mask = data.draw_crops(rows), data.draw_masks(rows)
            features, power = data.encode(crops, mask)
            batch = {
                "features": for_each_path(data.features[rows], features),
                "power": power,
                "mask": mask,
                "true_power": data.power[rows],
                "hidden": data.mask[rows] - mask,
                "labels": data.labels[rows],
                "weights": data.membership[:, rows] * data.balance[rows],
            }
            if self.net.backbones is not None:
                spectra = data.spectra[crops]
                batch["spectra"] = for_each_path(spectra, spectra * mask[..., None])
            yield batch

    def _loss(self, net: TriRouterNet, batch: Batch) -> Tensor:
        paths, features, hidden = net.paths, batch["features"], batch["hidden"]
        if net.backbones is not None:
            features = net.add_backbones(features, batch["spectra"])
        scores, completed = paths(features, batch["power"], batch["mask"])
        truth = nn.functional.one_hot(batch["labels"], scores.shape[2]).T
        loss = -(scores.log_softmax(2) * truth).sum((1, 2))
        penalty = self.shift.square().sum()
        if paths.completer is not None:
            # Only channels that were recorded and then hidden have a target.
            errors = (completed - batch["true_power"]).square().mean(-1) * hidden
            loss = loss + self.completion_weight * errors.sum(-1) / hidden.sum(1).clamp_min(1)
            penalty = penalty + 4 * paths.power_readout.square().sum()
            penalty = penalty + paths.completer.output.square().sum()
        return (loss * batch["weights"]).mean(1).sum() + penalty / (2 * len(self.data))
