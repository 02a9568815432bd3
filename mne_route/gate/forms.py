"""Read each accepted form of input as trials, without copying or changing it."""

from typing import Any

import mne
import numpy as np
from scipy.sparse import issparse

from .carrier import TrialArray
from .header import Header
from .trials import Trials

MAX_CHANNELS = 1024
MAX_SAMPLES = 2**32
SHAPE = "(n_epochs, n_channels, n_times)"


def read_pieces(X: Any) -> list[Trials] | np.ndarray:
    """Read Epochs, a list of Epochs, or an array.

    Returns
    -------
    pieces : list of Trials | ndarray, shape (n_epochs, n_channels, n_times)
        Trials with all the input's channels and with bad ones masked; or, for a plain array,
        which describes nothing, the checked array.
    """
    items = X if isinstance(X, list | tuple) and len(X) else [X]
    if isinstance(items[0], mne.io.BaseRaw | mne.Evoked):
        raise TypeError(
            f"Expected Epochs, got {type(items[0]).__name__}. Cut a recording into trials with "
            "mne.Epochs or mne.make_fixed_length_epochs; to clean a continuous one, use "
            "BandRouteDenoiser().apply(raw)."
        )
    if all(isinstance(item, mne.BaseEpochs) for item in items):
        return [_read_epochs(item) for item in items]
    if all(isinstance(item, TrialArray) and item.trials is not None for item in items):
        _check_size(items[0].shape)
        return [item.trials for item in items]
    return _read_array(X)


def find_onsets(epochs: mne.BaseEpochs) -> np.ndarray:
    """Give the events' times in seconds, shape (n_epochs,)."""
    # Resampling leaves events at the recording's rate, which MNE keeps only here.
    return epochs.events[:, 0] / getattr(epochs, "_raw_sfreq", epochs.info["sfreq"])


def describe_array(data: np.ndarray, sfreq: float | None, info: mne.Info | None) -> Trials:
    """Describe a plain array by the constructor's ``sfreq`` or ``info``."""
    n_channels = data.shape[1]
    if info is not None:
        if not isinstance(info, mne.Info):
            raise TypeError(f"info must be an mne.Info, got {type(info).__name__}.")
        if len(info["ch_names"]) != n_channels:
            raise ValueError(
                f"info has {len(info['ch_names'])} channels, but the array has shape "
                f"{data.shape}, read as {SHAPE}. Is it transposed?"
            )
        return _with_info(data, info, 0.0, None)
    if sfreq is None:
        raise ValueError(
            "A plain array does not say its sampling rate. Pass sfreq= or info= to the "
            "constructor, or pass mne.Epochs."
        )
    if not 0 < sfreq < np.inf:
        raise ValueError(f"sfreq must be a positive number of Hz, got {sfreq!r}.")
    return Trials(data, np.ones(data.shape[:2], bool), Header.from_rate(n_channels, sfreq), 0, None)


def _with_info(data: np.ndarray, info: mne.Info, tmin: float, *events: Any) -> Trials:
    good = [name not in info["bads"] for name in info["ch_names"]]
    return Trials(data, np.tile(good, (len(data), 1)), Header.from_info(info), tmin, *events)


def _read_epochs(epochs: mne.BaseEpochs) -> Trials:
    n_events = len(epochs.events)
    _check_size((n_events, len(epochs.ch_names), len(epochs.times)))
    if not epochs.preload:
        # Loading drops rejected trials in place, so it must not happen to the caller's object.
        with mne.use_log_level("error"):
            epochs = epochs.copy().load_data()
        if len(epochs) != n_events:
            raise ValueError(
                f"Loading these Epochs drops {n_events - len(epochs)} of {n_events} trials, so "
                "labels would no longer line up. Call epochs.drop_bad() first."
            )
    data = _as_real(epochs.get_data(copy=False, verbose="error"))
    event_id = tuple((str(name), int(code)) for name, code in epochs.event_id.items())
    return _with_info(data, epochs.info, float(epochs.tmin), epochs.events[:, 2].copy(), event_id)


def _read_array(X: Any) -> np.ndarray:
    if type(X) is not np.ndarray and issparse(X):
        raise TypeError(f"Sparse input is not supported: pass Epochs or a dense {SHAPE} array.")
    data = np.asarray(X)
    if data.ndim != 3:
        got = f"an array of shape {data.shape}" if data.ndim else type(X).__name__
        raise ValueError(
            f"Expected Epochs or a 3-D array {SHAPE}, got {got}. Reshape your data: for one "
            "trial, use X[np.newaxis]."
        )
    _check_size(data.shape)
    if isinstance(X, np.ma.MaskedArray):
        return _as_real(X).filled(np.nan)  # type: ignore[attr-defined]
    return _as_real(data)


def _as_real(data: np.ndarray) -> np.ndarray:
    if data.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the real-valued signal.")
    return data if data.dtype in (np.float32, np.float64) else data.astype(float)


def _check_size(shape: tuple[int, ...]) -> None:
    n_epochs, n_channels, n_times = shape
    if not n_epochs or not n_channels or n_times < 2:
        raise ValueError(f"The input is empty: its shape {SHAPE} is {shape}.")
    if n_channels > MAX_CHANNELS:
        raise ValueError(
            f"The input has {n_channels} channels; the limit is {MAX_CHANNELS}. Its shape "
            f"{shape} is read as {SHAPE}. Is it transposed?"
        )
    if n_epochs * n_channels * n_times > MAX_SAMPLES:
        raise ValueError(
            f"The input, of shape {shape}, is over the limit of {MAX_SAMPLES:,} samples a "
            "call. Resample it, or pass it in parts."
        )
