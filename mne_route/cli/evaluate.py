"""``mne-route evaluate``: cross-validate the models on the user's files."""

from argparse import Namespace

from ..io import find_files
from .models import follow_pretrained, list_usual_baselines
from .recordings import check_results, read_trials


def settle(args: Namespace) -> Namespace:
    """Fill in the options whose defaults depend on others."""
    usual = follow_pretrained(args)
    if args.recentre is None:
        # These stand for a later session, on which predict re-centres too.
        args.recentre = bool(args.test or args.forward or args.across_subjects)
    args.models = args.models or [usual, *list_usual_baselines(args)]
    return args


def run(args: Namespace) -> None:
    """Read the files and compare the models."""
    tested = find_files(args.test) if args.test else []
    check_results(args, [args.csv, args.report], args.pretrained, *tested)
    settle(args)
    trials = read_trials(args, args.tmin, args.tmax, args.test or ())
    # Only now, so that a mistyped name is answered before torch has loaded.
    from .comparison import compare

    compare(trials, args)
