"""Calibrate TriRouter's router on trials that its paths did not train on."""

import torch
from torch import Tensor

from ..linear.confidence import NETWORK_DOUBT, fit_confidence
from ..nn.trirouter import TriRouterNet
from .held_out import HeldOut

ROUTINGS = ("both", "validation", "prior", "uniform")

# The missing rate at which each path should be strongest, and how fast that belief fades.
_HOME_RATES = {"discriminative": 0.0, "mask_robust": 0.45, "compensation": 0.9}
_PRIOR_WIDTH = 0.27
_TEMPERATURE = 0.05


def calibrate(network: TriRouterNet, held_out: HeldOut, routing: str) -> Tensor:
    """Fill in each path's weight and confidence at the router's anchors.

    Parameters
    ----------
    network : TriRouterNet
    held_out : HeldOut
    routing : str
        One of ``ROUTINGS``.

    Returns
    -------
    accuracy : Tensor, shape (n_anchors, n_paths)
    """
    targets, anchors = held_out.data.targets, network.router.anchors
    accuracies, factors = [], []
    for rate in anchors.tolist():
        rows, mask = held_out.draw(rate)
        scores = held_out.ask_network(rows, mask)["raw"].transpose(0, 1)
        factors.append(fit_confidence(scores, targets, rows, NETWORK_DOUBT))
        predicted = (scores * factors[-1][:, None, None] + targets.log_prior).argmax(-1)
        weights = targets.weights[rows]
        accuracies.append((predicted == targets.labels[rows]).float() @ weights / weights.sum())
    accuracy = torch.stack(accuracies)
    homes = torch.tensor([_HOME_RATES[path] for path in network.paths])
    log_prior = -0.5 * ((anchors[:, None] - homes) / _PRIOR_WIDTH) ** 2
    merit = (routing in ("both", "validation")) * accuracy / _TEMPERATURE
    merit = merit + (routing in ("both", "prior")) * log_prior
    network.router.values.copy_(merit.softmax(1))
    network.confidence.values.copy_(torch.stack(factors))
    return accuracy
