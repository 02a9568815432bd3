"""Run EEGdenoiseNet's protocol on the data set's own .npy files. Prints one JSON line a task.

Example: python benchmarks/eegdenoisenet.py FOLDER --train published --passes 50
The folder holds EEG_all_epochs.npy, EOG_all_epochs.npy and EMG_all_epochs.npy: 2 s segments, one a
row. Each task runs at its artifact's rate, which is read from the segments' length.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from scipy.signal import resample

from mne_route import BandRouteDenoiser
from mne_route.denoising import denoising_scores, make_eegdenoisenet_splits
from mne_route.denoising.weights import DEFAULT
from mne_route.nn import PublishedBandRouteNet

SECONDS = 2


def run(eeg, artifact, train, n_passes, seed):
    n_times = artifact.shape[1]
    eeg = resample(eeg, n_times, axis=1)
    training, _, (noisy, clean) = make_eegdenoisenet_splits(eeg, artifact, random_state=seed)
    torch.manual_seed(seed)
    denoiser = BandRouteDenoiser(
        None if train == "scratch" else DEFAULT,
        module=PublishedBandRouteNet(n_times / SECONDS) if train == "published" else None,
        sfreq=n_times / SECONDS,
        n_passes=n_passes,
        random_state=seed,
    )
    if train == "none":
        denoiser.fit(training[0][:100, None])
    else:
        denoiser.fit(training[0][:, None], clean=training[1][:, None])
    return denoising_scores(denoiser.transform(noisy[:, None])[:, 0], clean, noisy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--train",
        choices=["none", "fine-tune", "scratch", "published"],
        default="none",
        help="the last trains the paper's own network; the others concern ours",
    )
    parser.add_argument("--passes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    eeg = np.load(args.folder / "EEG_all_epochs.npy")
    for task in ("EOG", "EMG"):
        artifact = np.load(args.folder / f"{task}_all_epochs.npy")
        scores = run(eeg, artifact, args.train, args.passes, args.seed)
        print(json.dumps({"task": task, "train": args.train} | scores), flush=True)
