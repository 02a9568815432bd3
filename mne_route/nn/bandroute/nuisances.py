"""Hide drift and mains hum from the network, which then neither removes them nor is misled."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from .layers import channel_mean

# A straight line this many times the size of the rest of its channel is drift, not a glance.
_DRIFT_RATIO = 2.5
_HUM_RATIO = 1.5
_MAINS_HZ = (50, 60)


@lru_cache(maxsize=8)
def _shapes(n_times: int, sfreq: float) -> tuple[np.ndarray, list[int]]:
    """Give orthonormal columns for a line, bends below 0.5 Hz and hum, and how many of each."""
    seconds, times = n_times / sfreq, np.arange(n_times) / sfreq
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_times), 1 + int(0.8 * seconds))
    # The mains' phase and strength wander.
    envelopes = curves[:, : 1 + math.ceil(seconds / 3)]
    hum = [
        envelopes * wave(2 * np.pi * hz * times)[:, None]
        for hz in _MAINS_HZ
        for wave in (np.sin, np.cos)
        if hz + 2 < sfreq / 2
    ]
    shapes = np.linalg.qr(np.hstack([curves, *hum])).Q[:, 1:].astype(np.float32)
    return shapes, [1, curves.shape[1] - 2, shapes.shape[1] - curves.shape[1] + 1]


def _dominance(power: Tensor, others: Tensor, ratio: float) -> Tensor:
    """Go from 0 to 1 as a part grows past ``ratio`` times the size of the others."""
    # ONNX's optimiser takes a tiny added constant for zero, so floors are clamps.
    excess = (power / (ratio**2 * others.clamp_min(0) + 1e-4 * power).clamp_min(1e-30)).square()
    return excess / (1 + excess)


def without_nuisances(x: Tensor, present: Tensor, sfreq: float) -> Tensor:
    """Subtract drift and hum where they dominate a channel.

    Parameters
    ----------
    x : Tensor, shape (batch, n_channels, n_times)
        With no offset.
    present : Tensor, shape (batch, 1, n_channels, 1)
    sfreq : float
    """
    columns, counts = _shapes(int(x.shape[-1]), sfreq)
    shapes = x.new_tensor(columns)
    weights = x @ shapes
    kinds = x.new_tensor(np.eye(3).repeat(counts, 0))
    line, bends, hum = (weights.square() @ kinds).split(1, -1)
    rest = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square() - line - hum
    drifts = _dominance(line, rest, _DRIFT_RATIO)
    # A bend is as likely a held gaze, unless the whole cap drifts.
    share = channel_mean(drifts[:, None], present)[:, 0]
    is_raw, rest = (4 * share - 1).clamp(0, 1), rest - bends
    wanders, hums = is_raw * _dominance(bends, rest, 1.0), _dominance(hum, rest, _HUM_RATIO)
    hidden = torch.cat([drifts.maximum(wanders), wanders, hums], -1)
    return x - (weights * (hidden @ kinds.T)) @ shapes.T
