"""Score predictions, and say what guessing would have scored."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom, norm
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, f1_score

METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1_macro": "Macro-F1",
    "kappa": "Cohen's κ",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
    "overconfidence": "Overconfidence",
}
# A class is rare if another has this many times its trials.
_RARE = 1.5
_LEAST_PROBABILITY, _N_BINS = 1e-15, 10


def chance_level(y: Any, alpha: float = 0.05) -> tuple[float, float]:
    """Give the accuracy of guessing, and how far luck can lift it with this many trials.

    Parameters
    ----------
    y : array-like, shape (n_epochs,)
        The labels of the test trials.
    alpha : float

    Returns
    -------
    chance : float
        The share of the commonest class.
    bound : float
        Guessing scores above this with probability ``alpha`` at most (binomial, one-sided).
    """
    counts = np.unique(y, return_counts=True)[1]
    if not len(counts) or not 0 < alpha < 1:
        raise ValueError(f"Need labels and 0 < alpha < 1, got {counts.sum()} and alpha={alpha}.")
    chance = counts.max() / counts.sum()
    return float(chance), float(binom.ppf(1 - alpha, counts.sum(), chance) / counts.sum())


def choose_metric(y: Any) -> str:
    """Name the score that suits labels: ``"balanced_accuracy"`` if a class is rare.

    Parameters
    ----------
    y : array-like, shape (n_epochs,)

    Returns
    -------
    metric : {"accuracy", "balanced_accuracy"}
    """
    counts = np.unique(y, return_counts=True)[1]
    return "balanced_accuracy" if counts.max() > _RARE * counts.min() else "accuracy"


def check_table(table: Any, columns: Sequence[str], source: str) -> None:
    """Refuse a table that is empty or is not the one that ``source`` returns."""
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise ValueError(
            f"Expected a table from {source}(), with rows and the columns {', '.join(columns)}."
        )


def score_predictions(
    predictions: pd.DataFrame, by: str | Sequence[str] = "subject", alpha: float = 0.05
) -> pd.DataFrame:
    """Score each model under each loss, pooling the folds and the draws.

    Parameters
    ----------
    predictions : pandas.DataFrame
        From :func:`predict_missing`.
    by : str | sequence of str
        Further columns to keep apart, such as ``["subject", "fold"]``; ``[]`` pools subjects.
    alpha : float
        For the chance bound; see :func:`chance_level`.

    Returns
    -------
    scores : pandas.DataFrame
        ``model``, ``repair``, those of ``by``, ``loss``, ``rate``, ``n_missing``, ``accuracy``,
        ``accuracy_std`` (over folds), ``balanced_accuracy``, ``f1_macro``, ``kappa``,
        ``log_loss``, ``calibration_error`` (the mean gap between confidence and accuracy, over ten
        bins of confidence), ``overconfidence`` (the signed gap), ``n_trials``, ``chance`` and
        ``chance_bound``, the same two for balanced accuracy, ``confounded`` and ``fit_time``
        (median seconds a fold). A trial counts once towards a bound, however many masks it met.
    """
    keys = ["model", "repair", *([by] if isinstance(by, str) else by), "loss", "rate"]
    check_table(predictions, [*keys, "label", "predicted"], "predict_missing")
    rows = [
        dict(zip(keys, key, strict=True)) | _score(group, alpha)
        for key, group in predictions.groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows)


def _score(group: pd.DataFrame, alpha: float) -> dict[str, float]:
    # As integers, since scikit-learn's metrics are slow on strings.
    label, predicted = pd.factorize(pd.concat([group["label"], group["predicted"]]))[0].reshape(
        2, -1
    )
    correct = pd.Series(label == predicted)
    once = ~group["trial"].duplicated().to_numpy()
    chance, bound = chance_level(label[once], alpha)
    counts = np.unique(label[once], return_counts=True)[1]
    share = 1 / len(counts)
    spread = share * np.sqrt(share * (1 - share) * (1 / counts).sum())
    with warnings.catch_warnings():
        # A small group may lack a class; what is then undefined comes back as NaN.
        warnings.simplefilter("ignore")
        return {
            "n_missing": group["n_missing"].mean(),
            "accuracy": correct.mean(),
            "accuracy_std": correct.groupby(group["fold"].to_numpy()).mean().std(),
            "balanced_accuracy": balanced_accuracy_score(label, predicted),
            "f1_macro": f1_score(label, predicted, average="macro"),
            "kappa": cohen_kappa_score(label, predicted),
            **_score_probabilities(group, correct.to_numpy()),
            "n_trials": once.sum(),
            "chance": chance,
            "chance_bound": bound,
            "balanced_chance": share,
            "balanced_chance_bound": min(1.0, share + norm.ppf(1 - alpha) * spread),
            "confounded": "confounded" in group and bool(group["confounded"].any()),
            "fit_time": group["fit_time"].median(),
        }


def _score_probabilities(group: pd.DataFrame, correct: np.ndarray) -> dict[str, float]:
    given = group.reindex(columns=["probability", "confidence"])
    probability, confidence = given.to_numpy(float).T
    bins = np.minimum(np.nan_to_num(confidence) * _N_BINS, _N_BINS - 1).astype(int)
    return {
        "log_loss": -np.log(probability.clip(_LEAST_PROBABILITY)).mean(),
        "calibration_error": abs(np.bincount(bins, confidence - correct)).sum() / len(correct),
        "overconfidence": (confidence - correct).mean(),
    }
