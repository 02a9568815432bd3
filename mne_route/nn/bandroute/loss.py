"""The loss that compares a cleaned piece with the true one."""

import torch
from torch import Tensor

# A piece's error is measured against these shares of its artifact's and its clean signal's power.
# The second is small, so that harm to a calm piece costs more than the same error in a dirty one.
_ARTIFACT_SHARE = 0.06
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
    rhythm_weight: float = 0.3,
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
        Weighs the error in 8-30 Hz as CSP and tangent-space decoders see it: relative to the clean
        signal's covariance.

    Returns
    -------
    loss : Tensor
        The mean of each piece's weighted sum, softly limited. It does not depend on the unit.
    """
    artifact, offset = noisy - clean, clean.mean(-1, keepdim=True)
    calm_power = _CLEAN_SHARE * _power(clean - offset)
    power = _ARTIFACT_SHARE * _power(artifact) + calm_power + 1e-30
    scale = power.rsqrt()[:, None, None]
    error = (cleaned - clean) * scale
    total = time_weight * _power(error) + artifact_weight * error.abs().mean((1, 2))
    if spectral_weight or rhythm_weight:
        target = torch.fft.rfft((clean - offset) * scale, norm="ortho")
        residual = torch.fft.rfft(error, norm="ortho")
        mismatch = _magnitude(target + residual) - _magnitude(target)
        total = total + spectral_weight * mismatch.abs().mean((1, 2))
        band = slice(*(round(hz * clean.shape[-1] / sfreq) for hz in _RHYTHM_HZ))
        total = total + rhythm_weight * _rhythm_error(residual[..., band], target[..., band])
    # The logarithm forgives a hopeless piece, but sets in later for a calm one: no false alarms.
    knee = 1 + 6 * (calm_power / power) ** 4
    return (knee * (total / knee).log1p()).mean()


def _power(x: Tensor) -> Tensor:
    return x.square().mean((1, 2))


def _magnitude(spectrum: Tensor) -> Tensor:
    return (spectrum.real.square() + spectrum.imag.square() + 1e-8).sqrt()


def _rhythm_error(residual: Tensor, target: Tensor) -> Tensor:
    """Add the whitened error to Jeffreys' divergence between the two covariances.

    The error alone would shrink the directions that an artifact hid, and to a tangent-space decoder
    too little power is as wrong as too much.
    """
    residual, target = (torch.view_as_real(part).flatten(2) for part in (residual, target))
    n_channels = target.shape[1]
    loading = 0.003 * target.square().sum(-1).mean(-1) + 1e-3
    loading = loading[:, None, None] * torch.eye(n_channels, device=target.device)
    true, found = (part @ part.mT + loading for part in (target, target + residual))
    true_inverse = torch.linalg.inv(true)
    error = (residual * (true_inverse @ residual)).sum((1, 2))
    divergence = ((found - true) * (true_inverse - torch.linalg.inv(found))).sum((1, 2))
    # A lone channel has no spatial pattern to protect.
    return (1 - 1 / n_channels) * (10 * (error + divergence.clamp_min(0)) / n_channels).log1p()
