"""The decoding benchmarks' splits, and the electrodes that each one loses at test time."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import mne
import numpy as np
import recordings
from denoise_data import Material, positions

from mne_route.datasets import MOTOR_CHANNELS

TRACKS = ("mmidb-rhythm", "mmidb", "mmidb-dirty", "graz2b", "dense", "dense-hands", "grasp")
_DENSE_RUNS = {"dense": recordings.IMAGINED_RUNS, "dense-hands": (4, 8, 12)}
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


def draw_shares(epochs, seed):
    rng, names = np.random.default_rng(seed), epochs.ch_names
    counts = {f"{share}%": round(share / 100 * len(names)) for share in (25, 50, 75)}
    draws = {
        key: [rng.choice(names, n, replace=False) for _ in range(4)] for key, n in counts.items()
    }
    return {"0%": [[]]} | draws


def hold_out(epochs, y, held, losses, tested=None):
    tested = epochs if tested is None else tested
    return Split(epochs[~held], y[~held], tested[held], y[held], losses)


def split_graz2b(folder):
    for subject in recordings.graz2b_subjects(folder):
        epochs, y, days = recordings.graz2b_trials(folder, subject)
        losses = {f"{n} of 3": list(combinations(epochs.ch_names, n)) for n in range(3)}
        yield hold_out(epochs, y, days > 3, losses)


def split_grasp(folder):
    for number, (epochs, y) in enumerate(recordings.grasp_trials(folder), 1):
        yield hold_out(epochs, y, np.arange(len(y)) >= len(y) / 2, draw_shares(epochs, number))


def split_dense(folder, runs):
    for subject in recordings.mmidb_subjects(folder):
        epochs, y, blocks = recordings.mmidb_trials(folder, subject, runs, (8, 30), picks=None)
        for block in range(3):
            yield hold_out(epochs, y, blocks == block, draw_shares(epochs, [subject, block]))


def split_mmidb(folder, track, emg):
    material = Material(folder, emg) if track == "mmidb-dirty" else None
    for subject in recordings.mmidb_subjects(folder):
        epochs, y, blocks = recordings.mmidb_trials(folder, subject, band=_BANDS[track])
        tested = material and material.contaminate(epochs, subject)
        for block in range(3):
            losses = draw_losses(epochs, np.random.default_rng([subject, block]))
            if material:
                losses = {column: losses[column] for column in ("0%", "50%")}
            yield hold_out(epochs, y, blocks == block, losses, tested)


@cache
def load_splits(folder, track, emg=None):
    """Give each person's splits: a block of three in turn, the last day, or the later half."""
    if track in _BANDS:
        return list(split_mmidb(folder, track, emg))
    if track in _DENSE_RUNS:
        return list(split_dense(folder, _DENSE_RUNS[track]))
    return list({"graz2b": split_graz2b, "grasp": split_grasp}[track](folder))
