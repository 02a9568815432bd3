"""Features of a trial that keep their meaning when channels go missing.

A *view* is a covariance C of some band and time window. Against a reference R its feature is
the centred ``(I + W / 2)^-1`` of the whitened ``W = R^-1/2 C R^-1/2``. Near the reference that
is proportional to the tangent-space logarithm, but it is bounded, so an artifact cannot dominate,
and it needs one inverse in place of an eigendecomposition. Under a mask, the same expression is
formed from the sub-matrices of C and R and mapped back into the whole cap's whitened space, so
one linear read-out serves every mask.
"""

import torch
from torch import Tensor, nn

from .linalg import inverse_form, matrix_power

_LOADING = 1e-3
# A louder trial is scaled down to this, which keeps the inverse well conditioned.
_MAX_LEVEL = 8.0
_EM_STEPS = 12


def _find_distinct(mask: Tensor) -> tuple[Tensor, Tensor | slice]:
    """Give the distinct masks and each trial's among them, since trials often share one."""
    if torch.compiler.is_exporting() or len(mask) == 1:
        return mask, slice(None)
    return mask.unique_consecutive(dim=0, return_inverse=True)


class CovarianceViews(nn.Module):
    """Features of several covariances of one size.

    Parameters
    ----------
    n_views, n_channels : int
    n_stacked : int
        How many sub-bands of each channel one covariance spans.
    """

    reference: Tensor
    root: Tensor
    precision: Tensor
    centre: Tensor
    identity: Tensor

    def __init__(self, n_views: int, n_channels: int, n_stacked: int = 1) -> None:
        super().__init__()
        self.n_stacked = n_stacked
        size = n_channels * n_stacked
        self.shape = (n_views, size, size)
        for name in ("reference", "root", "precision"):
            self.register_buffer(name, torch.eye(size).repeat(n_views, 1, 1))
        self.register_buffer("centre", torch.zeros(self.shape))
        self.register_buffer("identity", torch.eye(size), persistent=False)

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Map ``(batch, *shape)`` statistics and a ``(batch, n_channels)`` mask to features."""
        rows, precision, centre = None, self.precision, self.centre
        if mask is not None:
            distinct, which = _find_distinct(mask)
            rows, precision = self._restrict(distinct)
            projector = self.root @ precision @ self.root
            centre = (projector @ centre @ projector)[which]
            rows, precision = rows[which], precision[which]
        level = self._level(statistic, precision, rows)
        # Half of a trial's overall level is dropped: it drifts more than it informs.
        divisor = torch.maximum(level.sqrt(), level / _MAX_LEVEL)
        blend = torch.addcdiv(self.reference, statistic, divisor, value=0.5)
        return inverse_form(blend, self.root, rows) - centre

    def whitener(self, mask: Tensor | None) -> Tensor:
        """Give the first view's map from the present channels to the whole whitened cap."""
        if mask is None:
            return self.root[0] @ self.precision[0]
        distinct, which = _find_distinct(mask)
        return (self.root[0] @ inverse_form(self.reference[0], self.identity, distinct))[which]

    def recentre(self, statistic: Tensor, mask: Tensor, weights: Tensor, inertia: float) -> None:
        """Make the weighted mean of these trials the reference, and their mean feature zero.

        ``weights``, shape (batch,), sum to one. ``inertia`` is the share kept of the present
        reference, which steadies an estimate from few trials.
        """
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
            # The floor serves channels that are silent in this view.
            floor = _LOADING * variances.median(-1, keepdim=True).values + 1e-9 * typical[:, 0]
            loading = _LOADING * (variances + floor)
            self._set_reference(mean + torch.diag_embed(loading))
        for _ in range(1 if gaps is None else _EM_STEPS // 3):
            self.centre += (weights * self(statistic, gaps)).sum(0)
        self.centre.lerp_(old_centre, inertia)

    def sharpen(self, patterns: Tensor) -> Tensor:
        """Shrink ``(..., n_classes, *shape)`` read-outs towards their leading sources.

        Few sources carry the class, while estimation noise spreads over all of them.
        """
        energy = (patterns @ patterns.mT).sum(-4, keepdim=True)
        norm = energy.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None].clamp_min(1e-30)
        sharp = self._emphasise(patterns, energy / norm)
        sharp_norm = sharp.square().sum((-4, -2, -1), keepdim=True).clamp_min(1e-30)
        return sharp * (norm / sharp_norm).sqrt()

    def restrict_patterns(self, patterns: Tensor, index: Tensor) -> Tensor:
        """Carry ``(n_classes, *shape)`` read-outs to a cap whose channels are ``index`` of ours.

        A channel that we lack, marked -1, gets zero weight.
        """
        n_channels = self.shape[1] // self.n_stacked
        rows = torch.cat([index.clamp_min(0) + k * n_channels for k in range(self.n_stacked)])
        shared = (index >= 0).repeat(self.n_stacked)
        whiten = matrix_power(self.reference[:, rows[shared]][..., rows[shared]], -0.5)
        mapping = patterns.new_zeros(self.shape[0], len(rows), self.shape[1])
        mapping[:, shared] = whiten @ self.root[:, rows[shared]]
        return self._map(patterns, mapping)

    def _emphasise(self, patterns: Tensor, energy: Tensor) -> Tensor:
        return self._map(patterns, matrix_power(energy, 0.375))

    def _map(self, patterns: Tensor, mapping: Tensor) -> Tensor:
        return mapping @ patterns @ mapping.mT

    def _covariance(self, statistic: Tensor) -> Tensor:
        return statistic

    def _restrict(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Give the mask of matrix rows, and the inverse of the reference on them."""
        rows = mask.repeat(1, self.n_stacked)[:, None]
        # In single precision, this inverse's round-off would move probabilities by nearly 1e-3.
        inverse = inverse_form(self.reference.double(), self.identity.double(), rows.double())
        return rows, inverse.to(self.reference)

    def _level(self, covariance: Tensor, precision: Tensor, rows: Tensor | None) -> Tensor:
        """Give the mean whitened power, shape (batch, n_views, 1, 1)."""
        count = self.shape[1] if rows is None else rows.sum(-1)[..., None, None]
        return ((precision * covariance).sum((-2, -1), keepdim=True) / count).clamp_min(1e-12)

    def _set_reference(self, reference: Tensor) -> None:
        self.reference.copy_(reference)
        self.root.copy_(matrix_power(reference, 0.5))
        self.precision.copy_(matrix_power(reference, -1))


class WaveformViews(CovarianceViews):
    """Whitened slow waves, for responses that are locked to the cue.

    Parameters
    ----------
    n_views, n_channels, n_samples : int
    """

    def __init__(self, n_views: int, n_channels: int, n_samples: int) -> None:
        super().__init__(n_views, n_channels)
        self.shape = (n_views, n_channels, n_samples)
        self.centre = torch.zeros(self.shape)

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Map ``(batch, *shape)`` waves and a ``(batch, n_channels)`` mask to features."""
        rows, precision = (None, self.precision) if mask is None else self._restrict(mask)
        level = self._level(self._covariance(statistic), precision, rows)
        wave = statistic * (0.5 + 0.5 * level).rsqrt()
        return self.root @ precision @ (wave - self.root @ self.centre)

    def _emphasise(self, patterns: Tensor, energy: Tensor) -> Tensor:
        patterns = energy @ patterns
        over_time = (patterns.mT @ patterns).sum(-4, keepdim=True)
        peak = over_time.amax((-2, -1), keepdim=True).clamp_min(1e-30)
        return patterns @ matrix_power(over_time / peak, 0.5)

    def _map(self, patterns: Tensor, mapping: Tensor) -> Tensor:
        return mapping @ patterns

    def _covariance(self, statistic: Tensor) -> Tensor:
        return statistic @ statistic.mT / statistic.shape[-1]
