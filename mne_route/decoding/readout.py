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

_NOISE_SHARE = 0.5
_DRIFT_SHARE, _DRIFT_TRIALS = 3.0, 8
# From this many trials, a log weight may stray by 1 from its prior; from fewer, by less.
_TRUSTED_TRIALS = 500
_SURPRISE = 1.0  # In nats.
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
    used = torch.ones(len(sizes), dtype=torch.bool) if used is None else used
    prior = prior * used + 1e-9
    prior = torch.cat([prior / prior.sum(), torch.tensor([_DRIFT_SHARE])])
    shards = data.shuffle(math.ceil(len(data) / _SHARD_TRIALS))
    readout, weights = torch.zeros(n_members, data.n_classes, sum(sizes)), None
    for rows in shards:
        features = data.features[rows]
        kernels = torch.stack([view @ view.T for view in features.split(sizes, 1)]).double()
        kernels *= used[:, None, None]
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
    readout *= (weights[:-1] * used).float().repeat_interleave(torch.tensor(sizes))

    blocks = zip(front_end.views, front_end.split_blocks(readout), strict=True)
    readout = base + torch.cat([views.sharpen(part).flatten(-3) for views, part in blocks], -1)
    scores = (readout @ data.features.T)[data.fold[data.held_out], :, data.held_out]
    spread = scores.std().clamp_min(1e-12)
    confidence = fit_confidence(scores / spread, data.labels[data.held_out], data.log_prior)
    return readout * confidence / spread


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
    start = _promote_surprises(terms, targets, start)
    log_weights, n_outputs = start.clone(), targets.shape[1] - 1
    firmness = _TRUSTED_TRIALS / len(targets)
    for _ in range(10):
        weights = log_weights.exp()
        inverse = torch.linalg.inv(torch.tensordot(weights, terms, 1))
        dual = inverse @ targets
        variance = (dual * targets).sum() / (len(targets) * n_outputs)
        explained = weights * (terms @ dual * dual).sum((1, 2)) / variance
        capacity = weights * (terms.flatten(1) @ inverse.flatten()) * n_outputs
        slope = (explained - capacity) / 2 - firmness * (log_weights - start)
        log_weights += (slope / (0.35 * capacity + firmness)).clamp(-1, 1)
    return scales * (log_weights[:-1] - log_weights[-1]).exp()


def _promote_surprises(terms: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    """Give a leading share to a view that was expected to matter little but clearly does."""
    n_views, n_outputs = len(terms) - 2, targets.shape[1] - 1
    leading = log_weights[:n_views].logsumexp(0) + 1

    def evidence(candidate: Tensor) -> float:
        factor = torch.linalg.cholesky(torch.tensordot(candidate.exp(), terms, 1))
        misfit = torch.linalg.solve_triangular(factor, targets, upper=False).square().sum()
        return -n_outputs * float(len(targets) * misfit.log() / 2 + factor.diagonal().log().sum())

    # Each is judged against raising all views alike, and must overcome its own prior odds.
    baseline = log_weights.clone()
    baseline[:n_views] += math.log1p(math.e)
    to_beat, best = max(evidence(log_weights), evidence(baseline)) + _SURPRISE, log_weights
    for view in range(n_views):
        candidate = log_weights.clone()
        candidate[view] = leading
        if (merit := evidence(candidate) + float(log_weights[view])) > to_beat:
            to_beat, best = merit, candidate
    return best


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
