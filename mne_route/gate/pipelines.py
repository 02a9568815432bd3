"""Look inside pipelines and searches."""

from typing import Any

from sklearn.pipeline import Pipeline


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


def reach_classifier(model: Any, method: str, X: Any = None) -> tuple[Any, Any]:
    """Give a fitted model's last step, which must have ``method``, and X as that step gets it."""
    *before, last = list_steps(model) or [model]
    if not hasattr(last, method):
        raise TypeError(f"This needs a model with {method}(), which {type(last).__name__} lacks.")
    for step in before if X is not None else ():
        X = step.transform(X)
    return last, X
