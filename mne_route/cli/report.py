"""Gather a comparison's tables, figures and settings in one ``mne.Report``."""

import platform
import shlex
from argparse import Namespace
from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from importlib.metadata import version
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn import config_context

from .. import __version__, viz
from ..evaluation.metrics import METRICS
from ..io import FileTrials
from ..masks import KINDS
from .insights import Section, look_inside
from .results import Results
from .terminal import printable

_LIBRARIES = ("mne", "numpy", "scipy", "scikit-learn", "pyriemann", "skorch", "torch")
_CSS = """
.table-sm td, .table-sm th { padding: 0.2rem 0.6rem !important; font-size: 0.85rem; }
.table-sm tbody th, .table-sm td:first-child { white-space: nowrap; }
h6 { font-weight: bold; margin-top: 1rem; }
"""


def build_report(
    results: Results, files: Sequence[FileTrials], study: dict[str, Any], args: Namespace
) -> mne.Report:
    """Build the report. ``study`` holds the arguments that all evaluations share."""
    plt.switch_backend("agg")
    simulated = " on simulated data" * (args.command == "demo")
    report = mne.Report(title=f"Decoding with missing electrodes{simulated}")
    report.add_custom_css(_CSS)
    tables = [_text(title, "h6") + _table(table) for title, table in results.tables().items()]
    summary = [*map(_text, results.heading), *tables, *map(_text, results.notes())]
    report.add_html("".join(summary), "Summary", tags="results")
    for tag, sections in (("results", _draw(results)), ("models", look_inside(results, study))):
        for title, content, caption in sections:
            if isinstance(content, Figure):
                report.add_html(_figure(content, title) + _text(caption), title, tags=tag)
            else:
                report.add_html(_text(caption) + _table(content, index=False), title, tags=tag)
    shown = ["model", "subject", "loss", "rate", *METRICS, "n_trials", "chance", "chance_bound"]
    scores = results.scores[shown].rename(columns=lambda name: name.replace("_", " "))
    report.add_html(_table(scores, index=False), "All scores", tags="results")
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
    parts = [_text("Command", "h6"), _text(shlex.join(["mne-route", *args.argv]), "pre")]
    parts += [_text("Files", "h6"), _table(inputs, index=False)]
    for title, values in (("Settings", settings), ("Models", models), ("Versions", versions)):
        table = pd.DataFrame({"value": {key: str(value) for key, value in values.items()}})
        parts += [_text(title, "h6"), _table(table, header=False)]
    return "".join(parts)


def _text(text: str, tag: str = "p") -> str:
    return f'<{tag} style="white-space: pre-wrap">{escape(printable(text))}</{tag}>'


def _figure(figure: Figure, title: str) -> str:
    # Report.add_figure shears a figure whose scaled width is not a whole number of pixels.
    image = BytesIO()
    figure.savefig(image, format="png", dpi=150)
    plt.close(figure)
    return (
        f'<img class="img-fluid d-block mb-2" alt="{escape(title)}" '
        f'width="{100 * figure.get_figwidth():.0f}" '
        f'src="data:image/png;base64,{b64encode(image.getvalue()).decode()}">'
    )


def _table(table: pd.DataFrame, **options: Any) -> str:
    table = table.map(lambda value: printable(value) if isinstance(value, str) else value)
    classes, number = "table table-sm table-striped w-auto", "{:.3f}".format
    html = table.to_html(classes=classes, border=0, justify="left", float_format=number, **options)
    return f'<div class="table-responsive">{html}</div>'
