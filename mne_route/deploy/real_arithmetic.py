"""Trace networks that use FFTs and complex tensors as real matrix products.

ONNX has no complex type. It has a DFT, but for lengths other than powers of two onnxruntime's is
several times slower than a product, and errs by 2e-4.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class Complex:
    """A complex tensor, held as a real one whose last axis is the real and imaginary part."""

    def __init__(self, parts: Tensor) -> None:
        self.parts = parts

    @property
    def shape(self) -> torch.Size:
        """The complex tensor's shape."""
        return self.parts.shape[:-1]

    def __getitem__(self, key: Any) -> Complex:
        return Complex(self.parts[*(key if isinstance(key, tuple) else (key,)), :])

    def __mul__(self, other: Complex | Tensor | float) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.parts * (other[..., None] if isinstance(other, Tensor) else other))
        real, imaginary = other.parts.unbind(-1)
        turned = torch.stack([-imaginary, real], -1)
        return Complex(self.parts[..., :1] * other.parts + self.parts[..., 1:] * turned)

    def flatten(self, start: int, end: int) -> Complex:
        """Join axes."""
        return Complex(self.parts.flatten(_axis(start), _axis(end)))

    def split(self, sizes: list[int], dim: int) -> list[Complex]:
        """Cut along an axis."""
        return [Complex(parts) for parts in self.parts.split(sizes, _axis(dim))]

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> Any:
        # Its presence lets torch's functions take a Complex and pass it to RealArithmetic.
        return NotImplemented


class Spectrum(Complex):
    """A real signal's transform. It is put off, so that bins that are sliced away cost nothing."""

    def __init__(self, signal: Tensor, matrix: Callable[[range], Tensor], bins: range) -> None:
        self._signal, self._matrix, self._bins = signal, matrix, bins

    @cached_property
    def parts(self) -> Tensor:  # type: ignore[override]
        """The remaining bins."""
        return (self._signal @ self._matrix(self._bins)).unflatten(-1, (-1, 2))

    def __getitem__(self, key: Any) -> Complex:
        match key:
            case (first, slice() as bins) if first is Ellipsis:
                return Spectrum(self._signal, self._matrix, self._bins[bins])
        return super().__getitem__(key)


def _axis(dim: int) -> int:
    return dim - (dim < 0)


def _as_real(matrix: np.ndarray) -> Tensor:
    """Give a matrix in single precision, with any real and imaginary parts side by side."""
    return torch.from_numpy(np.ascontiguousarray(matrix).view(float).astype(np.float32))


def _basis(n_bins: int) -> np.ndarray:
    """Give the spectra that hold a 1 or an i in one bin, shape (2 * n_bins, n_bins)."""
    return np.eye(2 * n_bins).view(complex)


def _rfft(signal: Tensor) -> Complex:
    n_times = signal.shape[-1]

    def matrix(bins: range) -> Tensor:
        return _as_real(np.exp(-2j * np.pi / n_times * np.outer(np.arange(n_times), bins)))

    return Spectrum(signal, matrix, range(n_times // 2 + 1))


def _irfft(spectrum: Complex, n: int, norm: Any = None) -> Tensor:
    matrix = np.fft.irfft(_basis(spectrum.shape[-1]), n, norm=norm)
    return spectrum.parts.flatten(-2) @ _as_real(matrix)


def _ifft(spectrum: Complex, n: int, norm: Any = None) -> Complex:
    matrix = np.fft.ifft(_basis(spectrum.shape[-1]), n, norm=norm)
    return Complex((spectrum.parts.flatten(-2) @ _as_real(matrix)).unflatten(-1, (-1, 2)))


def _pad(spectrum: Complex, pad: tuple[int, ...], **options: Any) -> Complex:
    return Complex(torch.nn.functional.pad(spectrum.parts, (0, 0, *pad), **options))


_MAKERS: dict[Any, Any] = {torch.fft.rfft: _rfft, torch.view_as_complex: Complex}
_TAKERS: dict[Any, Any] = {
    torch.fft.irfft: _irfft,
    torch.fft.ifft: _ifft,
    torch.nn.functional.pad: _pad,
    torch.view_as_real: lambda spectrum: spectrum.parts,
}


class RealArithmetic(TorchFunctionMode):
    """A context in which torch's functions make and take :class:`Complex` for complex tensors."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        table = _TAKERS if args and isinstance(args[0], Complex) else _MAKERS
        return table.get(func, func)(*args, **kwargs or {})
