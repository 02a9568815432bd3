"""Plot the tables of :mod:`mne_route.evaluation`."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from ..evaluation.metrics import METRICS, check_table
from ..gate.names import list_names
from .figures import GREY, add_legend, as_text, draw_matrix, finish, get_axes, style


def plot_robustness(
    scores: pd.DataFrame,
    *,
    loss: str | None = None,
    metric: str = "accuracy",
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Plot each model's score against the share of missing channels.

    Parameters
    ----------
    scores : pandas.DataFrame
        From :func:`~mne_route.evaluation.evaluate`. The shading is one standard deviation
        over subjects or, for one subject's accuracy, over folds.
    loss : str | None
        The kind of loss. None takes the table's first.
    metric : str
        A column of the table.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    check_table(scores, ["model", "subject", "loss", "rate", metric], "evaluate")
    scores, (scale, label) = _select(scores, "loss", loss), _unit(metric)
    (ax,) = get_axes(axes, size=(8.0, 4.2))
    n_subjects = scores["subject"].nunique()
    over_folds = n_subjects == 1 and metric == "accuracy" and "fold" not in scores
    for index, (model, rows) in enumerate(scores.groupby("model", sort=False)):
        mean, spread = (scale * rows.groupby("rate")[metric].agg(["mean", "std"])).T.to_numpy()
        if over_folds:
            spread = scale * rows.sort_values("rate")["accuracy_std"].to_numpy()
        percent, look = 100 * np.unique(rows["rate"]), style(index)
        ax.fill_between(percent, mean - spread, mean + spread, fc=look["color"], alpha=0.12)
        ax.plot(percent, mean, label=as_text(model), zorder=3 + (index == 0), **look)
    _draw_chance(ax, scores, metric)
    ax.set(xlabel=f"Missing channels (%), {as_text(scores['loss'].iloc[0])} loss", ylabel=label)
    if metric != "log_loss":
        ax.set_ylim(top=min(ax.get_ylim()[1], 1.02 * scale))
    if scores["rate"].nunique() <= 10:
        ax.set_xticks(100 * scores["rate"].unique())
    over = "folds" if n_subjects == 1 or "fold" in scores else f"{n_subjects} subjects"
    shaded = n_subjects > 1 or over_folds or "fold" in scores
    title = f"Mean ± SD over {over}" if shaded else None
    add_legend(ax, title)
    return finish(ax, show)


def plot_paired(
    scores: pd.DataFrame,
    *,
    rate: float | None = None,
    loss: str | None = None,
    metric: str = "accuracy",
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Plot each subject's score under each model, joined by a line.

    Parameters
    ----------
    scores : pandas.DataFrame
        From :func:`~mne_route.evaluation.evaluate`.
    rate : float | None
    loss : str | None
        The share and the kind of loss. None takes the table's first.
    metric : str
        A column of the table.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    check_table(scores, ["model", "subject", "loss", "rate", metric], "evaluate")
    scores, (scale, label) = _select(_select(scores, "loss", loss), "rate", rate), _unit(metric)
    models = scores["model"].unique()
    table = scale * scores.groupby(["subject", "model"])[metric].mean().unstack()[models]
    (ax,) = get_axes(axes, size=(3.2 + 1.1 * len(models), 4.2))
    ax.plot(table.to_numpy().T, color=GREY, alpha=0.4, linewidth=0.8, zorder=1)
    for index, model in enumerate(models):
        ax.scatter([index] * len(table), table[model], s=22, zorder=2, **style(index))
    places = np.arange(len(models))
    ax.hlines(table.mean(), places - 0.2, places + 0.2, "black", label="Mean", zorder=3)
    _draw_chance(ax, scores, metric)
    ax.set_xticks(places, [fill(as_text(model), 14, break_long_words=False) for model in models])
    ax.set(ylabel=label, xlim=(-0.5, len(models) - 0.5))
    ax.set_title(f"{len(table)} subjects, {_describe_loss(scores)}")
    add_legend(ax)
    return finish(ax, show)


def plot_confusion(
    predictions: pd.DataFrame,
    *,
    rate: float | None = None,
    loss: str | None = None,
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Plot each model's confusion matrix, as shares of the true class.

    Parameters
    ----------
    predictions : pandas.DataFrame
        From :func:`~mne_route.evaluation.predict_missing`.
    rate : float | None
    loss : str | None
        The share and the kind of loss. None takes the table's first.
    axes : matplotlib.axes.Axes | list of Axes | None
        One for each model.
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    check_table(predictions, ["model", "loss", "rate", "label", "predicted"], "predict_missing")
    predictions = _select(_select(predictions, "loss", loss), "rate", rate)
    classes = np.unique(predictions[["label", "predicted"]])
    groups, side = predictions.groupby("model", sort=False), 1.7 + 0.3 * len(classes)
    panels = get_axes(axes, (1, groups.ngroups), (side + 1.2 / groups.ngroups, side + 0.7))
    for ax, (model, rows) in zip(panels, groups, strict=True):
        shares = confusion_matrix(
            rows["label"], rows["predicted"], labels=classes, normalize="true"
        )
        image = draw_matrix(
            ax, 100 * shares, classes, classes, ".0f", cmap="Blues", vmin=0, vmax=100
        )
        ax.set_title(fill(as_text(model), 24), fontsize="medium")
        ax.set_xlabel("Predicted class")
        ax.tick_params(labelleft=ax is panels[0])
    panels[0].set_ylabel(f"True class\n({_describe_loss(predictions)})")
    ax.figure.colorbar(image, ax.inset_axes((1.06, 0, 0.06, 1)), label="Trials of the class (%)")
    return finish(ax, show)


def _select(table: pd.DataFrame, column: str, value: Any) -> pd.DataFrame:
    present = table[column].unique().tolist()
    if value is not None and value not in present:
        raise ValueError(f"The table has no {column} {value!r}, only {list_names(present)}.")
    return table[table[column] == (present[0] if value is None else value)]


def _describe_loss(table: pd.DataFrame) -> str:
    loss, rate = table["loss"].iloc[0], table["rate"].iloc[0]
    return f"{rate:.0%} missing, {as_text(loss)}" if rate else "all channels"


def _unit(metric: str) -> tuple[int, str]:
    name = METRICS.get(metric, metric)
    return (100, f"{name} (%)") if metric.endswith("accuracy") else (1, name)


def _draw_chance(ax: Axes, scores: pd.DataFrame, metric: str) -> None:
    if "confounded" in scores and scores["confounded"].any():
        ax.text(0.02, 0.02, "The classes are confounded with time", transform=ax.transAxes)
    line: dict[str, Any] = {"color": GREY, "linewidth": 1, "zorder": 0}
    if metric == "kappa":
        ax.axhline(0, linestyle="--", label="Chance", **line)
    elif metric.endswith("accuracy") and (chance := metric.replace("accuracy", "chance")) in scores:
        ax.axhline(100 * scores[chance].mean(), linestyle="--", label="Chance", **line)
        label = f"Chance bound, {scores['n_trials'].mean():.0f} trials"
        ax.axhline(100 * scores[f"{chance}_bound"].mean(), linestyle=":", label=label, **line)
