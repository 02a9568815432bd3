"""Kernel ridge regression, with one kernel for each part of the features and one for drift."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ..features.feature_set import FeatureSet
from ..features.scalp import Scalp
from .kernels import come_in_runs, drift_kernel, weigh_kernels
from .targets import Targets

# Larger sets are solved in shards and averaged, which keeps time linear in the trials.
_SHARD_TRIALS = 500
_PLAIN_SHARE = 0.1


def solve_ridge(
    encoded: Tensor,
    targets: Targets,
    seen: Tensor,
    features: FeatureSet,
    scalp: Scalp | None,
    generator: torch.Generator,
) -> Tensor:
    """Regress the classes on the features, once for each subset of the trials.

    Parameters
    ----------
    encoded : Tensor, shape (n_epochs, n_features)
    targets : Targets
    seen : Tensor of bool, shape (n_subsets, n_epochs)
    features : FeatureSet
    scalp : Scalp | None
    generator : torch.Generator

    Returns
    -------
    weights : Tensor, shape (n_subsets, n_classes, n_features)
    """
    order = torch.randperm(len(targets), generator=generator)
    shards = order.tensor_split(math.ceil(len(targets) / _SHARD_TRIALS))
    weights, gains = torch.zeros(len(seen), targets.n_classes, encoded.shape[1]), None
    drifts = come_in_runs(targets.labels)
    for rows in shards:
        shard, wanted = encoded[rows], targets.contrasts[rows].double()
        terms = list(_list_terms(shard, features, scalp))
        parts = [basis @ shard[:, columns].T for columns, basis, _ in terms]
        kernels = torch.stack([*parts, drifts * drift_kernel(rows)]).double()
        noise = torch.diag(1 / targets.balance[rows]).double()
        if gains is None:
            shares = torch.tensor([share for *_, share in terms])
            gains = weigh_kernels(kernels, noise, wanted, shares)
        system = torch.tensordot(gains, kernels, 1) + noise / len(shards)
        duals = torch.zeros(len(seen), *wanted.shape, dtype=torch.double)
        for dual, used in zip(duals, seen[:, rows], strict=True):
            dual[used] = torch.linalg.solve(system[used][:, used], wanted[used])
        for (columns, basis, _), gain in zip(terms, gains[:-1] / len(shards), strict=True):
            weights[..., columns] += (gain * duals.mT).float() @ basis
    return weights


def _list_terms(
    encoded: Tensor, features: FeatureSet, scalp: Scalp | None
) -> Iterator[tuple[slice, Tensor, float]]:
    """Yield each kernel's columns, their product with its prior covariance, and its share."""
    start = 0
    for kind, block in zip(features.kinds, features.split(encoded), strict=True):
        local = None if scalp is None else kind.localise(block, scalp)
        for number, share in enumerate(kind.shares):
            plain = block[:, number].flatten(1)
            columns, start = slice(start, start + plain.shape[1]), start + plain.shape[1]
            if local is None:
                yield columns, plain, share
                continue
            yield columns, local[:, number].flatten(1), share
            if number == 0:
                # The data may overrule the scalp: not every source is where we expect it.
                yield columns, plain, share * _PLAIN_SHARE
