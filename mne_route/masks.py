"""Draw the ways in which electrodes go missing."""

import re

import numpy as np

from .gate import Header, canonical_name, positions
from .gate.names import list_names

KINDS = ("random", "regional", "patch")
_SENSORIMOTOR = re.compile(r"(C|CP|FCC|CCP)(Z|[1-6])H?|FC[34]")
_REGIONAL_SHARE = 0.7


def find_positions(header: Header) -> np.ndarray:
    """Give every channel's position, shape (n_channels, 3), refusing a channel that has none."""
    found = positions.find_positions(header.ch_names, header.positions)
    if unplaced := np.array(header.ch_names)[np.isnan(found[:, 0])].tolist():
        raise ValueError(
            f"Channel {list_names(unplaced)} has no position and no standard name. Call "
            "set_montage()."
        )
    return found


def count_missing(rate: float, n_channels: int) -> int:
    """Turn a missing rate into a count, rounding halves up and leaving one channel."""
    if not 0 <= rate < 1:
        raise ValueError(f"A missing rate must be at least 0 and below 1, got {rate!r}.")
    return min(int(rate * n_channels + 0.5), n_channels - 1)


def draw_mask(header: Header, n_missing: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Draw which channels survive.

    Parameters
    ----------
    header : Header
    n_missing : int
    kind : {"random", "regional", "patch"}
        Any channels; 70% of them over the sensorimotor cortex; or one and its neighbours.
    rng : numpy.random.Generator

    Returns
    -------
    mask : ndarray of bool, shape (n_channels,)
        True where a channel is present.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, got {kind!r}.")
    order = rng.permutation(len(header.ch_names))
    if kind == "regional":
        names = [canonical_name(header.ch_names[index]) for index in order]
        central = np.array([bool(_SENSORIMOTOR.fullmatch(name)) for name in names])
        if not central.any():
            raise ValueError("Regional loss needs standard names such as C3, and there are none.")
        inside, n_inside = order[central], round(_REGIONAL_SHARE * n_missing)
        order = np.concatenate([inside[:n_inside], order[~central], inside[n_inside:]])
    elif kind == "patch":
        places = find_positions(header)
        order = np.argsort(np.linalg.norm(places - places[order[0]], axis=1), kind="stable")
    return ~np.isin(np.arange(len(order)), order[:n_missing])
