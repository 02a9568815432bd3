"""Train DMB-EDN's branches and fusion on top of the closed-form evidence.

A read-out scores its own training trials far too well, and a network that saw those scores would
find nothing left to learn. So in training, each trial's evidence comes from a member of the
read-out that did not see it.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ..nn.dmbedn import DMBEDNNet
from ..training import Batch, train
from .training_set import TrainingSet

_BATCH_SIZE, _LR = 32, 0.005
_MASKED_SHARE = 0.25
_PULL = 300


def train_dmbedn(
    net: DMBEDNNet, data: TrainingSet, readouts: Tensor, n_passes: int, **options: Any
) -> list[float]:
    """Train ``net`` in place, from ``(n_members, n_branches, n_classes, n_features)`` read-outs."""
    n_batches = math.ceil(len(data) / _BATCH_SIZE)

    # Whatever departs from the plain sum of the evidence must be paid for by the trials.
    learned = [net.head, net.encoder.preference, getattr(net.encoder, "gate_output", None)]
    departures = [weight for weight in learned if weight is not None and weight.requires_grad]

    def batches() -> Iterator[Batch]:
        for rows in data.shuffle(n_batches):
            crops, mask, features = data.draw_crops(rows), data.mask[rows], data.features[rows]
            masked = slice(math.ceil(_MASKED_SHARE * len(rows)))
            mask[masked] = data.draw_masks(rows[masked])
            features[masked] = data.encode(crops[masked], mask[masked])[0]
            yield {
                "spectrum": data.whiten(crops, mask),
                "evidence": (readouts @ features.T)[data.fold[rows], :, :, torch.arange(len(rows))],
                "mask": mask,
                "labels": data.labels[rows],
                "weights": data.balance[rows],
            }

    def objective(net: DMBEDNNet, batch: Batch) -> Tensor:
        embedding = net.encoder(batch["spectrum"], batch["evidence"], batch["mask"])[0]
        logits = net.classify(embedding, batch["mask"])
        losses = nn.functional.cross_entropy(logits, batch["labels"], reduction="none")
        penalty = _PULL * sum(p.square().sum() for p in departures) + net.confidence.square().sum()
        return (losses * batch["weights"]).mean() + penalty / (2 * len(data))

    net.readout.copy_(readouts[-1])
    net.log_prior.copy_(data.log_prior)
    losses = train(
        net,
        objective,
        batches,
        n_passes=n_passes,
        n_batches=n_batches,
        lr=_LR,
        generator=data.generator,
        **options,
    )
    # The evidence is validated across groups, but the branches can learn each group by heart. They
    # stay trained, for fine-tuning, and lose most of their say.
    for departure in departures:
        departure.div_(data.n_groups)
    return losses
