"""Training trials as statistics, from which features under any mask are cheap."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch
from sklearn.model_selection import GroupKFold, StratifiedKFold
from torch import Tensor

from ..nn.front_end import FrontEnd

_MOST_FOLDS = 5
# Added to each class's count: in a short calibration, imbalance is mostly luck.
_PRIOR_TRIALS = 10
_CHANNELS_A_SHARER = 40
# A reference from n trials keeps this many trials' worth of the one before it.
_INERTIA_TRIALS = 2
_CHUNK_SAMPLES, _REFERENCE_NUMBERS = 2**19, 2**24


def to_chunks(data: np.ndarray) -> Iterator[tuple[slice, Tensor]]:
    """Yield ``(n_epochs, n_channels, n_times)`` data in single precision, in chunks."""
    n_channels, n_times = data.shape[1:]
    step = max(1, _CHUNK_SAMPLES // (n_channels * n_times))
    step = min(step, max(8, _CHUNK_SAMPLES // (4 * n_channels**2)))
    for start in range(0, len(data), step):
        part = data[start : start + step]
        # Offsets go first, since single precision cannot hold them and the signal too.
        level = np.subtract(part, part[..., :1], out=np.empty(part.shape, np.float32))
        yield slice(start, start + step), torch.from_numpy(level)


def take_spectra(front_end: FrontEnd, data: np.ndarray) -> Tensor:
    """Give the band's coefficients, shape (n_epochs, n_channels, n_freqs)."""
    return torch.cat([front_end.spectrum(x) for _, x in to_chunks(data)])


def summarise(front_end: FrontEnd, spectra: Tensor) -> list[Tensor]:
    """Run :meth:`FrontEnd.summarise` in chunks."""
    shapes = [statistic.shape[1:] for statistic in front_end.summarise(spectra[:1])]
    statistics = [torch.empty(len(spectra), *shape) for shape in shapes]
    for rows in torch.arange(len(spectra)).split(max(1, _CHUNK_SAMPLES // 8 // spectra[0].numel())):
        for whole, part in zip(statistics, front_end.summarise(spectra[rows]), strict=True):
            whole[rows] = part
    return statistics


def choose_reference_trials(front_end: FrontEnd, mask: Tensor, rows: Tensor) -> Tensor:
    """Thin ``rows`` to as many as a reference needs, keeping every channel represented."""
    most = max(128, _REFERENCE_NUMBERS // max(1, sum(front_end.view_sizes)))
    spread = torch.linspace(0, len(rows) - 1, min(len(rows), most)).round().long()
    return rows[torch.cat([spread, mask[rows].argmax(0)]).unique()]


def inertia(n_trials: int) -> float:
    """Give the share that a reference from so many trials keeps of the one before it."""
    return _INERTIA_TRIALS / (_INERTIA_TRIALS + n_trials)


class TrainingSet:
    """Labelled trials, their folds, and a reference for each group. Sets the pooled reference.

    Parameters
    ----------
    front_end : FrontEnd
    crops : sequence of Tensor, each (n_epochs, n_channels, n_freqs)
        The trials' spectra, once for each shift in time.
    mask : ndarray of bool, shape (n_epochs, n_channels)
    labels : ndarray of int, shape (n_epochs,)
    groups : ndarray of int, shape (n_epochs,)
    generator : torch.Generator
    single : bool
        Train one member only, which leaves out one small fold.

    Attributes
    ----------
    fold : Tensor, shape (n_epochs,)
        The member that does not train on each trial.
    membership : Tensor, shape (n_members, n_epochs)
        1 where a member trains on a trial. The last member trains on all.
    held_out : Tensor, shape (n_held_out,)
        The trials that some member leaves out.
    balance : Tensor, shape (n_epochs,)
        Weights, with mean 1, under which the classes count the same.
    features, power : Tensor
        The front end's output for the trials as recorded, averaged over the crops.
    """

    def __init__(
        self,
        front_end: FrontEnd,
        crops: Sequence[Tensor],
        mask: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        generator: torch.Generator,
        single: bool,
    ) -> None:
        self.generator, self.n_crops = generator, len(crops)
        self.mask, self.labels = torch.tensor(mask).float(), torch.tensor(labels)
        self.spectra = torch.cat(list(crops))
        self.statistics = summarise(front_end, self.spectra)
        counts = self.labels.bincount()
        self.n_classes, self.n_groups = len(counts), int(groups.max()) + 1
        self.log_prior = (counts + _PRIOR_TRIALS).log().log_softmax(0)
        self.balance = (len(labels) / self.n_classes / counts)[self.labels]
        self.fold = _assign_folds(labels, groups, _MOST_FOLDS if single else 2)
        self.membership = (self.fold != torch.arange(int(self.fold.max()) + 2)[:, None]).float()
        if single:
            self.membership = self.membership[:1]
        self.held_out = torch.where(self.membership.amin(0) == 0)[0]
        self._align(front_end, torch.tensor(groups))
        self.features = torch.zeros(len(self), sum(front_end.view_sizes))
        self.power = torch.zeros(len(self), *front_end.mean_power.shape)
        for rows in self.split(torch.arange(len(self))):
            for crop in range(self.n_crops):
                features, power = self.encode(rows + crop * len(self), self.mask[rows])
                self.features[rows] += features / self.n_crops
                self.power[rows] += power / self.n_crops

    def __len__(self) -> int:
        return len(self.labels)

    def split(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Cut ``rows`` into chunks whose features stay small."""
        return rows.split(max(8, min(256, _CHUNK_SAMPLES // max(1, self.features.shape[1]))))

    def shuffle(self, n_batches: int, rows: Tensor | None = None) -> tuple[Tensor, ...]:
        """Deal all the trials, or ``rows``, into batches of nearly equal size."""
        rows = torch.arange(len(self)) if rows is None else rows
        return rows[torch.randperm(len(rows), generator=self.generator)].tensor_split(n_batches)

    def draw_crops(self, rows: Tensor) -> Tensor:
        """Give, for each trial, the row in ``spectra`` of one of its crops."""
        return rows + len(self) * torch.randint(self.n_crops, rows.shape, generator=self.generator)

    def draw_masks(self, rows: Tensor, rate: float | None = None) -> Tensor:
        """Drop channels at random, at ``rate`` or at a uniformly drawn one; one always stays."""
        present = self.mask[rows]
        # On dense caps the work for a mask outweighs that for a trial, so trials share draws.
        draw = torch.arange(len(rows)) // (1 + present.shape[1] // _CHANNELS_A_SHARER)
        n_channels, chance = (
            present.shape[1],
            torch.rand(len(rows), 1, generator=self.generator)[draw],
        )
        # Rounding at random makes the mean rate exact even on three channels.
        n_missing = chance * n_channels if rate is None else rate * n_channels + chance
        n_kept = (n_channels - n_missing.floor()).clamp_min(1)
        order = torch.rand(present.shape, generator=self.generator)[draw] - present
        return present * (order.argsort(1).argsort(1) < n_kept)

    def _by_group(self, rows: Tensor) -> Iterator[tuple[FrontEnd, Tensor]]:
        """Yield each reference in use with a mark on its ``rows``."""
        reference = self._reference_of[rows % len(self)]
        for number in reference.unique().tolist():
            yield self._references[number], reference == number

    def encode(self, rows: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Run the front end on rows of ``spectra``, each against its group's reference."""
        features = torch.empty(len(rows), self.features.shape[1])
        power = torch.empty(len(rows), *self.power.shape[1:])
        for front_end, chosen in self._by_group(rows):
            statistics = [statistic[rows[chosen]] for statistic in self.statistics]
            gaps = None if mask[chosen].all() else mask[chosen]
            features[chosen], power[chosen] = front_end(statistics, gaps)
        return features, power

    def whiten(self, rows: Tensor, mask: Tensor) -> Tensor:
        """Run :meth:`FrontEnd.whiten` on rows of ``spectra``, against their groups' references."""
        whitened = torch.empty(len(rows), self.spectra.shape[1], 2 * self.spectra.shape[2])
        for front_end, chosen in self._by_group(rows):
            whitened[chosen] = front_end.whiten(self.spectra[rows[chosen]], mask[chosen])
        return whitened

    def move_centre(self, shift: Tensor) -> None:
        """Subtract ``shift``, shape (n_features,), from all features, now and in prediction."""
        self.features -= shift
        for front_end in self._references:
            for views, part in zip(front_end.views, front_end.split_blocks(shift), strict=True):
                views.centre += part

    def _align(self, pooled: FrontEnd, groups: Tensor) -> None:
        def recentre(front_end: FrontEnd, rows: Tensor, kept: float) -> None:
            rows = choose_reference_trials(front_end, self.mask, rows)
            weights = 1 / self.labels[rows].bincount()[self.labels[rows]]
            # Taking the crops in turn gives each shift its share.
            crops = rows + len(self) * (torch.arange(len(rows)) % self.n_crops)
            front_end.recentre([s[crops] for s in self.statistics], self.mask[rows], weights, kept)

        recentre(pooled, torch.arange(len(self)), 0.0)
        self._references, self._reference_of = [pooled], torch.zeros(len(self), dtype=torch.long)
        for group in groups.unique():
            rows = torch.where(groups == group)[0]
            # Centring a group that lacks a class would remove the difference that is to be learnt.
            if len(rows) < len(self) and len(self.labels[rows].unique()) == self.n_classes:
                self._reference_of[rows] = len(self._references)
                self._references.append(deepcopy(pooled))
                recentre(self._references[-1], rows, inertia(len(rows)))


def _assign_folds(labels: np.ndarray, groups: np.ndarray, n_parts: int) -> Tensor:
    # Few, unshuffled parts: EEG drifts, so validating on neighbours breeds overconfidence.
    if groups.max() > 0:
        splits = GroupKFold(min(_MOST_FOLDS, groups.max() + 1)).split(labels, labels, groups)
    else:
        splits = StratifiedKFold(min(n_parts, np.bincount(labels).min())).split(labels, labels)
    fold = np.empty(len(labels), int)
    for number, (_, held_out) in enumerate(splits):
        fold[held_out] = number
    return torch.tensor(fold)
