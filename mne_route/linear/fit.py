"""Fit the linear model, step by step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..features.scalp import Scalp
from .alignment import AlignedTrials
from .confidence import DOUBT, INHERITED_DOUBT, fit_confidence
from .head import ANCHORS
from .ridge import solve_ridge
from .targets import Targets
from .transfer import Inherited, fit_inherited
from .validation import draw_masks, repeat_or_thin

# Held-out scores for each missing rate, and how many in a row share a mask.
_CHEAP_SCORES, _COSTLY_SCORES, _MANY_FEATURES = (120, 1), (40, 4), 3000
# Beside a saved model, new weights have their full say from this many trials.
_TRUSTED_TRIALS = 120


@dataclass(frozen=True)
class LinearFit:
    """The linear model's solution.

    Attributes
    ----------
    weight : Tensor, shape (n_classes, n_features)
    confidence : Tensor, shape (n_anchors,)
        The factor on its scores at each of ``ANCHORS``.
    weight_without_spared : Tensor, shape (n_classes, n_features)
    """

    weight: Tensor
    confidence: Tensor
    weight_without_spared: Tensor


def fit_linear(
    trials: AlignedTrials,
    targets: Targets,
    fold: Tensor,
    spared: Tensor,
    inherited: Inherited | None,
    generator: torch.Generator,
    scalp: Scalp | None = None,
) -> LinearFit:
    """Solve for the weights, and learn from held-out folds how far to trust them.

    Parameters
    ----------
    trials : AlignedTrials
        The centre of its features is moved, in favour of rare classes.
    targets : Targets
    fold : Tensor of int, shape (n_epochs,)
    spared : Tensor of bool, shape (n_epochs,)
        Trials that one more solution leaves out, to be compared on them with a network.
    inherited : Inherited | None
    generator : torch.Generator
    scalp : Scalp | None
        Where the electrodes are, if that is known.

    Returns
    -------
    fit : LinearFit
    """
    features, encoded = trials.features, trials.encode_all()
    # One solution without each fold, one without the spared trials, and the last with all.
    seen = fold != torch.arange(int(fold.max()) + 3)[:, None]
    seen[-2] = ~spared
    weights = solve_ridge(encoded, targets, seen, features, scalp, generator)
    blocks = zip(features.kinds, features.split(weights), strict=True)
    weights = torch.cat([kind.sharpen(block).flatten(-3) for kind, block in blocks], -1)
    if inherited is None or not inherited.match.any():
        weights = _as_logits(weights, encoded, targets, fold, 1.0, DOUBT)
    else:
        # Two small folds misjudge the new weights either way, so their number sets their say.
        expected = min(1.0, len(targets) / _TRUSTED_TRIALS)
        weights = _as_logits(weights, encoded, targets, fold, expected, INHERITED_DOUBT)
    if inherited is not None:
        weights = weights + fit_inherited(inherited, encoded, targets, seen)
    shift = _find_fair_centre(weights, encoded, targets, fold)
    trials.move_centre(shift)
    encoded -= shift

    doubt = DOUBT if inherited is None else INHERITED_DOUBT
    everyone = torch.arange(len(targets))
    factors = [fit_confidence(_held_out(weights, encoded, fold), targets, everyone, doubt)]
    n_scores, n_sharers = _COSTLY_SCORES if encoded.shape[1] > _MANY_FEATURES else _CHEAP_SCORES
    for number, rate in enumerate(ANCHORS[1:]):
        rows = repeat_or_thin(everyone, n_scores, generator)
        mask = draw_masks(trials.mask[rows], generator, rate, n_sharers)
        scores = _held_out(weights, trials.encode(rows, mask, number % trials.n_crops), fold[rows])
        factors.append(fit_confidence(scores, targets, rows, doubt))
    return LinearFit(weights[-1], torch.stack(factors), weights[-2])


def _held_out(weights: Tensor, encoded: Tensor, fold: Tensor) -> Tensor:
    """Score each trial by the solution that did not see it, shape (n_rows, n_classes)."""
    return (weights @ encoded.T)[fold, :, torch.arange(len(fold))]


def _as_logits(
    weights: Tensor, encoded: Tensor, targets: Targets, fold: Tensor, expected: float, doubt: float
) -> Tensor:
    """Scale weights by their held-out scores, whose spread as logits is ``expected`` a priori."""
    scores = _held_out(weights, encoded, fold)
    unit = scores.std().clamp_min(1e-12) / expected
    return weights * fit_confidence(scores / unit, targets, torch.arange(len(fold)), doubt) / unit


def _find_fair_centre(weights: Tensor, encoded: Tensor, targets: Targets, fold: Tensor) -> Tensor:
    """Find how to move the features' centre so that rare classes are not passed over.

    The centre lies midway between the class means. A rare class's mean is mostly noise that new
    trials will not repeat, which would leave them all on the common classes' side. So the centre
    moves towards the plain mean, by the share of the training margin that does not hold up.
    """
    wanted = targets.contrasts * targets.balance[:, None]
    unseen = (_held_out(weights, encoded, fold) * wanted).sum(1).mean()
    seen = (encoded @ weights[0].T * wanted).sum(1)[fold != 0].mean()
    share = (unseen / seen.clamp_min(1e-12)).clamp(0, 1)
    # The last solution has twice the trials of those that were validated.
    return (1 - 2 * share / (1 + share)) * encoded.mean(0)
