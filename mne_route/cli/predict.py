"""``mne-route predict``: classify the files' trials with a saved model."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import mne_route

from ..evaluation.inputs import reach_classifier
from ..gate import Layout
from .outputs import check_outputs, format_csv, write_csv
from .recordings import FileTrials, cut, find_files, open_recording, read_trials
from .terminal import say

_BATCH_SAMPLES = 2**23


def run(args: Namespace) -> None:
    """Write a row for each trial, with its onset, class and probabilities."""
    paths = find_files(args.files)
    check_outputs([args.csv], args.overwrite, [args.model, *paths])
    if args.every and args.events:
        raise ValueError("Pass --events or --every, not both.")
    model = mne_route.load(args.model)
    if not is_classifier(model):
        raise ValueError(f"{args.model} holds no classifier. Make one with mne-route fit.")
    layout = reach_classifier(model, "predict_proba")[0].layout_
    files: Iterable[FileTrials]
    if args.every:
        files = (part for path in paths for part in _slide(path, args, layout))
    else:
        files = read_trials(args, layout.tmin, layout.tmax, list(map(str, model.classes_)))
    table = pd.concat([_classify(model, file) for file in files])
    if args.csv:
        write_csv(table, args.csv, args.overwrite)
        say(f"Wrote {len(table)} predictions to {args.csv}")
    else:
        print(format_csv(table), end="")


def _slide(path: Path, args: Namespace, layout: Layout) -> Iterator[FileTrials]:
    """Cut a trial every so often, a few at a time: overlapping ones far outgrow the file."""
    raw = open_recording(path, args.montage)
    if not isinstance(raw, mne.io.BaseRaw):
        raise ValueError(f"{path} is already cut into trials, so --every does not apply.")
    first = max(0, -layout.tmin)
    onsets = np.arange(first, max(raw.times[-1] - layout.tmax, first) + 1e-9, args.every)
    samples = np.unique(raw.first_samp + raw.time_as_index(onsets, use_rounding=True))
    size = len(raw.ch_names) * (layout.tmax - layout.tmin) * raw.info["sfreq"]
    step = max(1, int(_BATCH_SAMPLES / size))
    for part in np.split(samples, range(step, len(samples), step)):
        yield cut(path, raw, part, np.full(len(part), ""), layout.tmin, layout.tmax, False)


def _classify(model: Any, file: FileTrials) -> pd.DataFrame:
    if file.n_dropped:
        warnings.warn(f"Trials that do not fit in {file.path}: {file.n_dropped}.", stacklevel=1)
    try:
        proba = model.predict_proba(file.epochs)
    except ValueError as error:
        raise ValueError(f"{file.path}: {error}") from error
    return pd.DataFrame(
        {
            "file": str(file.path),
            "onset": file.onsets,
            "event": file.labels,
            "predicted": model.classes_[proba.argmax(1)],
            **{
                f"p_{name}": column
                for name, column in zip(model.classes_, proba.T.astype(float), strict=True)
            },
        }
    )
