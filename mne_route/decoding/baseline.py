"""What the calibration trials were like, so that later ones can be compared with them."""

import math

import torch
from torch import Tensor, nn

from ..features.feature_set import FeatureSet
from ..features.spectrum import count_chunk_trials
from ..linear.head import ANCHORS
from ..linear.targets import Targets
from ..linear.validation import draw_masks
from ..nn.rates import RateTable
from .sums import Sums

# Doubt begins this many standard deviations above the calibration's typical size of features.
_USUAL_SPREADS, _LEAST_SPREAD = 3.0, 0.05
_STEEPNESS = 9
_N_MEASURED, _N_MASKED, _CHUNK_TRIALS = 128, 24, 32
# Above zero, so that the likeliest class stays the likeliest.
_LEAST_TRUST = 0.02


class Baseline(nn.Module):
    """The size of the calibration's features, from which a trial's distance and trust follow.

    Features are zero at the calibration's mean, so their size is a distance from it.

    Parameters
    ----------
    n_classes : int
    features : FeatureSet
    is_known : bool
        False for files of format 1, which hold none of this: they are trusted as they were.

    Attributes
    ----------
    sizes : RateTable
        The typical size of the features for each present channel, and the size at which doubt
        begins.
    scales : Tensor, shape (n_features,)
        They even out the parts, so that waveforms, which are large, do not drown the covariances.
    """

    scales: Tensor
    uniform: Tensor

    def __init__(self, n_classes: int, features: FeatureSet, is_known: bool) -> None:
        super().__init__()
        self.sizes = RateTable(ANCHORS, 2) if is_known else None
        # Where nothing was measured, the waveforms are left out.
        kept = torch.tensor([float(not name.startswith("wave")) for name in features.names])
        scales = kept.repeat_interleave(torch.tensor(features.sizes))
        self.register_buffer("scales", scales, is_known)
        self.register_buffer("uniform", torch.full((n_classes,), 1 / n_classes), False)

    def forward(
        self, features: Tensor, mask: Tensor | None, inflation: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Compare ``(batch, n_features)`` features, less their known ``inflation``.

        Returns
        -------
        distance : Tensor, shape (batch, 1)
            About 1 for the calibration's own trials; NaN if they are not known.
        trust : Tensor, shape (batch, 1)
            The share of the model's probabilities that stands; the rest is spread evenly.
        """
        size = self.measure_size(features, mask)
        if self.sizes is None:
            return size * torch.nan, torch.ones_like(size)
        ratios = (size if inflation == 1 else size / inflation) / self.sizes(mask)
        distance, excess = ratios.chunk(2, 1)
        return distance, excess.pow(-_STEEPNESS).clamp(_LEAST_TRUST, 1.0)

    def measure_size(self, features: Tensor, mask: Tensor | None) -> Tensor:
        """Give the scaled features' norm over the share of channels present, shape (batch, 1)."""
        size = torch.linalg.vector_norm(features * self.scales, dim=1, keepdim=True)
        return size if mask is None else size / mask.mean(1, keepdim=True)


def encode(features: FeatureSet, spectra: Tensor, mask: Tensor) -> Tensor:
    """Give the features of ``(n_epochs, n_channels, n_freqs)`` spectra, a few at a time."""
    step = min(_CHUNK_TRIALS, count_chunk_trials(sum(features.sizes)))
    chunks = zip(spectra.split(step), mask.split(step), strict=True)
    return torch.cat([features(features.summarise(x), None if m.all() else m) for x, m in chunks])


def fit_baseline(
    baseline: Baseline,
    sums: Sums,
    features: FeatureSet,
    spectra: Tensor,
    mask: Tensor,
    targets: Targets,
) -> None:
    """Measure the calibration; ``spectra`` has shape (n_crops, n_epochs, n_channels, n_freqs)."""
    assert baseline.sizes is not None
    labels, n_trials, generator = targets.labels, len(targets), torch.Generator().manual_seed(0)
    order, counts = torch.randperm(n_trials, generator=generator), labels.bincount()
    each = max(_N_MEASURED // len(counts), 8)
    rows = torch.cat([order[labels[order] == label][:each] for label in labels.unique()])
    rows = rows[torch.randperm(len(rows), generator=generator)]
    spectra, mask = spectra[torch.arange(len(rows)) % len(spectra), rows], mask[rows]
    encoded = encode(features, spectra, mask)
    labels, weights = labels[rows], targets.weights[rows]
    variances = torch.stack([part.square().mean() for part in encoded.split(features.sizes, 1)])
    variances = variances.clamp_min(1e-6 * variances.max())
    counted = torch.tensor(features.sizes)
    baseline.scales.copy_(variances.rsqrt().repeat_interleave(counted))
    shares = torch.tensor(features.shares) / sum(features.shares)
    sums.part_scales.copy_((shares / (variances * counted)).sqrt())
    sums.add(encoded, labels, weights * (counts / labels.bincount(weights))[labels])

    sizes, some = [baseline.measure_size(encoded, mask)], torch.arange(_N_MASKED) % len(rows)
    for rate in ANCHORS[1:]:
        gaps = draw_masks(mask[some], generator, rate)
        sizes.append(baseline.measure_size(encode(features, spectra[some], gaps), gaps))
    # The reference was fitted to these trials, so new ones will lie a little further.
    further = math.log((n_trials + 1) / (n_trials - 1)) / 2
    for row, size in zip(baseline.sizes.values, sizes, strict=True):
        low, typical, high = size.clamp_min(1e-6).log().quantile(torch.tensor([0.16, 0.5, 0.84]))
        spread = ((high - low) / 2).clamp_min(_LEAST_SPREAD)
        row.copy_((torch.stack([typical, typical + _USUAL_SPREADS * spread]) + further).exp())
