"""Time whole commands, in seconds of CPU time, on simulated BDF recordings of several sizes.

The usual length is three runs of 15 trials, 2 minutes each. denoise and predict take one run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import mne
import numpy as np
import pandas as pd

from mne_route.datasets import simulate_motor_imagery
from mne_route.io import write_recording

SIZES = ["3,160,1", "22,160,1", "64,160,1", "256,160,1", "64,2048,1", "22,160,10"]
EVENTS = ["--events", "left", "right"]
COMMANDS = {
    "denoise": ["run1.bdf", "clean.bdf", "--overwrite"],
    "fit": ["run1.bdf", "run2.bdf", "run3.bdf", *EVENTS, "-o", "model", "--overwrite"],
    "predict": ["model", "run1.bdf"],
    "evaluate": ["run1.bdf", "run2.bdf", "run3.bdf", *EVENTS],
}


def write_runs(folder: Path, n_channels: int, sfreq: int, length: int) -> None:
    for run in (1, 2, 3):
        epochs = simulate_motor_imagery(
            15 * length, ch_names=n_channels, sfreq=sfreq, duration=8, blinks=0.3, random_state=run
        )
        raw = mne.io.RawArray(np.hstack(epochs.get_data()), epochs.info).set_montage(None)
        labels = np.array(["left", "right"])[epochs.events[:, 2] - 1]
        raw.set_annotations(mne.Annotations(8 * np.arange(len(labels)), 0, labels))
        write_recording(raw, folder / f"run{run}.bdf")


def time_command(words: list[str], folder: Path) -> float:
    program = "from mne_route.cli import main; raise SystemExit(main())"
    before = os.times()
    subprocess.run(
        [sys.executable, "-c", program, *words],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return sum(os.times()[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="CHANNELS,HZ,LENGTH")
    mne.set_log_level("error")
    rows = {}
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as name:
            write_runs(Path(name), *map(int, size.split(",")))
            rows[size] = {
                command: time_command([command, *words], Path(name))
                for command, words in COMMANDS.items()
            }
    print(pd.DataFrame(rows).T.round(1).to_string())
