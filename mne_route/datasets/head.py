"""A simple head for the simulator: standard electrodes, and how sources reach them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import mne
import numpy as np

from ..gate import Header
from ..masks import find_positions

_MONTAGE = "colin27_1005"
_CENTRE = np.array([0.0, 0.015, 0.04])
_NOT_ON_A_CAP = {"T3", "T4", "T5", "T6", "A1", "A2", "M1", "M2"}
# Cortex for the left hand, the right hand, the feet and the tongue; then the visual alpha rhythm.
_RHYTHM_SITES = ["C4", "C3", "Cz", "C5", "POz"]
_MUSCLE_SITES = ["FT7", "FT8", "TP7", "TP8"]
_N_BACKGROUND = 48


def standard_positions(names: Sequence[str]) -> np.ndarray:
    """Give the positions of 10-05 electrodes in metres, shape (n_channels, 3)."""
    return find_positions(Header.from_info(mne.create_info(list(names), 1.0, "eeg")))


@cache
def spread_channels(n_channels: int) -> tuple[str, ...]:
    """Choose C3, C4 and Cz, then always the 10-05 site that is farthest from those chosen."""
    names = mne.channels.make_standard_montage(_MONTAGE).ch_names
    names = [name for name in names if name not in _NOT_ON_A_CAP]
    if not 1 <= n_channels <= len(names):
        raise ValueError(f"The 10-05 system has 1 to {len(names)} channels, got {n_channels}.")
    positions = standard_positions(names)
    distances = np.linalg.norm(positions[:, None] - positions, axis=-1)
    chosen = [names.index(name) for name in ("C3", "C4", "Cz")]
    while len(chosen) < n_channels:
        chosen.append(int(distances[chosen].min(0).argmax()))
    return tuple(names[index] for index in sorted(chosen[:n_channels]))


@dataclass(frozen=True)
class Head:
    """Scalp patterns, each of shape (n_channels, n_sources), with peaks near 1."""

    background: np.ndarray
    rhythms: np.ndarray
    eyes: np.ndarray
    muscles: np.ndarray


def make_head(ch_names: Sequence[str], rng: np.random.Generator) -> Head:
    """Place one person's sources. They do not depend on which channels record them."""
    sensors = standard_positions(ch_names) - _CENTRE

    def falloff(sources: np.ndarray, reach: float) -> np.ndarray:
        return (1 + np.sum((sensors[:, None] - sources) ** 2, -1) / reach**2) ** -1.5

    def near(sites: list[str]) -> np.ndarray:
        return standard_positions(sites) - _CENTRE + rng.normal(0, 0.005, (len(sites), 3))

    directions = rng.normal(size=(_N_BACKGROUND, 3))
    directions[:, 2] = abs(directions[:, 2]) - 0.3
    scattered = 0.095 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return Head(
        background=falloff(scattered, 0.06),
        rhythms=falloff(near(_RHYTHM_SITES), 0.055),
        eyes=falloff(near(["Fp1", "Fp2"]), 0.09).mean(1, keepdims=True),
        muscles=falloff(near(_MUSCLE_SITES), 0.06),
    )
