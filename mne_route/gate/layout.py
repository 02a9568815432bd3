"""Learn the channels, rate and time axis at fit, and bring later input to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from .eeg import choose_channels
from .events import match_events
from .forms import SHAPE, describe_array, read_pieces
from .header import Header
from .levels import Levels, check_reference, check_unit, measure_contrasts, measure_levels
from .names import check_distinct, list_names, locate, pick_channels
from .stacking import locate_fitted, shared_axis, stack
from .timing import same_rate
from .trials import EventId, Trials

SHORTEST_TRIAL = 0.5
# Fewer trials than this may be odd for an artifact, not for their unit or reference.
_FEWEST_COMPARED = 4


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
    event_id : tuple of (str, int)
        The events' names and codes, to which later codes are matched.
    screens : bool
        Whether railed and interpolated channels count as missing, and lost rank is restored. False
        for format-1 model files, which predict as they always did.
    """

    header: Header
    tmin: float
    n_times: int
    input_names: tuple[str, ...]
    levels: Levels
    event_id: EventId = ()
    screens: bool = False

    @property
    def tmax(self) -> float:
        """Time of the last fitted sample, in seconds."""
        return self.tmin + (self.n_times - 1) / self.header.sfreq

    def conform(self, X: Any, *, crop: bool = False, shortest: float | None = None) -> Trials:
        """Bring input to the fitted channels, order, rate and event codes.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        crop : bool
            Whether to cut trials to the fitted time axis too.
        shortest : float | None
            Accept trials that hold only this many seconds of the fitted time axis, and give that
            part, unpadded. A plain array is taken to start where the fitted trials do.

        Returns
        -------
        trials : Trials
            Missing channels are masked and zero.
        """
        pieces = read_pieces(X)
        if isinstance(pieces, np.ndarray):
            pieces = [self._describe(pieces, shortest)]
        else:
            pieces = match_events(pieces, self.event_id)
        axis = self._find_axis(pieces, shortest) if crop else shared_axis(pieces, self.header.sfreq)
        trials = stack(pieces, self.header, axis, screen=self.screens)
        n_present = _count_present(trials)
        if len(pieces) > 1:
            _compare_pieces(pieces, trials)
        flags = (self.header.rereferenced, trials.header.rereferenced)
        levels = measure_levels(trials.data, trials.mask)
        if flags[0] != flags[1]:
            levels = _with_contrasts(levels, trials)
        check_unit(self.levels, levels)
        n_fitted = trials.mask.shape[1]
        check_reference(self.levels, levels, n_fitted=n_fitted, n_present=n_present, flags=flags)
        return trials

    def _find_axis(self, pieces: list[Trials], shortest: float | None) -> tuple[float, int]:
        """Give the fitted time axis, or the part of it that short trials hold."""
        whole, sfreq = (self.tmin, self.n_times), self.header.sfreq
        if shortest is None:
            return whole
        axes = set()
        for piece in pieces:
            rate = piece.header.sfreq
            slack = 1.01 * max(1, sfreq / rate)
            late = (piece.tmin - self.tmin) * sfreq
            early = (self.tmax - piece.tmin - (piece.data.shape[-1] - 1) / rate) * sfreq
            late, early = (round(gap) if gap > slack else 0 for gap in (late, early))
            axes.add((self.tmin + late / sfreq, self.n_times - late - early))
        if len(axes) > 1:
            raise ValueError(
                "These trials hold different parts of the fitted window, so the shortest would "
                "cut the others. Pass trials of one length at a time."
            )
        ((tmin, n_times),) = axes
        if n_times < min(self.n_times, round(shortest * sfreq)):
            raise ValueError(
                f"The trials are too short: they hold {max(n_times, 0) / sfreq:.3g} s of the "
                f"fitted {self.tmin:.4g} to {self.tmax:.4g} s, and {shortest:g} s is needed."
            )
        return tmin, n_times

    def _describe(self, data: np.ndarray, shortest: float | None) -> Trials:
        """Read a plain array as having the fitted channels, or all those given at fit."""
        fitted, given = len(self.header.ch_names), len(self.input_names)
        least = self.n_times
        if shortest is not None:
            least = min(least, round(shortest * self.header.sfreq))
        if data.shape[1] not in (fitted, given) or not least <= data.shape[2] <= self.n_times:
            raise ValueError(
                f"A plain array must have the fitted shape {SHAPE} = (n_epochs, {given}, "
                f"{self.n_times}){f', or down to {least} samples' * (least < self.n_times)}, got "
                f"{data.shape}. Pass Epochs to match channels by name and samples by time, or "
                "fill missing channels with NaN."
            )
        if data.shape[1] == given and self.input_names != self.header.ch_names:
            index = locate(self.header.ch_names, self.input_names)
            data = np.where((index >= 0)[:, None], data[:, index], 0)
        return Trials(data, np.ones(data.shape[:2], bool), self.header, self.tmin, None)


def fit_layout(
    X: Any,
    *,
    picks: Any = None,
    sfreq: float | None = None,
    info: mne.Info | None = None,
    keep_empty: bool = False,
) -> tuple[Layout, Trials]:
    """Learn the layout of training input.

    Parameters
    ----------
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
    picks : str | slice | sequence | None
        See :func:`pick_eeg`.
    sfreq : float | None
    info : mne.Info | None
        These two describe a plain array; other input describes itself.
    keep_empty : bool
        Whether to hand back, wholly masked, trials that have no channel, for the caller to drop.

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
    pieces = match_events(pieces)
    header = _join_channels(pieces, picks)
    trials = stack(pieces, header, shared_axis(pieces, header.sfreq), screen=True)
    seen = trials.mask.any(0)
    if not (keep_empty and seen.any()):
        _count_present(trials)
    if not seen.all():
        header = trials.header.pick(np.flatnonzero(seen))
        trials = replace(
            trials, data=trials.data[:, seen], mask=trials.mask[:, seen], header=header
        )
    _compare_pieces(pieces, trials)
    names, n_times = pieces[0].header.ch_names, trials.data.shape[-1]
    levels = _measure_fullest(trials)[0]
    return Layout(trials.header, trials.tmin, n_times, names, levels, trials.event_id, True), trials


def _join_channels(pieces: list[Trials], picks: Any) -> Header:
    """Choose the first piece's channels, and any more EEG channels of the others."""
    by_header: dict[Header, list[Trials]] = {}
    for piece in pieces:
        by_header.setdefault(piece.header, []).append(piece)

    def choose(header: Header) -> Header:
        alike = by_header[header]
        if alike[0].is_screened:
            return header.pick(pick_channels(header.ch_names, header.ch_types, picks))

        def read(rows: np.ndarray) -> list[np.ndarray]:
            every = [trial for piece in alike for trial in piece.data]
            return [trial[rows] for trial in every[:: 1 + len(every) // 8]]

        picked = header.pick(choose_channels(header, picks, read, {}, warn=True))
        if picks is None:
            check_distinct(picked.ch_names)
        return picked

    first, *others = by_header
    joint = choose(first)
    for other in others:
        locate_fitted(joint.ch_names, other.ch_names, other.ch_types)
        # Names and indices mean the first piece's channels; only types can bring in more.
        if picks is None:
            picked = choose(other)
            new = np.flatnonzero(locate(picked.ch_names, joint.ch_names) < 0)
            joint = joint.extend(picked.pick(new))
    return joint


def _count_present(trials: Trials) -> int:
    """Count the channels of the trial that has fewest, refusing one with none."""
    counts = trials.mask.sum(1)
    if not (fewest := int(counts.min())):
        raise ValueError(
            f"No channel is left in trial {list_names(np.flatnonzero(counts == 0).tolist())}: "
            "every one is bad, absent, flat or not finite (NaN or inf). Drop these trials."
        )
    return fewest


def _measure_fullest(trials: Trials) -> tuple[Levels, int]:
    """Measure the levels, taking the reference from the fullest trials; count their channels."""
    counts = trials.mask.sum(1)
    levels = measure_levels(trials.data, trials.mask)
    if counts.min() < counts.max():
        fullest = trials.mask & (counts == counts.max())[:, None]
        levels = replace(levels, common_mode=measure_levels(trials.data, fullest).common_mode)
    return _with_contrasts(levels, trials), int(counts.max())


def _with_contrasts(levels: Levels, trials: Trials) -> Levels:
    contrasts = measure_contrasts(trials.data, trials.mask, trials.header.sfreq)
    return replace(levels, contrasts=contrasts)


class OddPieceError(ValueError):
    """One of a list of Epochs, at ``index``, differs from the others, as ``reason`` says."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(index, reason)
        self.index, self.reason = index, reason

    def __str__(self) -> str:
        return f"Item {self.index} of the list differs from the rest. {self.reason}"


def _compare_pieces(pieces: Sequence[Trials], trials: Trials) -> None:
    """Refuse a piece whose unit or reference is not that of the typical one."""
    ends = np.cumsum([len(piece) for piece in pieces])
    compared = [index for index, piece in enumerate(pieces) if len(piece) >= _FEWEST_COMPARED]
    if len(compared) < 2:
        return
    measured = {
        index: _measure_fullest(trials.select(slice(ends[index] - len(pieces[index]), ends[index])))
        for index in compared
    }
    measured = {index: pair for index, pair in measured.items() if pair[1]}

    def typical(level: str) -> int:
        ranked = sorted(measured, key=lambda index: getattr(measured[index][0], level))
        return ranked[(len(ranked) - 1) // 2]

    if not measured:
        return
    by_size, by_mode = typical("amplitude"), typical("common_mode")
    for index, (levels, n_present) in measured.items():
        try:
            check_unit(measured[by_size][0], levels, "in the others")
            check_reference(
                measured[by_mode][0],
                levels,
                n_fitted=max(measured[by_mode][1], n_present),
                n_present=n_present,
                flags=(pieces[by_mode].header.rereferenced, pieces[index].header.rereferenced),
                other="in the others",
            )
        except ValueError as error:
            raise OddPieceError(index, str(error)) from None
