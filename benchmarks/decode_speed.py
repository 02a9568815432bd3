"""Time the classifiers on one thread, beside braindecode's EEGNet and as the input grows.

Example: python benchmarks/decode_speed.py FOLDER eegnet growth size
The 'eegnet' suite needs braindecode. 'growth' uses white noise, and reads peak memory on Linux.
"""

import argparse
import resource
import timeit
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
from torch.utils.flop_counter import FlopCounterMode

CLASSIFIERS = ("trirouter", "dmbedn")
# Trials, channels and rate, each of 4 s.
SIZES = [
    (20, 3, 128),
    (180, 22, 160),
    (1800, 22, 160),
    (5000, 22, 128),
    (20, 256, 2048),
    (300, 128, 1000),
]


def seconds(call, repeat=1):
    return np.median(timeit.repeat(call, number=1, repeat=repeat))


def use_one_thread():
    mne.set_log_level("error")
    torch.set_num_threads(1)
    threadpool_limits(1)


def beside_eegnet(epochs, y):
    from braindecode import EEGClassifier
    from braindecode.models import EEGNet

    X = epochs.get_data()
    scaled, codes = (X / X.std()).astype("f4"), np.unique(y, return_inverse=True)[1]
    network = EEGNet(n_chans=X.shape[1], n_outputs=codes.max() + 1, n_times=X.shape[2])
    peer = EEGClassifier(network, max_epochs=5, batch_size=30, train_split=None, verbose=0)
    present = np.random.default_rng(0).random((*X.shape[:2], 1)) < 0.6
    models = {"EEGNet, 100 passes": (peer, scaled, partial(peer.fit, scaled, codes), 20)}
    for name in CLASSIFIERS:
        model = OURS[name](random_state=0)
        models[name] = model, X, partial(model.fit, epochs, y), 1
    for name, (model, trials, fit, factor) in models.items():
        fitting = factor * seconds(fit, 3)
        predict = (EEGClassifier(network).initialize() if model is peer else model).predict_proba
        per_trial = 1e3 / len(X)
        yield (
            name,
            {
                "fit s": fitting,
                "one trial ms": 1e3 * seconds(partial(predict, trials[:1]), 500),
                "batch ms a trial": per_trial * seconds(partial(predict, trials), 5),
                "a mask each": per_trial * seconds(partial(predict, trials * present), 5),
            },
        )


def measure_growth(name, size):
    use_one_thread()
    (n_epochs, n_channels, sfreq), rng = size, np.random.default_rng(0)
    model = OURS[name](sfreq=sfreq).fit(rng.normal(size=(8, 2, sfreq)), np.arange(8) % 2)
    X, y = rng.normal(size=(n_epochs, n_channels, 4 * sfreq)), rng.permutation(n_epochs) % 2
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "fit s": seconds(partial(model.fit, X, y)),
        "predict ms a trial": 1e3 * seconds(partial(model.predict, X)) / n_epochs,
        "input MB": X.nbytes / 1e6,
        "added MB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3,
    }


def growth(epochs, y):
    # A fresh process for each, since peak memory never falls.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in CLASSIFIERS:
            for size in SIZES:
                label = "{}, {} × {} at {} Hz".format(name, *size)
                yield label, pool.submit(measure_growth, name, size).result()


def count_size(epochs, y):
    for name in CLASSIFIERS:
        module = OURS[name](random_state=0).fit(epochs, y).module_
        with FlopCounterMode(display=False) as counter:
            module(torch.tensor(epochs[:1].get_data()).float())
        yield (
            name,
            {
                "trained parameters (k)": sum(p.numel() for p in module.parameters()) / 1e3,
                "all stored numbers (k)": sum(t.numel() for t in module.state_dict().values())
                / 1e3,
                "MFLOP in matrix products": counter.get_total_flops() / 1e6,
            },
        )


if __name__ == "__main__":
    suites = {"eegnet": beside_eegnet, "growth": growth, "size": count_size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("suites", nargs="+", choices=suites)
    args = parser.parse_args()
    use_one_thread()
    epochs, y, _ = mmidb_trials(args.folder, mmidb_subjects(args.folder)[0], ALL_RUNS)
    for suite in args.suites:
        print_table(suite, suites[suite](epochs, y), digits=2)
