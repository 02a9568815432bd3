"""DMB-EDN: three branches, fused with weights that depend on the trial."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..features.spectrum import BandSpectrum
from .attention import ATTENTIONS
from .convolutions import as_complex, find_coverage, spatial_filters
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
    n_scores : int
        Places at the start of each branch's vector, for the matched filters' class scores.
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
        n_scores: int,
    ) -> None:
        super().__init__()
        # Every part is drawn, used or not, so that an ablation leaves the others' weights alone.
        attend = {name: kind(width) for name, kind in ATTENTIONS.items()}[attention]
        temporal, gabor, rhythm = (sizes[name] for name in BRANCHES)
        edges = list(rhythms.values())
        every: dict[str, Any] = {
            "temporal": TemporalBranch(freqs, width, n_windows, n_classes, attend, **temporal),
            "time_frequency": GaborBranch(freqs, width, learn_gabor, **gabor),
            "rhythm": RhythmBranch(freqs, width, edges, band_attention, **rhythm),
        }
        filters = {name: spatial_filters(b.n_sources, n_channels) for name, b in every.items()}
        self.spatial = nn.Parameter(torch.cat([filters[name] for name in branches]))
        self.branches = nn.ModuleDict({name: every[name] for name in branches})
        self.n_sources = [every[name].n_sources for name in branches]
        self.fusion, self.length = fusion, n_scores + width
        self.n_outputs = self.length * (len(branches) if fusion == "concat" else 1)
        start = torch.tensor(fixed_weights).log() * (fusion == "fixed")
        self.preference = nn.Parameter(start, requires_grad=fusion in ("dynamic", "global"))
        if fusion == "dynamic":
            self.fusion_hidden = nn.Linear(len(branches) * self.length, width)
            self.fusion_output = nn.Parameter(torch.zeros(len(branches), width))

    def forward(
        self, spectrum: Tensor, projector: Tensor | None = None, join: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Encode trials.

        Parameters
        ----------
        spectrum : Tensor, shape (batch, n_channels, 2 * n_freqs)
            Real and imaginary parts, interleaved.
        projector : Tensor, shape (batch, n_channels, n_channels) | None
            See :class:`Inputs`.
        join : callable | None
            Amends the ``(batch, n_branches, length)`` vectors before they are fused.

        Returns
        -------
        embedding : Tensor, shape (batch, n_outputs)
        weights : Tensor, shape (batch, n_branches)
        vectors : Tensor, shape (batch, n_branches, length)
        """
        coverages: Sequence[Tensor | None] = [None] * len(self.n_sources)
        if projector is not None:
            coverages = find_coverage(self.spatial, projector).split(self.n_sources, 1)
        sources = as_complex(self.spatial @ spectrum).split(self.n_sources, 1)
        parts = zip(self.branches.values(), sources, coverages, strict=True)
        outputs = [branch(part, coverage) for branch, part, coverage in parts]
        vectors = torch.stack(
            [nn.functional.pad(x, (self.length - x.shape[1], 0)) for x in outputs], 1
        )
        if join is not None:
            vectors = join(vectors)
        if self.fusion == "dynamic":
            hidden = self.fusion_hidden(vectors.flatten(1)).tanh()
            weights = nn.functional.linear(hidden, self.fusion_output, self.preference).softmax(1)
        else:
            weights = self.preference.softmax(0).expand_as(vectors[..., 0])
        weighted = weights[..., None] * vectors
        return weighted.flatten(1) if self.fusion == "concat" else weighted.sum(1), weights, vectors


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
    fuses_linear : bool
        As in files of format 1: each branch's vector starts with a linear model's scores, and the
        rest of it fades with the share of channels that is present.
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
        fuses_linear: bool = False,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(spectrum.freqs, n_channels, n_classes, rhythms, **options)
        # The matched filters start at zero, and could not learn through zero weights.
        self.head = nn.Parameter(torch.zeros(n_classes, self.encoder.n_outputs))
        self.head.data[:, :n_classes] = len(self.encoder.branches) * torch.eye(n_classes)
        self.fuses_linear = fuses_linear
        # The logarithm of a factor on the scores: intact, and its change with the missing rate.
        self.register_buffer("confidence", torch.zeros(2))

    def forward(self, given: Inputs, linear: Tensor | None = None) -> dict[str, Tensor]:
        """Score trials; ``linear``, shape (batch, n_branches, n_classes), is for ``fuses_linear``.

        Returns
        -------
        outputs : dict
            ``"raw"`` and calibrated ``"scores"``, shape (batch, 1, n_classes); the ``"embedding"``,
            shape (batch, n_features); and the ``"fusion"`` weights, shape (batch, n_branches).
            In training, each branch's own scores too.
        """
        mask = given.mask
        if self.fuses_linear and linear is not None:
            fade = 1.0 if mask is None else mask.mean(1)[:, None, None].square()
            scores = nn.functional.pad(linear, (0, self.encoder.length - linear.shape[2]))
            embedding, weights, vectors = self.encoder(
                given.whitened, join=lambda x: x * fade + scores
            )
        else:
            embedding, weights, vectors = self.encoder(given.whitened, given.projector)
        intact, slope = self.confidence.unbind()
        log_factor = intact if mask is None else intact + slope * (1 - mask.mean(1, keepdim=True))
        raw = nn.functional.linear(embedding, self.head)[:, None]
        scores = raw * log_factor.exp()[..., None]
        outputs = {"raw": raw, "scores": scores, "embedding": embedding, "fusion": weights}
        if self.training:
            heads = self.head.unflatten(1, (-1, self.encoder.length)).transpose(0, 1)
            outputs["by_branch"] = (vectors[:, :, None] * heads).sum(-1)
        return outputs
