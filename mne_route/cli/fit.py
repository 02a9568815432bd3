"""``mne-route fit``: train a model on all the files' trials, and save it."""

from argparse import Namespace

import mne
import numpy as np

import mne_route

from .outputs import check_outputs, staged
from .recordings import describe_trials, read_trials
from .terminal import say, wants_progress


def run(args: Namespace) -> None:
    """Train and save."""
    files = read_trials(args, args.tmin, args.tmax)
    check_outputs([args.output], args.overwrite, [file.path for file in files])
    # Only now, so that a mistyped name is answered before torch has loaded.
    from ..evaluation.inputs import reach_classifier
    from .models import make_ours

    model = make_ours(args.model, args.band, args.seed, args.channels)
    with mne.use_log_level(wants_progress()):
        model.fit([file.epochs for file in files], np.concatenate([file.labels for file in files]))
    with staged(args.output, args.overwrite) as file:
        mne_route.save(model, file)
    layout = reach_classifier(model, "predict")[0].layout_
    say(describe_trials(files, layout), f"Wrote {args.output}")
