"""Draw caps, references, and what the network is told of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...gate.positions import find_directions, standard_positions
from .draws import chance, log_uniform, sign, uniform


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TEN_TWENTY = _names("Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2")
_MOTOR = _names("FC3 FC1 FCz FC2 FC4 C5 C1 C2 C6 CP3 CP1 CPz CP2 CP4 P1 P2 POz")
#: The 64 channels of mmidb.
DENSE = (
    TEN_TWENTY
    + _MOTOR
    + _names(
        "FC5 FC6 CP5 CP6 Fpz AF7 AF3 AFz AF4 AF8 F5 F1 F2 F6 FT7 FT8 T9 T10 TP7 TP8 P5 P6 PO7 PO3 "
        "PO4 PO8 Oz Iz"
    )
)
#: Caps of these sizes are often dry, unfiltered and unnamed.
HEADSET_SIZES = range(3, 9)
_EARS = ("M1", "M2")
_SCALP_REFERENCES = _names("Cz Cz FCz Fz CPz Pz Fpz AFz")
_CHAINS = ("Fp1 F7 T7 P7 O1", "Fp2 F8 T8 P8 O2", "Fp1 F3 C3 P3", "Fp2 F4 C4 P4", "Fz Cz Pz Oz")
# The sites that a kind of cap fills first, and its share of caps of up to 2, up to 8 and more.
_KINDS = (
    ((TEN_TWENTY, DENSE), 0.14, 0.2, 0.5),
    ((("Fp1", "Fp2"), TEN_TWENTY, DENSE), 0.6, 0.48, 0.1),
    (((*_MOTOR, "Fz", "C3", "Cz", "C4", "Pz"), DENSE), 0.03, 0.07, 0.17),
    ((DENSE,), 0.05, 0.06, 0.13),
    ((_names("F3 F4 C3 C4 O1 O2 Fpz Cz Pz"), TEN_TWENTY, DENSE), 0.11, 0.08, 0.01),
    ((_names("O1 Oz O2 PO7 PO3 POz PO4 PO8 Pz"), DENSE), 0.01, 0.03, 0.01),
    ((_names("AF7 AF8 TP9 TP10 Fpz F7 F8"), DENSE), 0.05, 0.06, 0.01),
    ((), 0.01, 0.02, 0.07),
)


@dataclass
class _Sites:
    """Tables with a column for each site: those of ``DENSE``, then the rest of the 10-05 system."""

    directions: Tensor
    priority: Tensor
    behind: Tensor
    ears: Tensor
    scalp_references: Tensor


@cache
def _sites(device: torch.device) -> _Sites:
    dense = [name.upper() for name in DENSE]
    names = dense + [name for name in standard_positions() if name not in dense]
    directions = torch.tensor(find_directions(names)[:, 0], dtype=torch.float32)

    def index(chosen: tuple[str, ...]) -> Tensor:
        return torch.tensor([names.index(name.upper()) for name in chosen])

    priority = torch.zeros(len(_KINDS), len(names))
    for row, (groups, *_) in zip(priority, _KINDS, strict=True):
        for group in groups:
            row[index(group)] += 1
    # Outside the clinical chains, a bipolar channel ends at the site about 6 cm further back.
    aim = normalize(directions[:, None] + torch.tensor([0.0, -0.65, 0.1]), dim=-1)
    nearness = (aim * directions[: len(DENSE)]).sum(-1) - torch.eye(len(names), len(DENSE))
    behind = nearness.argmax(1)
    for chain in _CHAINS[::-1]:
        behind[index(_names(chain))[:-1]] = index(_names(chain))[1:]
    return _Sites(directions, priority, behind, index(_EARS), index(_SCALP_REFERENCES))


@dataclass
class Caps:
    """A batch of caps. The third axis holds a channel's electrode, then its reference.

    Attributes
    ----------
    sites : Tensor of int, shape (batch, n_channels, 2)
        Indices into ``DENSE``, which go on past it for other sites.
    places, told : Tensor, shape (batch, n_channels, 2, 3)
        Where the electrodes are, and what the network is told: zeros for nothing.
    is_neutral : Tensor of bool, shape (batch, n_channels, 2)
        Marks a reference that records nothing.
    is_averaged : Tensor of bool, shape (batch, 1, 1)
    """

    sites: Tensor
    places: Tensor
    told: Tensor
    is_neutral: Tensor
    is_averaged: Tensor

    def sample(self, field: Callable[[Tensor], Tensor]) -> Tensor:
        """Read a field, which maps ``(batch, n, 3)`` to ``(batch, n, n_sources)``, at both ends."""
        values = field(self.places.flatten(1, 2)).unflatten(1, (-1, 2))
        return values * ~self.is_neutral[..., None]

    def rows(self, n_recorded: int) -> Tensor:
        """Give each electrode's nearest among the first sites; ``n_recorded`` is the reference."""
        sites = _sites(self.sites.device)
        nearest = (sites.directions @ sites.directions[:n_recorded].T).argmax(1)
        nearest[sites.ears] = n_recorded
        return torch.where(self.is_neutral, n_recorded, nearest[self.sites])


def difference(ends: Tensor) -> Tensor:
    """Subtract the references, along the third axis."""
    return ends[:, :, 0] - ends[:, :, 1]


def landmarks(batch: int) -> Tensor:
    """Give the directions of ``TEN_TWENTY``, as ``(batch, 19, 3)``."""
    return _sites(torch.get_default_device()).directions[: len(TEN_TWENTY)].expand(batch, -1, -1)


def draw_caps(batch: int, n_channels: int) -> Caps:
    """Draw sites and references: the ears, one scalp electrode, the average, or bipolar chains."""
    table = _sites(torch.get_default_device())
    shares = torch.tensor([kind[1 + (n_channels > 2) + (n_channels > 8)] for kind in _KINDS])
    priority = table.priority[torch.multinomial(shares, batch, replacement=True)]
    way = torch.rand(batch, 1)
    is_bipolar, is_scalp, is_ear = way < 0.18, (way > 0.18) & (way < 0.3), way > 0.85
    is_averaged = (way > 0.3) & (way < 0.44) & (n_channels >= 8)
    scalp = table.scalp_references[torch.randint(len(_SCALP_REFERENCES), (batch, 1))]
    score = priority + torch.rand_like(priority)
    score = score.scatter_add(1, scalp, -9.0 * is_scalp)
    own = score.topk(n_channels).indices
    ear = table.ears[torch.randint(2, (batch, 1))]
    reference = torch.where(is_bipolar, table.behind[own], torch.where(is_scalp, scalp, ear))
    if n_channels > len(_CHAINS):
        # Clinical chains start twice from each frontal pole, and never from the back of the head.
        for back, pole, below in (("O1", "Fp1", "F3"), ("O2", "Fp2", "F4")):
            swapped = is_bipolar & (own == DENSE.index(back))
            own = torch.where(swapped, DENSE.index(pole), own)
            reference = torch.where(swapped, DENSE.index(below), reference)
    sites = torch.stack([own, reference], -1)
    is_real = (is_bipolar | is_scalp | is_ear) & (own != reference)
    is_neutral = torch.stack([torch.zeros_like(is_real), ~is_real], -1)

    # The same electrode slips the same way in every channel that uses it.
    slip = torch.randn(batch, len(table.directions), 3) * log_uniform(0.01, 0.05, batch, 1, 1)
    slipped = normalize(table.directions + slip + 0.04 * torch.randn(batch, 1, 3), dim=-1)
    places = slipped[torch.arange(batch)[:, None, None], sites]
    one = (batch, 1, 1, 1)
    told = table.directions[sites] + torch.randn(batch, n_channels, 2, 3) * 0.05 * chance(0.2, *one)
    # Seen in a mirror, a recording is as good as another.
    mirror = torch.cat([sign(0.5, *one), torch.ones(batch, 1, 1, 2)], -1)
    # Headsets, more often than full caps, only number their channels.
    is_named = chance(0.5 if n_channels in HEADSET_SIZES else 0.8, batch, 1) & ~chance(
        uniform(0, 0.4, batch, 1) * chance(0.08, batch, 1), batch, n_channels
    )
    names_reference = is_real & (is_bipolar | chance(0.3, batch, 1))
    known = torch.stack([is_named, is_named & names_reference], -1)
    told = normalize(told, dim=-1) * mirror * known[..., None]
    return Caps(sites, places, told, is_neutral, is_averaged[..., None])
