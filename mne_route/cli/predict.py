"""``mne-route predict``: classify the files' trials with a saved model."""

from argparse import Namespace

from ..io import predict_files
from .models import load_classifier
from .recordings import check_results, reading_options
from .tables import format_csv, write_csv
from .terminal import say


def run(args: Namespace) -> None:
    """Write a row for each trial, with its onset, class and probabilities."""
    check_results(args, [args.csv], args.model)
    model = load_classifier(args.model)
    table = predict_files(
        model, args.files, every=args.every, recentre=args.recentre, **reading_options(args)
    )
    if args.csv:
        write_csv(table, args.csv, args.overwrite)
        say(f"Wrote {len(table)} predictions to {args.csv}")
    else:
        print(format_csv(table), end="")
