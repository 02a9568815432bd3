"""Give each person or day a reference of their own, so that their trials can be pooled."""

from collections.abc import Iterator
from copy import deepcopy

import torch
from torch import Tensor

from ..features.feature_set import FeatureSet
from ..features.spectrum import count_chunk_trials

# A reference from n trials keeps this many trials' worth of the one before it.
_INERTIA_TRIALS = 2
_REFERENCE_NUMBERS = 2**24


def choose_reference_trials(features: FeatureSet, mask: Tensor, rows: Tensor) -> Tensor:
    """Thin ``rows`` to as many as a reference needs, keeping every channel represented."""
    most = max(128, _REFERENCE_NUMBERS // max(1, sum(features.sizes)))
    spread = torch.linspace(0, len(rows) - 1, min(len(rows), most)).round().long()
    return rows[torch.cat([spread, mask[rows].argmax(0)]).unique()]


def inertia(n_trials: int) -> float:
    """Give the share that a reference from so many trials keeps of the one before it."""
    return _INERTIA_TRIALS / (_INERTIA_TRIALS + n_trials)


class AlignedTrials:
    """Training trials as statistics, from which features under any mask are cheap.

    Parameters
    ----------
    features : FeatureSet
        Its reference becomes that of all the trials.
    spectra : Tensor, shape (n_crops, n_epochs, n_channels, n_freqs)
        Once for each shift in time.
    mask : Tensor, shape (n_epochs, n_channels)
    labels, groups : Tensor of int, shape (n_epochs,)
    """

    def __init__(
        self, features: FeatureSet, spectra: Tensor, mask: Tensor, labels: Tensor, groups: Tensor
    ) -> None:
        self.features, self.spectra, self.mask = features, spectra, mask
        self.n_crops = len(spectra)
        statistics = features.summarise_many(spectra.flatten(0, 1))
        self._statistics = [statistic.unflatten(0, spectra.shape[:2]) for statistic in statistics]
        self._recentre(features, torch.arange(len(mask)), labels, 0.0)
        self._references, self._reference_of = [features], torch.zeros_like(labels)
        for group in groups.unique():
            rows = torch.where(groups == group)[0]
            # Centring a group that lacks a class would remove the difference that is to be learnt.
            if len(rows) < len(mask) and len(labels[rows].unique()) == labels.max() + 1:
                self._reference_of[rows] = len(self._references)
                self._references.append(deepcopy(features))
                self._recentre(self._references[-1], rows, labels, inertia(len(rows)))

    def encode(self, rows: Tensor, mask: Tensor, crop: int = 0) -> Tensor:
        """Give trials' features against their group's reference, shape (n_rows, n_features)."""
        encoded = torch.empty(len(rows), sum(self.features.sizes))
        for features, chosen in self._by_group(rows):
            statistics = [statistic[crop, rows[chosen]] for statistic in self._statistics]
            encoded[chosen] = features(statistics, None if mask[chosen].all() else mask[chosen])
        return encoded

    def encode_all(self) -> Tensor:
        """Give the features as recorded, averaged over the crops; (n_epochs, n_features)."""
        rows = torch.arange(len(self.mask))
        total = self.encode(rows, self.mask)
        for crop in range(1, self.n_crops):
            total += self.encode(rows, self.mask, crop)
        return total.div_(self.n_crops)

    def pooled_spectra(self) -> Tensor:
        """Give ``spectra`` with each group's channels remixed to the reference of all."""
        if len(self._references) == 1:
            return self.spectra
        colour = torch.linalg.inv(self.features.whitener(None))
        pooled = torch.empty_like(self.spectra)
        for features, rows in self._by_group(torch.arange(len(self.mask))):
            mask = self.mask[rows]
            remix = mask[..., None] * (colour @ features.whitener(None if mask.all() else mask))
            pooled[:, rows] = remix.to(pooled) @ self.spectra[:, rows]
        return pooled

    def move_centre(self, shift: Tensor) -> None:
        """Subtract ``shift``, shape (n_features,), from all features from now on."""
        for features in self._references:
            for kind, part in zip(features.kinds, features.split(shift), strict=True):
                kind.centre += part

    def _by_group(self, rows: Tensor) -> Iterator[tuple[FeatureSet, Tensor]]:
        """Yield each reference in use with places in ``rows``, in chunks that stay small."""
        reference = self._reference_of[rows]
        step = count_chunk_trials(sum(self.features.sizes))
        for number in reference.unique().tolist():
            for chosen in torch.where(reference == number)[0].split(step):
                yield self._references[number], chosen

    def _recentre(self, features: FeatureSet, rows: Tensor, labels: Tensor, kept: float) -> None:
        rows = choose_reference_trials(features, self.mask, rows)
        weights = 1 / labels[rows].bincount()[labels[rows]]
        # Taking the crops in turn gives each shift its share.
        crops = torch.arange(len(rows)) % self.n_crops
        statistics = [statistic[crops, rows] for statistic in self._statistics]
        features.recentre(self.spectra[crops, rows], statistics, self.mask[rows], weights, kept)
