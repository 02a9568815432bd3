"""Load the benchmarks' motor imagery recordings from a folder.

It holds ``mmidb/S001/S001R03.edf``..., named as PhysioNet names them,
``graz2b/B0101-epo.fif``..., one file of left and right trials for each person and day, and
``grasp/S001R01_raw.fif``..., runs with an annotation for each cue.
"""

from pathlib import Path

import mne
import numpy as np

from mne_route.datasets.simulation import MOTOR_CHANNELS

IMAGINED_RUNS = range(4, 15, 2)
ALL_RUNS = range(3, 15)
TRIAL_SECONDS = 4


def mmidb_subjects(folder):
    """List the people in mmidb."""
    return sorted(int(path.name[1:]) for path in Path(folder, "mmidb").glob("S???"))


def mmidb_raw(folder, subject, run):
    """Read one unfiltered run, with standard names and positions."""
    path = Path(folder, "mmidb", f"S{subject:03}", f"S{subject:03}R{run:02}.edf")
    raw = mne.io.read_raw_edf(path, preload=True)
    mne.datasets.eegbci.standardize(raw)
    return raw.set_montage("colin27_1005")


def mmidb_classes(run):
    """Say what the annotations T1 and T2 stand for in a run."""
    return ("fists", "feet") if run % 4 in (1, 2) else ("left", "right")


def mmidb_trials(folder, subject, runs=IMAGINED_RUNS, band=(1, 40), picks=MOTOR_CHANNELS):
    """Give Epochs of the 4 s after each cue, their labels, and their blocks (0-2)."""
    trials, labels, blocks = [], [], []
    for run in runs:
        raw = mmidb_raw(folder, subject, run).pick(picks and list(picks)).filter(*band)
        events, _ = mne.events_from_annotations(raw, {"T1": 0, "T2": 1})
        tmax = TRIAL_SECONDS - 1 / raw.info["sfreq"]
        epochs = mne.Epochs(raw, events, tmin=0, tmax=tmax, baseline=None, preload=True)
        trials.append(epochs.get_data())
        labels.append(np.take(mmidb_classes(run), epochs.events[:, 2]))
        blocks.append(np.full(len(epochs), (run - 3) // 4))
    trials, labels, blocks = map(np.concatenate, (trials, labels, blocks))
    return mne.EpochsArray(trials, epochs.info), labels, blocks


def graz2b_subjects(folder):
    """List the people in graz2b."""
    return sorted({int(path.name[1:3]) for path in Path(folder, "graz2b").glob("B*-epo.fif")})


def graz2b_trials(folder, subject):
    """Give one person's Epochs, their event codes, and their days (from 1)."""
    paths = sorted(Path(folder, "graz2b").glob(f"B{subject:02}??-epo.fif"))
    days = [mne.read_epochs(path) for path in paths]
    epochs = mne.concatenate_epochs(days)
    numbers = [int(path.name[3:5]) for path in paths]
    return epochs, epochs.events[:, 2], np.repeat(numbers, [len(day) for day in days])


def grasp_trials(folder):
    """Yield each person's Epochs of the 4 s after each cue, at 1-40 Hz, and their labels."""
    for first in sorted(Path(folder, "grasp").glob("S???R01_raw.fif")):
        paths = sorted(first.parent.glob(f"{first.name[:4]}R??_raw.fif"))
        raws = [mne.io.read_raw(path, preload=True).filter(1, 40) for path in paths]
        runs = [mne.Epochs(raw, tmin=0, tmax=4, baseline=None, preload=True) for raw in raws]
        epochs = mne.concatenate_epochs(runs)
        yield epochs, epochs.events[:, 2]
