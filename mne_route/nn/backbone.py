"""The convolutional network that each of TriRouter's paths trains, unless it is given another."""

import torch
from torch import Tensor, nn

from .convolutions import (
    MatchedFilters,
    TemporalConvolution,
    as_complex,
    find_coverage,
    spatial_filters,
)
from .pooling import PowerCourse, Profile


class ShallowBackbone(nn.Module):
    """Spatial and temporal convolution, log power, and a learned profile over time.

    The paths' copies share no weight, and run as one grouped computation.

    Parameters
    ----------
    freqs : Tensor, shape (n_freqs,)
    n_channels, n_paths, n_classes : int
    n_sources : int
        Spatial filters, each with a kernel of its own.
    n_locked : int
        Spatial filters for phase-locked responses.
    n_steps : int
        Parts of the trial in which power is pooled.
    kernel_seconds, dropout : float
    """

    # Keeps the first steps of training from saturating the scores.
    _SCALE = 0.5

    def __init__(
        self,
        freqs: Tensor,
        n_channels: int,
        n_paths: int,
        n_classes: int,
        *,
        n_sources: int,
        n_locked: int,
        n_steps: int,
        kernel_seconds: float,
        dropout: float,
    ) -> None:
        super().__init__()
        self.sizes, self.n_outputs = [n_sources, n_locked], n_sources + n_classes
        self.spatial = spatial_filters(n_paths, n_sources + n_locked, n_channels)
        lags = (-kernel_seconds / 2, kernel_seconds / 2)
        self.temporal = TemporalConvolution(freqs, (n_paths, n_sources), lags)
        self.power = PowerCourse(n_paths * n_sources, n_steps, True, dropout)
        self.profile = Profile(n_paths, 1, n_steps)
        self.locked = MatchedFilters(n_paths, n_locked, len(freqs), n_steps, n_classes)

    def forward(self, whitened: Tensor, projector: Tensor | None, told: Tensor) -> Tensor:
        """Give each path's features.

        Parameters
        ----------
        whitened : Tensor, shape (batch, n_paths or 1, n_channels, 2 * n_freqs)
        projector : Tensor, shape (batch, n_channels, n_channels) | None
        told : Tensor, shape (n_paths, 1, 1)
            1 for a path that is told what is missing, 0 for one that takes trials as complete.

        Returns
        -------
        features : Tensor, shape (batch, n_paths, n_outputs)
        """
        sources, locked = as_complex(self.spatial @ whitened).split(self.sizes, 2)
        coverage = None
        if projector is not None:
            coverage = find_coverage(self.spatial[:, : self.sizes[0]].flatten(0, 1), projector)
            coverage = 1 + told * (coverage.unflatten(1, (-1, self.sizes[0])) - 1)
        power = self.profile(self.power(self.temporal(sources), coverage))
        return torch.cat([power * self._SCALE, self.locked(locked)], -1)
