"""The input gate as a pipeline step."""

from dataclasses import replace
from typing import Any

import mne

from ..gate import Trials
from ..gate.timing import find_window
from ..spectra import band_pass
from .base import GatedTransformer


class EpochsToArray(GatedTransformer):
    """Turn Epochs into an array on a fixed set of channels, filling the missing ones.

    In front of CSP or pyriemann, it lets them take Epochs under cross-validation and survive
    dead electrodes.

    Parameters
    ----------
    l_freq, h_freq : float | None
        Edges of a zero-phase Butterworth filter, in Hz.
    tmin, tmax : float | None
        The window to keep after filtering, in seconds, both ends included.
    picks : str | slice | list | None
        Channel types, names or indices. None takes the EEG channels.
    sfreq : float | None
        The sampling rate of plain arrays, in Hz.
    info : mne.Info | None
        Describes plain arrays, in place of ``sfreq``.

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
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.tmin = tmin
        self.tmax = tmax
        self.picks = picks
        self.sfreq = sfreq
        self.info = info

    def _process(self, trials: Trials) -> Trials:
        sfreq, n_times = trials.header.sfreq, trials.data.shape[-1]
        tmin = trials.tmin if self.tmin is None else self.tmin
        tmax = trials.tmin + (n_times - 1) / sfreq if self.tmax is None else self.tmax
        if tmin >= tmax:
            raise ValueError(f"tmin ({tmin:.4g} s) must come before tmax ({tmax:.4g} s).")
        window = find_window(trials.tmin, n_times, sfreq, (tmin, tmax), 1.01 / sfreq)
        return replace(
            trials,
            data=band_pass(trials.data, sfreq, self.l_freq, self.h_freq)[..., window],
            header=trials.header.narrow(self.l_freq, self.h_freq),
            tmin=trials.tmin + window.start / sfreq,
        )
