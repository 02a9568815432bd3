"""Weigh the ridge's kernels by marginal likelihood, so that the data choose the capacity."""

import math

import torch
from torch import Tensor

# Prior weights, beside the parts' total of 1.
_DRIFT_SHARE, _NOISE_SHARE = 3.0, 0.5
_DRIFT_TRIALS = 8
# From this many trials, a log weight may stray by 1 from its prior; from fewer, by less.
_TRUSTED_TRIALS = 500
_MINOR_SHARE, _SURPRISE_NATS = 0.15, 3.0


def come_in_runs(labels: Tensor) -> bool:
    """Tell whether trials that are close in time share their class more often than by chance.

    Where each run holds only some of the classes, the slow drift of EEG predicts the labels in
    training and fails afterwards. Trials that are sorted by class do not count: there, time would
    explain everything.
    """
    chance = (labels.bincount() / len(labels)).square().sum()
    lags = torch.arange(1, min(len(labels), 4 * _DRIFT_TRIALS))
    n_same = torch.stack([(labels[lag:] == labels[:-lag]).sum() for lag in lags.tolist()])
    n_pairs, closeness = len(labels) - lags, torch.exp(-lags / _DRIFT_TRIALS)
    if 1 - n_same[0] / n_pairs[0] <= (1 - chance) / 2:
        return False
    # Drawn without replacement, two trials agree a little less often than the shares say.
    agree = (chance * len(labels) - 1) / (len(labels) - 1)
    excess = closeness @ (n_same - agree * n_pairs)
    return bool(excess > 2 * (agree * (1 - agree) * closeness.square() @ n_pairs.float()).sqrt())


def drift_kernel(rows: Tensor) -> Tensor:
    """Let closeness in time explain what labels it can, so that the features get no credit for it.

    ``rows`` are places in the order of the trials. Shape (n_rows, n_rows).
    """
    # The clamp keeps far pairs from becoming denormal numbers, which are slow.
    return torch.exp(-((rows[:, None] - rows).abs() / _DRIFT_TRIALS).clamp_max(30))


def weigh_kernels(kernels: Tensor, noise: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
    """Find the kernels' most probable weights, as ratios to the noise.

    Parameters
    ----------
    kernels : Tensor, shape (n_parts + 1, n, n)
        The parts', then the drift's.
    noise : Tensor, shape (n, n)
    targets : Tensor, shape (n, n_classes)
    shares : Tensor, shape (n_parts,)
        Prior weights; zero rules a part out.

    Returns
    -------
    weights : Tensor, shape (n_parts + 1,)
    """
    scales = 1 / kernels.diagonal(dim1=1, dim2=2).mean(1).clamp_min(1e-6)
    scales[:-1] *= shares > 0
    terms = torch.cat([kernels * scales[:, None, None], noise[None]])
    shares = shares.clamp_min(1e-9)
    prior = torch.cat([shares / shares.sum(), torch.tensor([_DRIFT_SHARE, _NOISE_SHARE])])
    start = _promote_surprise(terms, targets, prior.double().log())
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


def _promote_surprise(terms: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    """Give the lead to a part that was expected to matter little but clearly does."""
    n_parts, n_outputs = len(terms) - 2, targets.shape[1] - 1

    def evidence(candidate: Tensor) -> float:
        factor = torch.linalg.cholesky(torch.tensordot(candidate.exp(), terms, 1))
        misfit = torch.linalg.solve_triangular(factor, targets, upper=False).square().sum()
        return -n_outputs * float(len(targets) * misfit.log() / 2 + factor.diagonal().log().sum())

    # A part must beat raising all parts alike, and overcome its own prior odds.
    raised = log_weights.clone()
    raised[:n_parts] += math.log1p(math.e)
    to_beat, best = max(evidence(log_weights), evidence(raised)) + _SURPRISE_NATS, log_weights
    for part in torch.where(log_weights[:n_parts].exp() < _MINOR_SHARE)[0]:
        candidate = log_weights.clone()
        candidate[part] = 1.0
        if (merit := evidence(candidate) + float(log_weights[part])) > to_beat:
            to_beat, best = merit, candidate
    return best
