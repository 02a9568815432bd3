"""Draw the ways in which electrodes go missing."""

import re
from functools import cache

import mne
import numpy as np

from .gate import Header, canonical_name

KINDS = ("random", "regional", "patch")
_SENSORIMOTOR = re.compile(r"(C|CP|FCC|CCP)(Z|[1-6])H?|FC[34]")
_REGIONAL_SHARE = 0.7


@cache
def _standard_positions() -> dict[str, np.ndarray]:
    montage = mne.channels.make_standard_montage("colin27_1005")
    info = mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage)
    return {canonical_name(ch["ch_name"]): ch["loc"][:3] for ch in info["chs"]}


def find_positions(header: Header) -> np.ndarray:
    """Give electrode positions, shape (n_channels, 3), from the montage or standard names."""
    positions = np.array(header.positions)
    for index in np.flatnonzero(~positions.any(1)):
        name = header.ch_names[index]
        if canonical_name(name) not in _standard_positions():
            raise ValueError(
                f"Channel {name!r} has no position and no standard name. Call set_montage()."
            )
        positions[index] = _standard_positions()[canonical_name(name)]
    return positions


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
        positions = find_positions(header)
        order = np.argsort(np.linalg.norm(positions - positions[order[0]], axis=1), kind="stable")
    return ~np.isin(np.arange(len(order)), order[:n_missing])
