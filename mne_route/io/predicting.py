"""Classify the trials of files with a fitted model."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from ..decoding.running import RunningDecoder
from ..gate import Layout, reach_classifier
from .channels import list_words, prepare
from .cutting import FileTrials, cut, list_reasons
from .events import Events
from .finding import Paths, find_files, list_paths
from .reading import Recording, read_recording
from .trials import cut_events

_BATCH_SAMPLES = 2**23


def predict_files(
    model: Any,
    paths: Paths,
    events: Events | None = None,
    *,
    every: float | None = None,
    recentre: bool = True,
    reference: Sequence[str] | str | None = None,
    montage: Any = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Cut trials of the fitted window from files, and classify them.

    Parameters
    ----------
    model : estimator
        A fitted classifier of this package, or a pipeline that ends in one.
    paths, reference, montage, encoding
        See :func:`read_trials`.
    events : sequence of str or int | dict | None
        Where trials start. None takes the events that are named like the model's classes.
    every : float | None
        Start a trial this many seconds apart, in place of events.
    recentre : bool
        Whether to follow each file's drift from its earlier trials, as :func:`~mne_route.replay`
        does. With False, each trial is judged alone.

    Returns
    -------
    table : pandas.DataFrame
        A row for each trial: ``file``, ``onset``, ``event``, ``predicted``, ``p_NAME`` for each
        class, the ``distance`` from the calibration, and the ``missing`` channels. Trials that
        are marked bad have a row too.
    """
    if every is not None and events is not None:
        raise ValueError("Pass events= or every=, not both.")
    if every is not None and not every > 0:
        raise ValueError(f"every must be a positive number of seconds, got {every!r}.")
    layout = reach_classifier(model, "predict_proba")[0].layout_
    recordings = {
        path: read_recording(path, montage=montage, encoding=encoding) for path in find_files(paths)
    }
    parts: Iterator[FileTrials]
    if every:
        parts = (part for item in recordings.items() for part in _slide(*item, every, layout))
    else:
        classes, window = list(map(str, model.classes_)), (layout.tmin, layout.tmax)
        parts = cut_events(recordings, list_paths(paths), events, window, classes=classes)
    tables, left_out = [], {path: Counter[str]() for path in recordings}
    decoder, session = RunningDecoder(model, recentre=recentre), None
    for part in parts:
        if part.path != session:
            decoder.reset()
            session = part.path
        part = prepare(part, layout.header.ch_names, list_words(reference), pick=False)
        left_out[part.path] += part.left_out
        if len(part.labels):
            tables.append(_classify(decoder, part, every))
    for path, reasons in left_out.items():
        if reasons:
            message = f"Trials of {path} have no prediction: {list_reasons(reasons)}."
            if not tables:
                raise ValueError(message)
            warnings.warn(message, stacklevel=2)
    return pd.concat(tables, ignore_index=True)


def _slide(path: Path, raw: Recording, every: float, layout: Layout) -> Iterator[FileTrials]:
    """Cut a trial every so often, a few at a time: overlapping ones far outgrow the file."""
    if not isinstance(raw, mne.io.BaseRaw):
        raise ValueError(f"{path} is already cut into trials, so every= does not apply.")
    first, sfreq = max(0, -layout.tmin), raw.info["sfreq"]
    zeros = np.unique(np.rint(np.arange(first, max(raw.duration, first + every), every) * sfreq))
    # The first stays, so that a recording that is too short is refused as such.
    fits = (zeros + round(layout.tmax * sfreq) < raw.n_times) | (zeros == zeros[0])
    samples = raw.first_samp + zeros[fits].astype(int)
    step = max(1, int(_BATCH_SAMPLES / (len(raw.ch_names) * (layout.tmax - layout.tmin) * sfreq)))
    for part in np.split(samples, range(step, len(samples), step)):
        window = (layout.tmin, layout.tmax)
        yield cut(path, raw, part, np.full(len(part), ""), window, keep_bad=True)


def _classify(decoder: RunningDecoder, file: FileTrials, step: float | None) -> pd.DataFrame:
    # Files of epochs are often sorted by class, which is not how they were recorded.
    order = np.argsort(file.onsets, kind="stable")
    epochs = file.epochs if (np.diff(order) > 0).all() else file.epochs[order]
    try:
        with warnings.catch_warnings(record=True) as caught:
            decoded = decoder.decode(epochs, step=step)
    except ValueError as error:
        raise ValueError(f"{file.path}: {error}") from error
    for warning in caught:
        warnings.warn(f"{file.path}: {warning.message}", warning.category, stacklevel=3)
    classes = reach_classifier(decoder.model, "predict_proba")[0].classes_
    columns = zip(classes, decoded.probabilities.T.astype(float), strict=True)
    table = {
        "file": str(file.path),
        "onset": file.onsets[order],
        "event": file.labels[order],
        "predicted": decoded.labels,
        **{f"p_{name}": column for name, column in columns},
        "distance": decoded.distances.astype(float),
        "missing": [", ".join(names) for names in decoded.missing],
    }
    return pd.DataFrame(table, order).sort_index()
