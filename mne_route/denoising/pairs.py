"""Train a denoiser's network on pairs of noisy and clean trials."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from skorch.callbacks import GradientNormClipping
from torch import Tensor, nn

from ..features.precision import single_precision
from ..gate import Trials
from ..nn.bandroute import AdaptedNet, Cleaner, denoising_loss, published_loss
from ..training.net import Batch, Batches, BatchNet, make_net, run, unname

_PLAIN_WEIGHTS = ("time_weight", "spectral_weight", "artifact_weight")


@dataclass(eq=False, repr=False)
class _Pairs(Batches):
    noisy: Tensor
    clean: Tensor
    mask: Tensor
    rows: Tensor
    generator: torch.Generator

    def __len__(self) -> int:
        return len(self.rows)

    def deal(self, batch_size: int) -> Iterator[Batch]:
        order = self.rows[torch.randperm(len(self), generator=self.generator)]
        for rows in order.tensor_split(self.count(batch_size)):
            noisy = self.noisy[rows]
            yield {"x": noisy, "mask": self.mask[rows], "loss__noisy": noisy}, self.clean[rows]


class _Loss(nn.Module):
    """Our loss at a rate or, with none, the paper's."""

    def __init__(self, weights: dict[str, float], sfreq: float | None) -> None:
        super().__init__()
        self.weights, self.sfreq = weights, sfreq

    def forward(self, cleaned: Tensor, clean: Tensor, noisy: Tensor) -> Tensor:
        if self.sfreq is None:
            return published_loss(cleaned, clean, noisy, **self.weights)
        return denoising_loss(cleaned, clean, noisy, self.sfreq, **self.weights)


def wrap(denoiser: Any, network: Cleaner) -> BatchNet:
    """Put a network in a skorch net, with the denoiser's training parameters."""
    is_plain = isinstance(network, AdaptedNet)
    names = _PLAIN_WEIGHTS + ("rhythm_weight",) * (not is_plain)
    weights = {name: getattr(denoiser, name) for name in names}
    if min(weights.values()) < 0 or not any(weights.values()):
        raise ValueError(f"The loss weights must be zero or more, and not all zero: {weights}.")
    for name in ("n_passes", "batch_size"):
        if not (isinstance(value := getattr(denoiser, name), Integral) and int(value) >= 1):
            raise ValueError(f"{name} must be a positive integer, got {value!r}.")
    return make_net(
        network,
        _Loss(weights, None if is_plain else network.config["sfreq"]),
        n_passes=denoiser.n_passes,
        lr=denoiser.lr,
        batch_size=denoiser.batch_size,
        optimizer=denoiser.optimizer,
        callbacks=[GradientNormClipping(1.0), *(denoiser.callbacks or ())],
        verbose=denoiser.verbose,
    )


@single_precision()
def train(
    denoiser: Any, network: Cleaner, noisy: Trials, clean: Trials, generator: torch.Generator
) -> BatchNet:
    """Train ``network`` in place, on the channels that both sides have."""
    if noisy.data.shape != clean.data.shape:
        raise ValueError(
            f"clean must hold the same trials as X, but its shape is {clean.data.shape} and "
            f"X's is {noisy.data.shape}."
        )
    mask = noisy.mask & clean.mask
    offset = noisy.data.mean(-1, keepdims=True)
    sides = [(side.data - offset) * mask[..., None] for side in (noisy, clean)]
    unit = np.maximum(sides[0].std((1, 2), keepdims=True), np.finfo(np.float32).tiny)
    x, target = (torch.tensor(side / unit, dtype=torch.float32) for side in sides)

    def pairs(rows: Tensor) -> _Pairs:
        return _Pairs(x, target, torch.from_numpy(mask), rows, generator)

    monitored = [getattr(callback, "monitor", "") for callback in unname(denoiser.callbacks or ())]
    validates = any(str(name).startswith("valid") for name in monitored) and len(x) > 1
    n_held = max(1, len(x) // 10) * validates
    held, used = torch.randperm(len(x), generator=generator).tensor_split([n_held])
    net, valid = wrap(denoiser, network), pairs(held) if n_held else None
    run(net, pairs(used), valid, generator=generator, device=denoiser.device)
    return net
