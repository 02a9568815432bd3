"""``mne-route fit``: train a model on all the files' trials, and save it."""

from argparse import Namespace

import mne

import mne_route

from ..gate import list_steps
from ..gate.pipelines import route_groups
from ..io.outputs import staged
from .folds import name_subjects
from .models import follow_pretrained, make_ours
from .recordings import check_results, describe_trials, read_trials
from .terminal import say, wants_progress


def run(args: Namespace) -> None:
    """Train and save."""
    check_results(args, [args.output], args.pretrained)
    usual = follow_pretrained(args)
    trials = read_trials(args, args.tmin, args.tmax)
    model = make_ours(args.model or usual, args, trials.labels)
    subjects = name_subjects(trials, args.subjects)
    routed = (
        dict.fromkeys(route_groups(model), subjects[trials.runs]) if len(set(subjects)) > 1 else {}
    )
    with mne.use_log_level(wants_progress()):
        model.fit(trials.epochs, trials.labels, **routed)
    with staged(args.output, args.overwrite) as file:
        mne_route.save(model, file)
    say(describe_trials(trials, list_steps(model)[-1].layout_), f"Wrote {args.output}")
