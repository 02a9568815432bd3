"""Score the streaming decoder and the loose-electrode detector on the continuous mmidb runs.

Example: python benchmarks/live.py FOLDER cue sliding detection faults speed
Prints one JSON line for each suite. Each person's models train on two recording blocks, filtered
offline, and the third block is streamed unfiltered. Faults are simulated.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import psutil
import torch
from recordings import IMAGINED_RUNS, TRIAL_SECONDS, mmidb_classes, mmidb_raw, mmidb_subjects
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from mne_route import (
    BandRouteDenoiser,
    CovarianceClassifier,
    DMBEDNClassifier,
    LooseElectrodeDetector,
    TriRouterClassifier,
)
from mne_route.datasets import MOTOR_CHANNELS
from mne_route.deploy import StreamingDecoder, StreamingDetector
from mne_route.evaluation import make_csp_lda

MODELS = {
    "covariance": CovarianceClassifier,
    "trirouter": lambda **params: TriRouterClassifier(random_state=0, **params),
    "dmbedn": lambda **params: DMBEDNClassifier(random_state=0, **params),
    "pipeline": lambda **params: make_pipeline(BandRouteDenoiser(), MODELS["trirouter"](**params)),
    "csp": lambda: make_csp_lda(l_freq=None, h_freq=None),
}
FAULTS = ("flat", "near flat", "rail", "clipped", "hum", "noise", "jumps")
SHIFTS = (-1.0, -0.5, 0.0, 0.5, 1.0)
# A channel may take so long to return without that counting as a false alarm.
RECOVERY_SECONDS = 1


class Run:
    """One recording, its cues, and their labels."""

    def __init__(self, folder, subject, number):
        self.raw = mmidb_raw(folder, subject, number).pick(list(MOTOR_CHANNELS))
        self.sfreq, self.block = self.raw.info["sfreq"], (number - 3) // 4
        events, _ = mne.events_from_annotations(self.raw, {"T1": 0, "T2": 1})
        events = events[events[:, 0] + TRIAL_SECONDS * self.sfreq <= self.raw.n_times]
        self.cues, self.labels = events[:, 0], np.take(mmidb_classes(number), events[:, 2])

    def cut(self, data, margin=0.0):
        """Give the trials that fit into ``data`` with a margin at each end, and their labels."""
        before, length = round(margin * self.sfreq), round(TRIAL_SECONDS * self.sfreq)
        fits = self.cues + length + before <= data.shape[1]
        trials = [data[:, cue - before : cue + length + before] for cue in self.cues[fits]]
        return np.stack(trials), self.labels[fits]

    def stream(self, model, data=None, shift=0.0, **options):
        """Give the label that a decoder gives each cue alone; None where it gives none."""
        decoder = StreamingDecoder(model, self.raw.info, recentre=False, **options)
        for cue in self.cues:
            decoder.cue(cue / self.sfreq + shift)
        decisions = decoder.push(self.raw.get_data() if data is None else data)
        return np.array([decision.label for decision in decisions])


def offline(runs, band, margin=0.0):
    filtered = [run.raw.copy().filter(*band) for run in runs]
    parts = [run.cut(raw.get_data(), margin) for run, raw in zip(runs, filtered, strict=True)]
    trials, labels = map(np.concatenate, zip(*parts, strict=True))
    return mne.EpochsArray(trials, filtered[0].info, tmin=-margin), labels


def splits(folder):
    for subject in mmidb_subjects(folder):
        runs = [Run(folder, subject, number) for number in IMAGINED_RUNS]
        for block in range(3):
            yield [r for r in runs if r.block != block], [r for r in runs if r.block == block]


def percent(hits):
    return 100 * np.mean(hits)


def cue(folder, make, band):
    """Compare cued decoding of the unfiltered stream with prediction on filtered Epochs."""
    for train, test in splits(folder):
        model, (epochs, labels) = make().fit(*offline(train, band)), offline(test, band)
        predicted = model.predict(epochs)
        streamed = np.concatenate([run.stream(model) for run in test])
        yield {
            "offline %": percent(predicted == labels),
            "stream %": percent(streamed == labels),
            "same label %": percent(streamed == predicted),
            "undecoded %": percent([label is None for label in streamed]),
        }


def sliding(folder, make, band):
    """Decode windows beside the trained position, with and without training on shifted crops."""
    for train, test in splits(folder):
        figures = {}
        for max_shift in (0.0, 1.0):
            model = make(max_shift=max_shift).fit(*offline(train, band, max_shift))
            # A run's last trial has no second after it, so it is left out at every shift.
            for shift in SHIFTS:
                hits = [
                    run.stream(model, shift=shift)[: len(run.cues) - 1] == run.labels[:-1]
                    for run in test
                ]
                figures[f"max_shift={max_shift:g} at {shift:+g} s %"] = percent(np.hstack(hits))
        yield figures


def spoil(signal, kind, size, sfreq, rng):
    """Give one channel's samples under a fault. ``size`` is the cap's median amplitude."""
    times, strength = np.arange(len(signal)) / sfreq, size * rng.uniform(3, 10)
    match kind:
        case "flat":
            return np.full_like(signal, signal[0])
        case "near flat":
            return signal[0] + rng.normal(0, size / 100, len(signal))
        case "rail":
            return np.full_like(signal, rng.choice([-100, 100]) * size)
        case "clipped":
            return np.minimum(signal, np.quantile(signal, 0.3)) + 100 * size
        case "hum":
            phase = 2 * np.pi * (rng.choice([50, 60]) * times + rng.random())
            return signal + strength * np.sqrt(2) * np.sin(phase)
        case "noise":
            return signal + rng.normal(0, strength, len(signal))
    pops = (rng.random(len(signal)) < 2 / sfreq) | (times == 0)
    steps = pops * rng.choice([-2, 2], len(signal)) * strength
    return signal + np.convolve(steps, np.exp(-times / 0.5))[: len(signal)]


def inject(data, sfreq, rng):
    """Give a fifth of the channel-seconds faults of 3 to 12 s, with their mask and their starts."""
    data, good, starts = data.copy(), np.ones(data.shape, bool), []
    size = np.median(mne.filter.filter_data(data, sfreq, 1, None).std(1))
    for channel in range(len(data)):
        stop = 0
        while (start := stop + int(sfreq * rng.uniform(3, 57))) < data.shape[1] - 2 * sfreq:
            stop, kind = start + int(sfreq * rng.uniform(3, 12)), rng.choice(FAULTS)
            data[channel, start:stop] = spoil(data[channel, start:stop], kind, size, sfreq, rng)
            good[channel, start:stop] = False
            starts.append((kind, channel, start))
    return data, good, starts


def detection(folder, *_):
    """Count faults found within a second, and good channel-seconds that hold any flag."""

    def by_second(flags, sfreq):
        return flags[:, : flags.shape[1] // sfreq * sfreq].reshape(len(flags), -1, sfreq).any(-1)

    for subject, number in product(mmidb_subjects(folder), IMAGINED_RUNS):
        raw, rng = mmidb_raw(folder, subject, number), np.random.default_rng([subject, number])
        sfreq, figures = int(raw.info["sfreq"]), {}
        for cap, picks in (("22", list(MOTOR_CHANNELS)), ("all", "eeg")):
            # Some runs end in zeros, which are a true fault.
            recorded = raw.get_data(picks, stop=raw.n_times - sfreq)
            data, good, starts = inject(recorded, sfreq, rng)
            flags, as_recorded = (
                ~StreamingDetector(len(x), sfreq).push(x) for x in (data, recorded)
            )
            found = pd.DataFrame(
                [(kind, flags[row, start : start + sfreq].any()) for kind, row, start in starts]
            )
            faulty = by_second(~good, sfreq)
            faulty |= np.roll(faulty, RECOVERY_SECONDS, 1)
            figures |= {
                f"{cap}: found %": percent(found[1]),
                f"{cap}: false %": percent(by_second(flags, sfreq)[~faulty]),
                f"{cap}: flagged as recorded %": percent(by_second(as_recorded, sfreq)),
                **{f"{cap}: {kind} %": percent(hits) for kind, hits in found.groupby(0)[1]},
            }
        yield figures


def faults(folder, make, band):
    """Decode runs with faults: unaware, with the detector, and knowing the true mask."""
    for index, (train, test) in enumerate(splits(folder)):
        model, rng = make().fit(*offline(train, band)), np.random.default_rng(index)
        detector = LooseElectrodeDetector().fit(offline(train, (None, None))[0])
        for run, _ in product(test, range(3)):
            data, good, _ = inject(run.raw.get_data(), run.sfreq, rng)
            known = np.where(good, data, np.nan)
            trials = [mne.EpochsArray(run.cut(x)[0], run.raw.info) for x in (data, known)]
            labels = {
                "unaware": run.stream(model, data, detect=False),
                "detected": run.stream(model, data),
                "true mask": run.stream(model, known, detect=False),
                "offline detected": model.predict(detector.transform(trials[0])),
                "offline true mask": model.predict(trials[1]),
            }
            yield {f"{name} %": percent(given == run.labels) for name, given in labels.items()}


def speed(folder, make, band, minutes=10):
    """Push a faulty run round for ten minutes, a tenth of a second and a decision a step."""
    train, (run, _) = next(splits(folder))
    decoder = StreamingDecoder(make().fit(*offline(train, band)), run.raw.info, step=0.1)
    data = inject(run.raw.get_data()[:, :-160], run.sfreq, np.random.default_rng(0))[0]
    chunks = np.hsplit(data, data.shape[1] // 16)
    seconds, held = np.empty((minutes, 600)), []
    for minute in range(minutes):
        for step in range(600):
            start = time.thread_time()
            decoder.push(chunks[(600 * minute + step) % len(chunks)])
            seconds[minute, step] = time.thread_time() - start
        held.append(psutil.Process().memory_info().rss / 1e6)
    yield {
        "median ms": 1e3 * np.median(seconds),
        "p99 ms": 1e3 * np.quantile(seconds, 0.99),
        "MB after 5 min": held[4],
        "MB at the end": held[-1],
    }


SUITES = {suite.__name__: suite for suite in (cue, sliding, detection, faults, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mmidb/")
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--model", choices=MODELS, default="trirouter")
    parser.add_argument("--band", nargs=2, type=float, default=(8, 30), help="the offline filter")
    args = parser.parse_args()
    mne.set_log_level("error")
    torch.set_num_threads(1)
    threadpool_limits(1)
    for suite in args.suites:
        means = pd.DataFrame(SUITES[suite](args.folder, MODELS[args.model], args.band)).mean()
        labels = {"suite": suite, "model": args.model, "band": args.band}
        print(json.dumps(labels | means.round(2).to_dict()), flush=True)
