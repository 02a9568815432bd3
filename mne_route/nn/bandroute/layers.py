"""Layers on tokens of shape ``(batch, n_frames, n_channels, width)``.

``present`` is ``(batch, 1, n_channels, 1)``, 1 for an observed channel. Every layer treats the
channels as a set, so none depends on their number or order.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, pad, silu

from .frames import N_BANDS
from .products import LARGE, Dense, project

POWER_FLOOR = 1e-5


def log_power(power: Tensor) -> Tensor:
    """Bring powers, in units of a channel's scale, into a range that suits a layer."""
    return (power + POWER_FLOOR).log().div_(3).add_(1)


def channel_mean(tokens: Tensor, present: Tensor) -> Tensor:
    """Average over the observed channels, keeping their axis."""
    share = present / present.sum(2, keepdim=True).clamp_min(1)
    return (tokens * share.to(tokens.dtype)).sum(2, keepdim=True)


class FrameConv(nn.Linear):
    """A convolution over three frames, ``dilation`` apart."""

    def __init__(self, n_in: int, n_out: int, dilation: int) -> None:
        super().__init__(3 * n_in, n_out)
        self.dilation = dilation

    def forward(self, tokens: Tensor) -> Tensor:
        """Convolve along axis 1."""
        # A convolution is slow to set up and to differentiate, and cuDNN plans for each shape.
        is_small = not torch.compiler.is_exporting() and tokens.numel() < LARGE
        if self.training or tokens.is_cuda or is_small:
            step, n_frames = self.dilation, tokens.shape[1]
            padded = pad(tokens, (0, 0) * (tokens.ndim - 2) + (step, step))
            taps = [padded[:, :n_frames], tokens, padded[:, 2 * step :]]
            return linear(torch.cat(taps, -1), self.weight, self.bias)
        # As a channels-last image, the tokens need no copy; this is twice as fast as a product.
        image = tokens.flatten(2, -2).permute(0, 3, 1, 2)
        kernel = self.weight.unflatten(1, (3, 1, -1)).permute(0, 3, 1, 2)
        image = conv2d(image, kernel, self.bias, 1, (self.dilation, 0), (self.dilation, 1))
        return image.permute(0, 2, 3, 1).unflatten(2, tokens.shape[2:-1])


class BandLinear(nn.Linear):
    """A linear layer that connects only features of the same band."""

    same_band: Tensor

    def __init__(self, band_of_input: np.ndarray, band_of_output: np.ndarray) -> None:
        super().__init__(len(band_of_input), len(band_of_output))
        same_band = torch.tensor(band_of_output[:, None] == band_of_input)
        self.register_buffer("same_band", same_band * N_BANDS**0.5, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """Map the last axis."""
        return project(features, self.weight * self.same_band, self.bias)


class ContextBlock(nn.Module):
    """A residual block that tells each token of its neighbours, its channel and the whole cap."""

    def __init__(self, width: int, cap_width: int, dilation: int) -> None:
        super().__init__()
        self.salience = nn.Linear(width, 1)
        self.cap_in = FrameConv(width, 2 * cap_width, dilation)
        self.cap_out = nn.Linear(cap_width, width)
        self.channel = nn.Linear(width, width)
        self.local = FrameConv(width, width, 1)
        self.out = Dense(width, width)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Update the tokens."""
        scores = self.salience(tokens) + (1e4 * (present - 1)).to(tokens.dtype)
        cap = scores.transpose(2, 3).softmax(-1) @ tokens
        gate, value = self.cap_in(cap).chunk(2, -1)
        cap = self.cap_out(silu(gate) * value)
        channel = self.channel(tokens.mean(1, keepdim=True))
        mixed = self.local(tokens).add_(cap).add_(channel)
        return self.out(silu(mixed, inplace=True)).add_(tokens).add_(cap)


class BandPath(nn.Module):
    """The routed denoising block that all bands share, and the attention that fuses them."""

    def __init__(self, width: int, router: bool, attention: bool) -> None:
        super().__init__()
        self.propose = nn.Sequential(
            FrameConv(width, width, 1), nn.SiLU(inplace=True), Dense(width, width)
        )
        self.router = Dense(width, width) if router else None
        self.query_key = nn.Linear(width, 2 * width) if attention else None
        self.value = Dense(width, width) if attention else None

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Route and fuse tokens whose last axis holds the bands one after another."""
        bands = tokens.unflatten(-1, (N_BANDS, -1))
        routed = self.propose(bands)
        if self.router is not None:
            routed = torch.lerp(bands, routed, self.router(bands).sigmoid_())
        if self.query_key is not None and self.value is not None:
            # One attention map a moment serves all channels, at a small part of the cost.
            cap = channel_mean(routed.flatten(3), present)[:, :, 0].unflatten(-1, (N_BANDS, -1))
            query, key = self.query_key(cap).chunk(2, -1)
            weights = (query @ key.mT / key.shape[-1] ** 0.5).softmax(-1)
            values = self.value(routed).transpose(2, 3)
            routed = routed + (weights @ values.flatten(3)).view_as(values).transpose(2, 3)
        return routed.flatten(3)
