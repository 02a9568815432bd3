"""Give a fitted model the windows of a stream in the form that it was trained on."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from sklearn.pipeline import Pipeline

from .. import decoding
from ..gate import GatedEstimator, Header, TrialArray, Trials, reach_classifier
from ..gate.stacking import locate_fitted
from ..preprocessing import LooseElectrodeDetector
from .steps import find_input_layout

# The label, the probabilities, the distance, and the channels that the classifier went without.
Answer = tuple[Any, np.ndarray | None, float, tuple[str, ...]]


class WindowModel:
    """A model's steps, with the way from a stream's channels and band to theirs.

    Parameters
    ----------
    steps : list of estimator
    info : mne.Info | None
        Describes the stream. None means the training data's channels and rate.
    detected : bool
        Whether loose electrodes are already masked in the windows.
    recentre : bool

    Attributes
    ----------
    header : Header
        The model's channels, at the stream's rate.
    tmin, tmax : float
    n_times : int
        The window, at the stream's rate.
    """

    def __init__(
        self, steps: list[Any], info: mne.Info | None, detected: bool, recentre: bool
    ) -> None:
        if not hasattr(steps[-1], "classes_"):
            raise TypeError(
                f"The model must end in a classifier, not in a {type(steps[-1]).__name__}. To "
                "clean a stream, use StreamingDenoiser."
            )
        layout = find_input_layout(steps)
        fitted = layout.header
        if info is None:
            # Like a plain array, a chunk has the fitted channels or all those given at fit.
            caps = [
                (names, ("eeg",) * len(names)) for names in (layout.input_names, fitted.ch_names)
            ]
            stream, bads = replace(fitted, highpass=0.0, lowpass=fitted.sfreq / 2), []
        elif isinstance(info, mne.Info):
            stream, bads = Header.from_info(info), info["bads"]
            caps = [(stream.ch_names, stream.ch_types)]
        else:
            raise TypeError(f"info must be an mne.Info, got {type(info).__name__}.")
        self._rows = {len(names): _find_rows(fitted, names, types, bads) for names, types in caps}
        passed = stream.narrow(fitted.highpass, fitted.lowpass)
        self.header = replace(
            fitted, sfreq=stream.sfreq, highpass=passed.highpass, lowpass=passed.lowpass
        )
        self.tmin = round(layout.tmin * stream.sfreq) / stream.sfreq
        self.n_times = round((layout.tmax - self.tmin) * stream.sfreq) + 1
        self.tmax = self.tmin + (self.n_times - 1) / stream.sfreq
        self._response = _design_response(stream, self.header, self.n_times)
        steps = _drop_detectors(steps) if detected else steps
        self._pipeline = Pipeline([(str(number), step) for number, step in enumerate(steps)])
        self._recentre = recentre
        self.reset()

    def pick(self, chunk: ArrayLike) -> np.ndarray:
        """Give a chunk's samples on the model's channels, with NaN in absent and bad ones."""
        samples = np.asarray(chunk, dtype=float)
        if not samples.size:
            return np.empty((len(self.header.ch_names), 0))
        if samples.ndim != 2 or len(samples) not in self._rows:
            raise ValueError(
                f"A chunk must have shape (n_channels, n_samples) = ({max(self._rows)}, "
                f"n_samples), got {samples.shape}. Transpose LSL's chunks, and pass info= if the "
                "stream has other channels than the training data."
            )
        rows = self._rows[len(samples)]
        return np.where(rows[:, None] >= 0, samples[rows], np.nan)

    def reset(self) -> None:
        """Forget the drift so far."""
        # Sliding windows hold rest too, so cued ones are re-centred on their own kind.
        is_ours = isinstance(self._pipeline[-1], GatedEstimator)
        self._running = {
            is_cued: decoding.RunningDecoder(self._pipeline, recentre=self._recentre)
            for is_cued in (False, True)
            if is_ours
        }

    def decode(self, samples: np.ndarray, present: np.ndarray, step: float | None) -> Answer:
        """Decode one window, shape (n_channels, n_times); ``step`` is None after a cue."""
        samples = np.where(present[:, None], samples, 0.0)
        if self._response is not None:
            samples = fft.idct(fft.dct(samples - samples[:, :1]) * self._response)
        X = TrialArray(Trials(samples[None], present[None], self.header, self.tmin, None))
        if self._running:
            decoded = self._running[step is None].decode(X, step=step)
            distance = float(decoded.distances[0])
            return decoded.labels[0], decoded.probabilities[0], distance, decoded.missing[0]
        classifier, X = reach_classifier(self._pipeline, "predict", X)
        if not hasattr(classifier, "predict_proba"):
            return classifier.predict(X)[0], None, np.nan, ()
        probabilities = classifier.predict_proba(X)[0]
        return classifier.classes_[probabilities.argmax()], probabilities, np.nan, ()


def _drop_detectors(steps: list[Any]) -> list[Any]:
    """Leave out the steps that would find the loose electrodes again."""
    kept = [
        step
        for step, following in pairwise(steps)
        if not (isinstance(step, LooseElectrodeDetector) and isinstance(following, GatedEstimator))
    ]
    return [*kept, steps[-1]]


def _find_rows(
    fitted: Header, names: tuple[str, ...], types: tuple[str, ...], bads: list[str]
) -> np.ndarray:
    """Find the fitted channels among a stream's; -1 marks an absent or bad one."""
    rows = locate_fitted(fitted.ch_names, names, types)
    rows = np.arange(len(names)) if rows is None else rows
    return np.where([names[row] in bads for row in rows], -1, rows)


def _design_response(stream: Header, wanted: Header, n_times: int) -> np.ndarray | None:
    """Give the gain of MNE's default filter, from one band to the other, at each DCT frequency.

    Multiplying a window's DCT by it filters the window as if mirrored at its ends, with no delay.
    """
    l_freq = wanted.highpass if wanted.highpass > stream.highpass else None
    h_freq = wanted.lowpass if wanted.lowpass < stream.lowpass else None
    if l_freq is None and h_freq is None:
        return None
    taps = mne.filter.create_filter(None, stream.sfreq, l_freq, h_freq, verbose="error")
    lags = np.arange(len(taps)) - len(taps) // 2
    return fft.rfft(np.bincount(lags % (2 * n_times), taps, 2 * n_times))[:n_times].real
