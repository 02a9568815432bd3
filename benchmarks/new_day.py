"""Measure decoding after the calibration has gone stale, and in closed loops.

Example: python benchmarks/new_day.py FOLDER drift stress --models covariance trirouter
Overconfidence is the predicted class's mean probability less the accuracy, in points.
"""

import argparse
import time
import warnings
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import torch
from recordings import graz2b_subjects, graz2b_trials, mmidb_subjects, mmidb_trials
from threadpoolctl import threadpool_limits

from mne_route import (
    CalibrationWarning,
    CovarianceClassifier,
    DMBEDNClassifier,
    RunningDecoder,
    TriRouterClassifier,
    replay,
)

MODELS = {
    "covariance": CovarianceClassifier,
    "trirouter": partial(TriRouterClassifier, random_state=0),
    "dmbedn": partial(DMBEDNClassifier, random_state=0),
}
FISTS_OR_FEET = (6, 10, 14)


@cache
def later_days(folder, make, last_day):
    """Give each person's model of the first days, with the fourth day's trials and labels."""
    people = (graz2b_trials(folder, subject) for subject in graz2b_subjects(folder))
    return [
        (make().fit(X[days <= last_day], y[days <= last_day]), X[days > 3].get_data(), y[days > 3])
        for X, y, days in people
    ]


def strangers(folder, make):
    """Give each person's model with the next person's trials: a shift beyond any between days."""
    people = [mmidb_trials(folder, s, FISTS_OR_FEET, (8, 30))[:2] for s in mmidb_subjects(folder)]
    pairs = zip(people, people[1:] + people[:1], strict=True)
    return [(make().fit(*train), *test) for train, test in pairs]


def judge(model, probabilities, y):
    accuracy = 100 * np.mean(model.classes_[probabilities.argmax(1)] == y)
    return accuracy, 100 * probabilities.max(1).mean() - accuracy


def drift(folder, make):
    tracks = {
        "three days": later_days(folder, make, 3),
        "one day": later_days(folder, make, 1),
        "strangers": strangers(folder, make),
    }
    for name, sessions in tracks.items():
        for model, X, y in sessions:
            static, excess = judge(model, model.predict_proba(X), y)
            running, running_excess = judge(model, replay(model, X), y)
            figures = {"static": static, "running": running, "overconfidence": excess}
            yield name, figures | {"running overconfidence": running_excess}


def stress(folder, make):
    """Reorder or spoil the later day. Only its own, clean trials are scored."""
    rng = np.random.default_rng(0)
    for model, X, y in later_days(folder, make, 3):
        # These recordings hold no rest. It is simulated by doubling mu, as closed eyes do.
        rest = X + mne.filter.filter_data(X, 250, 8, 13, method="iir")
        is_dirty = np.arange(len(y)) % 3 == 2
        bursts = rng.normal(0, 10 * X.std(), X.shape) * (rng.random((len(y), 3, 1)) < 0.7)
        by_class = np.argsort(y, kind="stable")
        late = np.r_[:40, 40 + np.argsort(y[40:], kind="stable")]
        cases = {
            "runs of 40, after 40 mixed trials": (X[late], y[late], slice(None)),
            "runs of 60, from the start": (X[by_class], y[by_class], slice(None)),
            "120 rests first": (np.vstack([rest, X]), np.r_[y, y], slice(len(y), None)),
            "every third an artifact": (X + bursts * is_dirty[:, None, None], y, ~is_dirty),
        }
        for name, (trials, labels, scored) in cases.items():
            decoded = {"static": model.predict_proba(trials), "running": replay(model, trials)}
            yield name, {k: judge(model, p[scored], labels[scored])[0] for k, p in decoded.items()}


def short(folder, make):
    for model, X, y in later_days(folder, make, 3):
        for seconds in (0.5, 1, 2, 3):
            part = X[..., : int(250 * seconds)]
            accuracy, excess = judge(model, model.predict_proba(part), y)
            distance = np.median(model.measure_distance(part))
            figures = {"accuracy": accuracy, "overconfidence": excess, "distance": distance}
            yield f"{seconds:g} s", figures


def learning(folder, make):
    """Fit on the third day's first 20 trials, add its other 100, and test on the fourth day."""
    for subject in graz2b_subjects(folder):
        epochs, labels, days = graz2b_trials(folder, subject)
        X, y = epochs[days == 3], labels[days == 3]
        first = make().fit(X[:20], y[:20])
        refitted, at_once, singly = make(), deepcopy(first), deepcopy(first)
        seconds = {
            first: 0.0,
            refitted: cpu_seconds(refitted.fit, X, y),
            at_once: cpu_seconds(at_once.partial_fit, X[20:], y[20:]),
            singly: np.median(
                [cpu_seconds(singly.partial_fit, X[n], y[[n]]) for n in range(20, len(y))]
            ),
        }
        names = ("20 trials", "fit on 120", "partial_fit of 100", "one at a time")
        for name, (model, cost) in zip(names, seconds.items(), strict=True):
            accuracy, excess = judge(model, model.predict_proba(epochs[days > 3]), labels[days > 3])
            yield name, {"accuracy": accuracy, "overconfidence": excess, "ms a call": 1e3 * cost}


def speed(folder, make):
    """Time decisions on 22 channels: of the same person, and of another, who is remixed."""
    own, other = (mmidb_trials(folder, s, band=(8, 30))[:2] for s in mmidb_subjects(folder)[:2])
    model = make().fit(*own)
    for name, (epochs, _) in {"same person": own, "stranger": other}.items():
        decoder, trials = RunningDecoder(model), epochs.get_data()[:, None]
        calls = (model.predict_proba, decoder.decode)
        alone, running = 1e3 * np.median([[cpu_seconds(f, x) for f in calls] for x in trials], 0)
        yield name, {"alone, ms": alone, "re-centring adds": running - alone}


def cpu_seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


SUITES = {suite.__name__: suite for suite in (drift, stress, short, learning, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mmidb/ and graz2b/")
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["covariance"])
    args = parser.parse_args()
    mne.set_log_level("error")
    warnings.simplefilter("ignore", CalibrationWarning)
    torch.set_num_threads(1)
    threadpool_limits(1)
    for name in args.models:
        for suite in args.suites:
            cases, rows = zip(*SUITES[suite](args.folder, MODELS[name]), strict=True)
            groups = pd.DataFrame(rows, cases).groupby(level=0, sort=False)
            worst = groups.max().filter(like="overconfidence").add_prefix("worst ")
            print(
                f"\n{name}: {suite}\n{groups.mean().join(worst).round(2).to_string()}", flush=True
            )
