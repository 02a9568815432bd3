"""DMB-EDN: three branches, fused with weights that depend on the trial."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .dmbedn_branches import WIDTH, GaborBranch, RhythmBranch, TemporalBranch
from .front_end import BandSpectrum, FrontEnd

BRANCHES = ("temporal", "time_frequency", "rhythm")
FUSIONS = ("dynamic", "global", "fixed", "mean", "concat")
_DROPOUT = 0.3


class Encoder(nn.Module):
    """The branches and their fusion.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    front_end : dict
        Arguments of :class:`FrontEnd`.
    n_evidence : int
        How many ready-made features join each branch's learned ones.
    branches, n_windows, attention, learn_gabor, band_attention, fusion, fixed_weights
        As in :class:`mne_route.DMBEDNClassifier`, with one fixed weight for each of ``branches``.
    """

    def __init__(
        self,
        freqs: Tensor,
        front_end: dict[str, Any],
        n_evidence: int,
        *,
        branches: Sequence[str],
        n_windows: int,
        attention: str,
        learn_gabor: bool,
        band_attention: bool,
        fusion: str,
        fixed_weights: Sequence[float],
    ) -> None:
        super().__init__()
        rhythms, n_channels = list(front_end["rhythms"].values()), front_end["n_channels"]
        every: dict[str, Any] = {
            "temporal": TemporalBranch(freqs, n_windows, attention),
            "time_frequency": GaborBranch(freqs, learn_gabor),
            "rhythm": RhythmBranch(freqs, rhythms, band_attention),
        }
        self.branches = nn.ModuleDict({name: every[name] for name in branches})
        self.n_sources = [every[name].n_sources for name in branches]
        self.spatial = nn.Parameter(torch.randn(sum(self.n_sources), n_channels) / n_channels**0.5)
        self.fusion, width = fusion, n_evidence + WIDTH
        self.n_outputs = width * (len(branches) if fusion == "concat" else 1)
        start = (
            torch.tensor(fixed_weights).log() if fusion == "fixed" else torch.zeros(len(branches))
        )
        self.preference = nn.Parameter(start, requires_grad=fusion in ("dynamic", "global"))
        if fusion == "dynamic":
            self.gate_hidden = nn.Linear(len(branches) * width, WIDTH)
            self.gate_output = nn.Parameter(torch.zeros(len(branches), WIDTH))

    def forward(
        self, spectrum: Tensor, evidence: Tensor | None = None, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Encode trials.

        Parameters
        ----------
        spectrum : Tensor, shape (batch, n_channels, 2 * n_freqs)
            Real and imaginary parts, interleaved.
        evidence : Tensor, shape (batch, n_branches, n_evidence) | None
        mask : Tensor, shape (batch, n_channels) | None

        Returns
        -------
        embedding : Tensor, shape (batch, n_outputs)
        weights : Tensor, shape (batch, n_branches)
        """
        sources = torch.view_as_complex((self.spatial @ spectrum).unflatten(-1, (-1, 2)))
        pairs = zip(self.branches.values(), sources.split(self.n_sources, 1), strict=True)
        vectors = torch.stack([branch.forward(part) for branch, part in pairs], 1)
        if self.training:
            vectors = nn.functional.dropout(vectors, _DROPOUT)
        if mask is not None:
            # Learned spatial filters lose their meaning with their channels; the evidence does not.
            vectors = vectors * mask.mean(1)[:, None, None].square()
        if evidence is not None:
            vectors = torch.cat([evidence, vectors], -1)
        if self.fusion == "dynamic":
            hidden = self.gate_hidden.forward(vectors.flatten(1)).tanh()
            weights = nn.functional.linear(hidden, self.gate_output, self.preference).softmax(1)
        else:
            weights = self.preference.softmax(0).expand_as(vectors[..., 0])
        weighted = weights[..., None] * vectors
        return weighted.flatten(1) if self.fusion == "concat" else weighted.sum(1), weights


class DMBEDNBackbone(nn.Module):
    """The encoder on ``(batch, n_channels, n_times)`` samples, for TriRouter's paths."""

    def __init__(self, front_end: dict[str, Any], options: dict[str, Any]) -> None:
        super().__init__()
        self.config = {"front_end": front_end, "options": options}
        self.spectrum = BandSpectrum(front_end["n_times"], front_end["sfreq"], front_end["band"])
        self.encoder = Encoder(self.spectrum.freqs, front_end, 0, **options)

    def forward(self, x: Tensor) -> Tensor:
        """Give embeddings, shape (batch, n_features)."""
        return self.encoder(torch.view_as_real(self.spectrum(x)).flatten(-2) / x.shape[-1])[0]


class DMBEDNNet(nn.Module):
    """Samples and mask in, class probabilities out.

    Each branch's vector starts with *evidence*: the class scores that a closed-form read-out
    finds in the covariance views of that branch's kind. The network starts as their sum, and
    learns what they miss.

    Parameters
    ----------
    front_end : dict
        Arguments of :class:`FrontEnd`.
    n_classes : int
    options : dict
        Keyword arguments of :class:`Encoder`.
    """

    readout: Tensor
    log_prior: Tensor
    head_start: Tensor

    def __init__(self, front_end: dict[str, Any], n_classes: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.config = {"front_end": front_end, "n_classes": n_classes, "options": options}
        self.front_end = FrontEnd(**front_end)
        self.encoder = Encoder(self.front_end.spectrum.freqs, front_end, n_classes, **options)
        self.n_branches = len(options["branches"])
        n_features = sum(self.front_end.view_sizes)
        self.register_buffer("readout", torch.zeros(self.n_branches, n_classes, n_features))
        self.register_buffer("log_prior", torch.zeros(n_classes))
        self.n_vectors = self.encoder.n_outputs // (n_classes + WIDTH)
        self.head = nn.Parameter(torch.zeros(n_classes, self.encoder.n_outputs))
        # The logarithm of a factor on the logits: intact, and its change with the missing rate.
        self.confidence = nn.Parameter(torch.zeros(2))
        start = self.n_branches * torch.eye(n_classes, n_classes + WIDTH).repeat(1, self.n_vectors)
        self.register_buffer("head_start", start, persistent=False)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map ``(batch, n_channels, n_times)``, zero where missing, to ``(batch, n_classes)``.

        ``mask`` is ``(batch, n_channels)`` with 1 for present, or None if all are.
        """
        return (self.classify(self._encode(x, mask)[0], mask) + self.log_prior).softmax(1)

    def embed(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Give the fused vectors, shape (batch, n_features)."""
        return self._encode(x, mask)[0]

    def fusion_weights(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Give the branches' weights, shape (batch, n_branches)."""
        return self._encode(x, mask)[1]

    def classify(self, embedding: Tensor, mask: Tensor | None) -> Tensor:
        """Give logits under equal class priors, shape (batch, n_classes)."""
        intact, slope = self.confidence.unbind()
        log_factor = intact if mask is None else intact + slope * (1 - mask.mean(1, keepdim=True))
        return nn.functional.linear(embedding, self.head_start + self.head) * log_factor.exp()

    def view_readout(self) -> Tensor:
        """Give the evidence's logits as a map of the views, shape (n_classes, n_features)."""
        return self.readout.sum(0)

    def _encode(self, x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        # forward() in place of a call: hook dispatch is a tenth of a one-trial prediction.
        front_end = self.front_end
        spectrum = front_end.spectrum.forward(x)
        features = front_end.forward(front_end.summarise(spectrum), mask)[0]
        evidence = (self.readout @ features.T).permute(2, 0, 1)
        return self.encoder.forward(front_end.whiten(spectrum, mask), evidence, mask)
