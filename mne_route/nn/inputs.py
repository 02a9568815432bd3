"""What the decoding networks are given."""

from typing import NamedTuple

from torch import Tensor


class Inputs(NamedTuple):
    """A batch of trials under a mask.

    Attributes
    ----------
    spectrum : Tensor, shape (batch, n_channels, n_freqs)
        The waveforms' complex coefficients in the fitted band; zero where missing. A temporal
        convolution is a product with them.
    whitened : Tensor, shape (batch, n_channels, 2 * n_freqs)
        The same, whitened across channels, with real and imaginary parts interleaved.
    projector : Tensor, shape (batch, n_channels, n_channels) | None
        Onto the part of the whitened cap that the present channels see; None if all are.
    power : Tensor, shape (batch, n_channels, n_rhythms) | None
        Log band power against the reference; zero where missing.
    mask : Tensor, shape (batch, n_channels) | None
        1 where a channel is present; None if all are.
    """

    spectrum: Tensor
    whitened: Tensor
    projector: Tensor | None
    power: Tensor | None
    mask: Tensor | None
