"""Kinds of attention over ``(batch, n_steps, width)`` sequences."""

import torch
from torch import Tensor, nn


class FeatureGate(nn.Module):
    """Squeeze and excitation: scale each feature by a gate computed from the whole sequence."""

    def __init__(self, width: int, with_peak: bool = False) -> None:
        super().__init__()
        self.with_peak = with_peak
        self.squeeze, self.excite = nn.Linear(width, width // 2), nn.Linear(width // 2, width)

    def gate(self, x: Tensor) -> Tensor:
        """Give the gate, shape (batch, 1, width)."""
        hidden = self.squeeze(x.mean(1, keepdim=True)).relu()
        if self.with_peak:
            hidden = hidden + self.squeeze(x.amax(1, keepdim=True)).relu()
        return self.excite(hidden).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        """Apply the gate."""
        return x * self.gate(x)


class BlockAttention(nn.Module):
    """CBAM: a feature gate, then a time gate from each step's mean and peak."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features, self.time = FeatureGate(width, with_peak=True), nn.Conv1d(2, 1, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        """Apply both gates in turn."""
        x = self.features(x)
        return x * self.time(torch.stack([x.mean(2), x.amax(2)], 1)).sigmoid().mT


class AdaptiveAttention(nn.Module):
    """A feature gate and a time gate, mixed by a weight that depends on the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features, self.time_and_mix = FeatureGate(width), nn.Linear(width, 2)

    def forward(self, x: Tensor) -> Tensor:
        """Apply the mixed gate."""
        time, mix = self.time_and_mix(x).sigmoid().chunk(2, -1)
        return x * torch.lerp(self.features.gate(x), time, mix.mean(1, keepdim=True))


class SelfAttention(nn.Module):
    """Residual multi-head self-attention; torch's own layer costs several times more this small."""

    def __init__(self, width: int, n_heads: int = 2) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.project = nn.Linear(width, 3 * width)

    def forward(self, x: Tensor) -> Tensor:
        """Add to each step what it gathers from the others."""
        heads = self.project(x).unflatten(-1, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
        gathered = nn.functional.scaled_dot_product_attention(*heads.unbind())
        return x + gathered.transpose(1, 2).flatten(2)


ATTENTIONS = {
    "adaptive": AdaptiveAttention,
    "se": FeatureGate,
    "cbam": BlockAttention,
    "multi-head": SelfAttention,
    "none": nn.Identity,
}
