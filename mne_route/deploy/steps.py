"""Take a fitted model apart, and find the window of samples that it needs."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..gate import GatedEstimator, Layout, list_steps
from ..preprocessing import EpochsToArray


def check_steps(model: Any) -> list[Any]:
    """Give a fitted model's estimators in order, the first of which must be one of ours."""
    steps = list_steps(model)
    if not steps or not isinstance(steps[0], GatedEstimator):
        name = type(steps[0] if steps else model).__name__
        raise TypeError(
            "The model must be, or start with, one of mne_route's estimators, which know their "
            f"channels and rate; got {name}. Put EpochsToArray() in front of it and fit again."
        )
    for step in (steps[0], steps[-1]):
        check_is_fitted(step)
    return steps


def find_input_layout(steps: list[Any]) -> Layout:
    """Give the first step's layout, on the shortest time axis that the steps accept."""
    first, last = steps[0], steps[-1]
    crops = any(isinstance(s, EpochsToArray) and (s.tmin, s.tmax) != (None, None) for s in steps)
    if crops or not isinstance(last, GatedEstimator):
        return first.layout_
    # A classifier trained on shifted crops reads less than the steps before it were fitted on.
    return replace(first.layout_, tmin=last.layout_.tmin, n_times=last.layout_.n_times)
