"""The network, loss, optimisers and schedule of pretraining."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from ...nn.bandroute import BandRouteNet, denoising_loss
from ...nn.bandroute.frames import Frames
from ...nn.bandroute.loss import band_loss
from ..weights import SIZES
from .draws import SFREQ
from .mixtures import draw_batches
from .muon import Muon
from .sources import Sources

#: The parts that can be left out.
ABLATIONS = ("router", "attention", "conditioner", "spatial")
_LEARNING_RATE = 3e-3
# Shares of the run.
_WARM_UP, _HELD_OPEN, _DECAY = 0.02, 0.1, 0.7


def _batches(sources: Sources, channel_seconds: float) -> Iterator[dict]:
    """Yield batches for ever, with their shapes taking turns.

    A GPU mixes many batches of one shape as fast as one. A CPU would spend a third of its time on
    mixing, so there each batch serves three times.
    """
    device = sources.eye_maps.device
    n_shapes, n_alike, n_uses = (100, 1, 3) if device.type == "cpu" else (16, 12, 1)
    while True:
        with device:
            mixed = [draw_batches(sources, channel_seconds, n_alike) for _ in range(n_shapes)]
        for batches in n_uses * list(zip(*mixed, strict=True)):
            yield from batches


def _loss(network: BandRouteNet, batch: dict, progress: float) -> Tensor:
    noisy, brain, weight, sfreq = (batch[name] for name in ("noisy", "brain", "weight", "sfreq"))
    removed, gates = network.route(noisy, torch.ones_like(noisy[..., 0]), batch["sites"])
    dirty = brain + batch["artifact"] * weight
    cleaned = dirty - removed * weight
    # A gate left ajar does little harm by the other terms, but calm data must come back exactly.
    ajar = gates.amax((1, 2, 3)) * (batch["artifact"] == 0).flatten(1).all(1)
    return (
        denoising_loss(cleaned, brain, dirty, sfreq, rhythm_weight=0.5)
        + 0.25 * band_loss(cleaned, brain, dirty, sfreq)
        + 0.2 * progress * ajar.mean()
    )


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Give the wide matrices to Muon, which needs fewer batches, and the rest to AdamW."""
    groups: tuple[list, list] = [], []
    for parameter in network.parameters():
        groups[parameter.ndim == 2 and min(parameter.shape) >= 32].append(parameter)
    return [
        torch.optim.AdamW(groups[0], weight_decay=0, betas=(0.9, 0.98), fused=True),
        Muon(groups[1], weight_decay=0.05, momentum=0.9),
    ]


def pretrain(
    sources: Sources,
    n_steps: int,
    channel_seconds: float,
    *,
    minutes: float = float("inf"),
    seed: int = 0,
    without: str | None = None,
    report: Callable[[int, float, BandRouteNet], Any] | None = None,
) -> BandRouteNet:
    """Train a network from random weights on fresh mixtures, on the device that holds ``sources``.

    Parameters
    ----------
    sources : Sources
    n_steps : int
        Batches to train on.
    channel_seconds : float
        The size of a batch.
    minutes : float
        If the steps would take longer, the schedule follows the clock instead.
    seed : int
    without : str | None
        One of ``ABLATIONS``.
    report : callable | None
        Called every 500 steps with their count so far, their mean loss and the network.
    """
    device = sources.eye_maps.device
    frames_at = cache(lambda sfreq: Frames(sfreq).to(device))
    with torch.random.fork_rng([device] * (device.type == "cuda")):
        torch.manual_seed(seed)
        options: dict[str, Any] = SIZES | ({without: False} if without else {})
        network = BandRouteNet(SFREQ, **options).to(device)
        optimisers, losses, began = _optimisers(network), [], time.monotonic()
        for step, batch in enumerate(_batches(sources, channel_seconds), 1):
            progress = max((step - 0.5) / n_steps, (time.monotonic() - began) / 60 / minutes)
            if progress >= 1:
                break
            network.frames, network.held_open = frames_at(batch["sfreq"]), progress < _HELD_OPEN
            network.zero_grad()
            (loss := _loss(network, batch, progress)).backward()
            # One freak piece in millions must not cost the run.
            if nn.utils.clip_grad_norm_(network.parameters(), 0.5).isfinite():
                losses.append(loss.detach())
                for optimiser in optimisers:
                    rate = min(progress / _WARM_UP, 1, (1 - progress) / _DECAY)
                    optimiser.param_groups[0]["lr"] = _LEARNING_RATE * rate
                    optimiser.step()
            if report and step % 500 == 0:
                report(step, float(torch.stack(losses).mean()), network)
                losses.clear()
    network.frames, network.held_open = Frames(SFREQ), False
    return network.cpu().eval()
