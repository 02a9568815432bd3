"""The convolutional network that each of TriRouter's paths trains, unless it is given another."""

import torch
from torch import Tensor, nn

from .convolutions import (
    LogPower,
    MatchedFilters,
    TemporalConvolution,
    as_complex,
    find_coverage,
    spatial_filters,
)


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
    GAMMA = 1.0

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
        self.power = LogPower(n_steps, reach=1)
        self.norm = nn.BatchNorm1d(n_paths * n_sources * n_steps, momentum=0.2, affine=False)
        self.dropout = nn.Dropout(dropout)
        self.profile = nn.Parameter(torch.ones(n_paths, 1, n_steps))
        self.locked = MatchedFilters(n_paths, n_locked, len(freqs), n_steps, n_classes)

    def forward(self, whitened: Tensor, projector: Tensor | None, aware: Tensor) -> Tensor:
        """Map ``(batch, n_paths or 1, n_channels, 2 * n_freqs)`` to (batch, n_paths, n_outputs)."""
        sources, locked = as_complex(self.spatial @ whitened).split(self.sizes, 2)
        course = self.power(self.temporal(sources))
        if projector is not None:
            filters = self.spatial[:, : self.sizes[0]]
            coverage = find_coverage(filters.flatten(0, 1), projector).unflatten(
                1, filters.shape[:2]
            )
            coverage = coverage[..., None] ** aware[:, None, None]
            course = course - coverage.log()
        course = self.dropout(self.norm(course.flatten(1))).view_as(course)
        if projector is not None:
            course = course * coverage**self.GAMMA
        return torch.cat([(course * self.profile).mean(-1) * self._SCALE, self.locked(locked)], -1)
