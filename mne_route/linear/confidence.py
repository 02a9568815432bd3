"""Turn held-out scores into honest probabilities."""

import torch
from torch import Tensor

from .targets import Targets

# The width of the log-normal prior on a factor: for new weights, and for ones that rest on a saved
# model, whose confidence a few trials should not overrule.
DOUBT, INHERITED_DOUBT = 1.5, 0.3
# A network's loss has already made its scores nearly logits.
NETWORK_DOUBT = 0.7


def fit_confidence(scores: Tensor, targets: Targets, rows: Tensor, doubt: float = DOUBT) -> Tensor:
    """Find the factor that turns held-out ``(..., n_rows, n_classes)`` scores into logits.

    It is the posterior mean under a log-normal prior around 1, so it stays positive when the
    scores are useless. ``rows`` says which trial each score belongs to, and may repeat.
    """
    log_factors = torch.linspace(-5, 3, 65)
    logits = scores[..., None] * log_factors.exp() + targets.log_prior[:, None]
    log_proba = logits.log_softmax(-2)
    # As in Platt's method, two made-up trials of no known class stop a lucky run from counting
    # as certainty.
    log_posterior = log_likelihood(log_proba, targets, rows) + 2 * log_proba.mean((-3, -2))
    return ((log_posterior - 0.5 * (log_factors / doubt) ** 2).softmax(-1) @ log_factors).exp()


def log_likelihood(log_proba: Tensor, targets: Targets, rows: Tensor) -> Tensor:
    """Score ``(..., n_rows, n_classes, n_candidates)``, counting a repeated trial once."""
    weights = targets.weights[rows] * (len(rows.unique()) / targets.weights[rows].sum())
    return weights @ log_proba[..., torch.arange(len(rows)), targets.labels[rows], :]
