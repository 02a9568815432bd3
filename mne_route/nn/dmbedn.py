"""DMB-EDN: three branches, fused with weights that depend on the trial."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..features.spectrum import BandSpectrum
from .attention import ATTENTIONS
from .convolutions import as_complex, spatial_filters
from .dmbedn_branches import GaborBranch, RhythmBranch, TemporalBranch
from .inputs import Inputs

BRANCHES = ("temporal", "time_frequency", "rhythm")
FUSIONS = ("dynamic", "global", "fixed", "mean", "concat")


class Encoder(nn.Module):
    """The branches and their fusion.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    n_channels, n_classes : int
    rhythms : dict
        Name and edges of the rhythm branch's bands.
    branches, width, n_windows, attention, learn_gabor, band_attention, fusion, fixed_weights
        As in :class:`mne_route.DMBEDNClassifier`, with one fixed weight for each of ``branches``.
    sizes : dict
        For each of ``BRANCHES``, its keyword arguments.
    dropout : float
    n_extra : int
        How many ready-made features join each branch's vector.
    """

    def __init__(
        self,
        freqs: Tensor,
        n_channels: int,
        n_classes: int,
        rhythms: dict[str, Any],
        *,
        branches: Sequence[str],
        width: int,
        n_windows: int,
        attention: str,
        learn_gabor: bool,
        band_attention: bool,
        fusion: str,
        fixed_weights: Sequence[float],
        sizes: dict[str, dict[str, Any]],
        dropout: float,
        n_extra: int = 0,
    ) -> None:
        super().__init__()
        # Every part is drawn, used or not, so that an ablation leaves the others' weights alone.
        attend = {name: kind(width) for name, kind in ATTENTIONS.items()}[attention]
        temporal, gabor, rhythm = (sizes[name] for name in BRANCHES)
        every: dict[str, Any] = {
            "temporal": TemporalBranch(freqs, attend, width, n_windows, n_classes, **temporal),
            "time_frequency": GaborBranch(freqs, width, learn_gabor, **gabor),
            "rhythm": RhythmBranch(freqs, list(rhythms.values()), width, band_attention, **rhythm),
        }
        filters = {name: spatial_filters(b.n_sources, n_channels) for name, b in every.items()}
        self.spatial = nn.Parameter(torch.cat([filters[name] for name in branches]))
        self.branches = nn.ModuleDict({name: every[name] for name in branches})
        self.n_sources = [every[name].n_sources for name in branches]
        self.dropout = nn.Dropout(dropout)
        self.fusion, self.n_extra = fusion, n_extra
        self.n_outputs = (n_extra + width) * (len(branches) if fusion == "concat" else 1)
        start = torch.tensor(fixed_weights).log() * (fusion == "fixed")
        self.preference = nn.Parameter(start, requires_grad=fusion in ("dynamic", "global"))
        if fusion == "dynamic":
            self.fusion_hidden = nn.Linear(len(branches) * (n_extra + width), width)
            self.fusion_output = nn.Parameter(torch.zeros(len(branches), width))

    def forward(
        self, spectrum: Tensor, mask: Tensor | None = None, extra: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Encode trials.

        Parameters
        ----------
        spectrum : Tensor, shape (batch, n_channels, 2 * n_freqs)
            Real and imaginary parts, interleaved.
        mask : Tensor, shape (batch, n_channels) | None
        extra : Tensor, shape (batch, n_branches, n_extra) | None

        Returns
        -------
        embedding : Tensor, shape (batch, n_outputs)
        weights : Tensor, shape (batch, n_branches)
        """
        sources = as_complex(self.spatial @ spectrum).split(self.n_sources, 1)
        pairs = zip(self.branches.values(), sources, strict=True)
        vectors = self.dropout(torch.stack([branch(part) for branch, part in pairs], 1))
        if mask is not None:
            # Learned spatial filters lose their meaning with their channels.
            vectors = vectors * mask.mean(1)[:, None, None].square()
        if extra is not None:
            vectors = torch.cat([extra, vectors], -1)
        if self.fusion == "dynamic":
            hidden = self.fusion_hidden(vectors.flatten(1)).tanh()
            weights = nn.functional.linear(hidden, self.fusion_output, self.preference).softmax(1)
        else:
            weights = self.preference.softmax(0).expand_as(vectors[..., 0])
        weighted = weights[..., None] * vectors
        return weighted.flatten(1) if self.fusion == "concat" else weighted.sum(1), weights


class DMBEDNBackbone(nn.Module):
    """The encoder on ``(batch, n_channels, n_times)`` samples, for TriRouter's paths."""

    def __init__(
        self,
        spectrum: BandSpectrum,
        n_channels: int,
        n_classes: int,
        rhythms: dict[str, Any],
        options: dict[str, Any],
    ) -> None:
        super().__init__()
        self.spectrum = deepcopy(spectrum)
        self.encoder = Encoder(spectrum.freqs, n_channels, n_classes, rhythms, **options)

    def forward(self, x: Tensor) -> Tensor:
        """Give embeddings, shape (batch, n_features)."""
        return self.encoder(torch.view_as_real(self.spectrum(x)).flatten(-2) / x.shape[-1])[0]


class DMBEDNNet(nn.Module):
    """The encoder and a linear classifier.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels, n_classes : int
    rhythms : dict
    options : dict
        Keyword arguments of :class:`Encoder`.
    """

    confidence: Tensor

    def __init__(
        self,
        spectrum: BandSpectrum,
        n_channels: int,
        n_classes: int,
        *,
        rhythms: dict[str, Any],
        options: dict[str, Any],
    ) -> None:
        super().__init__()
        self.encoder = Encoder(spectrum.freqs, n_channels, n_classes, rhythms, **options)
        # The matched filters start at zero, and could not learn through zero weights.
        self.head = nn.Parameter(torch.eye(n_classes, self.encoder.n_outputs))
        # The logarithm of a factor on the scores: intact, and its change with the missing rate.
        self.register_buffer("confidence", torch.zeros(2))

    def forward(self, given: Inputs, extra: Tensor | None = None) -> dict[str, Tensor]:
        """Score trials; ``extra`` is as in :class:`Encoder`.

        Returns
        -------
        outputs : dict
            ``"raw"`` and calibrated ``"scores"``, shape (batch, 1, n_classes); the ``"embedding"``,
            shape (batch, n_features); and the ``"fusion"`` weights, shape (batch, n_branches).
        """
        mask = given.mask
        embedding, weights = self.encoder(given.whitened, mask, extra)
        intact, slope = self.confidence.unbind()
        log_factor = intact if mask is None else intact + slope * (1 - mask.mean(1, keepdim=True))
        raw = nn.functional.linear(embedding, self.head)[:, None]
        scores = raw * log_factor.exp()[..., None]
        return {"raw": raw, "scores": scores, "embedding": embedding, "fusion": weights}
