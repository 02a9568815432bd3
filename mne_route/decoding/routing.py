"""Calibrate TriRouter's router on trials that its paths did not train on."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..nn.trirouter import Router
from .readout import fit_confidence
from .training_set import TrainingSet

ROUTINGS = ("both", "validation", "prior", "uniform")

# The missing rate at which each path should be strongest, and how fast that belief fades.
_HOME_RATES = {"discriminative": 0.0, "mask_robust": 0.45, "compensation": 0.9}
_PRIOR_WIDTH = 0.35
_TEMPERATURE = 0.05
_N_SCORES = 240  # For each anchor: small sets are masked several times, large ones sampled.


def calibrate(
    router: Router,
    score: Callable[[Tensor, Tensor], Tensor],
    data: TrainingSet,
    paths: list[str],
    routing: str,
    inherited: bool,
) -> Tensor:
    """Fill the router's table.

    Parameters
    ----------
    router : Router
    score : callable
        ``score(rows, mask)`` gives ``(n_paths, n_rows, n_classes)`` scores from members that
        never trained on those trials.
    data : TrainingSet
    paths : list of str
    routing : str
        One of ``ROUTINGS``.
    inherited : bool
        Whether the scores rest on a saved model, whose confidence a few trials should not overrule.

    Returns
    -------
    accuracy : Tensor, shape (n_anchors, n_paths)
    """
    rows = data.shuffle(1, data.held_out)[0][: 2 * _N_SCORES]
    rows = rows.repeat(min(4, max(1, _N_SCORES // len(rows))))
    labels, accuracies, factors = data.labels[rows], [], []
    doubt = 0.3 if inherited else 1.5
    for rate in router.anchors.tolist():
        scores = torch.cat([score(p, data.draw_masks(p, rate)) for p in data.split(rows)], 1)
        factor = fit_confidence(scores, labels, data.log_prior, len(rows.unique()), doubt)
        predicted = (scores * factor[:, None, None] + data.log_prior).argmax(-1)
        accuracies.append((predicted == labels).float().mean(1))
        factors.append(factor)
    accuracy = torch.stack(accuracies)
    homes = torch.tensor([_HOME_RATES[path] for path in paths])
    log_prior = -0.5 * ((router.anchors[:, None] - homes) / _PRIOR_WIDTH) ** 2
    merit = (routing in ("both", "validation")) * accuracy / _TEMPERATURE
    merit = merit + (routing in ("both", "prior")) * log_prior
    router.table.copy_(torch.stack([merit.softmax(1), torch.stack(factors)], 1))
    router.log_prior.copy_(data.log_prior[:, None])
    return accuracy
