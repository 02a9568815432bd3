"""Score decoders as electrodes go missing at test time. Prints a Markdown table for each track.

Example: python benchmarks/decode.py FOLDER --tracks graz2b --models trirouter tangent-refit
With no options, it makes every decoding table of the manual.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import mne
import numpy as np
from decode_models import ABLATIONS, BASELINES, OURS, make_model
from decode_tracks import TRACKS, load_splits

from mne_route import TriRouterClassifier

USUAL = ["covariance", "trirouter", "dmbedn", "tangent-refit"]
DEFAULT_MODELS = {
    "mmidb-rhythm": [*USUAL, "tangent-spline", "csp-spline"],
    "mmidb": ["covariance", "covariance-slow"],
    "mmidb-dirty": ["trirouter", "pipeline", "tangent-refit"],
    "graz2b": [*USUAL, "trirouter-alone", "dmbedn-alone", "tangent-spline", "csp-spline"],
}


def calibration_error(confidence, correct):
    """Give the expected calibration error over ten equal-width bins."""
    bins = np.minimum((10 * confidence).astype(int), 9)
    return np.abs(np.bincount(bins, confidence - correct)).sum() / len(bins)


def score(splits, name, n_seeds):
    """Give accuracy in percent for each column, and calibration error for the extremes."""
    outcomes, columns = defaultdict(list), list(splits[0].losses)
    for seed in range(1 if name in BASELINES else n_seeds):
        for split in splits:
            model = make_model(name, seed).fit(split.train, split.y_train)
            for column in columns:
                epochs, y = split.damaged(column)
                probabilities = model.predict_proba(epochs)
                correct = model.classes_[probabilities.argmax(1)] == y
                outcomes[column].append([probabilities.max(1), correct])
    pooled = {column: np.hstack(parts) for column, parts in outcomes.items()}
    extremes = columns[0], columns[min(3, len(columns) - 1)]
    row = {column: 100 * correct.mean() for column, (_, correct) in pooled.items()}
    return row | {f"ECE {c}": 100 * calibration_error(*pooled[c]) for c in extremes}


def score_completion(splits):
    """Compare the lost channels' log band power, as completed and as zero-filled, with the truth.

    Both are taken against each channel's mean in training, so that zero filling is that mean.
    """
    pairs = defaultdict(list)
    for split in splits:
        model = TriRouterClassifier(linear=False, random_state=0).fit(split.train, split.y_train)
        mean = model.complete_band_power(split.train).mean(0)
        truth = model.complete_band_power(split.test) - mean
        for column in list(split.losses)[1:4]:
            epochs, _ = split.damaged(column)
            lost = ~epochs.get_data().any(-1)
            true = np.tile(truth, (len(epochs) // len(truth), 1, 1))[lost]
            completed = (model.complete_band_power(epochs) - mean)[lost]
            pairs[column].append([true.ravel(), completed.ravel()])
    for column, parts in pairs.items():
        true, completed = np.hstack(parts)
        yield (
            column,
            {
                "RMSE completed": np.sqrt(np.mean((completed - true) ** 2)),
                "RMSE zero-filled": np.sqrt(np.mean(true**2)),
                "Pearson r": np.corrcoef(true, completed)[0, 1],
            },
        )


def print_table(title, rows, digits=1):
    for number, (name, row) in enumerate(rows):
        if not number:
            print(f"\n| {title} | {' | '.join(row)} |\n{'|---' * (len(row) + 1)}|")
        cells = " | ".join(f"{value:.{digits}f}" for value in row.values())
        print(f"| {name} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tracks", nargs="+", choices=TRACKS, default=TRACKS)
    parser.add_argument("--models", nargs="+", choices=[*OURS, *BASELINES, *ABLATIONS])
    parser.add_argument("--tables", nargs="+", choices=["accuracy", "ablations", "completion"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--emg", type=Path, help="real EMG for mmidb-dirty; see denoise_data.py")
    args = parser.parse_args()
    tables = args.tables or (
        ["accuracy"] if args.models else ["accuracy", "ablations", "completion"]
    )
    mne.set_log_level("error")
    for track in args.tracks:
        splits = load_splits(args.folder, track, args.emg)
        if "accuracy" in tables:
            names = args.models or DEFAULT_MODELS.get(track, USUAL)
            print_table(track, ((name, score(splits, name, args.seeds)) for name in names))
        if track == "graz2b":
            if "ablations" in tables:
                names = ["trirouter-alone", "dmbedn-alone", *ABLATIONS]
                print_table(track, ((name, score(splits, name, args.seeds)) for name in names))
            if "completion" in tables:
                print_table(track, score_completion(splits), digits=2)


if __name__ == "__main__":
    main()
