"""Train the denoiser's weights from public recordings and simulated artifacts."""

import argparse
from pathlib import Path
from typing import Any

import mne
from skorch import NeuralNet
from skorch.callbacks import Callback

from ..weights import write_weights
from .recipe import ABLATIONS, pretrain
from .sources import TRAINING, load_sources


class _Checkpoint(Callback):
    """Write the weights so far every thousand batches."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_batch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        if len(net.history[-1]["batches"]) % 1000 == 0:
            write_weights(net.module_, self.path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m mne_route.denoising.pretraining", description=__doc__
    )
    parser.add_argument(
        "folder", type=Path, help="holds eegmat/Subject00_1.edf... and mmidb/S001/S001R03.edf..."
    )
    parser.add_argument("output", type=Path, help="the .safetensors file to write")
    parser.add_argument("--steps", type=int, default=26_000, help="batches to train on")
    parser.add_argument("--finishing-steps", type=int, default=600, help="further, gentler batches")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--bfloat16", action="store_true", help="faster, where the CPU or GPU supports it"
    )
    parser.add_argument("--ablation", choices=ABLATIONS, default="none", help="a part to leave out")
    args = parser.parse_args()
    with mne.use_log_level("error"):
        sources = load_sources(args.folder, TRAINING)
    options = (args.seed, args.bfloat16, args.ablation)
    network = pretrain(sources, args.steps, *options, [_Checkpoint(args.output)])
    if args.finishing_steps:
        network = pretrain(sources, args.finishing_steps, *options, finish=network)
    write_weights(network, args.output)
