"""``mne-route denoise``: clean a file into another, and say what was removed."""

from argparse import Namespace

import mne_route

from ..gate.names import list_names
from ..io import Removal, denoise_file
from ..io.outputs import check_outputs
from .terminal import say, wants_progress

_MOST_AFFECTED = 5


def run(args: Namespace) -> None:
    """Clean the good EEG channels, and keep everything else."""
    if args.report:
        check_outputs([args.report, args.output], args.overwrite, [args.input])
    denoiser = mne_route.BandRouteDenoiser(
        strength=args.strength, picks=args.channels, verbose=wants_progress()
    )
    options = {name: getattr(args, name) for name in ("montage", "encoding", "overwrite")}
    removal = denoise_file(args.input, args.output, denoiser, **options)
    summary = describe_removal(removal)
    say(*summary, f"Wrote {args.output}")
    if args.report:
        from .page import save_report
        from .removal_report import build_report

        save_report(build_report(removal, summary, args), args.report, args.overwrite)
        say(f"Wrote {args.report}")


def describe_removal(removal: Removal) -> list[str]:
    """Say how much was removed, from where, and which channels were left alone."""
    shares = removal.channel_shares
    lines = [
        f"Removed {removal.share:.1%} of the power at 1-45 Hz from {len(shares)} "
        f"channel{'s' * (len(shares) != 1)}."
    ]
    most = [f"{name} {share:.1%}" for name, share in shares.items() if share >= 0.0005]
    if most:
        lines[0] += f" Most affected: {', '.join(most[:_MOST_AFFECTED])}."
    if removal.untouched:
        lines.append(f"Channels left as they were: {list_names(removal.untouched, 40)}.")
    return lines
