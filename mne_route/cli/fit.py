"""``mne-route fit``: train a model on all the files' trials, and save it."""

from argparse import Namespace

import mne

import mne_route

from ..gate import reach_classifier
from ..io.outputs import staged
from .recordings import check_results, describe_trials, read_trials
from .terminal import say, wants_progress


def run(args: Namespace) -> None:
    """Train and save."""
    check_results(args, [args.output])
    files = read_trials(args, args.tmin, args.tmax)
    # Only now, so that a mistyped name is answered before torch has loaded.
    from .models import make_ours

    model = make_ours(args.model, args.band, args.seed, args.channels and "all")
    with mne.use_log_level(wants_progress()):
        model.fit(files.epochs, files.labels)
    with staged(args.output, args.overwrite) as file:
        mne_route.save(model, file)
    layout = reach_classifier(model, "predict")[0].layout_
    say(describe_trials(files, layout), f"Wrote {args.output}")
