"""Learn the channels, rate and time axis at fit, and bring later input to them."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import mne
import numpy as np

from .forms import SHAPE, describe_array, read_pieces
from .header import Header
from .levels import Levels, check_reference, check_unit, measure_levels
from .names import check_same_scheme, find_eeg, list_names, locate, pick_channels
from .timing import find_window, resample, same_rate
from .trials import Trials, find_present


@dataclass(frozen=True)
class Layout:
    """What an estimator saw at fit.

    Attributes
    ----------
    header : Header
        The fitted channels, in order, and the rate.
    tmin : float
    n_times : int
        The fitted time axis.
    input_names : tuple of str
        All channels of the input at fit, by which later plain arrays are read.
    levels : Levels
    """

    header: Header
    tmin: float
    n_times: int
    input_names: tuple[str, ...]
    levels: Levels

    @property
    def tmax(self) -> float:
        """Time of the last fitted sample, in seconds."""
        return self.tmin + (self.n_times - 1) / self.header.sfreq

    def conform(self, X: Any, *, crop: bool = False) -> Trials:
        """Bring input to the fitted channels, order and rate.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        crop : bool
            Whether to cut trials to the fitted time axis too.

        Returns
        -------
        trials : Trials
            Missing channels are masked and zero.
        """
        pieces = read_pieces(X)
        if isinstance(pieces, np.ndarray):
            pieces = [self._describe(pieces)]
        if crop:
            trials = _stack(pieces, self.header, (self.tmin, self.n_times))
        else:
            trials = _stack(pieces, self.header, _shared_axis(pieces, self.header.sfreq))
        levels = measure_levels(trials.data, trials.mask)
        check_unit(self.levels, levels)
        check_reference(
            self.levels,
            levels,
            n_fitted=trials.mask.shape[1],
            n_present=trials.mask.sum(1).min(),
            flags=(self.header.rereferenced, trials.header.rereferenced),
        )
        return trials

    def _describe(self, data: np.ndarray) -> Trials:
        """Read a plain array as having the fitted channels, or all those given at fit."""
        fitted, given = len(self.header.ch_names), len(self.input_names)
        if data.shape[1] not in (fitted, given) or data.shape[2] != self.n_times:
            raise ValueError(
                f"A plain array must have the fitted shape {SHAPE} = (n_epochs, {given}, "
                f"{self.n_times}), got {data.shape}. Pass Epochs to match channels by name and "
                "samples by time, or fill missing channels with NaN."
            )
        if data.shape[1] == given and self.input_names != self.header.ch_names:
            index = locate(self.header.ch_names, self.input_names)
            data = np.where((index >= 0)[:, None], data[:, index], 0)
        return Trials(data, np.ones(data.shape[:2], bool), self.header, self.tmin, None)


def fit_layout(
    X: Any, *, picks: Any = None, sfreq: float | None = None, info: mne.Info | None = None
) -> tuple[Layout, Trials]:
    """Learn the layout of training input.

    Parameters
    ----------
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
    picks : str | slice | sequence | None
        See :func:`pick_channels`.
    sfreq : float | None
    info : mne.Info | None
        These two describe a plain array; other input describes itself.

    Returns
    -------
    layout : Layout
        Without the channels that are missing in every trial.
    trials : Trials
        Missing channels are masked and zero.
    """
    pieces = read_pieces(X)
    if isinstance(pieces, np.ndarray):
        pieces = [describe_array(pieces, sfreq, info)]
        if sfreq is not None and not same_rate(sfreq, pieces[0].header.sfreq):
            raise ValueError(f"sfreq is {sfreq:g} Hz, but info says {pieces[0].header.sfreq:g} Hz.")
    first, *others = dict.fromkeys(piece.header for piece in pieces)
    header = first.pick(pick_channels(first.ch_names, first.ch_types, picks))
    for other in others:
        locate_fitted(header.ch_names, other.ch_names, other.ch_types)
        # Names and indices mean the first piece's channels; only types can bring in more.
        if picks is None:
            picked = other.pick(pick_channels(other.ch_names, other.ch_types))
            new = np.flatnonzero(locate(picked.ch_names, header.ch_names) < 0)
            header = header.extend(picked.pick(new))
    trials = _stack(pieces, header, _shared_axis(pieces, header.sfreq))
    seen = trials.mask.any(0)
    if not seen.all():
        header = trials.header.pick(np.flatnonzero(seen))
        trials = replace(
            trials, data=trials.data[:, seen], mask=trials.mask[:, seen], header=header
        )
    # The fullest trials show the reference best.
    fullest = trials.mask & (trials.mask.sum(1) == trials.mask.sum(1).max())[:, None]
    levels = replace(
        measure_levels(trials.data, trials.mask),
        common_mode=measure_levels(trials.data, fullest).common_mode,
    )
    return Layout(trials.header, trials.tmin, trials.data.shape[-1], first.ch_names, levels), trials


@lru_cache(maxsize=64)
def locate_fitted(
    fitted: tuple[str, ...], names: tuple[str, ...], types: tuple[str, ...]
) -> np.ndarray | None:
    """Find the fitted channels in the input; None if they are already in place."""
    index = locate(fitted, names)
    relevant = sorted({*find_eeg(names, types), *index[index >= 0].tolist()})
    check_same_scheme(fitted, [names[i] for i in relevant])
    return None if np.array_equal(index, np.arange(len(names))) else index


def _shared_axis(pieces: list[Trials], sfreq: float) -> tuple[float, int]:
    """Find the time axis, at ``sfreq``, that all pieces cover."""
    tmin = max(piece.tmin for piece in pieces)
    end = min(piece.tmin + piece.data.shape[-1] / piece.header.sfreq for piece in pieces)
    n_times = round((end - tmin) * sfreq)
    if n_times < 2:
        raise ValueError("The trials share no time window. Cut them with the same tmin and tmax.")
    return tmin, n_times


def _align(piece: Trials, header: Header, axis: tuple[float, int]) -> tuple[np.ndarray, np.ndarray]:
    """Give one piece's samples and mask on the fitted channels and time axis."""
    (tmin, n_times), data, mask, sfreq = axis, piece.data, piece.mask, piece.header.sfreq
    retime = not same_rate(sfreq, header.sfreq)
    if retime or (piece.tmin, data.shape[-1]) != axis:
        wanted = (tmin, tmin + (n_times - 1) / header.sfreq)
        tolerance = 1.01 / min(sfreq, header.sfreq)
        data = data[..., find_window(piece.tmin, data.shape[-1], sfreq, wanted, tolerance)]
    index = locate_fitted(header.ch_names, piece.header.ch_names, piece.header.ch_types)
    if index is not None:
        data, mask = data.take(index, axis=1), mask[:, index] & (index >= 0)
    mask = find_present(data, mask)
    if not mask.all():
        data = np.where(mask[..., None], data, 0)
    if retime:
        data = resample(data, sfreq, header.sfreq)
    if data.shape[-1] < n_times:
        data = np.pad(data, [(0, 0), (0, 0), (0, n_times - data.shape[-1])], "edge")
    return data[..., :n_times], mask


def _stack(pieces: list[Trials], header: Header, axis: tuple[float, int]) -> Trials:
    """Join pieces on the given channels. The result's header has the input's band."""
    if len(pieces) == 1:
        data, mask = _align(pieces[0], header, axis)
        codes = pieces[0].codes
    else:
        ends = np.cumsum([len(piece) for piece in pieces])
        data = np.empty((ends[-1], len(header.ch_names), axis[1]))
        mask = np.empty(data.shape[:2], bool)
        for piece, end in zip(pieces, ends, strict=True):
            rows = slice(end - len(piece), end)
            data[rows], mask[rows] = _align(piece, header, axis)
        known = [piece.codes for piece in pieces if piece.codes is not None]
        codes = np.concatenate(known) if len(known) == len(pieces) else None
    alive = mask.any(1)
    if not alive.all():
        raise ValueError(
            f"No channel is left in trial {list_names(np.flatnonzero(~alive).tolist())}: every "
            "one is bad, absent, flat or not finite (NaN or inf). Drop these trials."
        )
    if any(piece.header is not header for piece in pieces):
        header = replace(
            header,
            highpass=max(piece.header.highpass for piece in pieces),
            lowpass=min(header.sfreq / 2, *(piece.header.lowpass for piece in pieces)),
            rereferenced=pieces[0].header.rereferenced,
        )
    return Trials(data, mask, header, axis[0], codes)
