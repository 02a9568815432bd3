"""Train the denoiser's weights from public recordings and simulations."""

import argparse
from pathlib import Path

import mne

from ...nn.bandroute import BandRouteNet
from ...training import resolve_device
from ..weights import write_weights
from .recipe import ABLATIONS, pretrain
from .sources import load_sources

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m mne_route.denoising.pretraining", description=__doc__
    )
    add = parser.add_argument
    add(
        "folder",
        type=Path,
        help="holds eegmat/Subject00_1.edf..., mmidb/S001/S001R04.edf... with 64 channels, and "
        "sleep/*.edf with N2 and N3 annotated",
    )
    add("output", type=Path, help="the .safetensors file to write, and to rewrite as it trains")
    add("--steps", type=int, default=32_000, help="batches to train on")
    add("--batch", type=float, default=800, help="channel-seconds in a batch")
    add("--minutes", type=float, default=float("inf"), help="end by then, with fewer steps")
    add("--seed", type=int, default=0)
    add("--device", default="auto", help="a torch device name")
    add("--without", choices=ABLATIONS, help="a part to leave out")
    args = parser.parse_args()

    def report(step: int, loss: float, network: BandRouteNet) -> None:
        """Print the progress, and write the weights so far."""
        print(f"step {step}: loss {loss:.4f}", flush=True)
        write_weights(network, args.output)

    with mne.use_log_level("error"), resolve_device(args.device):
        sources = load_sources(args.folder)
    options = {name: getattr(args, name) for name in ("minutes", "seed", "without")}
    write_weights(pretrain(sources, args.steps, args.batch, report=report, **options), args.output)
