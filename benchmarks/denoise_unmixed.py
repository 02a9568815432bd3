"""Score the denoiser on real recordings with nothing mixed in, in percent of amplitude.

Example: python benchmarks/denoise_unmixed.py FOLDER sleep clinical eyes headset
The folder holds mmidb/S001/S001R03.edf..., dreams/*.edf with N2 and N3 annotated, clinical/*.edf
with the labelled span annotated, and headset.edf with blink, jaw and alpha annotated. The denoiser
is given channel names and no montage.
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from denoise_data import HELD_OUT_MMIDB
from recordings import mmidb_raw, mmidb_subjects
from scipy.ndimage import maximum_filter1d
from scipy.signal import butter, find_peaks, sosfiltfilt

from mne_route import BandRouteDenoiser
from mne_route.denoising.pretraining.caps import TEN_TWENTY
from mne_route.denoising.weights import DEFAULT

CAP = list(TEN_TWENTY)
CHAINS = ("Fp1 F7 T7 P7 O1", "Fp2 F8 T8 P8 O2", "Fp1 F3 C3 P3 O1", "Fp2 F4 C4 P4 O2", "Fz Cz Pz")
LINKS = [f"{a}-{b}" for chain in map(str.split, CHAINS) for a, b in pairwise(chain)]
FEWEST_EVENTS = 8


def derive(data, links=LINKS):
    ends = np.array([[CAP.index(name) for name in link.split("-")] for link in links])
    return data[ends[:, 0]] - data[ends[:, 1]]


def band_pass(data, sfreq, edges):
    return sosfiltfilt(butter(3, edges, "bandpass", fs=sfreq, output="sos"), data)


def kept(before, after, sfreq, edges, select):
    """Project what is left onto what was there, in one band and over ``select(signal)``."""
    old, new = (select(band_pass(data, sfreq, edges)) for data in (before, after))
    return 100 * np.sum(old * new) / np.sum(old**2)


def during(raw, *labels):
    inside = np.zeros(raw.n_times, bool)
    for note in raw.annotations:
        if note["description"] in labels or not labels:
            start, stop = raw.time_as_index([note["onset"], note["onset"] + note["duration"]])
            inside[start:stop] = True
    return lambda data: data[:, inside]


def locked_to(samples, signs, half):
    return lambda data: np.stack([data[:, at - half : at + half] for at in samples], -1) @ signs


def sleep(folder, clean):
    rows = []
    for path in sorted(folder.glob("dreams/*.edf")):
        raw = mne.io.read_raw(path)
        data, sfreq, row = raw.get_data(), raw.info["sfreq"], {}
        for form, names in (("named", raw.ch_names), ("unnamed", ["ch1"])):
            cleaned = clean(data, names, sfreq)
            for wave, edges in (("slow waves", (0.5, 4)), ("spindles", (11, 16))):
                row[f"{wave}, {form}"] = kept(data, cleaned, sfreq, edges, during(raw, "N2", "N3"))
        rows.append(row)
    yield "kept, worst person", pd.DataFrame(rows).min()


def clinical(folder, clean):
    rows = []
    for path in sorted(folder.glob("clinical/*.edf")):
        raw = mne.io.read_raw(path)
        data, sfreq = raw.get_data(CAP), raw.info["sfreq"]
        chains = derive(data)
        forms = {
            "referential": derive(clean(data, CAP, sfreq)),
            "bipolar": clean(chains, LINKS, sfreq),
        }
        rows.append(
            {form: kept(chains, y, sfreq, (1, 13), during(raw)) for form, y in forms.items()}
        )
    yield "kept, mean", pd.DataFrame(rows).mean()
    yield "kept, worst clip", pd.DataFrame(rows).min()


def find_eye_events(data, sfreq):
    """Threshold the frontal channels. Steps in F7-F8 count as saccades, whatever made them."""
    second, (half, quarter, twentieth) = round(sfreq), (round(sfreq / n) for n in (2, 4, 20))
    vertical = 1e6 * band_pass(data[:2].mean(0), sfreq, (1, 10))
    sideways = 1e6 * band_pass(derive(data, ["F7-F8"])[0], sfreq, (0.1, 15))
    step, inner = (
        np.roll(sideways, -twentieth) - np.roll(sideways, twentieth),
        slice(second, -second),
    )
    widths = (twentieth, 7 * twentieth)
    blinks = (
        find_peaks(vertical[inner], 70, prominence=120, distance=half, width=widths)[0] + second
    )
    steps = find_peaks(abs(step[inner]), 70, distance=half)[0] + second
    steps = steps[maximum_filter1d(abs(vertical), 2 * quarter)[steps] < 70]
    is_calm = maximum_filter1d(np.maximum(abs(vertical), abs(step)), second + 1) <= 50
    return blinks, steps, np.sign(step[steps]), is_calm


def eyes_of(raw, clean, seed):
    data, sfreq, row = raw.get_data(CAP), raw.info["sfreq"], {}
    blinks, steps, signs, is_calm = find_eye_events(data, sfreq)
    noise = np.random.default_rng(seed).normal(0, 200e-6, (1, raw.n_times))
    for form, given, names, n_scored in (
        ("referential", data, CAP, None),
        ("bipolar", derive(data), LINKS, None),
        ("inverted", -data, CAP, None),
        ("beside noise", np.vstack([data, noise]), [*CAP, "CPz"], -1),
        ("Fp1 alone", data[:1], CAP[:1], None),
    ):
        both = given[:n_scored], clean(given, names, sfreq)[:n_scored], sfreq
        if len(blinks) >= FEWEST_EVENTS:
            average = locked_to(blinks, np.ones(len(blinks)), round(0.3 * sfreq))
            row[f"blinks removed, {form}"] = 100 - kept(*both, (1, 40), average)
        if len(steps) >= FEWEST_EVENTS and form in ("referential", "bipolar"):
            average = locked_to(steps, signs, round(0.1 * sfreq))
            row[f"saccades removed, {form}"] = 100 - kept(*both, (1, 40), average)
        if is_calm.sum() > 10 * sfreq and form in ("referential", "beside noise"):
            row[f"calm alpha kept, {form}"] = kept(*both, (8, 13), lambda x: x[:, is_calm])
    return row


def eyes(folder, clean):
    people = mmidb_subjects(folder)
    table = pd.DataFrame([eyes_of(mmidb_raw(folder, s, 3), clean, s) for s in people], people)
    yield "median", table.median().sort_index()
    yield "median of the held-out people", table.loc[list(HELD_OUT_MMIDB)].median().sort_index()


def headset(folder, clean):
    raw = mne.io.read_raw(folder / "headset.edf")
    data, sfreq, row = raw.get_data(), raw.info["sfreq"], {}
    cleaned = clean(data, raw.ch_names, sfreq)
    for label, rows, edges in (
        ("blink", slice(2), (1, 10)),
        ("jaw", slice(2, 6), (20, 45)),
        ("alpha", slice(6, 8), (8, 13)),
    ):
        row[label] = kept(data[rows], cleaned[rows], sfreq, edges, during(raw, label))
    yield "kept", pd.Series(row)


SUITES = {suite.__name__: suite for suite in (sleep, clinical, eyes, headset)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--weights", default=DEFAULT, help="a shipped name or a file")
    args = parser.parse_args()
    mne.set_log_level("error")

    def denoise(data, names, sfreq):
        raw = mne.io.RawArray(data, mne.create_info(names, sfreq, "eeg"))
        return BandRouteDenoiser(args.weights).apply(raw).get_data()

    for suite in args.suites:
        for what, figures in SUITES[suite](args.folder, denoise):
            print(
                json.dumps({"suite": suite, "what": what} | figures.round(1).to_dict()), flush=True
            )
