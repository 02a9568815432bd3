"""Find the eyes' activity from where it lies on the head."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .fields import N_FIELDS, N_OCULAR
from .frames import N_GROUPS, N_SLOW
from .layers import FrameConv, channel_mean, log_power
from .products import Dense
from .spatial import by_channel, by_frame, loaded_inverse

_N_BINS = N_SLOW // 2
_N_SOURCES = N_OCULAR + N_FIELDS
# Neighbours on a dense cap share their noise, so more channels than this add no certainty.
_INDEPENDENT_CHANNELS = 20
# A blink makes a channel ten times its neighbours' size; far beyond that lies a fault.
_LARGEST_SIZE = 20


def _bin_power(coefs: Tensor) -> Tensor:
    squares = coefs * coefs
    return squares[..., ::2] + squares[..., 1::2]


class _TimeBlock(nn.Module):
    """A gated convolution along the frames, which also sees the piece as a whole."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.conv = FrameConv(width, 2 * width, dilation)
        self.whole = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm(tokens)
        gate, value = self.conv(normal).chunk(2, -1)
        return tokens + self.out(silu(gate + self.whole(normal.mean(1, keepdim=True))) * value)


class EyeFinder(nn.Module):
    """Fit the slow bands with the eyes' fields, alone and beside the brain's, and judge the fits.

    The judging is done once for the whole cap, so it can be wide at little cost.
    """

    def __init__(self, width: int, eye_width: int) -> None:
        super().__init__()
        self.trust = nn.Linear(width, 1)
        self.log_ridge = nn.Parameter(torch.full((_N_SOURCES,), -2.0))
        n_fitted = _N_SOURCES * (N_SLOW + _N_BINS) + 3 * _N_BINS
        self.embed = Dense(n_fitted + N_GROUPS + N_SLOW + 2 * width, eye_width)
        self.blocks = nn.Sequential(*(_TimeBlock(eye_width, step) for step in (1, 2, 4, 1)))
        self.gains = nn.Linear(eye_width, 2 * N_OCULAR * _N_BINS)

    def forward(
        self,
        slow: Tensor,
        size: Tensor,
        fields: Tensor,
        seen: Tensor,
        context: Tensor,
        present: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Estimate what each channel records of the eyes.

        Parameters
        ----------
        slow : Tensor, shape (batch, n_frames, n_channels, N_SLOW)
            In units of each channel's own scale.
        size : Tensor, shape (batch, 1, n_channels, 1)
            That scale over the cap's typical one.
        fields : Tensor, shape (batch, n_channels, N_FIELDS)
        seen, context : Tensor, shape (batch, n_frames, n_channels, n_features)
            The network's input, and what it has made of it so far.
        present : Tensor, shape (batch, 1, n_channels, 1)

        Returns
        -------
        ocular : Tensor, shape (batch, n_frames, n_channels, N_SLOW)
            Zero in a channel with no place.
        summary : Tensor, shape (batch, n_frames, 1, eye_width)
        weight : Tensor, shape (batch, n_channels, 1)
            How far each channel is trusted.
        """
        n_frames = slow.shape[1]
        trust = self.trust(context.mean(1, keepdim=True)).sigmoid() * present
        weight = (trust / (1 + (size.clamp_max(1e4) / _LARGEST_SIZE) ** 6))[:, 0]
        weight = weight / (weight.sum(1, keepdim=True) / _INDEPENDENT_CHANNELS).clamp_min(1)
        gram = fields.mT @ (fields * weight)
        seen_by_fields = (fields * (weight * size[:, 0])).mT @ by_channel(slow)
        share = (weight * size[:, 0] ** 2).mT[:, None]
        total = share @ _bin_power(slow)
        sources, left = [], [total]
        for ridge in self.log_ridge.exp()[:, None].split([N_OCULAR, N_FIELDS]):
            part = slice(len(ridge))
            fit = loaded_inverse(gram[:, part, part], ridge) @ seen_by_fields[:, part]
            explained = by_frame(fit * seen_by_fields[:, part], n_frames).sum(2, keepdim=True)
            left.append((total - explained[..., ::2] - explained[..., 1::2]).clamp_min(0))
            sources.append(by_frame(fit, n_frames))
        fits = torch.cat(sources, 2)
        powers = torch.cat(left, 2) / (weight.sum(1)[:, None, None] + 1e-3)
        # One factor for a frame's sources keeps their proportions, which tell eye from brain.
        shapes = fits * (4 + powers[:, :, :1].sum(-1, keepdim=True)) ** -0.4
        loudness = log_power(torch.cat([_bin_power(fits), powers], 2) + 1e-3)
        features = [
            shapes.flatten(2)[:, :, None],
            loudness.flatten(2)[:, :, None],
            channel_mean(seen, present),
            channel_mean(context, present),
            (context + 1e4 * (present - 1)).amax(2, keepdim=True),
        ]
        summary = self.blocks(self.embed(torch.cat(features, -1)))
        gains = self.gains(summary).view(-1, n_frames, 2 * N_OCULAR, _N_BINS).sigmoid()
        kept = fits[:, :, : 2 * N_OCULAR] * gains.repeat_interleave(2, -1)
        eyes = kept[:, :, :N_OCULAR] + kept[:, :, N_OCULAR:]
        ocular = by_frame(fields[..., :N_OCULAR] @ by_channel(eyes), n_frames) / size.clamp_min(
            1e-3
        )
        # No channel records much more of the eyes than it records in all.
        drawn, held = (part.square().mean((1, 3), keepdim=True) for part in (ocular, slow))
        return ocular * (1 + drawn / (2 * held + 1e-6)).rsqrt(), summary, weight
