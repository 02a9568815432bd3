"""Look inside pipelines and searches."""

from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .estimator import GatedEstimator


def list_steps(model: Any) -> list[Any]:
    """Give a model's estimators in order: the objects themselves, not copies.

    Nested pipelines are flattened and skipped steps left out. A search stands for its best
    estimator or, before it is fitted, for the one that it was given.
    """
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in list_steps(step)]
    if hasattr(model, "best_estimator_"):
        return list_steps(model.best_estimator_)
    if hasattr(model, "param_grid") or hasattr(model, "param_distributions"):
        return list_steps(model.estimator)
    return [] if model is None or isinstance(model, str) else [model]


def route_groups(model: Any) -> list[str]:
    """Name the arguments of a model's ``fit`` that give ``groups`` to each step that takes them."""
    if isinstance(model, Pipeline):
        return [f"{name}__{route}" for name, step in model.steps for route in route_groups(step)]
    return ["groups"] if has_fit_parameter(model, "groups") else []


def reach_classifier(model: Any, method: str, X: Any = None) -> tuple[Any, Any]:
    """Give a fitted model's last step, which must have ``method``, and X as that step gets it."""
    steps = list_steps(model) or [model]
    last = steps[-1]
    if not hasattr(last, method):
        raise TypeError(f"This needs a model with {method}(), which {type(last).__name__} lacks.")
    for step, following in pairwise(steps) if X is not None else ():
        # Only a step that cannot read the mask needs the missing channels filled.
        if isinstance(following, GatedEstimator) and hasattr(step, "transform_unfilled"):
            X = step.transform_unfilled(X)
        elif hasattr(step, "transform"):  # A sampler acts in training alone.
            X = step.transform(X)
    return last, X
