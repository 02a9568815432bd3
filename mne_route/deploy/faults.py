"""The input check's tests for missing channels, in operations that export to ONNX."""

import math

import torch
from torch import Tensor

from ..gate.levels import plan_lagged_steps
from ..gate.railed import FAINT_SHARE, SHARED_LIKENESS
from ..gate.trials import FLAT_SHARE


def find_present(x: Tensor, allowed: Tensor) -> Tensor:
    """Do what :func:`mne_route.gate.find_present` does."""
    # ONNX leaves it open whether a maximum passes NaN on; a sum does.
    finite = (x - x).sum(-1) == 0
    span = torch.where(finite & allowed, x.amax(-1) - x.amin(-1), 0.0)
    return span > FLAT_SHARE * span.amax(-1, keepdim=True)


def find_railed(x: Tensor, present: Tensor, sfreq: float) -> Tensor:
    """Do what :func:`mne_route.gate.railed.find_railed` does, for all trials at once."""
    sizes, likeness = _measure_likeness(x, sfreq)
    others = present[:, None] & ~torch.eye(x.shape[1], dtype=torch.bool)
    is_alike = others & (likeness > SHARED_LIKENESS * max(1, math.sqrt(sfreq / x.shape[-1])))
    is_shared = present & is_alike.any(-1)
    level = torch.maximum(_upper_median(sizes, present), _upper_median(sizes, is_shared))
    faint = present & (sizes < FAINT_SHARE * _upper_median(sizes, present & (sizes >= level / 4)))
    strong = present & ~faint
    are_few = 3 * _count(faint) <= _count(present)
    are_few = are_few & (2 * _count(is_shared & strong) > _count(strong))
    return faint & ~(is_alike & (strong | ~are_few)[:, None]).any(-1)


def _measure_likeness(x: Tensor, sfreq: float) -> tuple[Tensor, Tensor]:
    lag, stride = plan_lagged_steps(x.shape[-1], sfreq)
    steps = x[..., lag::stride] - x[..., :-lag:stride]
    steps = steps - steps.mean(-1, keepdim=True)
    lengths, n_steps = steps.abs(), steps.shape[-1]
    sizes = lengths.topk(n_steps - 3 * n_steps // 4, sorted=False).values.amin(-1)
    sizes = torch.where(sizes > 0, sizes, lengths.mean(-1))
    shapes = (steps / torch.where(sizes > 0, sizes, 1.0)[..., None]).clamp(-3, 3)
    shapes = torch.nn.functional.normalize(shapes, dim=-1)
    return sizes, (shapes @ shapes.mT).abs()


def _upper_median(values: Tensor, chosen: Tensor) -> Tensor:
    """Give the upper median of each row's chosen values, shape (batch, 1); zero if none is."""
    n_above = _count(chosen[:, None] & (values[:, None] >= values[..., None]))[..., 0]
    return torch.where(chosen & (2 * n_above >= _count(chosen)), values, 0.0).amax(-1, True)


def _count(flags: Tensor) -> Tensor:
    return flags.float().sum(-1, keepdim=True)
