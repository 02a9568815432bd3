"""Lay out a comparison's results as tables and notes, for the terminal and the report."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..evaluation import compare_models, score_predictions
from ..masks import KINDS
from .terminal import printable, say

_REPAIR_NOTES = {
    "own": "Our models are fitted once a fold, and are told which channels are missing.",
    "spline": "Interpolated: fitted once a fold; MNE's spherical splines fill missing channels.",
    "refit": "Refitted: trained again on the surviving channels for every mask, which needs the "
    "training trials at hand. The fit time is that of one fit.",
}


@dataclass(frozen=True)
class Results:
    """What a comparison found, under the lines that say what was compared."""

    heading: list[str]
    models: dict[str, Any]
    predictions: pd.DataFrame
    scores: pd.DataFrame

    @property
    def n_subjects(self) -> int:
        """How many subjects were scored."""
        return self.scores["subject"].nunique()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give tables of formatted text, by their titles."""
        mean = f", mean of {self.n_subjects} subjects," * (self.n_subjects > 1)
        tables = {}
        for loss, rows in self.scores.groupby("loss", sort=False):
            table = 100 * rows.pivot_table("accuracy", "model", "rate", sort=False)
            counts = rows.groupby("rate")["n_missing"].mean()
            table.columns = [f"{rate:.0%} ({counts[rate]:.0f})" for rate in table.columns]
            table = table.map("{:.1f}".format)
            table["fit (s)"] = rows.groupby("model")["fit_time"].median().map("{:.2f}".format)
            how = f"by share (number) of channels missing, {loss} loss"
            tables[f"Accuracy (%){mean} {how if loss in KINDS else f'without {loss}'}"] = table
        if self.n_subjects > 1 and len(self.models) > 1:
            first = next(iter(self.models))
            title = f"{first} minus each other model, in points; paired permutation tests"
            tables[title] = _format_tests(compare_models(self.scores, first))
        return {title: table.rename_axis(index=None) for title, table in tables.items()}

    def notes(self) -> list[str]:
        """Give the chance level, and say how each model met the missing channels."""
        first = self.predictions[self.predictions["model"] == next(iter(self.models))]
        pooled = score_predictions(first, by=[]).iloc[0]
        notes = [
            f"Chance is {pooled['chance']:.1%}. On {pooled['n_trials']} trials, guessing scores "
            f"above {pooled['chance_bound']:.1%} one time in 20 at most."
        ]
        notes += [_REPAIR_NOTES[repair] for repair in self.scores["repair"].unique()]
        for name in self.scores.loc[self.scores["repair"] == "refit", "model"].unique()[:1]:
            step = self.models[name][0]
            start = f", from {step.tmin:g} s on" if step.tmin else ""
            notes.append(
                f"The baselines use {step.l_freq:g}-{step.h_freq:g} Hz{start}, with shrinkage."
            )
        return notes

    def show(self) -> None:
        """Print the tables and the notes."""
        for title, table in self.tables().items():
            say("", title)
            print(table.map(printable).to_string(col_space=9))
        say("", *self.notes())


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
