"""``mne-route evaluate``: cross-validate the models on the user's files."""

from argparse import Namespace

from .outputs import check_outputs
from .recordings import read_trials


def run(args: Namespace) -> None:
    """Read the files and compare the models."""
    files = read_trials(args, args.tmin, args.tmax)
    check_outputs([args.csv, args.report], args.overwrite, [file.path for file in files])
    # Only now, so that a mistyped name is answered before torch has loaded.
    from .comparison import compare

    compare(files, args)
