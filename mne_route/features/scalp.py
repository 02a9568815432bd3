"""What the electrodes' places say about the weights, before any label is seen."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..gate import Header
from ..gate.positions import find_positions
from .spectrum import count_chunk_trials

_HEAD_CENTRE = np.array([0.0, 0.015, 0.04])
# In head radii. The skull blurs away finer detail, and a whitened source reaches little farther.
_BLUR, _REACH = 0.14, 0.6
# The prior variance falls towards the cap's rim, where the muscles and the eyes are.
_LEAST, _AT_EQUATOR = 0.1, 0.3


@dataclass(frozen=True)
class Scalp:
    """A prior on the weights of a whitened covariance: smooth, local, and away from the rim.

    Attributes
    ----------
    blur : Tensor, shape (n_channels, n_channels)
        Averages each channel with its neighbours.
    variance : Tensor, shape (n_channels, n_channels)
        The prior variance of the weight on each pair of channels.
    """

    blur: Tensor
    variance: Tensor

    @classmethod
    def from_header(cls, header: Header) -> Scalp | None:
        """Place the channels; None if most have neither a position nor a standard name."""
        offsets = find_positions(header.ch_names, header.positions) - _HEAD_CENTRE
        placed = np.isfinite(offsets[:, 0]) & (np.array(header.ch_types) == "eeg")
        if 2 * placed.sum() <= len(placed):
            return None
        points = offsets[placed] / np.linalg.norm(offsets[placed], axis=1, keepdims=True)
        closeness, among = points @ points.T - 1, np.ix_(placed, placed)
        height = np.sqrt(np.clip(points[:, 2] + _AT_EQUATOR, _LEAST, 1))
        pairs = np.exp(closeness / _REACH**2) * np.outer(height, height)
        # A channel without a place has no neighbours, and is as likely to matter as any.
        variance = np.full((len(placed), len(placed)), pairs.mean())
        np.fill_diagonal(variance, pairs.diagonal().mean())
        blur = np.eye(len(placed))
        variance[among], blur[among] = pairs, np.exp(closeness / _BLUR**2)
        # Products of tiny numbers would be denormal, which is slow.
        blur[blur < 1e-4] = 0
        blur /= np.sqrt(np.outer(blur.sum(1), blur.sum(1)))
        return cls(torch.tensor(blur).float(), torch.tensor(variance).float())

    def apply(self, matrices: Tensor) -> Tensor:
        """Multiply symmetric ``(batch, ..., n, n)`` matrices by the prior's covariance.

        ``n`` is a multiple of the number of channels, which repeat for each sub-band.
        """
        n_stacked = matrices.shape[-1] // len(self.blur)
        blur = torch.block_diag(*[self.blur] * n_stacked)
        variance = self.variance.repeat(n_stacked, n_stacked)
        result, step = torch.empty(matrices.shape), count_chunk_trials(matrices[0].numel())
        for part, place in zip(matrices.split(step), result.split(step), strict=True):
            place.copy_(((((part @ blur).mT @ blur) * variance) @ blur).mT @ blur)
        return result
