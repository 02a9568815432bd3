"""What all plots share: axes, colours, and users' text."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mne.viz.utils import plt_show

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6B6B6B"
_MARKERS = "osD^vP"


def style(index: int) -> dict[str, Any]:
    """Give a series its colour and, for print in grey, its marker."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def as_text(name: Any) -> str:
    """Keep Matplotlib from reading a name as mathematics, or as a label to hide."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def get_axes(
    axes: Any, shape: tuple[int, int] = (1, 1), size: tuple[float, float] = (6.4, 4.0)
) -> list[Axes]:
    """Give the caller's axes, or those of a new figure; ``size`` is one panel's, in inches."""
    n_rows, n_columns = shape
    if axes is None:
        figsize = (size[0] * n_columns, size[1] * n_rows)
        _, axes = plt.subplots(n_rows, n_columns, figsize=figsize, layout="constrained")
        for ax in np.ravel(axes):
            ax.spines[["top", "right"]].set_visible(False)
    panels = list(np.ravel(axes))
    if len(panels) != n_rows * n_columns:
        raise ValueError(f"This plot needs {n_rows * n_columns} axes, got {len(panels)}.")
    return panels


def finish(ax: Axes, show: bool) -> Figure:
    """Show the figure if asked, and give it."""
    plt_show(show)
    return ax.get_figure(root=True)  # type: ignore[return-value]


def add_legend(ax: Axes, title: str | None = None) -> None:
    """Put the legend beside the axes, where it hides nothing."""
    ax.legend(title=title, alignment="left", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def draw_matrix(
    ax: Axes, values: np.ndarray, rows: Any, columns: Any, form: str, **colouring: Any
) -> Any:
    """Draw a labelled table of numbers on coloured cells, and give the image."""
    image = ax.imshow(values, **colouring)
    for (row, column), value in np.ndenumerate(values):
        known = np.isfinite(value)
        dark = known and np.mean(image.cmap(image.norm(value))[:3]) < 0.55
        text = format(value, form).replace("-", "−") if known else "n/a"
        ax.text(column, row, text, ha="center", va="center", color="white" if dark else "black")
    ax.set_yticks(range(len(rows)), map(as_text, rows))
    crowded = sum(len(str(name)) for name in columns) > 24
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(columns)), map(as_text, columns), **slant)
    ax.spines[:].set_visible(False)
    return image
