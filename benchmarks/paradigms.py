"""Score evoked and steady-state decoders as electrodes go missing. Prints Markdown tables.

The folder holds ``p300/S001R01_raw.fif``... and ``ssvep/S001R01_raw.fif``..., one file for each
person and run, with an annotation for each trial. Each person's first half of the trials trains,
and the second tests.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import mne
import numpy as np
from decode import print_table
from decode_tracks import Split
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from mne_route import (
    BandRouteDenoiser,
    CalibrationWarning,
    CovarianceClassifier,
    DMBEDNClassifier,
    TriRouterClassifier,
)
from mne_route.evaluation import make_cca, make_xdawn

# Paradigm, window, band and the usual decoder.
TRACKS = {
    "p300": ("evoked", (0, 0.8), (1, 20), partial(make_xdawn, "refit")),
    "ssvep": (
        "steady-state",
        (2, 4),
        (1, 45),
        partial(make_cca, "refit", l_freq=8, freqs=(13, 17, 21)),
    ),
}
MODELS = {
    "covariance": CovarianceClassifier,
    "trirouter": TriRouterClassifier,
    "dmbedn": DMBEDNClassifier,
    "denoised": lambda **options: make_pipeline(
        BandRouteDenoiser(), CovarianceClassifier(**options)
    ),
}


def load_split(folder, subject, window, band):
    """Cut one person's trials, and draw four sets of lost channels for each rate."""
    trials, labels = [], []
    for path in sorted(folder.glob(f"S{subject:03}R??_raw.fif")):
        raw = mne.io.read_raw_fif(path, preload=True).filter(*band)
        epochs = mne.Epochs(raw, tmin=window[0], tmax=window[1], baseline=None, preload=True)
        names = {code: str(name) for name, code in epochs.event_id.items()}
        trials.append(epochs.get_data())
        labels += [names[code] for code in epochs.events[:, 2]]
    epochs, y = mne.EpochsArray(np.concatenate(trials), raw.info, tmin=window[0]), np.array(labels)
    rng, names, half = np.random.default_rng(subject), epochs.ch_names, len(y) // 2
    losses = {"0%": [[]]} | {
        f"{rate}%": [rng.choice(names, round(rate / 100 * len(names)), False) for _ in range(4)]
        for rate in (25, 50, 75)
    }
    return Split(epochs[:half], y[:half], epochs[half:], y[half:], losses)


def score(splits, make):
    """Give balanced accuracy in percent for each rate."""
    scores = []
    for split in splits:
        model = make().fit(split.train, split.y_train)
        tests = map(split.damaged, split.losses)
        scores.append([balanced_accuracy_score(y, model.predict(epochs)) for epochs, y in tests])
    return dict(zip(splits[0].losses, 100 * np.mean(scores, 0), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tracks", nargs="+", choices=TRACKS, default=TRACKS)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, "usual"])
    args = parser.parse_args()
    mne.set_log_level("error")
    warnings.simplefilter("ignore", CalibrationWarning)
    for track in args.tracks:
        (paradigm, window, band, usual), folder = TRACKS[track], args.folder / track
        subjects = sorted({int(path.name[1:4]) for path in folder.glob("S???R??_raw.fif")})
        splits = [load_split(folder, subject, window, band) for subject in subjects]
        options = {"paradigm": paradigm, "class_weight": "balanced", "random_state": 0}
        makers = {name: partial(make, **options) for name, make in MODELS.items()}
        makers["usual"] = usual
        print_table(track, ((name, score(splits, makers[name])) for name in args.models or makers))


if __name__ == "__main__":
    main()
