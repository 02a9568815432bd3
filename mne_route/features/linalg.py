"""Functions of batches of symmetric positive definite matrices."""

import numpy as np
import torch
from torch import Tensor

# Of a correlation matrix that single precision can still factorise.
_SMALLEST_EIGENVALUE = 1e-6
# Dropping masked rows pays up to this share of them, in batches of this many.
_WORTH_DROPPING, _MANY_ROWS = 0.8, 100


def matrix_power(matrices: Tensor, exponent: float) -> Tensor:
    """Raise ``(..., n, n)`` matrices to a power. Prediction never needs this."""
    values, vectors = torch.linalg.eigh(matrices.double())
    return (vectors * values.clamp_min(0).pow(exponent)[..., None, :] @ vectors.mT).to(matrices)


@torch.library.custom_op("mne_route::invert_correlation", mutates_args=())
def invert_correlation(matrices: Tensor, floor: float) -> Tensor:
    """Invert correlation matrices. It is one operation, which the exporter writes out."""
    return torch.linalg.inv(matrices).contiguous()


invert_correlation.register_fake(lambda matrices, floor: matrices.new_empty(matrices.shape))


def invert_by_products(matrices: Tensor, floor: float) -> Tensor:
    """Invert ``(..., n, n)`` matrices in a way that exports as products: ONNX has no inverse.

    ``floor`` bounds the smallest eigenvalue from below, once the diagonal is scaled to one.
    """
    identity = torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    scale = (matrices * identity).sum(-1, keepdim=True).rsqrt()
    scale = scale * scale.mT
    return invert_correlation(matrices * scale, floor) * scale


def inverse_form(matrices: Tensor, sides: Tensor, mask: Tensor | None = None) -> Tensor:
    """Give ``sides.T @ inverse(matrices) @ sides`` for ``(..., n, n)`` matrices.

    With a ``(..., n)`` mask, only the sub-matrices that it selects are inverted and the rest
    counts as zero, so every trial keeps one shape whatever it lacks.
    """
    if mask is not None and not torch.compiler.is_exporting() and mask.numel() >= _MANY_ROWS:
        matrices, sides, mask = _drop_masked(matrices, sides, mask)
    if mask is not None:
        pairs = mask[..., None] * mask[..., None, :]
        matrices = torch.addcmul(torch.diag_embed(1 - mask), matrices, pairs)
        sides = sides * mask[..., None]
    if torch.compiler.is_exporting():
        inverse = invert_by_products(matrices.double(), _SMALLEST_EIGENVALUE)
        return (sides.mT.double() @ inverse @ sides.double()).to(sides.dtype)
    half = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(matrices)[0], sides, upper=False)
    return half.mT @ half


def _drop_masked(matrices: Tensor, sides: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Shrink a batch to the most rows that any mask keeps, since an inverse costs their cube."""
    size, count = mask.shape[-1], int(mask.sum(-1).max())
    if count > _WORTH_DROPPING * size:
        return matrices, sides, mask
    mask, kept = (part[..., :count] for part in mask.sort(dim=-1, descending=True, stable=True))
    batch = np.broadcast_shapes(matrices.shape[:-2], mask.shape[:-1])
    pairs = (kept[..., None] * size + kept[..., None, :]).flatten(-2).expand(*batch, -1)
    matrices = matrices.flatten(-2).expand(*batch, -1).gather(-1, pairs)
    sides = sides.expand(*batch, -1, -1).gather(
        -2, kept[..., None].expand(*batch, -1, sides.shape[-1])
    )
    return matrices.unflatten(-1, (count, count)), sides, mask
