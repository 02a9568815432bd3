"""``mne-route evaluate``: cross-validate the models on the user's files."""

from argparse import Namespace

from .recordings import check_results, read_trials


def run(args: Namespace) -> None:
    """Read the files and compare the models."""
    check_results(args, [args.csv, args.report])
    files = read_trials(args, args.tmin, args.tmax)
    # Only now, so that a mistyped name is answered before torch has loaded.
    from .comparison import compare

    compare(files, args)
