"""The loss that compares a cleaned piece with the true one."""

import torch
from torch import Tensor

# A piece's error is measured against these shares of its artifact's and its clean signal's power.
# The second is small, so that harm to a calm piece costs more than the same error in a dirty one.
_ARTIFACT_SHARE = 0.15
_CLEAN_SHARE = 0.03
_RHYTHM_HZ = (8, 30)


def denoising_loss(
    cleaned: Tensor,
    clean: Tensor,
    noisy: Tensor,
    sfreq: float,
    *,
    time_weight: float = 1.0,
    spectral_weight: float = 0.5,
    artifact_weight: float = 0.3,
    rhythm_weight: float = 0.1,
) -> Tensor:
    """Compute BandRouteNet's three-term loss, plus a term that protects spatial patterns.

    Parameters
    ----------
    cleaned, clean, noisy : Tensor, shape (batch, n_channels, n_times)
        The network's output, its target and its input. Missing channels hold zeros in all three.
    sfreq : float
        The sampling rate in Hz.
    time_weight : float
        Weighs the mean squared error.
    spectral_weight : float
        Weighs the mean absolute error of the magnitude spectra.
    artifact_weight : float
        Weighs the mean absolute error of the removed artifact.
    rhythm_weight : float
        Weighs the 8-30 Hz error after whitening by the clean signal's covariance, which is the
        error as CSP and tangent-space decoders see it.

    Returns
    -------
    loss : Tensor
        The mean over the pieces of ``log(1 + weighted sum)``; it does not depend on the unit.
    """
    artifact, offset = noisy - clean, clean.mean(-1, keepdim=True)
    power = _ARTIFACT_SHARE * _power(artifact) + _CLEAN_SHARE * _power(clean - offset)
    scale = (power + 1e-30).rsqrt()[:, None, None]
    error = (cleaned - clean) * scale
    total = time_weight * _power(error) + artifact_weight * error.abs().mean((1, 2))
    if spectral_weight or rhythm_weight:
        target = torch.fft.rfft((clean - offset) * scale, norm="ortho")
        residual = torch.fft.rfft(error, norm="ortho")
        mismatch = _magnitude(target + residual) - _magnitude(target)
        total = total + spectral_weight * mismatch.abs().mean((1, 2))
        band = slice(*(round(hz * clean.shape[-1] / sfreq) for hz in _RHYTHM_HZ))
        total = total + rhythm_weight * _whitened_error(residual[..., band], target[..., band])
    return total.log1p().mean()


def _power(x: Tensor) -> Tensor:
    return x.square().mean((1, 2))


def _magnitude(spectrum: Tensor) -> Tensor:
    return (spectrum.real.square() + spectrum.imag.square() + 1e-8).sqrt()


def _whitened_error(residual: Tensor, target: Tensor) -> Tensor:
    residual, target = (torch.view_as_real(part).flatten(2) for part in (residual, target))
    covariance = target @ target.mT
    loading = 0.01 * target.square().sum(-1).mean(-1) + 1e-3
    eye = torch.eye(target.shape[1], device=target.device)
    precision = torch.linalg.inv(covariance + loading[:, None, None] * eye)
    ratio = (residual * (precision @ residual)).sum(-1).mean(-1)
    return (10 * ratio).log1p()
