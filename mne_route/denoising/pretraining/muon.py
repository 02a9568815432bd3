"""The Muon optimiser (Jordan et al., 2024) in single precision.

torch's own works in bfloat16, which is far slower on a processor that lacks that type.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

# The authors' polynomial, which takes every singular value to about one in five steps.
_LINEAR, _CUBIC, _QUINTIC, _N_STEPS = 3.4445, -4.775, 2.0315, 5


def orthogonalise(matrix: Tensor) -> Tensor:
    """Keep a matrix's singular vectors, and bring its singular values near one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp_min(1e-7)
    for _ in range(_N_STEPS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = torch.addmm(matrix, factor, matrix, beta=_LINEAR)
    return matrix


class Muon(torch.optim.Optimizer):
    """Step each matrix along its orthogonalised momentum, by as much as AdamW would."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, momentum: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the matrices that have gradients."""
        (group,) = self.param_groups
        lr, momentum = group["lr"], group["momentum"]
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            if not (state := self.state[matrix]):
                state["mean"] = torch.zeros_like(matrix)
            ahead = matrix.grad.lerp(state["mean"].lerp_(matrix.grad, 1 - momentum), momentum)
            matrix.mul_(1 - lr * group["weight_decay"])
            matrix.sub_(orthogonalise(ahead), alpha=0.2 * lr * max(matrix.shape) ** 0.5)
