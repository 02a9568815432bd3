"""Each channel's log power in the classical rhythms, which TriRouter learns to complete."""

from typing import Any

import torch
from torch import Tensor, nn

from ..spectra import RHYTHMS
from .bands import overlap
from .spectrum import select


class BandPower(nn.Module):
    """Log band power against a reference.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    n_channels : int
    rhythms : dict
        Name and edges, in Hz.

    Attributes
    ----------
    centre : Tensor, shape (n_channels, n_rhythms)
    """

    weights: Tensor
    centre: Tensor

    def __init__(self, freqs: Tensor, n_channels: int, rhythms: dict[str, Any]) -> None:
        super().__init__()
        weights = select(freqs, rhythms.values())
        weights = (weights / weights.sum(1, keepdim=True)).repeat_interleave(2, dim=1)
        self.register_buffer("weights", weights, persistent=False)
        self.register_buffer("centre", torch.zeros(n_channels, len(rhythms)))

    def forward(self, spectrum: Tensor) -> Tensor:
        """Map complex ``(batch, n_channels, n_freqs)`` to ``(batch, n_channels, n_rhythms)``."""
        squares = torch.view_as_real(spectrum).flatten(-2).square()
        return nn.functional.linear(squares, self.weights).clamp_min(1e-12).log() - self.centre

    def recentre(self, spectrum: Tensor, mask: Tensor, weights: Tensor) -> None:
        """Make the weighted mean of these trials zero."""
        seen = (weights[:, None] * mask)[..., None]
        shift = (seen * self(spectrum)).sum(0)
        # A channel that was never seen follows the others.
        self.centre += torch.where(seen.sum(0) > 0, shift / seen.sum(0), shift.sum(0) / seen.sum())


def plan_rhythms(band: tuple[float, float]) -> dict[str, tuple[float, float]]:
    """Give name and edges of the classical rhythms that a band holds."""
    rhythms = {name: overlap(edges, band) for name, edges in RHYTHMS.items()}
    wide = {name: edges for name, edges in rhythms.items() if edges[1] - edges[0] >= 2}
    return wide or {"all": band}
