"""Time each feature, through Python and the command line, as the input grows.

Example: python benchmarks/sizes.py 60,22,160 600,64,160
The figures are seconds of CPU time on one thread, for white noise. Peak memory is read on Linux.
"""

import argparse
import os
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
from decode import print_table
from decode_models import OURS
from decode_speed import CLASSIFIERS, seconds, use_one_thread

from mne_route import BandRouteDenoiser, replay
from mne_route.datasets import simulate_motor_imagery
from mne_route.io import write_recording

SIZES = [
    "60,3,160",
    "60,22,160",
    "600,22,160",
    "60,22,2048",
    "60,64,160",
    "600,64,160",
    "60,256,160",
    "60,256,2048",
]
TRIAL_SECONDS = 4
RUNS = ["run1.bdf", "run2.bdf", "run3.bdf"]
EVENTS = ["--events", "left", "right"]
COMMANDS = {
    "denoise": [RUNS[0], "clean.bdf"],
    "fit": [*RUNS, *EVENTS, "-o", "model"],
    "predict": ["model", RUNS[0]],
    "evaluate": [*RUNS, *EVENTS],
}


def make_noise(n_epochs, n_channels, sfreq):
    """Give white noise on standard electrodes, with random labels."""
    rng = np.random.default_rng(0)
    info = simulate_motor_imagery(2, ch_names=n_channels, sfreq=sfreq, duration=1).info
    data = np.empty((n_epochs, n_channels, TRIAL_SECONDS * sfreq))
    for trial in data:
        trial[:] = rng.normal(0, 1e-5, trial.shape)
    return mne.EpochsArray(data, info), rng.permutation(n_epochs) % 2


def time_python(epochs, y):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    models = {name: OURS[name]() for name in CLASSIFIERS}
    row = {f"fit {name}": seconds(partial(model.fit, epochs, y)) for name, model in models.items()}
    row["predict"] = seconds(partial(models["trirouter"].predict, epochs))
    row["replay"] = seconds(partial(replay, models["trirouter"], epochs))
    row["denoise"] = seconds(partial(BandRouteDenoiser().fit_transform, epochs))
    return row | {"added GB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6}


def write_runs(epochs, y, folder):
    """Lay each third of the trials end to end, in a file of its own."""
    for name, rows in zip(RUNS, np.array_split(np.arange(len(y)), len(RUNS)), strict=True):
        samples = np.hstack(epochs.get_data(item=rows))
        samples = np.hstack([samples, samples[:, : round(epochs.info["sfreq"])][:, ::-1]])
        raw = mne.io.RawArray(samples, epochs.info).set_montage(None)
        labels = np.array(["left", "right"])[y[rows]]
        raw.set_annotations(mne.Annotations(TRIAL_SECONDS * np.arange(len(rows)), 0, labels))
        write_recording(raw, folder / name)


def time_command(words, folder):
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


def measure(size):
    use_one_thread()
    OURS["trirouter"]().fit(*make_noise(8, 3, 160))  # Pays for the imports.
    epochs, y = make_noise(*size)
    row = time_python(epochs, y)
    with TemporaryDirectory() as folder:
        write_runs(epochs, y, Path(folder))
        for command, words in COMMANDS.items():
            row[f"mne-route {command}"] = time_command([command, *words], folder)
    return row


def sweep(sizes):
    # A fresh process for each, since peak memory never falls.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for size in sizes:
            numbers = [int(number) for number in size.split(",")]
            yield "{} × {}, {} Hz".format(*numbers), pool.submit(measure, numbers).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="TRIALS,CHANNELS,HZ")
    print_table("sizes", sweep(parser.parse_args().sizes), digits=2)
