"""The input check as a pipeline step."""

from dataclasses import replace
from typing import Any

import mne
import numpy as np

from ..gate import SHORTEST_TRIAL, TrialArray, Trials, fill_doc
from ..gate.timing import find_window, resample
from ..spectra import band_pass
from .base import GatedTransformer
from .filling import fill_missing, restore_rank

_LOWEST_RATE = 200.0


@fill_doc
class EpochsToArray(GatedTransformer):
    """Turn Epochs into an array on a fixed set of channels, filling the missing ones.

    In front of CSP or pyriemann, it lets them take Epochs under cross-validation and survive
    dead electrodes. Trials that are not of full rank, as under an average reference or after ICA,
    get noise of 0.3% of each channel's size, without which covariance models fail.

    Parameters
    ----------
    l_freq, h_freq : float | None
        Edges of a zero-phase Butterworth filter, in Hz.
    tmin, tmax : float | None
        The window to keep after filtering, in seconds, both ends included.
    clip : bool
        Whether that window may reach past the trials, which then give the part that they hold.
        Those that end within half a second of ``tmin`` are kept whole.
    decimate : bool
        Whether to lower the rate first, by a whole factor, to no less than 200 Hz and four times
        ``h_freq``. Later steps are then that much faster.
    %(input)s

    Attributes
    ----------
    band_covariances_ : ndarray, shape (n_bands, n_channels, n_channels)
        From which missing channels are filled.
    """

    def __init__(
        self,
        l_freq: float | None = None,
        h_freq: float | None = None,
        tmin: float | None = None,
        tmax: float | None = None,
        *,
        clip: bool = False,
        decimate: bool = False,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.tmin = tmin
        self.tmax = tmax
        self.clip = clip
        self.decimate = decimate
        self.picks = picks
        self.sfreq = sfreq
        self.info = info

    def filter_and_crop(self, signals: np.ndarray, tmin: float) -> tuple[np.ndarray, float]:
        """Treat ``(n_signals, n_times)`` samples from ``tmin`` as channels; give the new start."""
        present = np.ones((len(signals), 1), bool)
        trials = self._process(Trials(signals[:, None], present, self.layout_.header, tmin, None))
        return trials.data[:, 0], trials.tmin

    def _process(self, trials: Trials) -> Trials:
        is_short = trials.data.shape[-1] < self.layout_.n_times
        trials = self._decimate(trials) if self.decimate and self.h_freq else trials
        sfreq, n_times = trials.header.sfreq, trials.data.shape[-1]
        end = trials.tmin + (n_times - 1) / sfreq
        tmin = trials.tmin if self.tmin is None else self.tmin
        tmax = end if self.tmax is None else self.tmax
        if self.clip:
            tmin, tmax = max(tmin, trials.tmin), min(tmax, end)
            if tmax == end and round((end - tmin) * sfreq) + 1 < SHORTEST_TRIAL * sfreq:
                tmin = trials.tmin
        elif is_short and end + 1 / sfreq >= tmin + SHORTEST_TRIAL:
            tmax = min(tmax, end)  # A trial that was stopped early.
        if tmin >= tmax:
            raise ValueError(f"tmin ({tmin:.4g} s) must come before tmax ({tmax:.4g} s).")
        window = find_window(trials.tmin, n_times, sfreq, (tmin, tmax), 1.01 / sfreq)
        return replace(
            trials,
            data=band_pass(trials.data, sfreq, self.l_freq, self.h_freq)[..., window],
            header=trials.header.narrow(self.l_freq, self.h_freq),
            tmin=trials.tmin + window.start / sfreq,
        )

    def _decimate(self, trials: Trials) -> Trials:
        header = trials.header
        if (factor := header.sfreq // max(_LOWEST_RATE, 4 * (self.h_freq or 0))) < 2:
            return trials
        header = replace(header, sfreq=header.sfreq / factor)
        return replace(trials, data=resample(trials.data, factor, 1), header=header)

    def _emit(self, trials: Trials) -> TrialArray:
        filled = fill_missing(trials, self.band_covariances_)
        return TrialArray(
            replace(trials, data=restore_rank(filled) if self.layout_.screens else filled)
        )
