"""Trials with their mask, as the gate hands them on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .header import Header

# Filtering a constant leaves round-off, far below this share of a live channel's range.
FLAT_SHARE = 1e-10


@dataclass(frozen=True)
class Trials:
    """Trials on one set of channels.

    Attributes
    ----------
    data : ndarray, shape (n_epochs, n_channels, n_times)
        In the caller's unit. It may be the caller's own memory: never write to it.
    mask : ndarray of bool, shape (n_epochs, n_channels)
        True where a channel is present.
    header : Header
    tmin : float
        Time of the first sample, in seconds.
    codes : ndarray of int, shape (n_epochs,) | None
        Event codes, where the input had any.
    """

    data: np.ndarray
    mask: np.ndarray
    header: Header
    tmin: float
    codes: np.ndarray | None

    def __len__(self) -> int:
        return len(self.data)

    def select(self, index: Any) -> "Trials":
        """Keep some of the trials."""
        codes = None if self.codes is None else self.codes[index]
        return replace(self, data=self.data[index], mask=self.mask[index], codes=codes)


def find_present(data: np.ndarray, allowed: np.ndarray | bool = True) -> np.ndarray:
    """Tell which channels are finite and not flat.

    Parameters
    ----------
    data : ndarray, shape (..., n_channels, n_times)
    allowed : ndarray of bool, shape (..., n_channels) | bool
        False for channels already known to be missing.

    Returns
    -------
    present : ndarray of bool, shape (..., n_channels)
    """
    with np.errstate(invalid="ignore"):
        span = data.max(-1) - data.min(-1)
    span = np.where(np.isfinite(span) & allowed, span, 0)
    return span > FLAT_SHARE * span.max(-1, keepdims=True)
