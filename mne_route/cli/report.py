"""Gather a comparison's tables, figures and settings in one ``mne.Report``."""

import platform
import shlex
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn import config_context

from .. import __version__, viz
from ..decoding import CalibrationWarning
from ..evaluation.metrics import METRICS
from ..io import FileTrials
from ..masks import KINDS
from .insights import look_inside
from .page import Section, add_sections, as_table, as_text, start_report
from .results import Results

_LIBRARIES = ("mne", "numpy", "scipy", "scikit-learn", "pyriemann", "skorch", "torch")


def build_report(
    results: Results, files: Sequence[FileTrials], study: dict[str, Any], args: Namespace
) -> mne.Report:
    """Build the report. ``study`` holds the arguments that all evaluations share."""
    simulated = " on simulated data" * (args.command == "demo")
    report = start_report(f"Decoding with missing electrodes{simulated}")
    tables = [as_text(title, "h6") + as_table(table) for title, table in results.tables().items()]
    summary = [*map(as_text, results.heading), *tables, *map(as_text, results.notes())]
    report.add_html("".join(summary), "Summary", tags="results")
    add_sections(report, _draw(results), "results")
    # These sections hide channels on purpose.
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        add_sections(report, look_inside(results, study), "models")
    shown = [
        "model",
        "subject",
        "loss",
        "rate",
        *METRICS,
        "n_trials",
        "chance",
        "chance_bound",
        "confounded",
    ]
    scores = results.scores[shown].rename(columns=lambda name: name.replace("_", " "))
    report.add_html(as_table(scores, index=False), "All scores", tags="results")
    report.add_html(_describe_run(results, files, args), "Settings and versions", tags="settings")
    return report


def _draw(results: Results) -> Iterator[Section]:
    scores = results.scores
    for loss in [kind for kind in scores["loss"].unique() if kind in KINDS]:
        figure = viz.plot_robustness(scores, loss=loss, show=False)
        yield f"Accuracy under {loss} loss", figure, "Held-out trials, the same masks for all."
    first = scores[scores["loss"] == scores["loss"].iloc[0]]
    for rate in np.unique([first["rate"].min(), first["rate"].max()]):
        if results.n_subjects > 1:
            figure = viz.plot_paired(scores, rate=rate, show=False)
            yield f"Subjects, {rate:.0%} missing", figure, "Each line is one subject."
        figure = viz.plot_confusion(results.predictions, rate=rate, show=False)
        yield f"Confusion, {rate:.0%} missing", figure, "Pooled over all folds and masks."


def _describe_run(results: Results, files: Sequence[FileTrials], args: Namespace) -> str:
    hidden = ("argv", "command", "files", "overwrite")
    settings = {
        f"--{key.replace('_', '-')}": value
        for key, value in vars(args).items()
        if key not in hidden
    }
    settings["--missing"] = [round(100 * rate, 6) for rate in args.missing]
    settings["--test"] = args.test and list(map(str, args.test))
    settings["--subjects"] = args.subjects and args.subjects.pattern
    settings = {
        key: "not given" if value in (None, []) else value for key, value in settings.items()
    }
    versions = {"Python": platform.python_version(), "mne-route": __version__}
    versions |= {name: version(name) for name in _LIBRARIES} | {"system": platform.platform()}
    with config_context(print_changed_only=False):
        models = {
            name: " ".join(model.__repr__(N_CHAR_MAX=10**5).split())
            for name, model in results.models.items()
        }
    inputs = pd.DataFrame(
        {
            "file": str(file.path),
            "trials": len(file.labels),
            "left out": file.n_dropped,
            "Hz": f"{file.epochs.info['sfreq']:g}",
            "channels": ", ".join(file.epochs.ch_names),
            "marked bad": ", ".join(file.epochs.info["bads"]),
        }
        for file in files
    )
    parts = [as_text("Command", "h6"), as_text(shlex.join(["mne-route", *args.argv]), "pre")]
    parts += [as_text("Files", "h6"), as_table(inputs, index=False)]
    for title, values in (("Settings", settings), ("Models", models), ("Versions", versions)):
        table = pd.DataFrame({"value": {key: str(value) for key, value in values.items()}})
        parts += [as_text(title, "h6"), as_table(table, header=False)]
    return "".join(parts)
