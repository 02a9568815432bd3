"""The optimiser and schedule of pretraining."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from torch import Tensor, nn

from ...nn.bandroute import BandRouteNet, denoising_loss
from ...nn.bandroute.frames import Frames
from ...training import Batch, initialise, make_generator, train
from .mixtures import draw_batch
from .sources import SFREQ, Sources

#: Arguments of the network and of the loss.
ABLATIONS: dict[str, tuple[dict[str, Any], dict[str, float]]] = {
    "none": ({}, {}),
    "router": ({"router": False}, {}),
    "conditioner": ({"conditioner": False}, {}),
    "attention": ({"attention": False}, {}),
    "spatial": ({"spatial": False}, {}),
    "mse-alone": ({}, {"spectral_weight": 0, "artifact_weight": 0, "rhythm_weight": 0}),
}
_CHANNEL_SECONDS = 800
_LEARNING_RATE = 3e-3
_FINISHING_RATE = 5e-4
_BRISK_SHARE = 0.25


class _Muon(Callback):
    """Take the wide matrices from AdamW and step them with Muon, which needs fewer batches."""

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.matrices_ = [
            layer.weight
            for layer in net.module_.modules()
            if isinstance(layer, nn.Linear) and min(layer.weight.shape) >= 32
        ]
        self.optimizer_ = torch.optim.Muon(
            self.matrices_, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"
        )

    def on_grad_computed(self, net: NeuralNet, named_parameters: Any, **kwargs: Any) -> None:
        self.optimizer_.param_groups[0]["lr"] = net.optimizer_.param_groups[0]["lr"]
        self.optimizer_.step()
        self.optimizer_.zero_grad()


def pretrain(
    sources: Sources,
    n_steps: int,
    seed: int = 0,
    bfloat16: bool = False,
    ablation: str = "none",
    callbacks: Sequence[Callback] = (),
    finish: BandRouteNet | None = None,
) -> BandRouteNet:
    """Train a network from random weights on ``n_steps`` batches of fresh mixtures.

    Given a network to ``finish``, train that one on, gently and with brisk blinks added. Without
    them, it takes a blink that rises fast for a spike, and keeps it.
    """
    network_options, loss_options = ABLATIONS[ablation]
    generator = make_generator(seed if finish is None else seed + 1)
    if finish is None:
        network = initialise(lambda: BandRouteNet(SFREQ, **network_options), generator)
    else:
        network, sources = finish, replace(sources, brisk_share=_BRISK_SHARE)
    frames_at = cache(Frames)

    def objective(module: BandRouteNet, batch: Batch) -> Tensor:
        noisy, sfreq = batch["noisy"], float(batch["sfreq"][0])
        module.frames = frames_at(sfreq).to(noisy.device)
        with torch.autocast(noisy.device.type, torch.bfloat16, enabled=bfloat16):
            removed, _ = module.route(noisy, batch["mask"])
        return denoising_loss(noisy - removed, batch["clean"], noisy, sfreq, **loss_options)

    train(
        network,
        objective,
        lambda: (draw_batch(sources, _CHANNEL_SECONDS) for _ in range(n_steps)),
        n_passes=1,
        n_batches=n_steps,
        lr=_LEARNING_RATE if finish is None else _FINISHING_RATE,
        generator=generator,
        max_grad_norm=0.5,
        callbacks=[_Muon(), *callbacks],
    )
    network.frames = Frames(SFREQ)
    return network
