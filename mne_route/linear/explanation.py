"""Read the linear model's weights: its sources, and the bands and times that it rests on."""

from collections.abc import Iterator
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ..features.feature_set import FeatureSet
from ..features.spectrum import BandSpectrum

_MOST_PATTERNS = 8
# Two patterns are one source above either cosine: once whitened, or as they are drawn.
_SAME_WHITENED, _SAME_DRAWN = 0.7, 0.98
_CHUNK_NUMBERS = 2**21


def find_patterns(features: FeatureSet, weights: Tensor) -> Tensor:
    """Turn ``(n_classes, n_features)`` weights into ``(n_patterns, n_channels)`` forward patterns.

    Every part and class offers its sources, and one that several offer is kept once.
    """
    blocks = zip(features.kinds, features.split(weights - weights.mean(0)), strict=True)
    found = [kind.find_sources(block) for kind, block in blocks]
    patterns, strengths = (torch.cat(pieces) for pieces in zip(*found, strict=True))
    patterns = normalize(patterns, eps=1e-30)
    whitened = normalize(patterns @ features.whitener(None).T)
    same = (whitened @ whitened.T).abs() > _SAME_WHITENED
    same |= (patterns @ patterns.T).abs() > _SAME_DRAWN
    kept: list[int] = []
    for row in strengths.argsort(descending=True, stable=True).tolist():
        if not same[row, kept].any() and len(kept) < min(_MOST_PATTERNS, features.n_channels):
            kept.append(row)
    patterns, strengths = patterns[kept], strengths[kept].clamp_min(1e-30)
    # A source's sign is arbitrary, so each pattern's peak is made positive.
    peaks = patterns.gather(1, patterns.abs().argmax(1, keepdim=True))
    return patterns * peaks.sign() * (strengths / strengths[0])[:, None]


def measure_swaps(
    features: FeatureSet,
    weights: Tensor,
    spectra: Tensor,
    mask: Tensor,
    labels: Tensor,
    edges: Tensor,
    n_windows: int,
) -> Tensor:
    """Measure how far the log odds fall when a band or window comes from another class's trial.

    Parameters
    ----------
    features : FeatureSet
    weights : Tensor, shape (n_classes, n_features)
    spectra : Tensor, shape (n_epochs, n_channels, n_freqs)
    mask : Tensor, shape (n_epochs, n_channels)
    labels : Tensor of int, shape (n_epochs,)
    edges : Tensor, shape (n_bands - 1,)
        Between the bands, in Hz.
    n_windows : int

    Returns
    -------
    costs : Tensor, shape (n_bands + n_windows,)
    """
    others = _pair(labels)
    mask = mask * mask[others]
    usable = torch.where(mask.any(1))[0]
    if not len(usable):
        raise ValueError("The trials of different classes have no channel in common.")
    costs = []
    for rows in usable.split(max(1, _CHUNK_NUMBERS // weights.shape[1])):
        own, gaps = spectra[rows], None if mask[rows].all() else mask[rows]
        direction = weights[labels[rows]] - weights[labels[others[rows]]]
        changes = _divide(features.spectrum, spectra[others[rows]] - own, edges, n_windows)
        odds = [
            (features(features.summarise(own + change), gaps) * direction).sum(1)
            for change in chain([torch.zeros(())], changes)
        ]
        costs.append(odds[0] - torch.stack(odds[1:]))
    balance = 1 / labels[usable].bincount()[labels[usable]]
    return torch.cat(costs, 1) @ (balance / balance.sum())


def _pair(labels: Tensor) -> Tensor:
    """Give each trial's next one of another class, which shares most of its drift."""
    places = torch.arange(len(labels))
    ahead = (places - places[:, None]) % len(labels)
    return (ahead + len(labels) * (labels == labels[:, None])).argmin(1)


def _divide(
    spectrum: BandSpectrum, values: Tensor, edges: Tensor, n_windows: int
) -> Iterator[Tensor]:
    """Yield each band's part of ``(..., n_freqs)`` coefficients, then each window's."""
    band = torch.bucketize(spectrum.freqs, edges, right=True)
    for number in range(len(edges) + 1):
        yield values * (band == number)
    signal = torch.fft.irfft(pad(values, (spectrum.bins.start, 0)), spectrum.n_times)
    window = torch.arange(spectrum.n_times) * n_windows // spectrum.n_times
    for number in range(n_windows):
        yield torch.fft.rfft(signal * (window == number))[..., spectrum.bins]
