"""Paired tests between models, across subjects."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..gate.names import list_names
from .metrics import check_table


def compare_models(
    scores: pd.DataFrame,
    reference: str | None = None,
    *,
    metric: str = "accuracy",
    n_permutations: int = 2**14,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Test differences between models with two-sided paired permutation tests.

    Subjects are the pairs. Folds are not independent, so a subject's rows are averaged.

    Parameters
    ----------
    scores : pandas.DataFrame
        From :func:`evaluate`, or any table with ``model``, ``subject`` and the metric. Each
        ``loss`` and ``rate`` is tested apart.
    reference : str | None
        Compare this model with each of the others. None compares all pairs.
    metric : str
    n_permutations : int
        The test is exact if this covers all ``2 ** n_subjects`` sign flips.
    random_state : int | None
        Seeds the flips otherwise.

    Returns
    -------
    tests : pandas.DataFrame
        ``loss``, ``rate``, ``model``, ``other``, ``n_subjects``, ``difference`` (model minus
        other) with its 95% t interval ``ci_low`` to ``ci_high``, ``effect_size`` (Cohen's
        d of the differences), ``p_value``, and ``p_holm``, corrected over the whole table.
    """
    check_table(scores, ["model", "subject", metric], "evaluate")
    models = scores["model"].unique().tolist()
    if len(models) < 2 or reference not in (None, *models):
        raise ValueError(
            f"Need two models or more, with the reference among them; got {list_names(models)}."
        )
    pairs = [(reference, other) for other in models if other != reference]
    keys, rows = [key for key in ("loss", "rate") if key in scores], []
    for key, group in scores.groupby(keys, sort=False) if keys else [((), scores)]:
        table = group.groupby(["subject", "model"])[metric].mean().unstack().reindex(columns=models)
        for model, other in combinations(models, 2) if reference is None else pairs:
            differences = (table[model] - table[other]).dropna().to_numpy()
            if len(differences) < 2:
                raise ValueError(
                    f"A paired test needs two subjects or more with scores for both {model!r} "
                    f"and {other!r}, got {len(differences)}. Pass subjects= to evaluate()."
                )
            names = dict(zip(keys, key, strict=True)) | {"model": model, "other": other}
            rows.append(names | _test(differences, n_permutations, random_state))
    tests = pd.DataFrame(rows)
    return tests.assign(p_holm=_holm(tests["p_value"].to_numpy()))


def _test(differences: np.ndarray, n_permutations: int, seed: int | None) -> dict[str, Any]:
    n, mean, spread = len(differences), differences.mean(), differences.std(ddof=1)
    # Rounded, so that sums of equal scores tie whatever their order.
    result = stats.permutation_test(
        (differences,),
        lambda values, axis: values.sum(axis).round(10),
        permutation_type="samples",
        n_resamples=n_permutations,
        rng=seed,
    )
    margin = stats.t.ppf(0.975, n - 1) * spread / np.sqrt(n)
    return {
        "n_subjects": n,
        "difference": mean,
        "ci_low": mean - margin,
        "ci_high": mean + margin,
        "effect_size": mean / spread if spread > 1e-12 else np.nan,
        "p_value": result.pvalue,
    }


def _holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]
