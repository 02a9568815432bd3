"""Write a matrix inverse in ONNX, as scaled Newton-Schulz steps."""

from typing import Any

import numpy as np
from onnxscript import ir
from onnxscript import opset18 as op


def write_inverse(matrices: Any, floor: float) -> Any:
    """Invert ``(..., n, n)`` float64 correlation matrices with eigenvalues above ``floor``.

    The steps are as few as that allows. Tracing them through torch would double an export's time.
    """
    size = matrices.shape[-1]

    def constant(value: Any) -> Any:
        tensor: Any = ir.tensor(np.asarray(value, np.float64))
        return op.Constant(value=tensor)

    # The eigenvalues of matrices @ inverse lie between low and 1.
    inverse, low = constant(np.eye(size) / size), floor / size
    while low < 1 - 1e-9:
        # This step maps both ends alike. The cap keeps the top end positive despite round-off.
        step = min(2 / (1 + low), 1.99)
        inverse = op.Mul(inverse, constant(step))
        twice = op.Add(inverse, inverse)
        inverse = op.Sub(twice, op.MatMul(inverse, op.MatMul(matrices, inverse)))
        low *= step * (2 - step * low)
    return inverse
