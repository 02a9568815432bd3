"""The joint covariance of overlapping parts of the mu and beta band."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .bands import count_sub_bands, divide_band, plan_windows
from .base import MINOR_SHARE, Setting
from .covariances import Covariances, demodulate, mark_windows, plan_form
from .scalp import Scalp
from .spectrum import BandSpectrum, select


class SubBandCovariances(Covariances):
    """One covariance over every channel in every sub-band, for each window.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels : int
    band : tuple of float
        In Hz.
    n_stacked : int
        The number of sub-bands.
    windows : dict
        Name, then start and stop as shares of the trial.
    **form
        For :class:`Covariances`.
    """

    filters: Tensor
    windows: Tensor

    def __init__(
        self,
        spectrum: BandSpectrum,
        n_channels: int,
        band: Sequence[float],
        n_stacked: int,
        windows: dict[str, Any],
        **form: Any,
    ) -> None:
        super().__init__(len(windows), n_channels, n_stacked, **form)
        self.names = list(windows)
        self.shares = [1.0] + [MINOR_SHARE] * (len(windows) - 1)
        filters = _split(spectrum.freqs, select(spectrum.freqs, [band])[0], n_stacked)
        self.register_buffer("filters", filters[:, None], persistent=False)
        self.register_buffer("windows", mark_windows(len(spectrum.freqs), windows.values()), False)

    @classmethod
    def plan(cls, setting: Setting) -> dict[str, Any] | None:
        """Keep each covariance to a size that its independent samples can support."""
        if (n_stacked := count_sub_bands(setting)) == 1:
            return None
        windows, (shorter, n_rows) = {"stack": setting.task}, plan_windows(setting)
        if n_stacked * setting.n_channels <= n_rows:
            windows |= {f"{name}-stack": window for name, window in shorter.items()}
        band = divide_band(setting.band)["main"]
        return {"band": band, "n_stacked": n_stacked, "windows": windows} | plan_form(setting)

    def summarise(self, spectrum: Tensor) -> Tensor:
        """Give the covariances, shape (batch, *shape)."""
        signals = demodulate(spectrum, self.filters).flatten(1, 2)[:, None] * self.windows
        return signals @ signals.mT

    def localise(self, features: Tensor, scalp: Scalp) -> Tensor:
        """See :meth:`Feature.localise`."""
        return scalp.apply(features)


def _split(freqs: Tensor, band: Tensor, count: int) -> Tensor:
    """Cover a marked band with overlapping Gaussians, evenly spaced in log frequency."""
    octaves = freqs.clamp_min(0.1).log()
    low, high = octaves[band > 0].aminmax()
    position = (octaves - low) / (high - low).clamp_min(1e-3) * count
    return band * torch.exp(-0.5 * ((position - 0.5 - torch.arange(count)[:, None]) / 0.6) ** 2)
