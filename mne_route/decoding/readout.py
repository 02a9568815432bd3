"""The linear read-out of the views, in closed form: where both classifiers start training.

With tens of trials, gradient descent from random weights cannot match a well-regularised linear
model. This one is kernel ridge regression with one kernel for each view, weighted by marginal
likelihood, so that the data choose how much capacity to use.
"""

import math

import torch
from torch import Tensor

from ..nn.front_end import FrontEnd
from .planning import expected_share
from .training_set import TrainingSet

_NOISE_SHARE = 0.8
_DRIFT_SHARE, _DRIFT_TRIALS = 3.0, 8
_SHARE_SPREAD = 1.0  # Standard deviation of a log weight around its prior.
# Larger sets are solved in shards and averaged, which keeps time linear in the trials.
_SHARD_TRIALS = 500
_INHERITED_TRIALS = 100  # What an inherited read-out counts for, against the new trials.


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
    sizes, n_members = front_end.view_sizes, len(data.membership)
    targets = torch.eye(data.n_classes)[data.labels] - 1 / data.n_classes
    residuals, base = targets.expand(n_members, -1, -1), torch.zeros(())
    if inherited is not None:
        base = _inherit(*inherited, data, targets)
        residuals = targets - data.features @ base.mT

    prior = torch.tensor([expected_share(name) for name in front_end.view_names])
    prior = prior if used is None else prior * used + 1e-9
    prior = torch.cat([prior / prior.sum(), torch.tensor([_DRIFT_SHARE])])
    shards = data.shuffle(math.ceil(len(data) / _SHARD_TRIALS))
    readout, weights = torch.zeros(n_members, data.n_classes, sum(sizes)), None
    for rows in shards:
        features = data.features[rows]
        kernels = torch.stack([view @ view.T for view in features.split(sizes, 1)]).double()
        noise = torch.diag(1 / data.balance[rows]).double()
        kernels = torch.cat([kernels, _drift_kernel(rows, data.labels)[None]])
        if weights is None:
            weights = _weigh_kernels(kernels, noise, residuals[-1, rows].double(), prior)
        system = torch.tensordot(weights, kernels, 1) + noise / len(shards)
        duals = torch.zeros(n_members, len(rows), data.n_classes)
        for dual, residual, seen in zip(
            duals, residuals, data.membership[:, rows] > 0, strict=True
        ):
            dual[seen] = torch.linalg.solve(
                system[seen][:, seen], residual[rows][seen].double()
            ).float()
        readout += duals.mT @ features / len(shards)
    assert weights is not None
    readout *= weights[:-1].float().repeat_interleave(torch.tensor(sizes))

    blocks = zip(front_end.views, front_end.split_blocks(readout), strict=True)
    readout = base + torch.cat([views.sharpen(part).flatten(-3) for views, part in blocks], -1)
    held_out = (readout @ data.features.T)[data.fold, :, torch.arange(len(data))]
    spread = held_out.std().clamp_min(1e-12)
    return readout * fit_confidence(held_out / spread, data.labels, data.log_prior) / spread


def fit_confidence(scores: Tensor, labels: Tensor, log_prior: Tensor, n_trials: int = 0) -> Tensor:
    """Find the factor that turns held-out ``(..., n, n_classes)`` scores into honest logits.

    It is the posterior mean under a broad prior around 1, so it stays positive and finite when
    the scores are useless or perfect. ``n_trials`` is the count of distinct trials among the n.
    """
    log_factors = torch.linspace(-5, 3, 65)
    logits = scores[..., None] * log_factors.exp() + log_prior[:, None]
    likelihood = logits.log_softmax(-2)[..., torch.arange(len(labels)), labels, :].mean(-2)
    posterior = ((n_trials or len(labels)) * likelihood - 0.5 * (log_factors / 1.5) ** 2).softmax(
        -1
    )
    return (posterior @ log_factors).exp()


def _weigh_kernels(kernels: Tensor, noise: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
    """Maximise the marginal likelihood over the kernels' weights, given as ratios to the noise."""
    scales = 1 / kernels.diagonal(dim1=1, dim2=2).mean(1).clamp_min(1e-6)
    terms = torch.cat([kernels * scales[:, None, None], noise[None]])
    start = torch.cat([prior, torch.tensor([_NOISE_SHARE])]).double().log()
    log_weights, n_outputs = start.clone(), targets.shape[1] - 1
    for _ in range(12):
        weights = log_weights.exp()
        inverse = torch.linalg.inv(torch.tensordot(weights, terms, 1))
        dual = inverse @ targets
        variance = (dual * targets).sum() / (len(targets) * n_outputs)
        explained = weights * (terms @ dual * dual).sum((1, 2)) / variance
        capacity = weights * (terms.flatten(1) @ inverse.flatten()) * n_outputs
        slope = (explained - capacity) / 2 - (log_weights - start) / _SHARE_SPREAD**2
        log_weights += (slope / (0.35 * capacity + 1 / _SHARE_SPREAD**2)).clamp(-1, 1)
    return scales * (log_weights[:-1] - log_weights[-1]).exp()


def _drift_kernel(rows: Tensor, labels: Tensor) -> Tensor:
    """Let closeness in time explain what labels it can, so that the views get no credit for it.

    Where each run holds only some of the classes, the slow drift of EEG predicts the labels in
    training and fails afterwards. Trials that are sorted by class are left alone: there, time
    would explain everything.
    """
    changes = (labels.diff() != 0).float().mean()
    by_chance = 1 - (labels.bincount() / len(labels)).square().sum()
    return torch.exp(-(rows[:, None] - rows).abs().double() / _DRIFT_TRIALS) * (
        changes > by_chance / 2
    )


def _inherit(readout: Tensor, match: Tensor, data: TrainingSet, targets: Tensor) -> Tensor:
    """Regress the targets on the old scores, leaning towards the classes that match by name."""
    scores = data.features @ readout.T
    # Near chance, a change of logit moves the probability by 1 / n_classes of it.
    slope = 1 / (data.n_classes * (1 + scores.var()).sqrt())
    lean = _INHERITED_TRIALS * scores.var().clamp_min(1e-12)
    weighted = scores.T * (data.membership * data.balance)[:, None]
    system = weighted @ scores + lean * torch.eye(len(readout))
    return torch.linalg.solve(system, weighted @ targets + lean * slope * match).mT @ readout
