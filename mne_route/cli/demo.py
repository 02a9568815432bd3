"""``mne-route demo``: the comparison of ``evaluate``, on simulated trials."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from ..datasets import simulate_motor_imagery
from ..evaluation.inputs import name_events
from ..io import FileTrials, TrialSet
from ..io.outputs import check_outputs
from .arguments import make_parser
from .comparison import compare
from .evaluate import settle

_NOTICE = (
    "SIMULATED DATA: left- and right-hand imagery with blinks and muscle activity. "
    "These figures say nothing about real recordings."
)


def run(args: Namespace) -> None:
    """Simulate three runs of one person and compare the models."""
    check_outputs([args.csv, args.report], args.overwrite)
    files = []
    for number in (1, 2, 3):
        epochs = simulate_motor_imagery(30, blinks=0.3, muscle=0.3, random_state=number)
        onsets = epochs.events[:, 0] / epochs.info["sfreq"]
        path = Path(f"simulated run {number}")
        files.append(FileTrials(path, epochs, np.asarray(name_events(epochs)), onsets))
    defaults = make_parser().parse_args(["evaluate", "simulated"])
    compare(TrialSet(files), settle(Namespace(**vars(defaults) | vars(args))), _NOTICE)
    print("\nOn your own recordings: mne-route evaluate FILE... --events NAME NAME")
