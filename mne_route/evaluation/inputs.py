"""Read what evaluation and plots are given: trials, labels and positions."""

from dataclasses import replace
from typing import Any

import mne
import numpy as np
import pandas as pd

from ..gate import Header
from ..masks import find_positions


def list_epochs(X: Any) -> list[mne.BaseEpochs]:
    """Give the Epochs objects that make up the input; none if it is an array."""
    items = X if isinstance(X, list | tuple) else [X]
    return [item for item in items if isinstance(item, mne.BaseEpochs)]


def name_events(X: Any) -> np.ndarray | None:
    """Give each trial's event name, shape (n_epochs,); None for an array."""
    names = []
    for epochs in list_epochs(X):
        name_of = {code: name for name, code in epochs.event_id.items()}
        names += [name_of.get(code, str(code)) for code in epochs.events[:, 2]]
    return np.array(names) if names else None


def check_per_trial(values: Any, n_epochs: int, name: str) -> np.ndarray:
    """Check that there is one known value for each trial, and give them as an array."""
    if values is None:
        raise ValueError(f"An array has no event codes to use as labels. Pass {name}.")
    values = np.asarray(values)
    if values.shape != (n_epochs,):
        raise ValueError(
            f"{name} must hold one value for each of {n_epochs} trials, got shape {values.shape}."
        )
    if pd.isna(values).any():
        raise ValueError(f"{name} is missing (NaN or None) for some trials. Drop these trials.")
    return values


def make_placed_info(header: Header) -> mne.Info:
    """Build an Info in which every channel has a position, from its montage or its name."""
    info = replace(header, ch_types=("eeg",) * len(header.ch_names)).to_info()
    positions = dict(zip(header.ch_names, find_positions(header), strict=True))
    montage = mne.channels.make_dig_montage(positions, coord_frame="head")
    return info.set_montage(montage, verbose="error")
