"""Cover a long piece with overlapping windows that fade into each other."""

import math
from typing import NamedTuple

import numpy as np

MAX_SECONDS = 8.0
_FADE_SECONDS = 1.5


class Window(NamedTuple):
    """A span of samples, and how many of them it shares with the windows before and after."""

    span: slice
    fade_in: int
    fade_out: int

    def weights(self) -> np.ndarray:
        """Weigh each sample, so that overlapping windows sum to one."""
        weights = np.ones(self.span.stop - self.span.start, np.float32)
        weights[: self.fade_in] = _ramp(self.fade_in)
        weights[len(weights) - self.fade_out :] = _ramp(self.fade_out)[::-1]
        return weights


def _ramp(n_times: int) -> np.ndarray:
    return np.sin(np.pi / 2 * (np.arange(n_times) + 0.5) / max(n_times, 1)) ** 2


def plan_windows(n_times: int, sfreq: float) -> list[Window]:
    """Cut ``n_times`` samples into the fewest windows of one length, about 8 s at most."""
    fade, longest = round(_FADE_SECONDS * sfreq), round(MAX_SECONDS * sfreq) + 1
    n_windows = max(1, math.ceil((n_times - fade) / (longest - fade)))
    length = math.ceil((n_times - fade) / n_windows) + fade
    starts = np.linspace(0, n_times - length, n_windows).round().astype(int).tolist()
    shared = [0, *(length - step for step in np.diff(starts).tolist()), 0]
    return [
        Window(slice(start, start + length), shared[index], shared[index + 1])
        for index, start in enumerate(starts)
    ]
