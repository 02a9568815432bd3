"""The whitened waveform around an event. A ridge on it is a regularised linear discriminant."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .averaging import ignore_common
from .base import MINOR_SHARE, Setting
from .linalg import matrix_power
from .responses import Responses, measure_spectrum
from .spectrum import BandSpectrum, synthesise

_PIECE_SECONDS, _MOST_PIECES = 0.2, 12
# Responses are slow like the background, so its spectrum is flattened only in part.
_FLATTENING = 0.4
# A trial with more whitened power is scaled down to this, so that an artifact cannot dominate.
_MAX_LEVEL = 2.0


class EvokedWaves(Responses):
    """Consecutive pieces of the waveform, counted from the event, which the data weigh apart.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels : int
    tmin : float
        The time of a trial's first sample, in seconds from the event.
    rate : float
        The waveform's sampling rate, in Hz.
    length : int
        Samples in a piece.
    """

    def __init__(
        self, spectrum: BandSpectrum, n_channels: int, tmin: float, rate: float, length: int
    ) -> None:
        start, n_samples = round(tmin * rate), round(spectrum.seconds * rate)
        pieces = range(start // length, math.ceil((start + n_samples) / length))
        super().__init__(spectrum, n_channels, (len(pieces), n_channels, length))
        self.names = [f"evoked{piece * length / rate:+.2f}" for piece in pieces]
        # What precedes the event is expected to be a baseline, unless it is most of the trial.
        baseline = MINOR_SHARE if start + n_samples > -start else 1.0
        self.shares = [1.0 if piece >= 0 else baseline for piece in pieces]
        self.axis = spectrum.bins.start, len(spectrum.freqs), n_samples
        self.padding = start - pieces.start * length, pieces.stop * length - start - n_samples

    @classmethod
    def plan(cls, setting: Setting) -> dict[str, Any]:
        """Sample the whole trial just fast enough for the band, or as a saved model did."""
        rate = 10.0 * math.ceil(setting.band[1] / 4)
        seconds = _PIECE_SECONDS * math.ceil(setting.seconds / _PIECE_SECONDS / _MOST_PIECES)
        own = {"rate": rate, "length": round(seconds * rate)}
        return own | setting.inherited.get("evoked", {}) | {"tmin": setting.trials.tmin}

    def fit(self, spectra: Tensor, mask: Tensor, labels: Tensor) -> None:
        """Measure the background's spectrum. The labels play no part."""
        power = measure_spectrum(spectra, mask)
        self.gain.copy_((power / power.max()).pow(-_FLATTENING / 2))

    def summarise(self, spectrum: Tensor) -> Tensor:
        """Give the waveform, shape (batch, n_channels, n_samples)."""
        return synthesise(spectrum * self.gain, *self.axis)

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Map waveforms and a ``(batch, n_channels)`` mask to ``(batch, *shape)`` features."""
        whitener, centre = ignore_common(self.whitener(mask), statistic, mask), self.centre
        wave = whitener @ statistic
        count = self.shape[1] if mask is None else mask.sum(1)[:, None, None].clamp_min(1)
        level = wave.square().mean(-1, keepdim=True).sum(1, keepdim=True) / count
        wave = nn.functional.pad(wave * (level / _MAX_LEVEL).clamp_min(1).rsqrt(), self.padding)
        if mask is not None:
            centre = (whitener @ self.background.root)[:, None] @ centre
        return wave.unflatten(-1, (self.shape[0], self.shape[2])).transpose(1, 2) - centre

    def sharpen(self, weights: Tensor) -> Tensor:
        """Shrink ``(..., n_classes, *shape)`` weights towards the sources that all times share."""
        axes = (-4, -3, -2, -1)
        size = weights.square().sum(axes, keepdim=True).clamp_min(1e-30)
        energy = (weights @ weights.mT).sum(axes[:2], keepdim=True) / size
        sharp = matrix_power(energy, 0.5) @ weights
        return sharp * (size / sharp.square().sum(axes, keepdim=True).clamp_min(1e-30)).sqrt()

    def restrict(self, weights: Tensor, index: Tensor) -> Tensor:
        """See :meth:`Feature.restrict`."""
        return self.background.restrict(weights, index)

    def find_sources(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """See :meth:`Feature.find_sources`."""
        by_channel = weights.movedim(-2, 0).flatten(1)
        directions, strengths, _ = torch.linalg.svd(by_channel, full_matrices=False)
        return (self.background.root[0] @ directions).T, strengths
