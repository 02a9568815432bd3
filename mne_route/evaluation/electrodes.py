"""Find which electrodes matter, from one fit a fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..gate import TrialArray, Trials
from .metrics import chance_level
from .predicting import predict_under, prepare
from .protocols import make_splits
from .repair import fit_clone
from .study import Fold, read_study, run_tasks

_VALIDATION_PARTS = 3


def electrode_importance(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = "within-day",
    subjects: Any = None,
    days: Any = None,
    picks: Any = None,
    sfreq: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> pd.DataFrame:
    """Measure what losing each electrode alone costs on held-out trials.

    Neighbours stand in for one another, so a small cost on a dense cap does not mean that
    the area is idle. The arguments are those of :func:`predict_missing`, for one model.

    Returns
    -------
    importance : pandas.DataFrame
        ``subject``, ``electrode``, ``accuracy_cost``, and ``probability_cost``: the fall in
        the probability given to the true class, which is steadier on few trials.
    """
    study = read_study(X, y, cv, subjects, days, picks, sfreq)
    model = prepare(model, check_random_state(random_state).randint(2**31))
    tasks = ((model, fold) for fold in study.folds())
    costs = pd.concat(run_tasks(_lose_each, tasks, len(study.splits), n_jobs, verbose))
    return costs.groupby(["subject", "electrode"], sort=False, as_index=False).mean()


def select_electrodes(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sizes: int | Sequence[int] = (2, 4, 8),
    cv: Any = "within-day",
    subjects: Any = None,
    days: Any = None,
    picks: Any = None,
    sfreq: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> pd.DataFrame:
    """Choose small caps on validation trials, and score them on the test trials.

    Each fold fits once, on two thirds of its training trials. On the last third, the cap grows
    by whichever electrode gives the best Brier score, until it has each of ``sizes`` in turn.
    The other arguments are those of :func:`predict_missing`, for one model.

    Returns
    -------
    caps : pandas.DataFrame
        ``subject``, ``fold``, ``n_electrodes``, ``electrodes`` (names, in the order chosen),
        ``validation_accuracy`` (flattered by the choice), ``accuracy``, ``full_accuracy`` (the
        same fit with the whole cap), ``n_trials``, ``chance`` and ``chance_bound``.
    """
    study = read_study(X, y, cv, subjects, days, picks, sfreq)
    model = prepare(model, check_random_state(random_state).randint(2**31))
    tasks = ((model, fold, np.unique(sizes).tolist()) for fold in study.folds())
    parts = run_tasks(_grow_caps, tasks, len(study.splits), n_jobs, verbose)
    return pd.DataFrame([row for part in parts for row in part])


def _judge(model: Any, trials: Trials, y: np.ndarray, masks: np.ndarray) -> dict[str, np.ndarray]:
    """Give hits, true-class probabilities and Brier scores, each (n_masks, n_epochs)."""
    predicted, proba = predict_under(model, trials, masks)
    if not proba.size:
        proba = 1.0 * (predicted[..., None] == model.classes_)
    truth = y[:, None] == model.classes_
    return {
        "accuracy": 1.0 * (predicted == y),
        "probability": (proba * truth).sum(-1),
        "brier": ((proba - truth) ** 2).sum(-1),
    }


def _lose_each(model: Any, fold: Fold) -> pd.DataFrame:
    names = np.array(fold.test.header.ch_names)
    if len(fold.usable) < 2:
        raise ValueError("Losing an electrode leaves none: this needs two or more.")
    model = fit_clone(model, TrialArray(fold.train), fold.y_train, fold.groups)
    whole = np.isin(np.arange(len(names)), fold.usable)
    masks = np.vstack([whole, whole & ~np.eye(len(names), dtype=bool)[fold.usable]])
    judged = _judge(model, fold.test, fold.y_test, masks)
    return pd.DataFrame(
        {
            "subject": np.tile(fold.subjects, len(fold.usable)),
            "electrode": np.repeat(names[fold.usable], len(fold.test)),
            "accuracy_cost": (judged["accuracy"][0] - judged["accuracy"][1:]).ravel(),
            "probability_cost": (judged["probability"][0] - judged["probability"][1:]).ravel(),
        }
    )


def _grow_caps(model: Any, fold: Fold, sizes: list[int]) -> list[dict[str, Any]]:
    fit, held = make_splits(_VALIDATION_PARTS, fold.y_train)[-1]
    training, validation = fold.train.select(fit), fold.train.select(held)
    # A trial that lacks the whole cap would be judged on an electrode outside it.
    candidates = np.flatnonzero(training.mask.any(0) & validation.mask.all(0)).tolist()
    if not sizes or not 1 <= sizes[0] <= sizes[-1] <= len(candidates):
        raise ValueError(
            f"sizes must lie between 1 and the {len(candidates)} live electrodes, got {sizes}."
        )
    groups = None if fold.groups is None else fold.groups[fit]
    model = fit_clone(model, TrialArray(training), fold.y_train[fit], groups)
    names, single = training.header.ch_names, np.eye(training.mask.shape[1], dtype=bool)
    chosen: list[int] = []
    validated = {}
    while len(chosen) < sizes[-1]:
        masks = single[chosen].any(0) | single[candidates]
        judged = _judge(model, validation, fold.y_train[held], masks)
        best = int(judged["brier"].mean(1).argmin())
        chosen.append(candidates.pop(best))
        validated[len(chosen)] = judged["accuracy"][best].mean()

    caps = np.array([single[chosen[:size]].any(0) for size in sizes] + [single.any(0)])
    *hits, full = _judge(model, fold.test, fold.y_test, caps)["accuracy"]
    rows = []
    for subject in np.unique(fold.subjects):
        own = fold.subjects == subject
        chance, bound = chance_level(fold.y_test[own])
        for size, cap, hit in zip(sizes, caps, hits, strict=False):
            recorded = (fold.test.mask[own] & cap).any(1)
            rows.append(
                {
                    "subject": subject,
                    "fold": fold.number,
                    "n_electrodes": size,
                    "electrodes": tuple(names[index] for index in chosen[:size]),
                    "validation_accuracy": validated[size],
                    # With its whole cap dead, a trial can only be guessed.
                    "accuracy": np.where(recorded, hit[own], chance).mean(),
                    "full_accuracy": full[own].mean(),
                    "n_trials": own.sum(),
                    "chance": chance,
                    "chance_bound": bound,
                }
            )
    return rows
