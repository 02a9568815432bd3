"""Sums over the labelled trials so far, from which a linear model can learn more.

They hold each class's mean and the few directions in which trials vary most, but no trial. With
fewer trials than features, a ridge needs little else.
"""

import torch
from torch import Tensor, nn

from ..features.feature_set import FeatureSet

_N_DIRECTIONS = 9
# In units of one trial's variance.
_RIDGE = 1.0


class Sums(nn.Module):
    """Class means and scatter of the features.

    Parameters
    ----------
    n_classes : int
    sizes : list of int
        Each part's number of features.
    is_known : bool
        False for files of format 1, which hold none of this.
    is_linear : bool
        Without a linear model, the scatter is not needed.

    Attributes
    ----------
    counts : Tensor, shape (n_classes,)
    means : Tensor, shape (n_classes, n_features)
    scatter : Tensor, shape (n_directions, n_features)
        Rows whose outer products sum to the leading part of the scaled scatter within classes.
    part_scales : Tensor, shape (n_parts,)
        They give each part its prior share of a trial's unit variance.
    doubt, unsettled, precision : Tensor, shape ()
        What ``partial_fit`` carries from call to call: the recent trials' doubt, how many more
        the reference is to follow, and how well the logits' scale is known.
    """

    counts: Tensor
    means: Tensor
    scatter: Tensor
    part_scales: Tensor
    doubt: Tensor
    unsettled: Tensor
    precision: Tensor

    def __init__(self, n_classes: int, sizes: list[int], is_known: bool, is_linear: bool) -> None:
        super().__init__()
        self.sizes = sizes
        shapes = {
            "counts": (n_classes,),
            "means": (n_classes, sum(sizes)),
            "scatter": (_N_DIRECTIONS * (is_known and is_linear), sum(sizes)),
            "part_scales": (len(sizes),),
        } | dict.fromkeys(["doubt", "unsettled", "precision"], ())
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape), persistent=is_known)

    @property
    def scales(self) -> Tensor:
        """Each feature's scale, shape (n_features,)."""
        return self.part_scales.repeat_interleave(torch.tensor(self.sizes))

    def add(self, encoded: Tensor, labels: Tensor, weights: Tensor) -> None:
        """Take ``(n_epochs, n_features)`` features, with their labels and weights."""
        members = torch.eye(len(self.counts))[labels].T * weights
        counts = members.sum(1)
        means = members @ encoded / counts.clamp_min(1e-12)[:, None]
        share = counts / (counts + self.counts).clamp_min(1e-12)
        if len(self.scatter):
            within = (encoded - means[labels]) * weights.sqrt()[:, None]
            between = (means - self.means) * (share * self.counts).sqrt()[:, None]
            rows = torch.cat([self.scatter, torch.cat([within, between]) * self.scales])
            mixtures = torch.linalg.eigh((rows @ rows.T).double())[1][:, -len(self.scatter) :]
            self.scatter.copy_(mixtures.T.float() @ rows)
        self.means.lerp_(means, share[:, None])
        self.counts += counts

    def solve(self, features: FeatureSet) -> Tensor:
        """Give a ridge's weights, shape (n_classes, n_features), of unit :meth:`length`."""
        scales, variances = self.scales, self.scatter.square().sum(1)
        weights = (self.means - self.means.mean(0)) * scales
        # The directions that were dropped vary about half as much as the last that was kept.
        damping = 1 - (_RIDGE + variances.min() / 2) / (_RIDGE + variances)
        weights -= weights @ self.scatter.T * (damping / variances.clamp_min(1e-9)) @ self.scatter
        blocks = zip(features.kinds, features.split(weights * scales), strict=True)
        weights = torch.cat([kind.sharpen(block).flatten(-3) for kind, block in blocks], -1)
        return weights / self.length(weights)

    def length(self, weights: Tensor) -> Tensor:
        """Give the norm of weights, as they apply to the scaled features."""
        return (weights / self.scales.clamp_min(1e-12)).norm().clamp_min(1e-12)

    def find_centre(self) -> Tensor:
        """Give the point at which no class is favoured, shape (n_features,).

        It lies midway between the classes, as far as their means differ by more than chance. A rare
        class's mean is mostly chance, which leaves the mean of all trials.
        """
        midpoint, mean = self.means.mean(0), self.counts @ self.means / self.counts.sum()
        apart = ((self.means - midpoint) * self.scales).square().sum().clamp_min(1e-12)
        chance = (1 - 1 / len(self.counts)) * (1 / self.counts).sum()
        share = (1 - chance / apart).clamp(0, 1)
        # Sharpened weights heed chance less than the means do.
        return mean.lerp(midpoint, 2 * share / (1 + share))
