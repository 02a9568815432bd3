"""``mne-route denoise``: clean a file into another, and say what was removed."""

from argparse import Namespace

import mne_route

from ..io import denoise_file
from .terminal import say, wants_progress


def run(args: Namespace) -> None:
    """Clean the good EEG channels, and keep everything else."""
    denoiser = mne_route.BandRouteDenoiser(
        strength=args.strength, picks=args.channels, verbose=wants_progress()
    )
    options = {name: getattr(args, name) for name in ("montage", "encoding", "overwrite")}
    denoise_file(args.input, args.output, denoiser, **options)
    say(f"Wrote {args.output}")
