"""Stretch trials that are shorter than the fitted ones, and say what that costs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..gate import Layout, Trials

_RAMP_SECONDS = 0.05


class Shortness(NamedTuple):
    """What follows from the part of the fitted window that trials hold.

    Attributes
    ----------
    inflation : float
        How much larger their features are by chance alone.
    trust : float
        The share of the model's probabilities that stands.
    """

    inflation: float
    trust: float


WHOLE = Shortness(1.0, 1.0)


def fill_window(trials: Trials, layout: Layout, is_locked: bool) -> tuple[Trials, Shortness]:
    """Give trials the fitted time axis.

    Rhythms are mirrored, which keeps their power. Responses that are locked to the event or to
    flicker would cancel out, so they are followed by silence.
    """
    n_times, sfreq = trials.data.shape[2], layout.header.sfreq
    if n_times == layout.n_times:
        return trials, WHOLE
    n_before = min(round((trials.tmin - layout.tmin) * sfreq), layout.n_times - n_times)
    widths = [(0, 0), (0, 0), (n_before, layout.n_times - n_times - n_before)]
    share = n_times / layout.n_times
    if is_locked:
        steps = np.arange(n_times) + 0.5
        ramps = (np.minimum(steps, steps[::-1]) / (_RAMP_SECONDS * sfreq)).clip(max=1)
        level = trials.data - trials.data.mean(-1, keepdims=True)
        data, shortness = np.pad(level * ramps, widths), Shortness(1.0, share**0.5)
    else:
        data, shortness = np.pad(trials.data, widths, "reflect"), Shortness(share**-0.4, share**0.5)
    return replace(trials, data=data, tmin=layout.tmin), shortness
