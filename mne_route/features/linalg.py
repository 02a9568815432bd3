"""Functions of batches of symmetric positive definite matrices."""

import torch
from torch import Tensor

# Of a correlation matrix that single precision can still factorise.
_SMALLEST_EIGENVALUE = 1e-6


def matrix_power(matrices: Tensor, exponent: float) -> Tensor:
    """Raise ``(..., n, n)`` matrices to a power. Prediction never needs this."""
    values, vectors = torch.linalg.eigh(matrices.double())
    return (vectors * values.clamp_min(0).pow(exponent)[..., None, :] @ vectors.mT).to(matrices)


def invert_by_products(matrices: Tensor, floor: float) -> Tensor:
    """Invert ``(..., n, n)`` matrices by scaled Newton-Schulz steps, since ONNX has no inverse.

    ``floor`` bounds the smallest eigenvalue from below, once the diagonal is scaled to one. The
    steps are as few as that allows.
    """
    size = matrices.shape[-1]
    identity = torch.eye(size, dtype=matrices.dtype, device=matrices.device)
    scale = (matrices * identity).sum(-1, keepdim=True).rsqrt()
    scale = scale * scale.mT
    unit = (matrices * scale).reshape(-1, size, size)
    inverse, low = identity / size + torch.zeros_like(unit), floor / size
    while low < 1 - 1e-9:
        # The eigenvalues of unit @ inverse lie between low and 1; this step maps both ends alike.
        # The cap keeps the top end positive though ONNX rounds the step to single precision.
        step = min(2 / (1 + low), 1.99)
        inverse = torch.baddbmm(inverse, inverse, unit @ inverse, beta=2 * step, alpha=-(step**2))
        low *= step * (2 - step * low)
    return inverse.view_as(matrices) * scale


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
