"""Time the classifiers on one thread, beside braindecode's EEGNet, which must be installed.

Example: python benchmarks/decode_speed.py FOLDER
braindecode 1.8 imports only beside MNE 1.13.
"""

import argparse
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import mne
import numpy as np
import torch
from decode import print_table
from decode_models import OURS
from recordings import ALL_RUNS, mmidb_subjects, mmidb_trials
from threadpoolctl import threadpool_limits

CLASSIFIERS = ("covariance", "trirouter", "dmbedn")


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    use_one_thread()
    print_table("eegnet", beside_eegnet(parser.parse_args().folder), digits=2)
