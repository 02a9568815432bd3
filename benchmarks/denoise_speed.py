"""Time the denoiser on one thread, through each of its interfaces. Prints JSON lines.

Example: python benchmarks/denoise_speed.py FOLDER --peers ica
"""

import argparse
import json
import time
import timeit
import tracemalloc
from pathlib import Path

import denoise_data
import mne
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from mne_route import BandRouteDenoiser
from mne_route.deploy.stream_denoiser import StreamingDenoiser


def cpu_seconds(call, repeat=1):
    return np.array(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeat))


def trials(epochs, peers):
    ours = np.median(cpu_seconds(lambda: BandRouteDenoiser().fit_transform(epochs), 5))
    window = epochs[:1].crop(tmax=2, include_tmax=False)
    fitted, samples = BandRouteDenoiser().fit(window), window.get_data()
    figures = {
        "fit_transform s": ours,
        "one 2 s window ms": 1e3 * np.median(cpu_seconds(lambda: fitted.transform(samples), 200)),
    }
    for name in peers:
        peer = getattr(denoise_data, name)
        figures[f"{name} s"] = cpu_seconds(lambda peer=peer: peer(epochs))[0]
    return figures


def stream(epochs):
    """Push 0.1 s at a time, so that each push runs the network once."""
    live = StreamingDenoiser(BandRouteDenoiser().fit(epochs[:1]))
    chunks = iter(np.hsplit(np.hstack(epochs.get_data()[:30]), 1200))
    steps = 1e3 * cpu_seconds(lambda: live.push(next(chunks)), 1200)
    return {"stream step ms": np.median(steps), "99th percentile ms": np.percentile(steps, 99)}


def recording(n_channels, sfreq, minutes):
    """Clean noise: the work does not depend on the samples. Memory counts NumPy's arrays."""
    data = np.random.default_rng(0).standard_normal((n_channels, round(60 * minutes * sfreq)))
    raw = mne.io.RawArray(data, mne.create_info(n_channels, sfreq, "eeg"))
    tracemalloc.start()
    seconds = cpu_seconds(lambda: BandRouteDenoiser().apply(raw))[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shape = {"channels": n_channels, "Hz": sfreq, "minutes": minutes}
    return shape | {"apply s": seconds, "added memory / data": peak / data.nbytes}


def report(figures):
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mmidb/")
    parser.add_argument("--peers", nargs="*", choices=["ica", "asr"], default=[])
    args = parser.parse_args()
    mne.set_log_level("error")
    torch.set_num_threads(1)
    threadpool_limits(1)
    epochs, _, _ = denoise_data.Material(args.folder).motor_trials(1, h_freq=40)
    report(trials(epochs, args.peers))
    report(stream(epochs))
    for shape in ((64, 256, 6), (64, 256, 60), (1, 100, 60), (256, 2048, 1)):
        report(recording(*shape))
