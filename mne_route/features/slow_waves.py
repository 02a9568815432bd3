"""Whitened slow waves, for responses that are locked to the cue."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .base import MINOR_SHARE, Setting
from .covariances import Covariances
from .linalg import matrix_power
from .spectrum import BandSpectrum, synthesise

_SLOW_BELOW, _TOP = 4.0, 5.0
_FIRST_SHARE = 1.2


class SlowWaves(Covariances):
    """Pieces of the low-passed waveform.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels : int
    windows : dict
        Name, then start and stop as shares of the trial. Each lasts as long as the first.
    top : float
        The waveform's highest frequency, in Hz.
    """

    def __init__(
        self, spectrum: BandSpectrum, n_channels: int, windows: dict[str, Any], top: float
    ) -> None:
        super().__init__(len(windows), n_channels)
        self.names = list(windows)
        self.shares = [_FIRST_SHARE] + [MINOR_SHARE] * (len(windows) - 1)
        self.n_bins = int((spectrum.freqs <= top).sum())
        n_samples = round(2.5 * top * spectrum.seconds)
        self.axis = spectrum.bins.start, len(spectrum.freqs), n_samples
        first_start, first_stop = next(iter(windows.values()))
        length = max(1, int((first_stop - first_start) * n_samples))
        starts = [int(start * n_samples) for start, _ in windows.values()]
        self.windows = [slice(start, start + length) for start in starts]
        self.shape = (len(windows), n_channels, length)
        self.centre = torch.zeros(self.shape)

    @classmethod
    def plan(cls, setting: Setting) -> dict[str, Any] | None:
        """Take up to four seconds after the cue, if the band has slow waves."""
        if setting.band[0] >= _SLOW_BELOW:
            return None
        seconds, length = setting.seconds, min(1.0, setting.seconds - setting.cue)
        starts = np.arange(setting.cue, seconds - length + 1e-6, length)[:4].tolist()
        windows = {f"wave{i}": (t / seconds, (t + length) / seconds) for i, t in enumerate(starts)}
        return {"windows": windows, "top": _TOP}

    def summarise(self, spectrum: Tensor) -> Tensor:
        """Give the pieces, shape (batch, *shape)."""
        wave = synthesise(spectrum[..., : self.n_bins], *self.axis)
        return torch.stack([wave[..., window] for window in self.windows], 1)

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Map ``(batch, *shape)`` waves and a ``(batch, n_channels)`` mask to features."""
        rows, precision = (None, self.precision) if mask is None else self._restrict(mask)
        level = self._level(self._covariance(statistic), precision, rows)
        wave = statistic * (0.5 + 0.5 * level).rsqrt()
        return self.root @ precision @ (wave - self.root @ self.centre)

    def find_sources(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """See :meth:`Feature.find_sources`."""
        directions, strengths, _ = torch.linalg.svd(weights, full_matrices=False)
        return (self.root @ directions).mT.flatten(0, 2), strengths.flatten()

    def _emphasise(self, weights: Tensor, energy: Tensor) -> Tensor:
        weights = energy @ weights
        over_time = (weights.mT @ weights).sum(-4, keepdim=True)
        peak = over_time.amax((-2, -1), keepdim=True).clamp_min(1e-30)
        return weights @ matrix_power(over_time / peak, 0.5)

    def _map(self, weights: Tensor, mapping: Tensor) -> Tensor:
        return mapping @ weights

    def _covariance(self, statistic: Tensor) -> Tensor:
        return statistic @ statistic.mT / statistic.shape[-1]
