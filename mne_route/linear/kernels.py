"""Weigh the ridge's kernels by marginal likelihood, so that the data choose the capacity."""

import math

import torch
from torch import Tensor

# Prior weights, beside the parts' total of 1.
_DRIFT_SHARE, _NOISE_SHARE = 3.0, 0.5
_DRIFT_TRIALS = 8
_CLUSTERED = 2.0
# From this many trials, a log weight may stray by 1 from its prior; from fewer, by less.
_TRUSTED_TRIALS = 500
_MINOR_SHARE, _SURPRISE_NATS = 0.15, 3.0


def drift_kernel(rows: Tensor, labels: Tensor) -> Tensor:
    """Let closeness in time explain what labels it can, so that the features get no credit for it.

    Where each run holds only some of the classes, the slow drift of EEG predicts the labels in
    training and fails afterwards. Trials that are sorted by class are left alone: there, time
    would explain everything.

    Parameters
    ----------
    rows : Tensor, shape (n_rows,)
        Places in the order of the trials.
    labels : Tensor, shape (n_epochs,)

    Returns
    -------
    kernel : Tensor, shape (n_rows, n_rows)
    """
    changes = (labels.diff() != 0).float().mean()
    by_chance = 1 - (labels.bincount() / len(labels)).square().sum()
    # The clamp keeps far pairs from becoming denormal numbers, which are slow.
    kernel = torch.exp(-((rows[:, None] - rows).abs() / _DRIFT_TRIALS).clamp_max(30))
    # A permutation test of whether neighbours share a class, in its normal approximation.
    first, second = torch.triu_indices(len(rows), len(rows), 1)
    same = (labels[rows][first] == labels[rows][second]).float()
    pairs = torch.stack([kernel[first, second], same])
    clustering = torch.corrcoef(pairs)[0, 1] * math.sqrt(len(same))
    return kernel * (changes > by_chance / 2) * (clustering > _CLUSTERED)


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
