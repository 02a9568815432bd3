"""Switch off each mechanism of the linear model, and print the change in accuracy, in points.

Example: python benchmarks/linear_ablations.py FOLDER
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import mne
import numpy as np
from decode import print_table
from decode_tracks import load_splits

from mne_route import CovarianceClassifier

TRACKS = ("mmidb-rhythm", "dense", "dense-hands", "graz2b")
# A name in the package, and what stands in for it.
SWITCHES = {
    "No prior from positions": ("features.scalp.Scalp.from_header", lambda header: None),
    "Only that prior, which the data cannot overrule": ("linear.ridge._PLAIN_SHARE", 0.0),
    "No sharpening": ("features.covariances.Covariances.sharpen", lambda self, weights: weights),
    "Drift never": ("linear.ridge.come_in_runs", lambda labels: False),
    "Drift always": ("linear.ridge.come_in_runs", lambda labels: True),
    "No weighing": ("linear.kernels._TRUSTED_TRIALS", 1e9),
    "No promotion": ("linear.kernels._promote_surprise", lambda *arguments: arguments[-1]),
}


def accuracy(splits):
    models = ((CovarianceClassifier().fit(s.train, s.y_train), s) for s in splits)
    return 100 * np.mean(np.hstack([model.predict(s.test) == s.y_test for model, s in models]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    mne.set_log_level("error")
    changes = {title: {} for title in SWITCHES}
    for track in TRACKS:
        splits = load_splits(folder, track, None)
        whole = accuracy(splits)
        for title, (name, stand_in) in SWITCHES.items():
            with patch(f"mne_route.{name}", stand_in):
                changes[title][track] = accuracy(splits) - whole
    print_table("", changes.items())
