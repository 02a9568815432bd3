"""Allow for an average reference that was taken again without the missing channels.

The present channels then sum to zero. What they had in common is lost, and must not be read as
silence.
"""

from torch import Tensor

_SILENT_SHARE = 1e-4


def mark_averaged(power_of_sum: Tensor, sum_of_powers: Tensor, mask: Tensor) -> Tensor:
    """Give 1 for such trials, from ``(batch,)`` powers of their present channels; (batch, 1)."""
    is_averaged = (power_of_sum < _SILENT_SHARE * sum_of_powers) & (mask.amin(1) == 0)
    return is_averaged[:, None].to(mask)


def ignore_common(whitener: Tensor, signals: Tensor, mask: Tensor | None) -> Tensor:
    """Make ``(batch, n_channels, n_channels)`` whiteners blind to what such trials have lost.

    ``signals`` are real, of shape (batch, n_channels, n).
    """
    if mask is None:
        return whitener
    present = signals * mask[..., None]
    averaged = mark_averaged(present.sum(1).square().sum(1), present.square().sum((1, 2)), mask)
    common = whitener @ (mask * averaged)[..., None]
    length = common.square().sum(1, keepdim=True).clamp_min(1e-20)
    return whitener - common / length * (common.mT @ whitener)
