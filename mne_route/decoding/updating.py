"""Teach a fitted module more labelled trials, without those that it was fitted on."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from ..linear.alignment import choose_reference_trials, inertia
from ..linear.targets import Targets
from .baseline import encode
from .doubts import FAR_TRUST, TRUST_PACE
from .module import DecodingModule

_MOST_AT_ONCE = 64
# After a large change, the reference follows so many trials.
_SETTLING_TRIALS = 40
# For the log of the logits' scale: its precision after a fit and at most, and its largest step.
_FIRST_PRECISION, _MOST_PRECISION, _LARGEST_STEP = 1.5, 20.0, 0.7


def update(module: DecodingModule, spectra: Tensor, mask: Tensor, targets: Targets) -> None:
    """Update the reference, the sums and any linear model, in place.

    Parameters
    ----------
    module : DecodingModule
    spectra : Tensor, shape (n_epochs, n_channels, n_freqs)
    mask : Tensor, shape (n_epochs, n_channels)
    targets : Targets
        Its ``weights`` are on the scale of the earlier trials'.
    """
    has_moved = _follow_change(module, spectra, mask, targets)
    sums, order = module.sums, _interleave(targets.labels)
    while len(order):
        # Each part is scored before it is learnt, by a model that knows most of what it will.
        count = min(_MOST_AT_ONCE, max(4, int(sums.counts.sum()) // 2))
        rows, order = order[:count], order[count:]
        encoded, centre = encode(module.features, spectra[rows], mask[rows]), sums.find_centre()
        labels, weights = targets.labels[rows], targets.weights[rows]
        if module.linear is None:
            sums.add(encoded, labels, weights)
        else:
            _update_linear(module, encoded, mask[rows], labels, weights)
        if not has_moved:
            shift = sums.find_centre() - centre
            sums.means -= shift
            for kind, part in zip(module.features.kinds, module.features.split(shift), strict=True):
                kind.centre += part


def rescale_network(
    module: DecodingModule, spectra: Tensor, mask: Tensor, targets: Targets
) -> float:
    """Give the factor on the network's logits that trials ask for, before it learns them."""
    rows = _interleave(targets.labels)[:_MOST_AT_ONCE]
    logits = module(spectra[rows], mask[rows])[0].clamp_min(1e-30).log() - module.log_prior
    logits = logits * module.blend[1]
    return float(_rescale(module, logits, targets.labels[rows], targets.weights[rows]))


@contextmanager
def frozen_normalisation(network: nn.Module) -> Iterator[None]:
    """Keep batch normalisation to its fitted statistics, which a few trials cannot replace."""

    def freeze(layer: nn.Module, _: object) -> None:
        layer.eval()

    with ExitStack() as stack:
        for layer in network.modules():
            if getattr(layer, "running_mean", None) is not None:
                stack.enter_context(layer.register_forward_pre_hook(freeze))
        yield


def _follow_change(module: DecodingModule, spectra: Tensor, mask: Tensor, targets: Targets) -> bool:
    """Re-centre on trials that are far off, and on the next few; tell whether these were such."""
    features, state, n_trials = module.features, module.sums, len(mask)
    rows = choose_reference_trials(features, mask, torch.arange(n_trials))
    judged = rows[:: math.ceil(len(rows) / 16)]
    trust = module.baseline(encode(features, spectra[judged], mask[judged]), mask[judged])[1]
    state.doubt.lerp_(1 - trust.median(), 1 - (1 - TRUST_PACE) ** n_trials)
    if state.doubt > 1 - FAR_TRUST:
        state.doubt.zero_()
        state.unsettled.fill_(_SETTLING_TRIALS)
    if state.unsettled <= 0:
        return False
    n_before = _SETTLING_TRIALS - float(state.unsettled)
    kept = max(inertia(n_trials), n_before / (n_before + n_trials))
    labels = targets.labels[rows]
    weights = targets.weights[rows] / labels.bincount(targets.weights[rows])[labels]
    statistics = features.summarise_many(spectra[rows])
    features.recentre(spectra[rows], statistics, mask[rows], weights, kept)
    state.unsettled -= n_trials
    return True


def _interleave(labels: Tensor) -> Tensor:
    """Order trials so that every stretch holds the classes in their overall proportions."""
    members = nn.functional.one_hot(labels)
    places = (members.cumsum(0) - 0.5) / members.sum(0).clamp_min(1)
    return (places * members).sum(1).argsort(stable=True)


def _update_linear(
    module: DecodingModule, encoded: Tensor, mask: Tensor, labels: Tensor, weights: Tensor
) -> None:
    assert module.linear is not None
    sums, weight = module.sums, module.linear.weight[0]
    factor = _rescale(module, module.linear(encoded, mask)[:, 0], labels, weights)
    length, n_before = sums.length(weight), sums.counts.sum()
    # What the full fit knew beyond the sums fades with its share of the trials.
    beyond = weight / length - sums.solve(module.features)
    sums.add(encoded, labels, weights)
    direction = sums.solve(module.features) + beyond * n_before / sums.counts.sum()
    weight.copy_(direction * (factor * length / sums.length(direction)))


def _rescale(module: DecodingModule, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Give the factor that unseen trials' logits ask for: a Newton step on its logarithm."""
    state = module.sums
    probabilities = (logits + state.counts.log()).softmax(1)
    surprises = logits - (probabilities * logits).sum(1, keepdim=True)
    slope = weights @ surprises[torch.arange(len(labels)), labels]
    state.precision += weights @ (probabilities * surprises.square()).sum(1)
    step = slope / (_FIRST_PRECISION + state.precision)
    state.precision.clamp_(max=_MOST_PRECISION)
    largest = min(_LARGEST_STEP, _LARGEST_STEP * len(labels) / 3)
    return step.clamp(-largest, largest).exp()
