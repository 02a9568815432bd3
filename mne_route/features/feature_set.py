"""All the features of one model, side by side."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .band_power import BandPower
from .base import Feature
from .paradigms import KINDS
from .spectrum import CHUNK_SAMPLES, BandSpectrum


class FeatureSet(nn.Module):
    """A spectrum, the kinds of feature that are made from it, and their references.

    Parameters
    ----------
    n_channels, n_times : int
    sfreq : float
    band : tuple of float
        All that is ever read, in Hz.
    kinds : dict
        Name and arguments of each kind.
    rhythms : dict | None
        Name and edges of the bands whose power a network reads.
    transient : bool
        As in :class:`BandSpectrum`.

    Attributes
    ----------
    names, shares, sizes : list, length n_parts
        Each part's name, prior weight and number of features, over all kinds.
    """

    def __init__(
        self,
        n_channels: int,
        n_times: int,
        sfreq: float,
        band: Sequence[float],
        kinds: dict[str, dict[str, Any]],
        rhythms: dict[str, Any] | None = None,
        transient: bool = False,
    ) -> None:
        super().__init__()
        self.n_channels, self.spectrum = n_channels, BandSpectrum(n_times, sfreq, band, transient)
        self.by_name = nn.ModuleDict(
            {name: KINDS[name](self.spectrum, n_channels, **plan) for name, plan in kinds.items()}
        )
        self.power = BandPower(self.spectrum.freqs, n_channels, rhythms) if rhythms else None
        self.names = [name for kind in self.kinds for name in kind.names]
        self.shares = [share for kind in self.kinds for share in kind.shares]
        self.sizes = [kind.shape[1] * kind.shape[2] for kind in self.kinds for _ in kind.names]

    @property
    def kinds(self) -> list[Feature]:
        """The kinds, in the order of their features."""
        return list(self.by_name.values())  # type: ignore[arg-type]

    def split(self, features: Tensor) -> list[Tensor]:
        """Cut ``(..., n_features)`` into one ``(..., *kind.shape)`` for each kind."""
        parts = features.split([math.prod(kind.shape) for kind in self.kinds], -1)
        return [p.unflatten(-1, kind.shape) for p, kind in zip(parts, self.kinds, strict=True)]

    def summarise(self, spectrum: Tensor) -> list[Tensor]:
        """Give each kind's statistic: the work that no mask changes."""
        return [kind.summarise(spectrum) for kind in self.kinds]

    def summarise_many(self, spectra: Tensor) -> list[Tensor]:
        """Run :meth:`summarise` in chunks."""
        statistics = [s.new_empty(len(spectra), *s.shape[1:]) for s in self.summarise(spectra[:1])]
        step = max(1, CHUNK_SAMPLES // 8 // spectra[0].numel())
        for start in range(0, len(spectra), step):
            rows = slice(start, start + step)
            for whole, part in zip(statistics, self.summarise(spectra[rows]), strict=True):
                whole[rows] = part
        return statistics

    def forward(self, statistics: list[Tensor], mask: Tensor | None) -> Tensor:
        """Give ``(batch, n_features)``; ``mask`` is ``(batch, n_channels)``, None if intact."""
        pairs = zip(self.kinds, statistics, strict=True)
        return torch.cat([kind(statistic, mask).flatten(1) for kind, statistic in pairs], 1)

    def whitener(self, mask: Tensor | None) -> Tensor:
        """Give the map from the present channels to the whitened cap."""
        return self.kinds[0].whitener(mask)

    def recentre(
        self,
        spectra: Tensor,
        statistics: list[Tensor],
        mask: Tensor,
        weights: Tensor,
        inertia: float = 0.0,
    ) -> None:
        """Make these trials the reference; see :meth:`Feature.recentre`."""
        weights = weights / weights.sum()
        if self.power is not None:
            self.power.recentre(spectra, mask, weights)
        for kind, statistic in zip(self.kinds, statistics, strict=True):
            kind.recentre(statistic, mask, weights, inertia)
