"""Functions of batches of symmetric positive definite matrices."""

import torch
from torch import Tensor

# Of a correlation matrix that single precision can still factorise.
_SMALLEST_EIGENVALUE = 1e-6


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
    if mask is not None:
        pairs = mask[..., None] * mask[..., None, :]
        matrices = torch.addcmul(torch.diag_embed(1 - mask), matrices, pairs)
        sides = sides * mask[..., None]
    if torch.compiler.is_exporting():
        inverse = invert_by_products(matrices.double(), _SMALLEST_EIGENVALUE)
        return (sides.mT.double() @ inverse @ sides.double()).to(sides.dtype)
    half = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(matrices)[0], sides, upper=False)
    return half.mT @ half
