"""Log band power as features for any scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any

import mne
import numpy as np

from ..gate import Trials, fill_doc
from ..spectra import RHYTHMS, band_power
from .base import GatedTransformer


@fill_doc
class LogBandpower(GatedTransformer):
    """Give the natural logarithm of each channel's power in each band.

    ``transform`` returns shape ``(n_epochs, n_channels * n_bands)``. Missing channels are
    filled from the others first.

    Parameters
    ----------
    bands : dict | None
        Band names and their ``(low, high)`` edges in Hz. None takes those of theta, mu, beta
        and gamma that the training data's Info leaves open.
    %(input)s

    Attributes
    ----------
    bands_ : dict
        The bands in use.
    """

    def __init__(
        self,
        bands: Mapping[str, tuple[float, float]] | None = None,
        *,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
    ) -> None:
        self.bands = bands
        self.picks = picks
        self.sfreq = sfreq
        self.info = info

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the features, as ``"C3_mu"``; shape (n_channels * n_bands,)."""
        self._check_fitted()
        return np.array([f"{ch}_{band}" for ch in self.ch_names_ for band in self.bands_], object)

    def _fit_filling(self, trials: Trials) -> None:
        super()._fit_filling(trials)
        low, high = trials.header.highpass, trials.header.lowpass
        passed = {name: band for name, band in RHYTHMS.items() if band[0] < high and band[1] > low}
        self.bands_ = passed if self.bands is None else dict(self.bands)
        if not self.bands_:
            raise ValueError(f"No band lies within the data's {low:g}-{high:g} Hz. Pass bands=.")

    def _emit(self, trials: Trials) -> np.ndarray:
        filled = np.asarray(super()._emit(trials))
        parts = np.array_split(filled, min(len(filled), 1 + filled.size // 2**20))
        power = np.concatenate([band_power(p, trials.header.sfreq, self.bands_) for p in parts])
        return np.log(np.maximum(power, np.finfo(float).tiny)).reshape(len(filled), -1)
