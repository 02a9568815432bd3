"""Carry a saved model's linear weights over to new trials."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..features.feature_set import FeatureSet
from .targets import Targets

# Inherited weights count for this many trials. Their factor starts below 1 because the new
# weights find some of the same signal.
_INHERITED_TRIALS, _INHERITED_FACTOR = 150, 0.7


@dataclass(frozen=True)
class Inherited:
    """A saved model's weights on our features.

    Attributes
    ----------
    weights : Tensor, shape (n_old_classes, n_features)
    match : Tensor, shape (n_old_classes, n_classes)
        1 where two classes have the same label.
    """

    weights: Tensor
    match: Tensor


def carry_weights(weights: Tensor, old: FeatureSet, new: FeatureSet, index: Tensor) -> Tensor:
    """Express ``(n_classes, n_old_features)`` weights on other features.

    Parts are matched by name and are defined in hertz and seconds, so the rate plays no part.
    ``index``, shape (n_channels,), is each new channel's place among the old, or -1.
    """
    kinds = zip(old.kinds, old.split(weights), strict=True)
    parts = [part for kind, block in kinds for part in kind.restrict(block, index).unbind(1)]
    by_name = dict(zip(old.names, parts, strict=True))
    carried = torch.zeros(len(weights), sum(new.sizes))
    places = [part for block in new.split(carried) for part in block.unbind(1)]
    for name, place in zip(new.names, places, strict=True):
        if name in by_name:
            shared = min(place.shape[-1], by_name[name].shape[-1])
            place[..., :shared] = by_name[name][..., :shared]
    return carried


def fit_inherited(old: Inherited, encoded: Tensor, targets: Targets, seen: Tensor) -> Tensor:
    """Regress the labels on the old scores, leaning towards the classes that match by name.

    Arguments and result are as in :func:`solve_ridge`.
    """
    scores = encoded @ old.weights.T
    # Where no class matches there is nothing to lean towards, and the trials must decide.
    lean = _INHERITED_TRIALS * (old.match.sum() / targets.n_classes).clamp_min(0.1)
    lean = lean * scores.var().clamp_min(1e-12)
    weighted = scores.T * (seen * targets.balance)[:, None]
    system = weighted @ scores + lean * torch.eye(len(old.weights))
    # Near chance, a logit is the change of probability times the number of classes.
    wanted = weighted @ targets.contrasts * targets.n_classes + lean * _INHERITED_FACTOR * old.match
    return torch.linalg.solve(system, wanted).mT @ old.weights
