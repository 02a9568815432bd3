"""Lay out a comparison's results as tables and notes, for the terminal and the report."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..evaluation import compare_models, score_predictions
from ..evaluation.metrics import METRICS
from ..masks import KINDS
from .terminal import printable, say

_REPAIR_NOTES = {
    "own": "Our models are fitted once a fold, and are told which channels are missing.",
    "spline": "Interpolated: fitted once a fold; MNE's spherical splines fill missing channels.",
    "refit": "Refitted: trained again on the surviving channels for every mask, which needs the "
    "training trials at hand. The fit time is that of one fit.",
}
_CONFOUNDED = (
    "CONFOUNDED WITH TIME: the classes come in blocks, so a slow drift may explain these scores."
)


@dataclass(frozen=True)
class Results:
    """What a comparison found, under the lines that say what was compared."""

    heading: list[str]
    models: dict[str, Any]
    predictions: pd.DataFrame
    scores: pd.DataFrame
    metric: str

    @property
    def n_subjects(self) -> int:
        """How many subjects were scored."""
        return self.scores["subject"].nunique()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give tables of formatted text, by their titles."""
        mean = f", mean of {self.n_subjects} subjects," * (self.n_subjects > 1)
        tables = {}
        for loss, rows in self.scores.groupby("loss", sort=False):
            table = (100 * _by_rate(rows, self.metric)).map("{:.1f}".format)
            table["fit (s)"] = rows.groupby("model")["fit_time"].median().map("{:.2f}".format)
            how = f"by share (number) of channels missing, {loss} loss"
            how = how if loss in KINDS else f"without {loss}"
            tables[f"{METRICS[self.metric]} (%){mean} {how}"] = table
            if len(losses := _by_rate(rows, "log_loss")):
                tables[f"Log loss{mean} {how}"] = losses.map("{:.2f}".format)
        if self.n_subjects > 1 and len(self.models) > 1:
            first = next(iter(self.models))
            title = f"{first} minus each other model, in points; paired permutation tests"
            tables[title] = _format_tests(compare_models(self.scores, first, metric=self.metric))
        return {title: table.rename_axis(index=None) for title, table in tables.items()}

    def notes(self) -> list[str]:
        """Give the chance level, and say how each model met the missing channels."""
        first = self.predictions[self.predictions["model"] == next(iter(self.models))]
        pooled = score_predictions(first, by=[]).iloc[0]
        kind = "balanced_" * (self.metric == "balanced_accuracy")
        notes = [
            f"Chance is {pooled[f'{kind}chance']:.1%}. On {pooled['n_trials']} trials, guessing "
            f"scores above {pooled[f'{kind}chance_bound']:.1%} one time in 20 at most. Log loss "
            "is lower for better probabilities; equal ones score "
            f"{math.log(first['label'].nunique()):.2f}."
        ]
        if self.scores["confounded"].any():
            notes.insert(0, _CONFOUNDED)
        notes += [_REPAIR_NOTES[repair] for repair in self.scores["repair"].unique()]
        settings: dict[str, list[str]] = {}
        for name in self.scores.loc[self.scores["repair"] == "refit", "model"].unique():
            step = self.models[name][0]
            start = f", from {step.tmin:g} s on" if step.tmin else ""
            top = f"{step.h_freq:g} Hz" if step.h_freq else "half the rate"
            band = f"{step.l_freq or 0:g} Hz to {top}{start}"
            settings.setdefault(band, []).append(name.rpartition(",")[0])
        return notes + [f"{', '.join(names)}: {band}." for band, names in settings.items()]

    def show(self) -> None:
        """Print the tables and the notes."""
        for title, table in self.tables().items():
            say("", title)
            print(table.map(printable).to_string(col_space=9))
        say("", *self.notes())


def _by_rate(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    table = scores.pivot_table(metric, "model", "rate", sort=False)
    counts = scores.groupby("rate")["n_missing"].mean()
    table.columns = [f"{rate:.0%} ({counts[rate]:.0f})" for rate in table.columns]
    return table


def _format_tests(tests: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "missing": f"{test['rate']:.0%} {test['loss']}",
            "difference": f"{100 * test['difference']:+.1f}",
            "95% interval": f"{100 * test['ci_low']:+.1f} to {100 * test['ci_high']:+.1f}",
            "Cohen's d": f"{test['effect_size']:.2f}",
            "p": f"{test['p_value']:.3g}",
            "p (Holm)": f"{test['p_holm']:.3g}",
        }
        for test in tests.to_dict("records")
    ]
    return pd.DataFrame(rows, index=tests["other"])
