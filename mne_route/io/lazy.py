"""A Raw whose samples are worked out as they are read, so that a long one needs no memory."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import mne
import numpy as np

_PIECE_SAMPLES = 2**20


class DerivedRaw(mne.io.BaseRaw):
    """A recording like ``source``, with other samples.

    Parameters
    ----------
    source : Raw
    read : callable
        ``read(start, stop)`` gives all channels, shape (n_channels, stop - start).
    block : int | None
        ``read`` is asked only for consecutive blocks of this many samples.

    Attributes
    ----------
    source : Raw
        The recording as MNE's reader opened it.
    stored_rates : dict
        Each channel's own rate, where they differ in the file.
    """

    def __init__(
        self,
        source: mne.io.BaseRaw,
        read: Callable[[int, int], np.ndarray],
        block: int | None = None,
    ) -> None:
        size, n_times = block or _piece_length(source), int(source.n_times)

        @lru_cache(maxsize=2)
        def read_block(number: int) -> np.ndarray:
            return read(number * size, min((number + 1) * size, n_times))

        info = source.info.copy()
        for channel in info["chs"]:
            channel.update(cal=1.0, range=1.0)
        super().__init__(
            info,
            first_samps=[source.first_samp],
            last_samps=[source.last_samp],
            filenames=source.filenames[:1],
            raw_extras=[{"read": read_block, "size": size, "first": source.first_samp}],
            orig_format=source.orig_format,
            verbose="error",
        )
        self.source = getattr(source, "source", source)
        self.stored_rates: dict[str, float] = {}
        self.event_id = getattr(source, "event_id", {})  # From BIDS.
        self._orig_units = dict(source._orig_units)
        self.set_annotations(from_first_sample(source), emit_warning=False)

    def _read_segment_file(
        self, data: np.ndarray, idx: Any, fi: int, start: int, stop: int, cals: Any, mult: Any
    ) -> None:
        # This is the method by which MNE's readers extend BaseRaw.
        extras = self._raw_extras[fi]
        size, start, stop = extras["size"], start - extras["first"], stop - extras["first"]
        for number in range(start // size, (stop - 1) // size + 1):
            low, high = max(start, number * size), min(stop, (number + 1) * size)
            part = extras["read"](number)[idx, low - number * size : high - number * size]
            data[:, low - start : high - start] = part if mult is None else mult @ part


def from_first_sample(raw: mne.io.BaseRaw) -> mne.Annotations:
    """Copy the annotations, with onsets from the first sample, as ``set_annotations`` wants."""
    notes = raw.annotations
    onsets = notes.onset - raw.first_time
    return mne.Annotations(
        onsets, notes.duration, notes.description, ch_names=notes.ch_names, extras=notes.extras
    )


def _piece_length(raw: mne.io.BaseRaw) -> int:
    return max(1, _PIECE_SAMPLES // len(raw.ch_names))


def read_in_pieces(raw: mne.io.BaseRaw) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield consecutive spans, each with its samples, shape (n_channels, n_span)."""
    size = _piece_length(raw)
    for start in range(0, raw.n_times, size):
        stop = min(start + size, raw.n_times)
        yield slice(start, stop), raw.get_data(start=start, stop=stop)
