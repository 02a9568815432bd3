"""Time each feature on one thread, beside braindecode's EEGNet and as the input grows.

Example: python benchmarks/decode_speed.py FOLDER eegnet growth
The 'eegnet' suite needs braindecode. 'growth' uses white noise, and reads peak memory on Linux.
"""

import argparse
import resource
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import mne
import numpy as np
import torch
from decode import print_table
from decode_models import OURS
from recordings import ALL_RUNS, mmidb_subjects, mmidb_trials
from threadpoolctl import threadpool_limits

from mne_route import BandRouteDenoiser, replay
from mne_route.datasets import simulate_motor_imagery

CLASSIFIERS = ("covariance", "trirouter", "dmbedn")
# Trials of 4 s, channels and rate.
SIZES = [
    (60, 3, 160),
    (60, 22, 160),
    (600, 22, 160),
    (60, 22, 2048),
    (60, 64, 160),
    (600, 64, 160),
    (60, 256, 160),
    (60, 256, 2048),
]


def seconds(call, repeat=1):
    return np.median(timeit.repeat(call, number=1, repeat=repeat, timer=time.process_time))


def use_one_thread():
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)


def beside_eegnet(folder):
    from braindecode import EEGClassifier
    from braindecode.models import EEGNet

    epochs, y, _ = mmidb_trials(folder, mmidb_subjects(folder)[0], ALL_RUNS)
    X = epochs.get_data()
    scaled, codes = (X / X.std()).astype("f4"), np.unique(y, return_inverse=True)[1]
    network = EEGNet(n_chans=X.shape[1], n_outputs=codes.max() + 1, n_times=X.shape[2])
    peer = EEGClassifier(network, max_epochs=5, batch_size=30, train_split=None, verbose=0)
    models = {"EEGNet": (peer, scaled, partial(peer.fit, scaled, codes), 20)}
    for name in (*CLASSIFIERS, "trirouter-alone", "dmbedn-alone"):
        model = OURS[name](random_state=0)
        models[name] = model, X, partial(model.fit, epochs, y), 1
    for name, (model, trials, fit, factor) in models.items():
        fitting = factor * seconds(fit, 3)
        predict = (EEGClassifier(network).initialize() if model is peer else model).predict_proba
        latency = seconds(partial(predict, trials[:1]), 500)
        yield name, {"fit s": fitting, "one trial ms": 1e3 * latency}


def make_noise(n_epochs, n_channels, sfreq):
    """Give white noise on standard electrodes, with random labels."""
    rng = np.random.default_rng(0)
    info = simulate_motor_imagery(2, ch_names=n_channels, sfreq=sfreq, duration=1).info
    data = np.empty((n_epochs, n_channels, 4 * sfreq))
    for trial in data:
        trial[:] = rng.normal(0, 1e-5, trial.shape)
    return mne.EpochsArray(data, info), rng.permutation(n_epochs) % 2


def measure_growth(size):
    use_one_thread()
    OURS["trirouter"]().fit(*make_noise(8, 3, 160))  # Pays for the imports.
    epochs, y = make_noise(*size)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    models = {name: OURS[name]() for name in CLASSIFIERS}
    row = {f"fit {name}": seconds(partial(model.fit, epochs, y)) for name, model in models.items()}
    row["predict"] = seconds(partial(models["trirouter"].predict, epochs))
    row["replay"] = seconds(partial(replay, models["trirouter"], epochs))
    row["denoise"] = seconds(partial(BandRouteDenoiser().fit_transform, epochs))
    return row | {"added GB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6}


def growth(folder):
    # A fresh process for each, since peak memory never falls.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for size in SIZES:
            yield "{} × {}, {} Hz".format(*size), pool.submit(measure_growth, size).result()


if __name__ == "__main__":
    suites = {"eegnet": beside_eegnet, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("suites", nargs="+", choices=suites)
    args = parser.parse_args()
    use_one_thread()
    for suite in args.suites:
        print_table(suite, suites[suite](args.folder), digits=2)
