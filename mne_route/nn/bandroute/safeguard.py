"""Fixed rules that check each correction against the eyes' fields, and drop slight ones."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .fields import N_FIELDS, N_OCULAR, SIDEWAYS
from .frames import FRAMES_PER_SECOND, N_SLOW_BANDS
from .spatial import by_channel, by_frame, loaded_inverse

_FEWEST_FAR = 12
_REACH = FRAMES_PER_SECOND // 2
# Real blinks seldom misfit by more than this, and at twice as much nothing is believed.
# Differences between neighbours magnify every error of the modelled fields.
_MISFIT, _BIPOLAR_MISFIT = 0.1, 0.14
# A glance is small beside the background, so it misfits by chance; but the brain seldom makes a
# field that is opposite at the two temples. From this share on, more is tolerated.
_GLANCE_SHARE, _GLANCE_LEEWAY = 0.4, 10
# Against a far reference, a wave of the brain shows by reaching the back of the head, which the
# network trusts little. So there only a channel below this share of the best trust counts for less.
_SOUND_TRUST = 0.1
# Below the rim of a 10-20 cap the eyes' fields change sign, at a height that differs by person.
_RIM_HEIGHT, _LOW_SAY = -0.3, 0.05
# On bipolar chains the network draws blinks too small. They may grow by this much, fully so once
# they explain the second of these shares of the power.
_MOST_GROWTH, _PLAIN_BLINK = 0.4, (0.5, 0.7)
# An average frame holds about 20 between 2 and 30 Hz.
_SLIGHT_POWER = 1.0


def guard(gates: Tensor, power: Tensor, credible: Tensor) -> Tensor:
    """Scale the eyes' gates by their :func:`credibility`, and shut those that take little.

    ``gates`` and the artifact's ``power`` are ``(batch, n_frames, n_channels, n_bands)``.
    """
    slowest, alpha, muscular = gates.tensor_split([N_SLOW_BANDS - 1, N_SLOW_BANDS], -1)
    # Muscle reaches down into the alpha band, and need not fit the eyes.
    ocular = torch.cat([slowest * credible, alpha * credible.maximum(muscular[..., :1])], -1)
    kinds = zip((ocular, muscular), power.tensor_split([N_SLOW_BANDS], -1), strict=True)
    return torch.cat([kind * _worthwhile(whole * kind.square()) for kind, whole in kinds], -1)


def _worthwhile(power: Tensor) -> Tensor:
    """Give 0 for a piece whose largest correction is slight, so that it comes back exactly."""
    peak = power.sum(-1, keepdim=True).amax((1, 2), keepdim=True)
    return _ramp(peak, _SLIGHT_POWER, 2 * _SLIGHT_POWER)


def _around(values: Tensor) -> Tensor:
    """Sum ``(batch, n_frames, n)`` over the second around each frame."""
    n_frames, padded = values.shape[1], pad(values, (0, 0, _REACH, _REACH))
    return torch.stack([padded[:, at : at + n_frames] for at in range(2 * _REACH + 1)]).sum(0)


def _product(first: Tensor, second: Tensor, n_frames: int) -> Tensor:
    """Give the inner product of two signals, laid out by channel, around each frame."""
    return _around(by_frame((first * second).sum(1, keepdim=True), n_frames).sum(-1))[..., 0]


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    return ((values - start) / (end - start)).clamp(0, 1)


def _fit_to_eyes(
    slow: Tensor, taken: Tensor, eyes: Tensor, tolerated: Tensor, n_frames: int
) -> Tensor:
    """Give 1 where the eyes' fields explain what is taken, falling to 0 as they misfit.

    A brain wave that passes for the eyes at the forehead goes on where their fields do not. The
    misfit is the power of such activity, in step with the artifact, over the artifact's own.
    """
    unmix = loaded_inverse(eyes.mT @ eyes, eyes.new_zeros(())) @ eyes.mT
    courses = by_frame(eyes.mT @ taken, n_frames).mT
    # A wide wave lifts all channels, so their common part does not vouch for the eyes. On one or
    # two channels it is all there is.
    level = eyes[..., -1:]
    count = level.mT @ level
    distinct = taken - level @ (
        level.mT @ taken / count.clamp_min(1e-3) * _ramp(count, 2, _FEWEST_FAR)
    )
    misfit, own = (
        _around((by_frame(part, n_frames) @ courses).flatten(2)).square().sum(-1)
        for part in (slow - eyes @ (unmix @ slow), distinct)
    )
    sideways = eyes[..., SIDEWAYS] @ (unmix[:, SIDEWAYS] @ taken)
    glance, whole = (_product(part, part, n_frames) for part in (sideways, taken))
    leeway = 1 + _GLANCE_LEEWAY * _ramp(glance / whole.clamp_min(1e-12), _GLANCE_SHARE, 1)
    return (2 - misfit / (tolerated * leeway * own).clamp_min(1e-12)).clamp(0, 1)


def _shortfall(slow: Tensor, taken: Tensor, n_frames: int) -> Tensor:
    """Give the share by which a plain blink is larger than what is taken."""
    shared, own, total = (
        _product(*pair, n_frames).clamp_min(1e-12)
        for pair in ((slow, taken), (taken, taken), (slow, slow))
    )
    size = shared / own
    return (size - 1).clamp(0.0, _MOST_GROWTH) * _ramp(size * shared / total, *_PLAIN_BLINK)


def credibility(slow: Tensor, taken: Tensor, places: Tensor, weight: Tensor) -> Tensor:
    """Judge how much of what the network would take the eyes have made.

    Parameters
    ----------
    slow, taken : Tensor, shape (batch, n_frames, n_channels, N_SLOW)
        The input and the estimated artifact, with all channels in one unit.
    places : Tensor, shape (batch, n_channels, N_SITE_FEATURES)
    weight : Tensor, shape (batch, n_channels, 1)
        How far the network trusts each channel.

    Returns
    -------
    credibility : Tensor, shape (batch, n_frames, 1, 1)
        A factor from 0 to a little over 1, for the second around each frame. Channels with no
        place have no say.
    """
    n_frames, ends = slow.shape[1], places[..., N_FIELDS : N_FIELDS + 6].unflatten(-1, (2, 3))
    is_bipolar = (ends[..., 0, :] * ends[..., 1, :]).sum(-1, keepdim=True) > 0.5
    bipolar = (weight * is_bipolar).sum(1) / weight.sum(1).clamp_min(1e-6)
    enough = weight.amax(1) * (_SOUND_TRUST + (1 - _SOUND_TRUST) * bipolar)
    say = (weight / enough.clamp_min(1e-12)[:, None]).clamp_max(1)
    say = torch.where(ends[..., 0, 2:] < _RIM_HEIGHT, _LOW_SAY * say, say)
    root = (say * (places.abs().sum(-1, keepdim=True) > 0)).sqrt()
    # The first bin holds the electrodes' drift, which would keep step with any blink.
    slow, taken = (by_channel(part[..., 2:]) * root for part in (slow, taken))
    tolerated = _MISFIT + (_BIPOLAR_MISFIT - _MISFIT) * bipolar
    fits = _fit_to_eyes(slow, taken, places[..., :N_OCULAR] * root, tolerated, n_frames)
    fits = fits * (1 + bipolar * _shortfall(slow, taken, n_frames))
    # A few electrodes, none near the eyes, cannot tell a blink from a K-complex.
    is_near = ((ends[..., 1] > 0.5) & (ends[..., 2] < 0.3)).any(-1, keepdim=True)
    n_placed, n_near = (root > 0).sum(1), ((root > 0) & is_near).sum(1)
    is_blind = (n_near == 0) & (n_placed < _FEWEST_FAR) & (2 * n_placed > (weight > 0).sum(1))
    return torch.where(is_blind, 0.0, fits)[..., None, None]
