"""Measure what other people's recordings add for a new user, in five subject-wise folds of mmidb.

Example: python benchmarks/transfer.py FOLDER
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
from decode import print_table
from decode_models import OURS
from recordings import ALL_RUNS, mmidb_subjects, mmidb_trials

import mne_route


def score(folder, name, band, path):
    make = partial(OURS[name], l_freq=band[0], random_state=0)
    everyone, scores = mmidb_subjects(folder), defaultdict(list)
    trials = {subject: mmidb_trials(folder, subject, ALL_RUNS, band) for subject in everyone}
    for fold in range(5):
        newcomers = everyone[fold::5]
        epochs, labels, _ = zip(*(trials[s] for s in everyone if s not in newcomers), strict=True)
        groups = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        source = make().fit(list(epochs), np.concatenate(labels), groups)
        mne_route.save(source, path)
        for subject in newcomers:
            own, y, blocks = mmidb_trials(folder, subject, band=band)
            for held in blocks == np.arange(3)[:, None]:
                models = {
                    "no calibration": source,
                    "adapted": mne_route.adapt(source, own[~held]),
                    "own data only": make().fit(own[~held], y[~held]),
                    "fine-tuned": make(pretrained=path).fit(own[~held], y[~held]),
                }
                for label, model in models.items():
                    scores[label].append(100 * model.score(own[held], y[held]))
    return {label: np.mean(values) for label, values in scores.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    mne.set_log_level("error")
    with TemporaryDirectory() as scratch:
        rows = (
            (f"{name}, {band[0]}-{band[1]} Hz", score(folder, name, band, Path(scratch, "source")))
            for name in ("covariance", "trirouter", "dmbedn")
            for band in ((1, 40), (8, 30))
        )
        print_table("model", rows)
