"""Cross-validate models while electrodes go missing from the test trials."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..gate import TrialArray, list_steps, pick_channels
from ..masks import count_missing, draw_mask
from .metrics import score_predictions
from .predicting import predict_under, prepare
from .repair import find_repair, fit_clone
from .study import Fold, read_study, run_tasks


def evaluate(models: Any, X: Any, y: Any = None, **settings: Any) -> pd.DataFrame:
    """Score models against missing channels.

    This is :func:`predict_missing`, whose arguments it takes, and then
    :func:`score_predictions`, whose table it returns.
    """
    return score_predictions(predict_missing(models, X, y, **settings))


def predict_missing(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    rates: Sequence[float] = (0.0, 0.25, 0.5, 0.75),
    kinds: str | Sequence[str] = "random",
    electrodes: Sequence[str | Sequence[str]] = (),
    n_draws: int = 4,
    cv: Any = "within-day",
    subjects: Any = None,
    days: Any = None,
    test: Any = None,
    recentre: bool = False,
    picks: Any = None,
    sfreq: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> pd.DataFrame:
    """Fit each model once a fold, and predict the test trials under the same losses.

    Parameters
    ----------
    models : classifier | dict of classifier
        By name. One that does not start with a step of ours gets its missing channels filled
        in; wrap it in :class:`RepairedClassifier` to choose another way.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
    y : array-like, shape (n_epochs,) | None
        None takes the event names.
    rates : sequence of float
        Shares of the recorded channels to lose. One channel always stays.
    kinds : str | sequence of str
        ``"random"``; ``"regional"``, 70% of them over the sensorimotor cortex; or ``"patch"``,
        an electrode and its nearest neighbours.
    electrodes : sequence of str or of list of str
        Further losses, by name: ``["C3", ["C3", "C4"]]`` loses C3, and then both.
    n_draws : int
        Masks drawn for each fold, kind and rate.
    cv : str | int | splitter | iterable of (train, test)
        ``"within-day"``, ``"day-to-day"``, ``"forward"`` or ``"leave-one-subject-out"``; see
        :func:`make_splits`. Trials that share samples with a test trial are never trained on.
    subjects, days : array-like | None
        One value for each trial, or for each Epochs of a list. A model that is trained on several
        subjects gets them as ``groups``, if its ``fit`` takes those.
    test : array-like of bool | None
        In place of ``cv``: marks, in the same way, the trials to test on. Each subject's model is
        trained on their other trials or, if they have none, on everyone's.
    recentre : bool
        Whether our classifiers follow each test day, as :func:`~mne_route.replay` does: from its
        earlier trials, without their labels.
    picks : str | slice | list | None
        The channels that the models are given. None takes the EEG channels.
    sfreq : float | None
        The sampling rate of a plain array, in Hz.
    random_state : int | RandomState | None
        Seeds the masks, and the models that have no seed.
    n_jobs : int | None
        Fits to run at once, each on one thread.
    verbose : bool | str | int | None
        MNE's log level. A long run shows a progress bar at ``"info"``.

    Returns
    -------
    predictions : pandas.DataFrame
        A row for each model, mask and test trial: ``model``, ``repair`` (how it met missing
        channels), ``subject``, ``fold``, ``loss`` (the kind, or the electrodes' names),
        ``rate``, ``n_missing``, ``draw``, ``missing`` (names), ``trial``, ``label``,
        ``predicted``, ``probability`` (of the label) and ``confidence`` (of the prediction), which
        are NaN if the model gives none, ``confounded`` (whether the subject's classes come in
        blocks, so that drift can pass for decoding) and ``fit_time`` (seconds).
    """
    if not isinstance(models, Mapping):
        models = {type(list_steps(models)[-1]).__name__: models}
    rates = np.unique(np.asarray(rates, float)).tolist()
    kinds = [kinds] if isinstance(kinds, str) else list(dict.fromkeys(kinds))
    electrodes = [electrodes] if isinstance(electrodes, str) else electrodes
    if not models or n_draws < 1 or not ((rates and kinds) or electrodes):
        raise ValueError(
            "Nothing to evaluate: give a model, a rate or electrodes, and n_draws > 0."
        )
    study = read_study(X, y, cv, subjects, days, picks, sfreq, test)
    seed = int(check_random_state(random_state).randint(2**31))
    prepared = {name: prepare(model, seed) for name, model in models.items()}

    def tasks() -> Any:
        for fold in study.folds():
            losses = [
                *_draw_losses(fold, rates, kinds, n_draws, seed),
                *(_name_loss(fold, names) for names in electrodes),
            ]
            for name, model in prepared.items():
                yield name, model, fold, pd.DataFrame(losses), recentre

    parts = run_tasks(_run_fold, tasks(), len(study.splits) * len(models), n_jobs, verbose)
    return pd.concat(parts, ignore_index=True)


def _describe(fold: Fold, loss: str, rate: float, draw: int, lost: np.ndarray) -> dict[str, Any]:
    names = fold.test.header.ch_names
    return {
        "loss": loss,
        "rate": rate,
        "n_missing": len(lost),
        "draw": draw,
        "missing": tuple(names[index] for index in lost),
        "mask": np.isin(np.arange(len(names)), np.setdiff1d(fold.usable, lost)),
    }


def _draw_losses(
    fold: Fold, rates: list[float], kinds: list[str], n_draws: int, seed: int
) -> list[dict[str, Any]]:
    usable, losses = fold.usable, []
    header = fold.test.header.pick(usable)
    for kind in kinds:
        for rate in rates:
            n_missing = count_missing(rate, len(usable))
            # Seeded apart, so that asking for another rate leaves these masks as they are.
            rng = np.random.default_rng([seed, fold.number, n_missing])
            for draw in range(n_draws if n_missing else 1):
                lost = usable[~draw_mask(header, n_missing, kind, rng)]
                losses.append(_describe(fold, kind, rate, draw, lost))
    return losses


def _name_loss(fold: Fold, names: str | Sequence[str]) -> dict[str, Any]:
    header = fold.test.header
    lost = pick_channels(header.ch_names, header.ch_types, names)
    label = " ".join(header.ch_names[index] for index in lost)
    if np.isin(fold.usable, lost).all():
        raise ValueError(f"Losing {label} leaves no channel.")
    return _describe(fold, label, len(lost) / len(header.ch_names), 0, lost)


def _run_fold(
    name: str, model: Any, fold: Fold, losses: pd.DataFrame, recentre: bool
) -> pd.DataFrame:
    start = time.perf_counter()
    model = fit_clone(model, TrialArray(fold.train), fold.y_train, fold.groups)
    fit_time = time.perf_counter() - start
    masks = np.stack(losses["mask"].tolist())
    predicted, probabilities = predict_under(model, fold.test, masks, fold.sessions, recentre)

    def probability_of(labels: np.ndarray) -> Any:
        if not probabilities.size:
            return np.nan
        return (probabilities * (labels[..., None] == model.classes_)).sum(-1).ravel()

    loss, trial = np.divmod(np.arange(predicted.size), len(fold.test))
    return pd.DataFrame(
        {
            "model": name,
            "repair": find_repair(model),
            "subject": fold.subjects[trial],
            "fold": fold.number,
            **{key: losses[key].to_numpy()[loss] for key in losses.columns.drop("mask")},
            "trial": fold.rows[trial],
            "label": fold.y_test[trial],
            "predicted": predicted.ravel(),
            "probability": probability_of(fold.y_test),
            "confidence": probability_of(predicted),
            "confounded": fold.confounded[trial],
            "fit_time": fit_time,
        }
    )
