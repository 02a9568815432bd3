"""``mne-route predict``: classify the files' trials with a saved model."""

from argparse import Namespace

from sklearn.base import is_classifier

import mne_route

from ..io import predict_files
from .recordings import check_results, reading_options
from .tables import format_csv, write_csv
from .terminal import say


def run(args: Namespace) -> None:
    """Write a row for each trial, with its onset, class and probabilities."""
    check_results(args, [args.csv], args.model)
    model = mne_route.load(args.model)
    if not is_classifier(model):
        raise ValueError(f"{args.model} holds no classifier. Make one with mne-route fit.")
    table = predict_files(model, args.files, every=args.every, **reading_options(args))
    if args.csv:
        write_csv(table, args.csv, args.overwrite)
        say(f"Wrote {len(table)} predictions to {args.csv}")
    else:
        print(format_csv(table), end="")
