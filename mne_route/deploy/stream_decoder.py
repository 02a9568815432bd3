"""Decode a live stream, after cues or in a sliding window."""

from bisect import insort
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from time import monotonic
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike

from ..gate import find_present
from ..gate.railed import find_railed
from ..preprocessing import LooseElectrodeDetector
from .history import History
from .steps import check_steps
from .stream_detector import StreamingDetector
from .window_model import WindowModel

_LATE_CUE_SECONDS = 10.0
# How far an amplifier's clock may differ from its nominal rate.
_RATE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Decision:
    """What a window of the stream meant, or why it was not decoded.

    Attributes
    ----------
    time : float
        Of the window's last sample, in seconds on the stream's clock.
    cue : float | None
        The cue's time; None for a sliding window or a stall.
    label : object
        One of the model's ``classes_``; None if there is a ``problem``.
    probabilities : ndarray, shape (n_classes,) | None
        None if there is a ``problem``, or if the model gives none.
    missing : tuple of str
        The channels that were left out: loose, railed, bad, absent or not finite.
    problem : str | None
        A word, a colon and the details. The word is ``gap``, ``stalled``, ``no signal``,
        ``out of reach`` or ``refused``.
    distance : float
        From the calibration, whose own trials score about 1, after any re-centring. NaN if there
        is a ``problem``, or if the model has no such score.
    """

    time: float
    cue: float | None = None
    label: Any = None
    probabilities: np.ndarray | None = None
    missing: tuple[str, ...] = ()
    problem: str | None = None
    distance: float = np.nan


class StreamingDecoder:
    """Run a fitted model on a stream of unfiltered chunks of any size.

    Each window is cut as the training trials were, limited to their band, and given to every
    step of the model without its loose electrodes. Decisions do not depend on how the stream was
    cut, and memory does not grow.

    Parameters
    ----------
    model : classifier | Pipeline
        Fitted. It is, or starts with, one of mne_route's estimators.
    info : mne.Info | None
        The stream's channels, bad channels and rate; channels are matched by name. With None,
        chunks have the channels and rate of the training data.
    step : float | None
        Seconds between sliding windows. With None, only cues are decoded.
    recentre : bool
        Whether mne_route's classifiers follow the drift of the signal, as in
        :func:`~mne_route.replay`. With False, each window is decoded alone.
    detect : bool
        Whether to look for loose electrodes. A :class:`~mne_route.LooseElectrodeDetector` in the
        pipeline sets the tolerance.
    max_jitter : float
        Timestamps that stray further from the sampling rate, in seconds, mean a gap.
    timeout : float
        After so many seconds without samples, an empty chunk reports a stall.

    Attributes
    ----------
    classes : ndarray, shape (n_classes,)
    ch_names : list of str
        The model's channels.
    sfreq : float
        The stream's rate in Hz.
    delay : float
        Seconds from a cue to the sample that completes its window, and so to its decision.
    """

    def __init__(
        self,
        model: Any,
        info: mne.Info | None = None,
        *,
        step: float | None = None,
        recentre: bool = True,
        detect: bool = True,
        max_jitter: float = 0.02,
        timeout: float = 1.0,
    ) -> None:
        given = {"step": 1 if step is None else step, "max_jitter": max_jitter, "timeout": timeout}
        for name, value in given.items():
            if not (isinstance(value, Real) and 0 < value < np.inf):
                raise ValueError(f"{name} must be a positive number of seconds, got {value!r}.")
        steps = check_steps(model)
        self._model = WindowModel(steps, info, detected=detect, recentre=recentre)
        self._screens = steps[0].layout_.screens
        self.classes, self.ch_names = steps[-1].classes_, steps[0].ch_names_
        self.sfreq, self.delay = self._model.header.sfreq, self._model.tmax
        self._step = None if step is None else max(1.0, step * self.sfreq)
        self._max_jitter, self._timeout = max_jitter, timeout
        tolerances = [s.tolerance for s in steps if isinstance(s, LooseElectrodeDetector)]
        self._detector = (
            StreamingDetector(len(self.ch_names), self.sfreq, *tolerances[:1]) if detect else None
        )
        self._has_decoded = False
        self.reset()

    @property
    def missing(self) -> list[str]:
        """The channels that are loose, bad, absent or not finite at the latest sample."""
        n_seen = self._history.n_seen
        latest = self._history.read(max(0, n_seen - 1), n_seen)[1].ravel()
        return list(compress(self.ch_names, ~latest))

    def reset(self) -> None:
        """Forget the stream, its drift and its pending cues, and start its clock again."""
        self._model.reset()
        capacity = self._model.n_times + round(_LATE_CUE_SECONDS * self.sfreq)
        self._history = History(len(self.ch_names), capacity)
        self._cues: list[float] = []
        self._n_cues_now = self._n_slid = self._broken_at = 0
        self._is_stamped: bool | None = None
        self._last_time, self._heard_at, self._is_stalled = np.nan, monotonic(), False
        if self._detector is not None:
            self._detector.reset()

    def cue(self, time: float | None = None) -> None:
        """Ask for a decision, which :meth:`push` gives ``delay`` seconds after the cue.

        Parameters
        ----------
        time : float | None
            On the clock of the chunks' timestamps or, without them, in seconds from the first
            sample. It may lie ahead, or up to 10 s more than ``delay`` behind. None is the next
            sample to arrive.
        """
        if time is None:
            self._n_cues_now += 1
        elif isinstance(time, Real) and np.isfinite(time):
            insort(self._cues, float(time))
        else:
            raise ValueError(f"A cue's time must be a number of seconds, got {time!r}.")

    def push(self, chunk: ArrayLike, timestamps: ArrayLike | None = None) -> list[Decision]:
        """Take new samples, and give the decisions that have become due.

        Parameters
        ----------
        chunk : array, shape (n_channels, n_samples)
            In the unit and reference of the training data. Push empty ones too, so that a stall
            is noticed.
        timestamps : array, shape (n_samples,) | None
            In seconds. Without them, lost samples cannot be seen.

        Returns
        -------
        decisions : list of Decision
        """
        samples = self._model.pick(chunk)
        if not samples.shape[1]:
            return self._answer_cues() + self._check_stall()
        times = self._read_times(timestamps, samples.shape[1])
        if self._is_stalled and not self._is_stamped:
            self._broken_at = self._history.n_seen
        for _ in range(self._n_cues_now):
            insort(self._cues, float(times[0]))
        self._n_cues_now, self._last_time, self._is_stalled = 0, float(times[-1]), False

        decisions, done = [], 0
        while done < len(times):
            # A second at most, so that no window leaves the history before it is decoded.
            count = min(int(self.sfreq), self._next_slide() - self._history.n_seen)
            part = samples[:, done : done + count]
            mask = np.isfinite(part) if self._detector is None else self._detector.push(part)
            self._history.append(part, mask, times[done : done + count])
            done += count
            decisions += self._answer_cues()
            if self._history.n_seen == self._next_slide():
                self._n_slid += 1
                decisions.append(self._decide(self._history.n_seen, None))
        self._heard_at = monotonic()
        return decisions

    def _next_slide(self) -> int:
        if self._step is None:
            return np.iinfo(np.int64).max
        return self._model.n_times + round(self._n_slid * self._step)

    def _read_times(self, timestamps: ArrayLike | None, count: int) -> np.ndarray:
        if self._is_stamped == (timestamps is None):
            raise ValueError("Pass timestamps with every chunk or with none, or call reset().")
        if timestamps is None:
            times = (self._history.n_seen + np.arange(count)) / self.sfreq
        else:
            times = np.asarray(timestamps, dtype=float)
            if times.shape != (count,) or not np.isfinite(times).all():
                raise ValueError(f"timestamps must be {count} finite numbers, one for each sample.")
        self._is_stamped = timestamps is not None
        return times

    def _check_stall(self) -> list[Decision]:
        silence = monotonic() - self._heard_at
        if self._is_stalled or silence < self._timeout:
            return []
        self._is_stalled = True
        return [Decision(self._last_time, problem=f"stalled: no sample for {silence:.1f} s.")]

    def _answer_cues(self) -> list[Decision]:
        decisions = []
        while self._cues:
            last = self._history.find(self._cues[0] + self.delay - 0.5 / self.sfreq)
            if last is None:
                break
            decisions.append(self._decide(last + 1, self._cues.pop(0)))
        return decisions

    def _decide(self, stop: int, cue: float | None) -> Decision:
        start = stop - self._model.n_times
        if start < self._history.first:
            problem = (
                "out of reach: the cue's window began before the stream did, or too long ago. "
                "Is the cue on the stream's clock?"
            )
            return Decision(self._last_time, cue, problem=problem)
        samples, mask, times = self._history.read(start, stop)
        time = float(times[-1])
        if gap := self._find_gap(times, start):
            return Decision(time, cue, problem=gap)
        present = find_present(samples)
        if self._detector is not None:
            present &= self._detector.judge_span(samples, mask, stop)
        if self._screens:
            finite = np.where(present[:, None], samples, 0.0)
            present &= ~find_railed(finite[None], present[None], self.sfreq)[0]
        missing = tuple(compress(self.ch_names, ~present))
        if not present.any():
            problem = "no signal: every channel is flat, loose or not finite in this window."
            return Decision(time, cue, missing=missing, problem=problem)
        step = self._step / self.sfreq if cue is None and self._step else None
        try:
            label, probabilities, distance, lacked = self._model.decode(samples, present, step)
        except ValueError as error:
            # Until a window has been decoded, the likely cause is a wrong unit or reference.
            if not self._has_decoded:
                raise
            return Decision(time, cue, missing=missing, problem=f"refused: {error}")
        self._has_decoded = True
        if not set(lacked) <= set(missing):
            missing = tuple(name for name in self.ch_names if name in {*missing, *lacked})
        return Decision(time, cue, label, probabilities, missing, distance=distance)

    def _find_gap(self, times: np.ndarray, start: int) -> str | None:
        if start < self._broken_at < start + len(times):
            return "gap: the source stalled during this window."
        excess = np.diff(times) - 1 / self.sfreq
        worst = excess[abs(excess).argmax()]
        if abs(worst) > self._max_jitter:
            return f"gap: the timestamps jump by {worst:.3g} s, more than max_jitter."
        if abs(excess.sum()) > self._max_jitter + _RATE_TOLERANCE * len(times) / self.sfreq:
            rate = (len(times) - 1) / (times[-1] - times[0] or np.nan)
            return f"gap: samples arrive at {rate:.4g} Hz, not at {self.sfreq:g} Hz."
        return None
