"""Measure exported files, in float32 and int8: agreement, quality, size, memory and latency.

Example: python benchmarks/onnx_export.py FOLDER trirouter dmbedn bandroute bandroute-single
Prints one JSON line for each model and precision.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import onnxruntime
import pandas as pd
import torch
from denoise_data import HELD_OUT_EEGMAT, Material, decibels
from recordings import mmidb_subjects, mmidb_trials
from threadpoolctl import threadpool_limits

from mne_route import BandRouteDenoiser, CovarianceClassifier, DMBEDNClassifier, TriRouterClassifier
from mne_route.deploy import export_onnx

# Run in a new process. A first, empty session pays for what the runtime needs for any model.
MEMORY_PROBE = """
import sys, numpy as np, onnxruntime, psutil
def private():
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
from onnxruntime.datasets import get_example
onnxruntime.InferenceSession(get_example("sigmoid.onnx"), options)
before = private()
session = onnxruntime.InferenceSession(sys.argv[1], options)
eeg = np.random.default_rng(0).standard_normal((1, *session.get_inputs()[0].shape[1:]), "f4")
for _ in range(5):
    session.run(None, {"eeg": eeg, "mask": np.ones(eeg.shape[:2], bool)})
print((private() - before) / 1e6)
"""


class File:
    """An exported model, on one thread."""

    def __init__(self, model, folder, int8):
        self.path, options = Path(folder, "model.onnx"), onnxruntime.SessionOptions()
        export_onnx(model, self.path, int8=int8)
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.path, options)

    def run(self, eeg, mask=True):
        """Give the output for a batch."""
        inputs = {"eeg": eeg.astype(np.float32), "mask": np.broadcast_to(mask, eeg.shape[:2])}
        return self.session.run(None, inputs)[0]

    def costs(self, trial):
        """Give the size, and the memory and time that one trial takes."""
        probe = subprocess.check_output([sys.executable, "-c", MEMORY_PROBE, self.path])
        return {
            "file MB": self.path.stat().st_size / 1e6,
            "memory MB": float(probe),
            "ms": milliseconds(lambda: self.run(trial)),
        }


def milliseconds(call):
    """Give the median CPU time of this thread, which other programs' load hardly changes."""
    stamps = [time.thread_time()]
    for _ in range(100):
        call()
        stamps.append(time.thread_time())
    return 1e3 * np.median(np.diff(stamps))


def classifier(kind, folder, scratch, n_people):
    """Test each person's last block, under ten masks a trial that lose 0 to 90%."""
    for subject in mmidb_subjects(folder)[::2][:n_people]:
        epochs, labels, blocks = mmidb_trials(folder, subject, band=(8, 30))
        model = kind(random_state=0).fit(epochs[blocks < 2], labels[blocks < 2])
        eeg = np.tile(epochs[blocks == 2].get_data(), (10, 1, 1))
        truth = np.tile(labels[blocks == 2], 10)
        order = np.random.default_rng(subject).random(eeg.shape[:2]).argsort(1)
        mask = order >= np.repeat(np.arange(10) / 10 * eeg.shape[1], len(eeg) // 10)[:, None]
        expected = model.predict_proba(np.where(mask[..., None], eeg, np.nan))
        for int8 in (False, True):
            file = File(model, scratch, int8)
            found = file.run(eeg, mask)
            yield file.costs(eeg[:1]) | {
                "int8": int8,
                "largest difference": abs(found - expected).max(),
                "accuracy %": 100 * np.mean(model.classes_[found.argmax(1)] == truth),
                "estimator's accuracy %": 100
                * np.mean(model.classes_[expected.argmax(1)] == truth),
                "estimator's ms": milliseconds(lambda m=model, x=eeg: m.predict_proba(x[:1])),
            }


def denoiser(shape, folder, scratch, n_people):
    """Clean the held-out people's contaminated trials, cut into pieces of one shape."""
    material, people = Material(folder), HELD_OUT_EEGMAT[:n_people]
    calm = [material.calm_trials(subject) for subject in people]
    dirty = [material.contaminate(*pair) for pair in zip(calm, people, strict=True)]
    clean, noisy = ([e.get_data().reshape(-1, *shape) for e in side] for side in (calm, dirty))
    model = BandRouteDenoiser(sfreq=calm[0].info["sfreq"]).fit(noisy[0])
    for int8 in (False, True):
        file = File(model, scratch, int8)
        costs = file.costs(noisy[0][:1])
        costs["estimator's ms"] = milliseconds(lambda: model.transform(noisy[0][:1]))
        for wanted, given in zip(clean, noisy, strict=True):
            found, expected = file.run(given), np.asarray(model.transform(given))
            before = (given - wanted).std()
            yield costs | {
                "int8": int8,
                "largest difference": abs(found - expected).max() / given.std(),
                "gain dB": decibels(before, (found - wanted).std()),
                "estimator's gain dB": decibels(before, (expected - wanted).std()),
            }


MODELS = {
    "covariance": (classifier, CovarianceClassifier),
    "trirouter": (classifier, TriRouterClassifier),
    "dmbedn": (classifier, DMBEDNClassifier),
    "bandroute": (denoiser, (19, 1024)),
    "bandroute-single": (denoiser, (1, 512)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mmidb/ and eegmat/")
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--people", type=int, default=5)
    args = parser.parse_args()
    mne.set_log_level("error")
    torch.set_num_threads(1)
    threadpool_limits(1)
    for name in args.models:
        measure, setting = MODELS[name]
        with TemporaryDirectory() as scratch:
            table = pd.DataFrame(measure(setting, args.folder, scratch, args.people))
        for int8, rows in table.groupby("int8"):
            figures = rows.drop(columns="int8").mean().round(3).to_dict()
            figures["largest difference"] = float(f"{rows['largest difference'].max():.2g}")
            print(json.dumps({"model": name, "int8": bool(int8)} | figures), flush=True)
