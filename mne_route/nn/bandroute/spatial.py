"""Spatial filters, estimated from each piece and steered by the network's first estimate."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ...features.linalg import invert_by_products
from .frames import N_BANDS, N_SLOW, Frames
from .layers import channel_mean

# Diagonal loading bounds the condition number, and with it the steps that the inverse needs.
_MIN_LOADING = 2e-3
_TINY = 1e-6


def _identity(matrix: Tensor) -> Tensor:
    return torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def _diagonal(matrix: Tensor) -> Tensor:
    return (matrix * _identity(matrix)).sum(-1, keepdim=True)


def _load(covariance: Tensor, loading: Tensor) -> Tensor:
    return (loading + _MIN_LOADING * _diagonal(covariance) + _TINY) * _identity(covariance)


def loaded_inverse(covariance: Tensor, loading: Tensor) -> Tensor:
    """Invert ``(..., n, n)`` covariances, with ``loading`` and a little more on the diagonal."""
    loaded = covariance + _load(covariance, loading)
    if torch.compiler.is_exporting():
        return invert_by_products(loaded.double(), _MIN_LOADING / 2).to(loaded.dtype)
    scale = _diagonal(loaded).rsqrt()
    scale = scale * scale.mT
    return torch.linalg.inv_ex(loaded * scale)[0] * scale


def by_channel(coefs: Tensor) -> Tensor:
    """Lay each channel's frames end to end."""
    return coefs.transpose(1, 2).flatten(2)


def by_frame(rows: Tensor, n_frames: int) -> Tensor:
    """Undo :func:`by_channel`."""
    return rows.unflatten(2, (n_frames, -1)).transpose(1, 2)


def _borrow(covariances: Tensor, logits: Tensor) -> Tensor:
    """Blend the bands' spatial patterns, each band keeping its own power."""
    power = _diagonal(covariances).sum((-2, -1))[..., None] + _TINY
    blend = logits.unflatten(-1, (N_BANDS, N_BANDS)).softmax(-1) * power / power.mT
    return (blend @ covariances.flatten(2)).view_as(covariances)


class SpatialFilter(nn.Module):
    """Refit the eyes' topographies, then build a multichannel Wiener filter for each band.

    The conditioner chooses which moments are calm enough to show the brain's covariance, how much
    each band borrows from the others, and how strongly to regularise.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sizes = [N_BANDS**2, N_BANDS**2, N_BANDS, N_BANDS, 1]
        self.calm = nn.Linear(width, N_BANDS)
        self.summary = nn.Linear(width, width // 2)
        self.settings = nn.Linear(width // 2, sum(self.sizes))
        own_band = 2 * torch.eye(N_BANDS).flatten()
        start = [own_band, own_band, torch.zeros(N_BANDS), torch.full((N_BANDS + 1,), -2.5)]
        with torch.no_grad():
            self.settings.weight.zero_()
            self.settings.bias.copy_(torch.cat(start))

    def forward(
        self, coefs: Tensor, coarse: Tensor, context: Tensor, present: Tensor, frames: Frames
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Estimate the artifact in three ways.

        Returns
        -------
        refitted : Tensor, shape (batch, n_frames, n_channels, N_SLOW)
            The part of the slow bands that the coarse estimate's main sources explain.
        once, twice : Tensor, shape (batch, n_frames, n_channels, n_coefs)
            The Wiener filter applied once and, for a sharper cut, twice.
        """
        cap = channel_mean(context, present)
        calm = self.calm(cap).softmax(1)
        settings = self.settings(silu(self.summary(cap)).mean((1, 2)))
        brain_blend, artifact_blend, level, loading, ridge = settings.split(self.sizes, -1)
        n_frames = coefs.shape[1]
        # Whitening the spectrum gives every bin its say, where 1/f would leave it to a few.
        power = frames.mean_power((coefs - coarse).detach())
        whiten = (channel_mean(power, present) + 1e-4).rsqrt() @ frames.group_to_coefs
        slow = (..., slice(N_SLOW))
        refitted = self._refit(coefs[slow], coarse[slow], whiten[slow], ridge.sigmoid())
        artifact = torch.cat([refitted, coarse[..., N_SLOW:]], -1)
        calm = (calm + _TINY).sqrt() @ frames.band_to_coefs
        brain = self._covariances((coefs - artifact) * (whiten * calm), frames)
        brain = _borrow(brain, brain_blend)
        noise = self._covariances(artifact * (whiten / n_frames**0.5), frames)
        noise = _borrow(noise, artifact_blend) * level.clamp(-6, 6).exp()[..., None, None]
        loading = loading.sigmoid()[..., None, None] * _diagonal(brain)
        total = brain + noise
        # This equals noise @ inverse, in which a large artifact would magnify the rounding.
        filters = _identity(total) - (brain + _load(total, loading)) @ loaded_inverse(
            total, loading
        )
        once, twice = [], []
        for matrix, band in zip(filters.unbind(1), coefs.split(frames.band_sizes, -1), strict=True):
            filtered = matrix @ by_channel(band)
            once.append(by_frame(filtered, n_frames))
            twice.append(by_frame(matrix @ filtered, n_frames))
        return refitted, torch.cat(once, -1), torch.cat(twice, -1)

    @staticmethod
    def _refit(coefs: Tensor, coarse: Tensor, whiten: Tensor, ridge: Tensor) -> Tensor:
        data, sources = by_channel(coefs * whiten), by_channel(coarse * whiten)
        covariance = sources @ sources.mT
        loading = ridge[..., None] * _diagonal(covariance).sum(1, keepdim=True) + 0.1
        regression = data @ sources.mT @ loaded_inverse(covariance, loading)
        return by_frame(regression @ by_channel(coarse), coefs.shape[1])

    @staticmethod
    def _covariances(coefs: Tensor, frames: Frames) -> Tensor:
        bands = [by_channel(band) for band in coefs.split(frames.band_sizes, -1)]
        return torch.stack([band @ band.mT for band in bands], 1)
