"""Tell where each channel's electrodes are, from the montage or else from its name."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

import mne
import numpy as np
from numpy.typing import ArrayLike

from .names import PAIR, canonical_name

_NOWHERE = (np.nan,) * 3
# BioSemi numbers its sockets A1 to H32, and some of these are also the names of 10-10 sites.
_SOCKET = re.compile(r"[A-H]\d\d?")
#: The centre of the sphere that best fits a standard cap, in metres in MNE's head coordinates.
HEAD_CENTRE = np.array([0.0, 0.015, 0.04])


@cache
def standard_positions() -> dict[str, tuple[float, ...]]:
    """Give the 10-05 system's sites by canonical name, in metres in MNE's head coordinates."""
    montage = mne.channels.make_standard_montage("colin27_1005")
    to_head = mne.channels.compute_native_head_t(montage, verbose="error")
    return {
        canonical_name(name): tuple(mne.transforms.apply_trans(to_head, position).tolist())
        for name, position in montage.get_positions()["ch_pos"].items()
    }


@lru_cache(maxsize=64)
def _read_names(names: tuple[str, ...]) -> np.ndarray:
    sites = standard_positions()
    bare = [canonical_name(name) for name in names]
    sockets = [name for name in bare if _SOCKET.fullmatch(name)]
    if 2 * sum(name not in sites for name in sockets) > len(sockets) > len(names) / 2:
        sites = {name: site for name, site in sites.items() if not _SOCKET.fullmatch(name)}
    found = []
    for name, alone in zip(names, bare, strict=True):
        match = PAIR.fullmatch(name.strip().upper())
        pair = [sites.get(canonical_name(part)) for part in match.groups()] if match else [None]
        found.append(pair if all(pair) else [sites.get(alone, _NOWHERE), _NOWHERE])
    return np.array(found, float).reshape(-1, 2, 3)


def find_electrodes(names: Sequence[str], montage: ArrayLike | None = None) -> np.ndarray:
    """Place the two electrodes between which each channel is measured.

    Parameters
    ----------
    names : sequence of str, length n_channels
        Standard names in any spelling, or pairs of them such as ``"Fp1-F7"`` and ``"C3-M2"``.
    montage : array-like, shape (n_channels, 3) | None
        Measured positions, as in ``Header.positions``; zeros or NaN where there is none. They win
        over the names, except for a pair, which one position cannot describe.

    Returns
    -------
    electrodes : ndarray, shape (n_channels, 2, 3)
        Each channel's electrode and its reference, in metres in MNE's head coordinates. NaN where
        unknown, as the reference is unless the name gives it.
    """
    electrodes = _read_names(tuple(names)).copy()
    if montage is not None:
        measured = np.asarray(montage, float).reshape(-1, 3)
        usable = np.isfinite(measured).all(1) & measured.any(1) & np.isnan(electrodes[:, 1, 0])
        electrodes[usable, 0] = measured[usable]
    return electrodes


def find_positions(names: Sequence[str], montage: ArrayLike | None = None) -> np.ndarray:
    """Give one position for each channel, ``(n_channels, 3)``, with NaN where unknown.

    The arguments are those of :func:`find_electrodes`. A bipolar channel lies midway between its
    electrodes, and one that is referred to an ear or a mastoid lies at its own electrode.
    """
    own, reference = find_electrodes(names, montage).transpose(1, 0, 2)
    ears = np.array([standard_positions()[name] for name in ("A1", "A2", "M1", "M2")])
    is_bipolar = np.isfinite(reference[:, 0]) & ~(reference[:, None] == ears).all(-1).any(-1)
    return np.where(is_bipolar[:, None], (own + reference) / 2, own)


def find_directions(names: Sequence[str], montage: ArrayLike | None = None) -> np.ndarray:
    """Give the electrodes of :func:`find_electrodes` as unit vectors from the head's centre.

    Zeros mark the unknown ones. Montages differ in origin and in how they stretch a cap over the
    head, so a standard name wins here, unless the montage puts it somewhere else entirely.
    """

    def from_centre(positions: np.ndarray, centre: np.ndarray) -> np.ndarray:
        offsets = np.nan_to_num(positions - centre)
        return offsets / np.linalg.norm(offsets, axis=-1, keepdims=True).clip(1e-12)

    named, measured = find_electrodes(names), find_electrodes(names, montage)[:, 0]
    directions = from_centre(named, HEAD_CENTRE)
    moved = np.isfinite(measured[:, 0]) & (measured != named[:, 0]).any(1)
    if moved.any():
        own = from_centre(measured, _fit_centre(measured[moved]))
        disagrees = moved & ((own * directions[:, 0]).sum(1) < np.cos(np.radians(45)))
        directions[disagrees, 0] = own[disagrees]
    return directions


def _fit_centre(positions: np.ndarray) -> np.ndarray:
    """Fit a sphere, staying near the standard centre where the points do not settle it."""
    offsets = positions - HEAD_CENTRE
    squares = np.square(offsets).sum(1)
    spread = offsets - offsets.mean(0)
    prior = 0.1 * squares.mean() * np.eye(3)
    return HEAD_CENTRE + np.linalg.solve(spread.T @ spread + prior, spread.T @ squares / 2)
