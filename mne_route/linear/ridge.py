"""Kernel ridge regression, with one kernel for each part of the features and one for drift."""

import math

import torch
from torch import Tensor

from .kernels import drift_kernel, weigh_kernels
from .targets import Targets

# Larger sets are solved in shards and averaged, which keeps time linear in the trials.
_SHARD_TRIALS = 500


def solve_ridge(
    encoded: Tensor,
    targets: Targets,
    seen: Tensor,
    sizes: list[int],
    shares: list[float],
    generator: torch.Generator,
) -> Tensor:
    """Regress the classes on the features, once for each subset of the trials.

    Parameters
    ----------
    encoded : Tensor, shape (n_epochs, n_features)
    targets : Targets
    seen : Tensor of bool, shape (n_subsets, n_epochs)
    sizes, shares : list, length n_parts
        Each part's number of features and prior weight.
    generator : torch.Generator

    Returns
    -------
    weights : Tensor, shape (n_subsets, n_classes, n_features)
    """
    order = torch.randperm(len(targets), generator=generator)
    shards = order.tensor_split(math.ceil(len(targets) / _SHARD_TRIALS))
    weights, gains = torch.zeros(len(seen), targets.n_classes, sum(sizes)), None
    for rows in shards:
        features, wanted = encoded[rows], targets.contrasts[rows].double()
        parts = [part @ part.T for part in features.split(sizes, 1)]
        kernels = torch.stack([*parts, drift_kernel(rows, targets.labels)]).double()
        noise = torch.diag(1 / targets.balance[rows]).double()
        if gains is None:
            gains = weigh_kernels(kernels, noise, wanted, torch.tensor(shares))
        system = torch.tensordot(gains, kernels, 1) + noise / len(shards)
        duals = torch.zeros(len(seen), *wanted.shape, dtype=torch.double)
        for dual, used in zip(duals, seen[:, rows], strict=True):
            dual[used] = torch.linalg.solve(system[used][:, used], wanted[used])
        spread = gains[:-1].float().repeat_interleave(torch.tensor(sizes))
        weights += duals.mT.float() @ features * spread / len(shards)
    return weights
