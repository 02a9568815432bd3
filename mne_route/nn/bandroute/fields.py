"""What the eyes, and smooth activity of the brain, look like from each place on the head.

The head is a unit sphere: x points to the right ear, y to the nose and z up.
"""

import torch
from torch import Tensor

#: The right eye, and the reach and decay of its field. Fitted to seven people's ICA components.
EYE, EYE_REACH, EYE_DECAY = (0.3, 0.55, -0.48), 0.35, 3.2
_TEMPLE, _TEMPLE_REACH = (0.72, 0.62, -0.3), 0.45
#: The first fields are the eyes' four and the reference's; the others are the brain's.
N_OCULAR, N_FIELDS = 5, 13
#: The two that a sideways glance drives.
SIDEWAYS = slice(0, 4, 3)
N_SITE_FEATURES = N_FIELDS + 8


def _both_sides(places: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    left = torch.cat([-right[..., :1], right[..., 1:]], -1)
    return places - left, places - right


def eye_fields(places: Tensor, eye: Tensor, reach: Tensor | float, decay: Tensor | float) -> Tensor:
    """Give the potential at ``(..., 3)`` places of both eyes' dipoles, along each of the axes."""
    left, right = (
        offset * (offset.square().sum(-1, keepdim=True) + reach**2) ** (-decay / 2)
        for offset in _both_sides(places, eye)
    )
    return left + right


def temple_field(places: Tensor) -> Tensor:
    """Give, as ``(..., 1)``, the steep part of a sideways glance, which the dipoles miss."""
    left, right = (
        (1 + offset.square().sum(-1, keepdim=True) / _TEMPLE_REACH**2) ** -2
        for offset in _both_sides(places, places.new_tensor(_TEMPLE))
    )
    return right - left


def describe_sites(sites: Tensor) -> Tensor:
    """Turn each channel's two electrodes into the features that the network reads.

    Parameters
    ----------
    sites : Tensor, shape (..., n_channels, 2, 3)
        The directions of each channel's electrode and of its reference; zeros where unknown.

    Returns
    -------
    features : Tensor, shape (..., n_channels, N_SITE_FEATURES)
        What the channel records of each of ``N_FIELDS`` fields, then the directions themselves and
        whether they are known. All zeros for a channel with no place.
    """
    known = (sites.square().sum(-1, keepdim=True) > 0).to(sites.dtype)
    x, y, z = sites.split(1, -1)
    eyes = eye_fields(sites, sites.new_tensor(EYE), EYE_REACH, EYE_DECAY) / 2.5
    smooth = [x, y, z, 2 * x * y, 2 * y * z, 2 * x * z, x * x - y * y, 2 * z * z - 0.5]
    fields = torch.cat([eyes, temple_field(sites), known, *smooth], -1) * known
    recorded = fields[..., 0, :] - fields[..., 1, :]
    return torch.cat([recorded, sites.flatten(-2), known.flatten(-2)], -1)
