"""The decoding benchmarks' splits, and the electrodes that each one loses at test time."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import mne
import numpy as np
import recordings
from denoise_data import Material, positions

from mne_route.datasets import MOTOR_CHANNELS

TRACKS = ("mmidb-rhythm", "mmidb", "mmidb-dirty", "graz2b")
_BANDS = {"mmidb-rhythm": (8, 30), "mmidb": (1, 40), "mmidb-dirty": (1, None)}
_CENTRAL = [name for name in MOTOR_CHANNELS if name[0] == "C" or name in ("FC3", "FC4")]
_OUTER = [name for name in MOTOR_CHANNELS if name not in _CENTRAL]


@dataclass
class Split:
    """Training and test trials, and for each column of the table, the sets of lost channels."""

    train: mne.BaseEpochs
    y_train: np.ndarray
    test: mne.BaseEpochs
    y_test: np.ndarray
    losses: dict

    def damaged(self, column):
        """Give the test trials once for each of a column's losses, with labels to match."""
        data, names = self.test.get_data(), self.test.ch_names
        copies = [data * ~np.isin(names, lost)[:, None] for lost in self.losses[column]]
        epochs = mne.EpochsArray(np.concatenate(copies), self.test.info, tmin=self.test.tmin)
        return epochs, np.tile(self.y_test, len(copies))


def draw_losses(epochs, rng):
    def draw(names, count):
        return list(rng.choice(names, count, replace=False))

    def around(name):
        sites = positions(epochs)
        distance = np.linalg.norm(sites - sites[epochs.ch_names.index(name)], axis=1)
        return list(np.take(epochs.ch_names, distance.argsort()[:7]))

    counts = {"25%": 6, "50%": 11, "75%": 17}
    return {
        "0%": [[]],
        **{column: [draw(MOTOR_CHANNELS, n) for _ in range(4)] for column, n in counts.items()},
        "regional": [draw(_CENTRAL, 8) + draw(_OUTER, 3) for _ in range(4)],
        "patch": [around("C3"), around("C4")],
    }


@cache
def load_splits(folder, track, emg=None):
    """Give each person's splits: a block of three held out in turn, or the last day."""
    splits = []
    if track == "graz2b":
        for subject in recordings.graz2b_subjects(folder):
            epochs, y, days = recordings.graz2b_trials(folder, subject)
            losses = {f"{n} of 3": list(combinations(epochs.ch_names, n)) for n in range(3)}
            splits.append(
                Split(epochs[days < 4], y[days < 4], epochs[days > 3], y[days > 3], losses)
            )
        return splits
    material = Material(folder, emg)
    for subject in recordings.mmidb_subjects(folder):
        epochs, y, blocks = recordings.mmidb_trials(folder, subject, band=_BANDS[track])
        tested = material.contaminate(epochs, subject) if track == "mmidb-dirty" else epochs
        for block in range(3):
            held = blocks == block
            losses = draw_losses(epochs, np.random.default_rng([subject, block]))
            if track == "mmidb-dirty":
                losses = {column: losses[column] for column in ("0%", "50%")}
            splits.append(Split(epochs[~held], y[~held], tested[held], y[held], losses))
    return splits
