"""The linear read-out of the views, in closed form: where both classifiers start training.

With tens of trials, gradient descent from random weights cannot match a well-regularised linear
model. This one is kernel ridge regression, with one kernel for each view and one for drift.
"""

import math

import torch
from torch import Tensor

from ..nn.front_end import FrontEnd
from .kernels import drift_kernel, weigh_kernels
from .planning import expected_share
from .training_set import TrainingSet

# Larger sets are solved in shards and averaged, which keeps time linear in the trials.
_SHARD_TRIALS = 500
# An inherited read-out counts for this many trials. Its weight starts above 1 because it was
# validated across people, a harder test than the new read-out gets.
_INHERITED_TRIALS, _INHERITED_WEIGHT = 150, 1.5


def fit_readout(
    front_end: FrontEnd,
    data: TrainingSet,
    inherited: tuple[Tensor, Tensor] | None,
    used: Tensor | None,
) -> Tensor:
    """Solve every member's read-out, scaled so that its scores are logits.

    Parameters
    ----------
    front_end : FrontEnd
    data : TrainingSet
    inherited : tuple of Tensor | None
        Another model's read-out on our features, shape (n_old_classes, n_features), and which
        of our classes each of its classes is, shape (n_old_classes, n_classes).
    used : Tensor of bool, shape (n_views,) | None
        The views that may be read; None is all.

    Returns
    -------
    readout : Tensor, shape (n_members, n_classes, n_features)
    """
    targets = torch.eye(data.n_classes)[data.labels] - 1 / data.n_classes
    shares = torch.tensor([expected_share(name) for name in front_end.view_names])
    readout = _solve_ridge(data, targets, front_end.view_sizes, shares * (used is None or used))
    blocks = zip(front_end.views, front_end.split_blocks(readout), strict=True)
    readout = torch.cat([views.sharpen(part).flatten(-3) for views, part in blocks], -1)
    readout = _as_logits(readout, data)
    if inherited is not None:
        readout = readout + _inherit(*inherited, data, targets)
    _debias(readout, data, targets)
    return readout


def fit_confidence(
    scores: Tensor, labels: Tensor, log_prior: Tensor, n_trials: int = 0, doubt: float = 1.5
) -> Tensor:
    """Find the factor that turns held-out ``(..., n, n_classes)`` scores into honest logits.

    It is the posterior mean under a log-normal prior around 1, of width ``doubt``, so it stays
    positive when the scores are useless. ``n_trials`` is the count of distinct trials among the n.
    """
    log_factors = torch.linspace(-5, 3, 65)
    logits = scores[..., None] * log_factors.exp() + log_prior[:, None]
    log_proba, n_trials = logits.log_softmax(-2), n_trials or len(labels)
    likelihood = n_trials * log_proba[..., torch.arange(len(labels)), labels, :].mean(-2)
    # As in Platt's method, two made-up trials of no known class stop a lucky run from counting
    # as certainty.
    log_posterior = likelihood + 2 * log_proba.mean((-3, -2)) - 0.5 * (log_factors / doubt) ** 2
    return (log_posterior.softmax(-1) @ log_factors).exp()


def _solve_ridge(data: TrainingSet, targets: Tensor, sizes: list[int], shares: Tensor) -> Tensor:
    shards = data.shuffle(math.ceil(len(data) / _SHARD_TRIALS))
    readout, weights = torch.zeros(len(data.membership), data.n_classes, sum(sizes)), None
    for rows in shards:
        features, wanted = data.features[rows], targets[rows].double()
        views = [view @ view.T for view in features.split(sizes, 1)]
        kernels = torch.stack([*views, drift_kernel(rows, data.labels)]).double()
        noise = torch.diag(1 / data.balance[rows]).double()
        if weights is None:
            weights = weigh_kernels(kernels, noise, wanted, shares)
        system = torch.tensordot(weights, kernels, 1) + noise / len(shards)
        duals = torch.zeros(len(readout), *wanted.shape, dtype=torch.double)
        for dual, seen in zip(duals, data.membership[:, rows] > 0, strict=True):
            dual[seen] = torch.linalg.solve(system[seen][:, seen], wanted[seen])
        gains = weights[:-1].float().repeat_interleave(torch.tensor(sizes))
        readout += duals.mT.float() @ features * gains / len(shards)
    return readout


def _as_logits(readout: Tensor, data: TrainingSet) -> Tensor:
    scores = (readout @ data.features.T)[data.fold[data.held_out], :, data.held_out]
    spread = scores.std().clamp_min(1e-12)
    confidence = fit_confidence(scores / spread, data.labels[data.held_out], data.log_prior)
    return readout * confidence / spread


def _debias(readout: Tensor, data: TrainingSet, targets: Tensor) -> None:
    """Move the features' centre so that rare classes are not passed over.

    The centre lies midway between the class means. A rare class's mean is mostly noise that new
    trials will not repeat, which would leave them all on the common classes' side. So the centre
    moves towards the plain mean, by the share of the training margin that does not hold up.
    """
    margins = (readout @ data.features.T * targets.T).sum(1) * data.balance
    unseen = margins[data.fold[data.held_out], data.held_out].mean()
    seen = (margins * data.membership)[0].sum() / data.membership[0].sum()
    share = (unseen / seen.clamp_min(1e-12)).clamp(0, 1)
    # The final member has twice the trials of those that were validated.
    data.move_centre((1 - 2 * share / (1 + share)) * data.features.mean(0))


def _inherit(readout: Tensor, match: Tensor, data: TrainingSet, targets: Tensor) -> Tensor:
    """Regress the labels on the old scores, leaning towards the classes that match by name."""
    scores = data.features @ readout.T
    # Where no class matches there is nothing to lean towards, and the trials must decide.
    lean = _INHERITED_TRIALS * (match.sum() / data.n_classes).clamp_min(0.1)
    lean = lean * scores.var().clamp_min(1e-12)
    weighted = scores.T * (data.membership * data.balance)[:, None]
    system = weighted @ scores + lean * torch.eye(len(readout))
    # Near chance, a logit is the change of probability times the number of classes.
    wanted = weighted @ targets * data.n_classes + lean * _INHERITED_WEIGHT * match
    return torch.linalg.solve(system, wanted).mT @ readout
