"""Check the classifiers' parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight


def check_subset(name: str, chosen: str | Sequence[str], allowed: Sequence[str]) -> list[str]:
    """Give a non-empty choice among ``allowed``, in their order."""
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    if not names or not set(names) <= set(allowed):
        raise ValueError(f"{name} must be one or more of {tuple(allowed)}, got {chosen!r}.")
    return [item for item in allowed if item in names]


def check_option(name: str, chosen: Any, allowed: Sequence[Any]) -> None:
    """Refuse a value that is not among ``allowed``."""
    if chosen not in allowed:
        raise ValueError(f"{name} must be one of {tuple(allowed)}, got {chosen!r}.")


def weigh_trials(labels: np.ndarray, sample_weight: Any, class_weight: Any) -> np.ndarray:
    """Join the weights of trials and of classes as scikit-learn does, shape (n_epochs,)."""
    weights = np.ones(len(labels))
    if sample_weight is not None:
        given = np.asarray(sample_weight, float)
        weights = given.copy() if given.ndim else weights * given
        if weights.shape != labels.shape:
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but there are {len(labels)} trials."
            )
        _check_weights("sample_weight", weights)
    if class_weight is not None:
        kept = weights > 0
        classes, index = np.unique(labels[kept], return_inverse=True)
        weights[kept] *= compute_class_weight(
            class_weight, classes=classes, y=labels[kept], sample_weight=weights[kept]
        )[index]
        _check_weights("class_weight", weights)
    return weights


def _check_weights(name: str, weights: np.ndarray) -> None:
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(f"{name} must hold weights of zero or more, and not all zero.")
