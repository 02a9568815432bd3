"""Bring trials to a fitted rate and time window."""

from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly


def same_rate(first: float, second: float) -> bool:
    """Compare rates, allowing for file formats that round them."""
    return abs(first - second) <= 1e-5 * second


def resample(data: np.ndarray, sfreq: float, target: float) -> np.ndarray:
    """Resample the last axis; the first sample keeps its time."""
    ratio = Fraction(target / sfreq).limit_denominator(4096)
    offset = data.mean(-1, keepdims=True)
    up, down = ratio.numerator, ratio.denominator
    # A steep window keeps the pass band flat, so band powers do not depend on the input's rate.
    wave = resample_poly(data - offset, up, down, -1, ("kaiser", 8.0), padtype="antireflect")
    return wave + offset


def find_window(
    tmin: float, n_times: int, sfreq: float, wanted: tuple[float, float], tolerance: float
) -> slice:
    """Find the samples from ``wanted[0]`` to ``wanted[1]`` seconds, both included.

    Trials may fall short by ``tolerance`` seconds, as they do when cut at another rate.
    """
    tmax = tmin + (n_times - 1) / sfreq
    if tmin > wanted[0] + tolerance or tmax < wanted[1] - tolerance:
        raise ValueError(
            f"The trials are too short: they span {tmin:.4g} to {tmax:.4g} s, but "
            f"{wanted[0]:.4g} to {wanted[1]:.4g} s is needed. Cut them with that tmin and tmax."
        )
    first, last = (round((time - tmin) * sfreq) for time in wanted)
    return slice(max(first, 0), last + 1)
