"""Check the denoiser on artifacts that nobody mixed in: EEGLAB's tutorial recording.

Example: python benchmarks/denoise_real.py test_raw.set test_chans.locs --plot check.png
The EOG channels only find the blinks; the denoiser does not see them.
"""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
from scipy.signal import find_peaks

from mne_route import BandRouteDenoiser

FRONT = ["FPz", "F3", "Fz", "F4"]
BACK = ["P3", "Pz", "P4", "PO3", "POz", "PO4", "O1", "Oz", "O2"]
OCCIPITAL = ["O1", "Oz", "O2"]


def find_blinks(raw):
    """Find where the forehead swings 100 µV above the electrode under the eye."""
    above, below = raw.copy().pick(["FPz", "EOG1"]).filter(1, 10).get_data(["FPz", "EOG1"])
    peaks, _ = find_peaks(above - below, 100e-6, distance=raw.info["sfreq"] / 2)
    return np.column_stack([peaks + raw.first_samp, 0 * peaks, 1 + 0 * peaks])


def curves(raw, blinks, stimuli):
    blink = mne.Epochs(raw, blinks, tmin=-0.5, tmax=0.5, baseline=(None, -0.3), picks=FRONT)
    response = mne.Epochs(raw, stimuli, tmin=-0.2, tmax=0.8, picks=BACK)
    alpha = raw.compute_psd(fmin=8, fmax=13, picks=OCCIPITAL)
    return {
        "blink at the front": (blink.times, blink.average().data),
        "response at the back": (response.times, response.average().data),
        "occipital alpha power": (alpha.freqs, alpha.get_data()),
    }


def plot(raws, before, after, path):
    figure, axes = plt.subplot_mosaic([list(before), ["trace"] * 3], figsize=(14, 9))
    for raw, lines, colour in zip(raws, (before, after), ("0.6", "C3"), strict=True):
        for name, (x, y) in lines.items():
            axes[name].plot(x, y.T, colour, linewidth=0.8)
            axes[name].set_title(name)
        data, times = raw.get_data(FRONT + OCCIPITAL, tmin=155, tmax=185, return_times=True)
        axes["trace"].plot(times, data.T - 2e-4 * np.arange(len(data)), colour, linewidth=0.6)
    axes["trace"].set(title="before (grey) and after (red)", xlabel="s")
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("locations", type=Path, help="the .locs file, which names the channels")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    mne.set_log_level("error")
    raw = mne.io.read_raw_eeglab(args.recording, preload=True)
    names = mne.channels.read_custom_montage(args.locations).ch_names
    raw.rename_channels(dict(zip(raw.ch_names, names, strict=True)))
    blinks, (stimuli, _) = find_blinks(raw), mne.events_from_annotations(raw, {"square": 1})
    raw.drop_channels(["EOG1", "EOG2"])
    raws = raw, BandRouteDenoiser().apply(raw)
    before, after = (curves(each, blinks, stimuli) for each in raws)
    figures = {"blinks": len(blinks), "stimuli": len(stimuli)}
    for name, (_, old) in before.items():
        new, size = after[name][1], np.linalg.norm(old)
        figures[f"{name}: left %"] = round(100 * np.linalg.norm(new) / size, 1)
        figures[f"{name}: changed %"] = round(100 * np.linalg.norm(new - old) / size, 1)
    peaks = [abs(lines["blink at the front"][1].mean(0)).max() for lines in (before, after)]
    figures["blink at the front: peak left %"] = round(100 * peaks[1] / peaks[0], 1)
    print(json.dumps(figures))
    if args.plot:
        plot(raws, before, after, args.plot)
