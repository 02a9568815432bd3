"""The losses that compare a cleaned piece with the true one."""

import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss

from .frames import BANDS

# A piece's error is measured against these shares of its artifact's and its clean signal's power.
# The second is small, so that harm to a calm piece costs more than the same error in a dirty one.
_ARTIFACT_SHARE = 0.06
_CLEAN_SHARE = 0.03
_RHYTHM_HZ = (8, 30)


def published_loss(
    cleaned: Tensor,
    clean: Tensor,
    noisy: Tensor,
    *,
    time_weight: float = 1.0,
    spectral_weight: float = 0.5,
    artifact_weight: float = 0.3,
) -> Tensor:
    """Compute the paper's three terms, with each noisy channel scaled to unit variance.

    The arguments are those of :func:`denoising_loss`.
    """
    scale, offset = noisy.std(-1, correction=0, keepdim=True), noisy.mean(-1, keepdim=True)
    found, true = ((x - offset) / torch.where(scale > 0, scale, 1) for x in (cleaned, clean))
    spectra = [_magnitude(torch.fft.rfft(x, norm="ortho")) for x in (found, true)]
    # The error of the removed artifact, noisy - cleaned, is that of the cleaned signal, negated.
    return (
        time_weight * mse_loss(found, true)
        + spectral_weight * l1_loss(spectra[0], spectra[1])
        + artifact_weight * l1_loss(found, true)
    )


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
    return _forgive(total, calm_power / power)


def band_loss(cleaned: Tensor, clean: Tensor, noisy: Tensor, sfreq: float) -> Tensor:
    """Measure the squared error band by band, so that no band hides behind a louder one.

    The arguments are those of :func:`denoising_loss`.
    """
    parts = torch.stack([cleaned - clean, clean, noisy - clean])
    spectra = torch.view_as_real(torch.fft.rfft(parts)[..., 1:]).square().sum((2, 4))
    freqs = torch.fft.rfftfreq(clean.shape[-1], 1 / sfreq, device=clean.device)[1:]
    members = torch.stack([(freqs >= low) & (freqs < high) for low, high in BANDS.values()], 1)
    error, brain, artifact = spectra @ members.to(spectra.dtype)
    calm_power = _CLEAN_SHARE * (brain + 0.01 * brain.sum(1, keepdim=True)) + 1e-30
    power = _ARTIFACT_SHARE * artifact + calm_power
    return _forgive(error / power, calm_power / power)


def _forgive(error: Tensor, calmness: Tensor) -> Tensor:
    """Average a logarithm, which forgives the hopeless but sets in later where all was calm."""
    knee = 1 + 6 * calmness**4
    return (knee * (error / knee).log1p()).mean()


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
    true_inverse = torch.linalg.inv_ex(true)[0]
    error = (residual * (true_inverse @ residual)).sum((1, 2))
    divergence = ((found - true) * (true_inverse - torch.linalg.inv_ex(found)[0])).sum((1, 2))
    # A lone channel has no spatial pattern to protect.
    return (1 - 1 / n_channels) * (10 * (error + divergence.clamp_min(0)) / n_channels).log1p()
