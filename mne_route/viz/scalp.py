"""Scalp maps of electrode importance and of completed band power."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..evaluation.inputs import make_placed_info
from ..evaluation.metrics import check_table
from ..gate import Header, TrialArray, pick_channels, reach_classifier
from .figures import as_text, finish, get_axes

_COSTS = {"probability_cost": "true-class probability", "accuracy_cost": "accuracy"}
_MOST_NAMES = 24
_CROSS = {"marker": "X", "markerfacecolor": "white", "markeredgecolor": "black", "markersize": 6}


def plot_electrode_importance(
    importance: pd.DataFrame,
    info: mne.Info | None = None,
    *,
    cost: str = "probability_cost",
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Map what losing each electrode costs, averaged over subjects.

    Parameters
    ----------
    importance : pandas.DataFrame
        From :func:`~mne_route.evaluation.electrode_importance`.
    info : mne.Info | None
        Gives the positions. Standard names need none.
    cost : {"probability_cost", "accuracy_cost"}
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    check_table(importance, ["electrode", cost], "electrode_importance")
    points = 100 * importance.groupby("electrode", sort=False)[cost].mean()
    names = points.index.tolist()
    header = Header.from_info(mne.create_info(names, 1.0, "eeg") if info is None else info)
    placed = make_placed_info(header.pick(pick_channels(header.ch_names, header.ch_types, names)))
    named = points.abs().nlargest(len(names) if len(names) <= _MOST_NAMES else 8).index
    (ax,) = get_axes(axes, size=(6.0, 4.8))
    limit = points.abs().max() or 1.0
    labels = [as_text(name) if name in named else "" for name in names]
    image = _draw_map(ax, points.to_numpy(), placed, (-limit, limit), "RdBu_r", names=labels)
    for text in ax.texts:
        text.set(fontsize=7, bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.6})
    label = f"Fall in {_COSTS.get(cost, cost)} when lost (points)"
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label=label)
    return finish(ax, show)


def plot_completed_band_power(
    model: Any, X: Any, missing: Sequence[str], *, axes: Any = None, show: bool = True
) -> Figure:
    """Map the measured band power, and TriRouter's completion of it with electrodes hidden.

    Parameters
    ----------
    model : TriRouterClassifier | Pipeline
        Fitted. In a pipeline, the electrodes are hidden from the last step.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        Held-out trials, over which the maps are averaged.
    missing : list of str
        The electrodes to hide. They are crossed, and each title gives the correlation between
        their measured and completed power across trials, averaged over them.
    axes : array-like of Axes, shape (2, n_bands) | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    model, X = reach_classifier(model, "complete_band_power", X)
    trials = model.layout_.conform(X, crop=True)
    header, info = trials.header, make_placed_info(trials.header)
    hidden = np.zeros(len(header.ch_names), bool)
    hidden[pick_channels(header.ch_names, header.ch_types, missing)] = True
    trials = trials.select(trials.mask[:, hidden].all(1))
    if not len(trials):
        raise ValueError("No trial has all of these electrodes, so their true power is unknown.")
    decibels = [
        10 / np.log(10) * model.complete_band_power(TrialArray(replace(trials, mask=mask)))
        for mask in (trials.mask, trials.mask & ~hidden)
    ]
    n_bands = len(model.bands_)
    panels = np.array(get_axes(axes, (2, n_bands), (2.7, 2.5))).reshape(2, n_bands)
    for index, (band, (low, high)) in enumerate(model.bands_.items()):
        measured, completed = (power[..., index] for power in decibels)
        maps = np.array([measured.mean(0), completed.mean(0)]) - measured.mean()
        for ax, values, mask in zip(panels[:, index], maps, (None, hidden), strict=True):
            limits = (maps.min(), maps.max())
            image = _draw_map(ax, values, info, limits, "viridis", mask=mask, mask_params=_CROSS)
        r = pd.DataFrame(measured[:, hidden]).corrwith(pd.DataFrame(completed[:, hidden])).mean()
        panels[0, index].set_title(f"{as_text(band)}, {low:.3g}–{high:.3g} Hz", fontsize="medium")
        ax.set_title(f"r = {r:.2f}", fontsize="medium")
        ax.figure.colorbar(image, ax=ax, location="bottom", shrink=0.75, label="dB from the mean")
    panels[0, 0].set_ylabel("Measured")
    panels[1, 0].set_ylabel(f"Completed, {hidden.sum()} hidden")
    return finish(ax, show)


def _draw_map(
    ax: Axes, values: np.ndarray, info: mne.Info, limits: Any, cmap: str, **marks: Any
) -> Any:
    # A flat patch for each electrode: interpolation invents peaks between them and at the rim.
    image, _ = mne.viz.plot_topomap(
        values,
        info,
        axes=ax,
        vlim=limits,
        cmap=cmap,
        image_interp="nearest",
        contours=0,
        show=False,
        **marks,
    )
    return image
