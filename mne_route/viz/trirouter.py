"""Plot how TriRouter shares the work among its paths."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..gate import reach_classifier
from .figures import add_legend, finish, get_axes, style


def plot_router_weights(model: Any, *, axes: Axes | None = None, show: bool = True) -> Figure:
    """Plot each path's weight against the share of missing channels.

    Parameters
    ----------
    model : TriRouterClassifier | Pipeline
        Fitted. Markers show the rates at which its router was calibrated.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    model, _ = reach_classifier(model, "get_router_weights")
    rates = np.union1d([0, 1], model.anchors_)
    weights, anchored = model.get_router_weights(rates), np.isin(rates, model.anchors_).tolist()
    (ax,) = get_axes(axes, size=(7.0, 3.8))
    for index, (path, weight) in enumerate(zip(model.paths_, weights.T, strict=True)):
        ax.plot(100 * rates, weight, label=path, markevery=anchored, clip_on=False, **style(index))
    ax.set(xlabel="Missing channels (%)", ylabel="Weight of the path", xlim=(0, 100), ylim=(0, 1))
    add_legend(ax, "Path")
    return finish(ax, show)
