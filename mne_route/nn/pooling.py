"""From filtered sources to the course of their power over the trial."""

import torch
from torch import Tensor, nn

from .convolutions import in_steps

# In standard deviations: no artifact counts for more.
_BOUND = 2.0


class PowerCourse(nn.Module):
    """Square, average in steps over the trial, take the logarithm, and normalise.

    Parameters
    ----------
    n_sources, n_steps : int
    steady : bool
        Whether to discount half of a trial's overall level and of each source's mean, which drift
        from day to day, and to bound the result.
    dropout : float
        The chance of dropping a step, and that of dropping a whole source.
    affine : bool
        Whether each source has one learned scale and shift, in place of a norm for each step.
    """

    def __init__(
        self,
        n_sources: int,
        n_steps: int,
        steady: bool,
        dropout: float,
        affine: bool = False,
    ) -> None:
        super().__init__()
        self.n_steps, self.steady, self.dropout = n_steps, steady, dropout
        n_features = n_sources * (1 if affine else n_steps)
        self.norm = nn.BatchNorm1d(n_features, momentum=0.2, affine=affine)

    def forward(self, spectra: Tensor, coverage: Tensor | None) -> Tensor:
        """Map complex ``(batch, ..., n_freqs)`` to ``(batch, ..., n_steps)``.

        ``coverage``, shape (batch, ..., 1), is the share of each source that the present channels
        see. Power is corrected for it, and a source that is hardly seen hardly counts.
        """
        signal = in_steps(spectra, self.n_steps)
        power = (signal * signal).mean(-1)
        course = ((power if coverage is None else power / coverage) + 1e-6).log()
        if self.steady:
            means = course.mean(-1, keepdim=True)
            course = course - means.add(means.mean(-2, keepdim=True), alpha=0.5) / 2
        course = self.norm(course.reshape(course.shape[0], self.norm.num_features, -1)).view_as(
            course
        )
        if self.steady:
            course = _BOUND * (course / _BOUND).tanh()
        if coverage is not None:
            course = course * coverage
        if not self.training:
            return course
        kept = nn.functional.dropout(torch.ones_like(course[..., :1]), self.dropout)
        return nn.functional.dropout(course * kept, self.dropout)


class Profile(nn.Module):
    """Average over time with learned weights that all sources share.

    Weights for each source and step apart would be too many for a calibration to learn.

    Parameters
    ----------
    *shape : int
        Ends in ``n_steps``, and broadcasts against the input.
    """

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(shape))

    def forward(self, course: Tensor) -> Tensor:
        """Map ``(..., n_steps)`` to ``(...)``."""
        return (course * self.weight).mean(-1)
