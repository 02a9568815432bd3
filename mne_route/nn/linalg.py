"""Functions of batches of symmetric positive definite matrices."""

import torch
from torch import Tensor


def matrix_power(matrices: Tensor, exponent: float) -> Tensor:
    """Raise ``(..., n, n)`` matrices to a power. Prediction never needs this."""
    values, vectors = torch.linalg.eigh(matrices.double())
    return (vectors * values.clamp_min(0).pow(exponent)[..., None, :] @ vectors.mT).to(matrices)


def inverse_form(matrices: Tensor, sides: Tensor, mask: Tensor | None = None) -> Tensor:
    """Give ``sides.T @ inverse(matrices) @ sides`` for ``(..., n, n)`` matrices.

    With a ``(..., n)`` mask, only the sub-matrices that it selects are inverted and the rest
    counts as zero, so every trial keeps one shape whatever it lacks.
    """
    if mask is not None:
        pairs = mask[..., None] * mask[..., None, :]
        matrices = torch.addcmul(torch.diag_embed(1 - mask), matrices, pairs)
        sides = sides * mask[..., None]
    half = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(matrices)[0], sides, upper=False)
    return half.mT @ half
