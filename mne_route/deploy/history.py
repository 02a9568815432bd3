"""The recent past of a stream, in constant memory."""

import numpy as np


class History:
    """A ring of samples, their timestamps and their mask. Positions count from the first sample.

    Parameters
    ----------
    n_channels, capacity : int

    Attributes
    ----------
    n_seen : int
        All samples so far; the last ``capacity`` can be read.
    """

    def __init__(self, n_channels: int, capacity: int) -> None:
        self.capacity, self.n_seen = capacity, 0
        self._samples = np.zeros((n_channels, capacity))
        self._mask = np.zeros((n_channels, capacity), bool)
        self._times = np.zeros(capacity)

    @property
    def first(self) -> int:
        """The position of the oldest sample that is held."""
        return max(0, self.n_seen - self.capacity)

    def append(self, samples: np.ndarray, mask: np.ndarray, times: np.ndarray) -> None:
        """Add at most ``capacity`` samples."""
        slots = self._slots(self.n_seen, self.n_seen + len(times))
        self._samples[:, slots], self._mask[:, slots], self._times[slots] = samples, mask, times
        self.n_seen += len(times)

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give copies of the samples, the mask and the timestamps."""
        slots = self._slots(start, stop)
        return self._samples.take(slots, 1), self._mask.take(slots, 1), self._times[slots]

    def find(self, time: float) -> int | None:
        """Give the position of the first sample at or after a time; None if it is yet to come."""
        if not self.n_seen or self._times[(self.n_seen - 1) % self.capacity] < time:
            return None
        earlier = np.flatnonzero(self._times[self._slots(self.first, self.n_seen)] < time)
        # From the end, since a source that restarts may have used the same times before.
        return self.first + (int(earlier[-1]) + 1 if len(earlier) else 0)

    def _slots(self, start: int, stop: int) -> np.ndarray:
        return np.arange(start, stop) % self.capacity
