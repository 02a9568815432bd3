"""Trials with their mask, as the gate hands them on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .header import Header

# Filtering a constant leaves round-off, far below this share of a live channel's range.
FLAT_SHARE = 1e-10

EventId = tuple[tuple[str, int], ...]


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
    event_id : tuple of (str, int)
        The names of the codes.
    is_screened : bool
        Whether the channels were chosen, and railed and interpolated ones masked, by an earlier
        step. Later steps need not look again.
    """

    data: np.ndarray
    mask: np.ndarray
    header: Header
    tmin: float
    codes: np.ndarray | None
    event_id: EventId = ()
    is_screened: bool = False

    def __len__(self) -> int:
        return len(self.data)

    def name_events(self) -> np.ndarray | None:
        """Give each trial's event name, shape (n_epochs,); None without events."""
        if self.codes is None:
            return None
        name_of = {code: name for name, code in self.event_id}
        return np.array([name_of.get(code, str(code)) for code in self.codes.tolist()])

    def select(self, index: Any) -> Trials:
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
