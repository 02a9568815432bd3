"""Features of a trial that keep their meaning when channels go missing.

Take a covariance C of some band and time window. Against a reference R its feature is
the centred ``(I + c W)^-1`` of the whitened ``W = R^-1/2 C R^-1/2``. Near the reference that
is proportional to the tangent-space logarithm, but it is bounded, so an artifact cannot dominate,
and it needs one inverse in place of an eigendecomposition. Under a mask, the same expression is
formed from the sub-matrices of C and R and mapped back into the whole cap's whitened space, so
one set of weights serves every mask.
"""

from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from .averaging import mark_averaged
from .base import Feature, Setting
from .linalg import inverse_form, matrix_power
from .spectrum import count_chunk_trials, select

_LOADING = 1e-3
# A louder trial is scaled down to this, which keeps the inverse well conditioned.
_MAX_LEVEL = 8.0
_EM_STEPS = 12
_SOURCES_A_PART = 8
# The spread of a source's feature over trials, where a whitened sample's is 1.
_TYPICAL_FEATURE = 0.1


def plan_form(setting: Setting) -> dict[str, Any]:
    """Give what a fit passes to :class:`Covariances`, whose defaults serve format-1 files."""
    return {"contrast": 1.5 if setting.is_placed else 0.5, "tilted": True}


def mark_windows(n_freqs: int, windows: Any) -> Tensor:
    """Weigh time so that a product is a window's mean power, shape (n_windows, 1, n).

    A window is a start and a stop, as shares of the trial. The time axis is :func:`demodulate`'s.
    """
    n_samples = next_fast_len(n_freqs, real=True)
    times = ((torch.arange(n_samples) + 0.5) / n_samples).repeat_interleave(2)
    inside = select(times, windows)
    return (inside * inside.mean(1, keepdim=True).rsqrt())[:, None]


def demodulate(spectrum: Tensor, filters: Tensor) -> Tensor:
    """Filter ``(batch, n_channels, n_freqs)`` by ``(n_filters, 1, n_freqs)``, and go back to time.

    Shifted down to 0 Hz, a band needs only as many samples as it has coefficients. Real and
    imaginary parts lie interleaved in the result, shape (batch, n_filters, n_channels, n).
    """
    n_samples = next_fast_len(filters.shape[-1], real=True)
    return torch.view_as_real(torch.fft.ifft(spectrum[:, None] * filters, n_samples)).flatten(-2)


def _find_distinct(mask: Tensor) -> tuple[Tensor, Tensor | slice]:
    """Give the distinct masks and each trial's among them, since trials often share one."""
    if torch.compiler.is_exporting() or len(mask) == 1:
        return mask, slice(None)
    return mask.unique_consecutive(dim=0, return_inverse=True)


class Covariances(Feature):
    """Features of several covariances of one size.

    Parameters
    ----------
    n_parts, n_channels : int
    n_stacked : int
        How many sub-bands of each channel one covariance spans.
    contrast : float
        The trial's weight against the reference's, in the sum that is inverted.
    tilted : bool
        Whether the centre follows the share of channels that is missing. The fewer the channels,
        the less their eigenvalues scatter, which moves the mean feature. It also heeds an
        average reference that was taken without them.
    """

    reference: Tensor
    root: Tensor
    precision: Tensor
    tilt: Tensor
    common: Tensor
    identity: Tensor

    def __init__(
        self,
        n_parts: int,
        n_channels: int,
        n_stacked: int = 1,
        contrast: float = 0.5,
        tilted: bool = False,
    ) -> None:
        super().__init__()
        self.n_stacked, self.contrast, self.tilted = n_stacked, contrast, tilted
        size = n_channels * n_stacked
        self.shape = (n_parts, size, size)
        for name in ("reference", "root", "precision"):
            self.register_buffer(name, torch.eye(size).repeat(n_parts, 1, 1))
        self.register_buffer("centre", torch.zeros(self.shape))
        self.register_buffer("tilt", torch.zeros(n_parts), persistent=tilted)
        common = torch.eye(n_stacked).kron(torch.ones(n_channels, n_channels))
        self.register_buffer("common", common, persistent=False)
        self.register_buffer("identity", torch.eye(size), persistent=False)

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Map ``(batch, *shape)`` statistics and a ``(batch, n_channels)`` mask to features."""
        rows, reference, precision, centre = None, self.reference, self.precision, self.centre
        if mask is not None:
            cases, which = _find_distinct(torch.cat([mask, self._sum_to_zero(statistic, mask)], 1))
            distinct, averaged = cases[:, :-1], cases[:, -1, None, None, None]
            if torch.compiler.is_exporting() or averaged.any():
                # Expect a large common signal, so that its absence goes unnoticed.
                variance = (reference * self.identity).sum((-2, -1), keepdim=True) / self.shape[1]
                reference = reference + averaged * variance * self.common
            rows, precision = self._restrict(distinct, reference)
            reference = reference[which] if reference.dim() == 4 else reference
            projector = self.root @ precision @ self.root
            missing = 1 - distinct.mean(1)[:, None, None, None]
            centre = centre + missing * self.tilt[:, None, None] * self.identity
            centre = (projector @ centre @ projector)[which]
            rows, precision = rows[which], precision[which]
        level = self._level(statistic, precision, rows)
        # Half of a trial's overall level is dropped: it drifts more than it informs.
        divisor = torch.maximum(level.sqrt(), level / _MAX_LEVEL)
        blend = torch.addcdiv(reference, statistic, divisor, value=self.contrast)
        return inverse_form(blend, self.root, rows) - centre

    def whitener(self, mask: Tensor | None) -> Tensor:
        """Give the first part's map from the present channels to the whole whitened cap."""
        if mask is None:
            return self.root[0] @ self.precision[0]
        distinct, which = _find_distinct(mask)
        return (self.root[0] @ inverse_form(self.reference[0], self.identity, distinct))[which]

    def covariance(self, statistic: Tensor) -> Tensor:
        """See :meth:`Feature.covariance`."""
        return self._covariance(statistic)[:, 0]

    def recentre(self, statistic: Tensor, mask: Tensor, weights: Tensor, inertia: float) -> None:
        """See :meth:`Feature.recentre`."""
        gaps = None if mask.all() else mask
        covariance, weights = self._covariance(statistic), weights[:, None, None, None]
        # Each trial counts the same however loud it is.
        power = covariance.diagonal(dim1=-2, dim2=-1).sum(-1) / mask.sum(1, keepdim=True)
        power = power[..., None, None].clamp_min(1e-12) / self.n_stacked
        typical = (weights * power.log()).sum(0).exp()
        covariance = covariance * (typical / power)
        old_level = self.reference.diagonal(dim1=-2, dim2=-1).mean(-1)[:, None, None]
        old_reference, old_centre = self.reference * typical / old_level, self.centre.clone()
        self._set_reference(old_reference)
        for _ in range(1 if gaps is None else _EM_STEPS):
            expected = covariance
            if gaps is not None:
                # What the whole covariance should be, given the part that was seen.
                regression = self.reference @ self._restrict(gaps)[1]
                surprise = regression @ (covariance - self.reference) @ regression.mT
                expected = self.reference + surprise
            mean = (weights * expected).sum(0).lerp(old_reference, inertia)
            variances = mean.diagonal(dim1=-2, dim2=-1)
            # The floor serves channels that are silent in this part.
            floor = _LOADING * variances.median(-1, keepdim=True).values + 1e-9 * typical[:, 0]
            loading = _LOADING * (variances + floor)
            self._set_reference(mean + torch.diag_embed(loading))
        for _ in range(1 if gaps is None else _EM_STEPS // 3):
            self.centre += self._average(statistic, gaps, weights.flatten())
        self.centre.lerp_(old_centre, inertia)
        if self.tilted:
            self._fit_tilt(statistic, mask, weights.flatten(), 1 - inertia)

    def sharpen(self, weights: Tensor) -> Tensor:
        """Shrink ``(..., n_classes, *shape)`` weights towards their leading sources.

        Few sources carry the class, while estimation noise spreads over all of them.
        """
        energy = (weights @ weights.mT).sum(-4, keepdim=True)
        norm = energy.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None].clamp_min(1e-30)
        sharp = self._emphasise(weights, energy / norm)
        sharp_norm = sharp.square().sum((-4, -2, -1), keepdim=True).clamp_min(1e-30)
        return sharp * (norm / sharp_norm).sqrt()

    def find_sources(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Take the weights' eigenvectors, which are whitened filters, back to the scalp."""
        values, vectors = torch.linalg.eigh(weights)
        strengths, leading = values.abs().topk(min(_SOURCES_A_PART, self.shape[1]))
        patterns = (self.root @ vectors.take_along_dim(leading[..., None, :], -1)).mT
        # A source has one pattern, at another gain in each sub-band.
        by_band = patterns.flatten(0, 2).unflatten(1, (self.n_stacked, -1))
        return torch.linalg.svd(by_band, False).Vh[:, 0], _TYPICAL_FEATURE * strengths.flatten()

    def restrict(self, weights: Tensor, index: Tensor) -> Tensor:
        """See :meth:`Feature.restrict`."""
        n_channels = self.shape[1] // self.n_stacked
        rows = torch.cat([index.clamp_min(0) + k * n_channels for k in range(self.n_stacked)])
        shared = (index >= 0).repeat(self.n_stacked)
        whiten = matrix_power(self.reference[:, rows[shared]][..., rows[shared]], -0.5)
        mapping = weights.new_zeros(self.shape[0], len(rows), self.shape[1])
        mapping[:, shared] = whiten @ self.root[:, rows[shared]]
        return self._map(weights, mapping)

    def _average(self, statistic: Tensor, mask: Tensor | None, weights: Tensor) -> Tensor:
        """Give the weighted sum of trials' features, shape (*shape)."""
        total = torch.zeros_like(self.centre)
        for rows in torch.arange(len(weights)).split(count_chunk_trials(total.numel())):
            features = self(statistic[rows], None if mask is None else mask[rows])
            total += torch.tensordot(weights[rows], features, 1)
        return total

    def _fit_tilt(self, statistic: Tensor, mask: Tensor, weights: Tensor, step: float) -> None:
        """Make the mean feature zero on a quarter of the cap too."""
        turn = torch.arange(len(mask))[:, None] * 4 // len(mask) % mask.sum(1, keepdim=True)
        few = mask * ((mask.cumsum(1) - 1) % 4 == turn)
        recorded, thinned = weights @ (1 - mask.mean(1)), weights @ (1 - few.mean(1))
        if thinned - recorded < 0.1:
            return
        mean = self._average(statistic, few, weights / few.sum(1) / self.n_stacked)
        offset = mean.diagonal(dim1=-2, dim2=-1).sum(-1)
        change = step * offset / (thinned - recorded)
        self.tilt += change
        self.centre -= recorded * change[:, None, None] * self.identity

    def _emphasise(self, weights: Tensor, energy: Tensor) -> Tensor:
        # Two classes give one contrast, so its leading sources are less certain.
        return self._map(weights, matrix_power(energy, 0.2 if weights.shape[-4] == 2 else 0.375))

    def _map(self, weights: Tensor, mapping: Tensor) -> Tensor:
        return mapping @ weights @ mapping.mT

    def _covariance(self, statistic: Tensor) -> Tensor:
        return statistic

    def _sum_to_zero(self, statistic: Tensor, mask: Tensor) -> Tensor:
        """Mark trials that were averaged without their missing channels, shape (batch, 1)."""
        first = statistic[:, 0, : mask.shape[1], : mask.shape[1]] * mask[:, None] * mask[..., None]
        power = (first * self.identity[: mask.shape[1], : mask.shape[1]]).sum((1, 2))
        return mark_averaged(first.sum((1, 2)), power, mask) * float(self.tilted)

    def _restrict(self, mask: Tensor, reference: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Give the mask of matrix rows, and the inverse of the reference on them."""
        rows = mask.repeat(1, self.n_stacked)[:, None]
        reference = self.reference if reference is None else reference
        # In single precision, this inverse's round-off would move probabilities by nearly 1e-3.
        inverse = inverse_form(reference.double(), self.identity.double(), rows.double())
        return rows, inverse.to(self.reference)

    def _level(self, covariance: Tensor, precision: Tensor, rows: Tensor | None) -> Tensor:
        """Give the mean whitened power, shape (batch, n_parts, 1, 1)."""
        count = self.shape[1] if rows is None else rows.sum(-1)[..., None, None]
        return ((precision * covariance).sum((-2, -1), keepdim=True) / count).clamp_min(1e-12)

    def _set_reference(self, reference: Tensor) -> None:
        self.reference.copy_(reference)
        self.root.copy_(matrix_power(reference, 0.5))
        self.precision.copy_(matrix_power(reference, -1))
