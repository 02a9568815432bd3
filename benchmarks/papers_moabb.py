"""Run the papers' protocols through MOABB, which downloads the data sets.

Example: python benchmarks/papers_moabb.py BNCI2014_001 --models trirouter tangent-refit
Each person's models train on the publisher's training days and are tested on the others.
'FakeDataset' is MOABB's simulated stand-in, for trying the script without a download.
"""

import argparse
import sys

import mne
import moabb.datasets
import numpy as np
import pandas as pd
from decode_models import BASELINES, OURS, make_model
from moabb.datasets.fake import FakeDataset
from moabb.paradigms import MotorImagery

from mne_route.evaluation import evaluate
from mne_route.io.montage import read_montage

# MOABB asks for montages by names that MNE 1.14 has dropped.
for name, module in list(sys.modules.items()):
    if name.startswith("moabb.") and "make_standard_montage" in vars(module):
        module.make_standard_montage = read_montage

SWEEP = {"rates": (0, 0.25, 0.5, 0.75, 0.9), "kinds": ("random", "regional")}
LOSSES = {
    "BNCI2014_001": SWEEP,  # BCI Competition IV 2a
    "BNCI2014_004": {"rates": (0, 1 / 3, 2 / 3)},  # BCI Competition IV 2b
    "Schirrmeister2017": {"rates": (0,)},  # High Gamma
    "FakeDataset": {"rates": (0, 1 / 3)},
}


def run(name, models, n_seeds):
    simulated = name == "FakeDataset"
    dataset = FakeDataset(n_subjects=2) if simulated else getattr(moabb.datasets, name)()
    paradigm = MotorImagery(
        len(dataset.event_id), fmin=4, fmax=40, resample=None if simulated else 250
    )
    for subject in dataset.subject_list:
        epochs, y, meta = paradigm.get_data(dataset, [subject], return_epochs=True)
        # MOABB counts time from the fixation cross, and its trials start at the cue.
        epochs.shift_time(0, relative=False)
        # MOABB names days, or High Gamma's runs, like '0train' and '1test'.
        parts = meta["session"] + meta["run"]
        tested = (
            meta["session"] == meta["session"].max() if simulated else parts.str.contains("test")
        )
        split = [(np.flatnonzero(~tested), np.flatnonzero(tested))]
        for seed in range(n_seeds):
            seeded = {model: make_model(model, seed) for model in models}
            yield evaluate(seeded, epochs, y, cv=split, random_state=seed, **LOSSES[name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=LOSSES)
    parser.add_argument(
        "--models", nargs="+", choices=[*OURS, *BASELINES], default=["trirouter", "dmbedn"]
    )
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    mne.set_log_level("error")
    scores = pd.concat(run(args.dataset, args.models, args.seeds))
    metrics = ["accuracy", "balanced_accuracy", "f1_macro", "kappa"]
    print(scores.groupby(["model", "loss", "rate"])[metrics].mean().round(3).to_string())
