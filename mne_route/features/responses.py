"""What evoked and steady-state features share: a response, seen against the background.

EEG's background is nearly stationary, and nearly alike over channels at every frequency. So
whitening takes one gain for each frequency and one covariance, whose sub-matrix serves any mask.
"""

import torch
from torch import Tensor

from .base import Feature
from .covariances import Covariances
from .spectrum import BandSpectrum

_CENTRING_STEPS = 3


class _Background(Covariances):
    """One covariance, which whitens signals."""

    def _map(self, weights: Tensor, mapping: Tensor) -> Tensor:
        return mapping @ weights


class Responses(Feature):
    """Features of signals, shape (batch, n_channels, n), that the background has whitened.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels : int
    shape : tuple of int

    Attributes
    ----------
    gain : Tensor, shape (n_freqs,)
    """

    gain: Tensor

    def __init__(
        self, spectrum: BandSpectrum, n_channels: int, shape: tuple[int, int, int]
    ) -> None:
        super().__init__()
        self.shape, self.background = shape, _Background(1, n_channels)
        self.register_buffer("centre", torch.zeros(shape))
        self.register_buffer("gain", torch.ones(len(spectrum.freqs)))

    @property
    def root(self) -> Tensor:
        """The square root of the background's covariance, shape (1, n_channels, n_channels)."""
        return self.background.root

    def whitener(self, mask: Tensor | None) -> Tensor:
        """See :meth:`Feature.whitener`."""
        return self.background.whitener(mask)

    def covariance(self, statistic: Tensor) -> Tensor:
        """See :meth:`Feature.covariance`."""
        return statistic @ statistic.mT / statistic.shape[-1]

    def recentre(self, statistic: Tensor, mask: Tensor, weights: Tensor, inertia: float) -> None:
        """Make these trials' background the reference. Their mean counts only during a fit.

        Without labels the mean would hold the response, of the commonest class or of a long run.
        """
        self.background.recentre(self.covariance(statistic)[:, None], mask, weights, inertia)
        if self.training:
            gaps, old_centre = None if mask.all() else mask, self.centre.clone()
            for _ in range(1 if gaps is None else _CENTRING_STEPS):
                self.centre += torch.tensordot(weights, self(statistic, gaps), 1)
            self.centre.lerp_(old_centre, inertia)


def measure_spectrum(spectra: Tensor, mask: Tensor) -> Tensor:
    """Give the typical power at each frequency of ``(n_epochs, n_channels, n_freqs)`` spectra."""
    logs = (spectra.abs().square_() + 1e-12).log_()
    power = (torch.tensordot(mask, logs) / mask.sum()).exp()
    # What was filtered away must not be raised again.
    return torch.where(power > 1e-11, power, power.max())
