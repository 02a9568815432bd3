"""Covariances of the mu and beta band, of the bands beside it, and of windows in time."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .base import MINOR_SHARE, Setting
from .covariances import Covariances, demodulate, mark_windows, plan_form
from .scalp import Scalp
from .spectrum import BandSpectrum, select

_MAIN_BAND = (8.0, 30.0)
# A narrower remainder beside the main band is only a filter's slope.
_MIN_WIDTH = {"low": 2.5, "main": 4.0, "high": 5.0}
_HALVES = {"mu": (8.0, 14.0), "beta": (14.0, 30.0)}
_SHARES = {"main": 1.0, "mu": 0.4, "beta": 0.4}
_WINDOW_SECONDS = 1.3
_MAX_STACKED, _MAX_STACKED_ROWS = 6, 48
# Beyond this, two more covariances would slow a fit by seconds.
_MAX_HALVED_CHANNELS = 128


class BandCovariances(Covariances):
    """The covariance of each of some bands and windows.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels : int
    bands : dict
        Name and edges, in Hz.
    parts : dict
        Name, then a band's name and a window: a start and a stop, as shares of the trial.
    **form
        For :class:`Covariances`.
    """

    filters: Tensor
    band_of_part: Tensor
    windows: Tensor

    def __init__(
        self,
        spectrum: BandSpectrum,
        n_channels: int,
        bands: dict[str, Any],
        parts: dict[str, Any],
        **form: Any,
    ) -> None:
        super().__init__(len(parts), n_channels, **form)
        self.names = list(parts)
        self.shares = [_SHARES.get(name, MINOR_SHARE) for name in parts]
        index = torch.tensor([list(bands).index(band) for band, _ in parts.values()])
        windows = mark_windows(len(spectrum.freqs), [window for _, window in parts.values()])
        self.register_buffer("filters", select(spectrum.freqs, bands.values())[:, None], False)
        self.register_buffer("band_of_part", index, persistent=False)
        self.register_buffer("windows", windows, persistent=False)

    @classmethod
    def plan(cls, setting: Setting) -> dict[str, Any]:
        """Take each band over the task, and the main one in windows too where they suffice."""
        bands = divide_band(setting.band)
        parts = {name: (name, setting.task) for name in bands}
        windows, n_rows = plan_windows(setting)
        n_stacked = count_sub_bands(setting)
        taken_by_sub_bands = n_stacked > 1 and n_stacked * setting.n_channels <= n_rows
        if not taken_by_sub_bands and setting.n_channels <= 2 * n_rows:
            parts |= {name: ("main", window) for name, window in windows.items()}
        is_dense = _MAX_STACKED_ROWS / 2 < setting.n_channels <= _MAX_HALVED_CHANNELS
        halves = _halve(bands["main"])
        if is_dense and setting.is_placed and n_stacked == 1 and len(halves) == 2:
            # Too many channels to stack the sub-bands in one covariance, so each has its own.
            bands |= halves
            parts |= {name: (name, setting.task) for name in halves}
        return {"bands": bands, "parts": parts} | plan_form(setting)

    def summarise(self, spectrum: Tensor) -> Tensor:
        """Give the covariances, shape (batch, *shape)."""
        signals = demodulate(spectrum, self.filters).index_select(1, self.band_of_part)
        signals = signals * self.windows
        return signals @ signals.mT

    def localise(self, features: Tensor, scalp: Scalp) -> Tensor:
        """See :meth:`Feature.localise`."""
        return scalp.apply(features)


def overlap(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Give the part that two bands share."""
    return max(first[0], second[0]), min(first[1], second[1])


def divide_band(band: tuple[float, float]) -> dict[str, tuple[float, float]]:
    """Name the main band, and what is left below and above it."""
    parts = {"main": _MAIN_BAND, "low": (0.0, _MAIN_BAND[0]), "high": (_MAIN_BAND[1], np.inf)}
    parts = {name: overlap(edges, band) for name, edges in parts.items()}
    wide = {name: edges for name, edges in parts.items() if edges[1] - edges[0] >= _MIN_WIDTH[name]}
    return wide if "main" in wide else {"main": band}


def trim_slopes(band: tuple[float, float]) -> tuple[float, float]:
    """Leave out what is too narrow to count as a band beside the main one."""
    edges = divide_band(band).values()
    return min(low for low, _ in edges), max(high for _, high in edges)


def plan_windows(setting: Setting) -> tuple[dict[str, tuple[float, float]], float]:
    """Give windows that cover the trial, and the size of covariance that one supports."""
    count = min(round(setting.seconds / _WINDOW_SECONDS), 4)
    if count < 2:
        return {}, 0.0
    edges = pairwise(np.linspace(0, 1, count + 1).tolist())
    return {f"window{i}": window for i, window in enumerate(edges)}, _count(setting) / count / 2


def count_sub_bands(setting: Setting) -> int:
    """Give how many sub-bands one covariance can span."""
    if setting.inherited:
        return setting.inherited.get("sub_bands", {}).get("n_stacked", 1)
    n_rows = min(_MAX_STACKED_ROWS, _count(setting) * (1 - setting.task[0]) / 3)
    return int(np.clip(n_rows // setting.n_channels, 1, _MAX_STACKED))


def _halve(band: tuple[float, float]) -> dict[str, tuple[float, float]]:
    halves = {name: overlap(edges, band) for name, edges in _HALVES.items()}
    return {name: (low, high) for name, (low, high) in halves.items() if high - low >= 3}


def _count(setting: Setting) -> float:
    """Count a trial's independent samples in the main band."""
    low, high = divide_band(setting.band)["main"]
    return 2 * (high - low) * setting.seconds
