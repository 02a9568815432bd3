"""Score artifact removal on held-out people. Prints one JSON line for each suite and method.

Example: python benchmarks/denoise.py FOLDER multichannel kept --methods bandroute ica
"""

import argparse
import json
from functools import partial
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from denoise_data import (
    HELD_OUT_EEGMAT,
    HELD_OUT_MMIDB,
    Material,
    asr,
    decibels,
    ica,
    positions,
    rms,
)
from mne.decoding import CSP
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.signal import welch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

from mne_route import BandRouteDenoiser
from mne_route.denoising import denoising_scores, mix_at_level
from mne_route.denoising.eegdenoisenet import LEVELS
from mne_route.denoising.weights import DEFAULT
from mne_route.deploy.stream_denoiser import StreamingDenoiser


def offline(weights, epochs):
    return BandRouteDenoiser(weights).apply(epochs).get_data()


def streamed(weights, epochs):
    """Play the trials one after another as a stream, and undo its delay."""
    stream = StreamingDenoiser(BandRouteDenoiser(weights).fit(epochs[:1]))
    joined = np.pad(np.hstack(epochs.get_data()), [(0, 0), (0, stream.n_delay)], "reflect")
    return np.stack(np.hsplit(stream.push(joined)[:, stream.n_delay :], len(epochs)))


def best_fixed_filter(noisy, clean):
    """Apply the Wiener filter that is fitted to the answers: a bound on fixed linear filters."""
    given, wanted = (np.fft.rfft(x / rms(noisy)) for x in (noisy, clean))
    response = (wanted * given.conj()).real.mean(0) / np.square(abs(given)).mean(0)
    return np.fft.irfft(np.fft.rfft(noisy) * response)


def single(material, method):
    """Mix 2,000 one-channel 2 s segments at EEGdenoiseNet's ten levels."""
    rng, n_segments = np.random.default_rng(0), 2000
    pool = np.vstack([material.calm_trials(s).get_data().reshape(-1, 512) for s in HELD_OUT_EEGMAT])
    clean = pool[rng.choice(len(pool), n_segments, replace=False)]
    halves = material.eyes(rng, n_segments, ["Fp1"], 1024).reshape(n_segments, 2, 512)
    eog = halves[np.arange(n_segments), halves.std(-1).argmax(1)]
    emg = material.muscle(rng, n_segments, 1024)[:, :512]
    mixed = {
        name: mix_at_level(clean, artifact, np.resize(LEVELS, n_segments))
        for name, artifact in (("eog", eog), ("emg", emg))
    }
    mixed["mixed"] = mixed["eog"] + mixed["emg"] - clean
    figures, forehead = {}, mne.create_info(["Fp1"], 256, "eeg")
    for name, noisy in mixed.items():
        cleaned = method(mne.EpochsArray(noisy[:, None], forehead))[:, 0]
        scores = denoising_scores(cleaned, clean, noisy)
        bound = denoising_scores(best_fixed_filter(noisy, clean), clean, noisy)
        figures[f"{name} dB"], figures[f"{name} Wiener dB"] = scores["snr_gain"], bound["snr_gain"]
        figures[f"{name} rrmse"] = scores["rrmse_temporal"]
    touched = method(mne.EpochsArray(clean[:, None], forehead))[:, 0]
    yield figures | {"clean change %": 100 * (touched - clean).std() / clean.std()}


def multichannel(material, method):
    """On 19 channels: the gain where artifacts were added, and the change where none were."""
    for subject in HELD_OUT_EEGMAT:
        calm = material.calm_trials(subject)
        dirty, clean = material.contaminate(calm, subject), calm.get_data()
        touched = method(calm)
        freqs, power = welch(np.stack([touched, clean]), calm.info["sfreq"])
        rhythms = power[..., (freqs >= 8) & (freqs <= 30)].sum(-1) ** 0.5
        yield {
            "gain dB": decibels((dirty.get_data() - clean).std(), (method(dirty) - clean).std()),
            "clean change %": 100 * (touched - clean).std() / clean.std(),
            "clean 8-30 Hz dB": abs(decibels(*rhythms)).mean(),
        }


def faults(material, method):
    """Give the gain on 18 channels as they are, with drift, and beside one far too large."""
    for subject in HELD_OUT_EEGMAT:
        calm = material.calm_trials(subject)
        dirty, clean = material.contaminate(calm, subject).get_data(), calm.get_data()
        signs = np.random.default_rng(subject).choice([-1, 1], (len(calm.ch_names), 1))
        gains = np.append(np.ones(len(signs) - 1), 1000)[:, None]
        figures = {}
        for name, given in (
            ("no fault dB", dirty),
            ("drift of 200 uV/s dB", dirty + 200e-6 * signs * calm.times),
            ("one channel 1000 times too large dB", dirty * gains),
        ):
            left = dirty - clean - (given - method(mne.EpochsArray(given, calm.info)))
            figures[name] = decibels((dirty - clean)[:, :-1].std(), left[:, :-1].std())
        yield figures


def kept(material, method):
    """Add a simulated brain signal to every second trial, and see how much of it survives."""

    def bump(times, seconds):
        return np.exp(-np.square(times / seconds))

    for subject in HELD_OUT_EEGMAT:
        calm = material.calm_trials(subject)
        t, sites, baseline, figures = calm.times - 2, positions(calm), method(calm), {}
        for name, centre, metres, microvolts in (
            ("evoked wave", "Pz", 0.08, 10 * bump(t, 0.12)),
            ("70 Hz burst", "C3", 0.05, 2 * bump(t, 0.25) * np.sin(140 * np.pi * t)),
            ("spike", "T7", 0.06, 40 * bump(t - 0.2, 0.08) - 100 * bump(t, 0.02)),
        ):
            distance = np.linalg.norm(sites - sites[calm.ch_names.index(centre)], axis=1)
            added = np.zeros_like(baseline)
            added[::2] = 1e-6 * bump(distance, metres)[:, None] * microvolts
            survived = method(mne.EpochsArray(calm.get_data() + added, calm.info)) - baseline
            figures[f"{name} %"] = 100 * np.sum(survived * added) / np.sum(added**2)
        yield figures


def downstream(material, method):
    """Decode four movement classes at 8-30 Hz after cleaning, holding out whole blocks."""
    loaded = Covariances(lambda x: np.cov(x) + 1e-3 * x.var() * np.eye(len(x)))
    decoders = {
        "csp": make_pipeline(CSP(6, reg=1e-3, log=True), LinearDiscriminantAnalysis()),
        "tangent": make_pipeline(loaded, TangentSpace(), LogisticRegression()),
    }
    for subject in material.motor_subjects():
        recorded, y, blocks = material.motor_trials(subject)
        sfreq, figures = recorded.info["sfreq"], {}
        states = {"recorded": recorded, "dirty": material.contaminate(recorded, subject)}
        for state, epochs in states.items():
            x = mne.filter.filter_data(1e6 * method(epochs), sfreq, 8, 30, method="iir")
            x = x[..., round(sfreq / 2) :]
            for name, decoder in decoders.items():
                scores = cross_val_score(decoder, x, y, groups=blocks, cv=LeaveOneGroupOut())
                figures[f"{state} {name} %"] = 100 * scores.mean()
        mean = np.mean(list(figures.values()))
        yield figures | {"held-out people %": mean if subject in HELD_OUT_MMIDB else np.nan}


SUITES = {suite.__name__: suite for suite in (single, multichannel, faults, kept, downstream)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds eegmat/ and mmidb/")
    parser.add_argument("suites", nargs="+", choices=SUITES)
    names = ["bandroute", "stream", "none", "ica", "asr"]
    parser.add_argument("--methods", nargs="+", choices=names, default=names[:1])
    parser.add_argument("--weights", default=DEFAULT, help="a shipped name or a file")
    parser.add_argument(
        "--emg", type=Path, help=".npy of real 4 s EMG pieces; else it is simulated"
    )
    args = parser.parse_args()
    mne.set_log_level("error")
    methods = {
        "bandroute": partial(offline, args.weights),
        "stream": partial(streamed, args.weights),
        "none": mne.BaseEpochs.get_data,
        "ica": ica,
        "asr": asr,
    }
    material = Material(args.folder, args.emg)
    for suite in args.suites:
        for name in args.methods:
            means = pd.DataFrame(SUITES[suite](material, methods[name])).mean().round(3)
            labels = {"suite": suite, "method": name, "emg": "real" if args.emg else "simulated"}
            print(json.dumps(labels | means.to_dict()), flush=True)
