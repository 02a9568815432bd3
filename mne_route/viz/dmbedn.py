"""Look inside DMB-EDN: its fusion weights, its Gabor filters and its embeddings."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import davies_bouldin_score

from ..evaluation.fusion import correlate_fusion_weights
from ..evaluation.inputs import check_per_trial, name_events
from ..gate import reach_classifier
from .figures import add_legend, as_text, draw_matrix, finish, get_axes, style


def plot_fusion_weights(
    model: Any, X: Any, y: Any = None, *, axes: Axes | None = None, show: bool = True
) -> Figure:
    """Plot the weight that each branch gets, as a box for each class.

    Parameters
    ----------
    model : DMBEDNClassifier | Pipeline
        Fitted.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
    y : array-like, shape (n_epochs,) | None
        None takes the event names.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    model, given = reach_classifier(model, "get_fusion_weights", X)
    weights = model.get_fusion_weights(given)
    y = check_per_trial(name_events(X) if y is None else y, len(weights), "y")
    (ax,) = get_axes(axes, size=(7.0, 3.8))
    classes, places = np.unique(y), np.arange(weights.shape[1])
    width = 0.8 / len(classes)
    for index, name in enumerate(classes):
        look = style(index)
        ax.boxplot(
            weights[y == name],
            positions=places + width * (index - (len(classes) - 1) / 2),
            widths=0.8 * width,
            label=as_text(name),
            patch_artist=True,
            boxprops={"facecolor": look["color"]},
            medianprops={"color": "black"},
            flierprops={"marker": look["marker"], "markersize": 3},
        )
    ax.set_xticks(places, model.branches_)
    ax.set(xlabel="Branch", ylabel="Fusion weight")
    ax.set_ylim(bottom=0)
    add_legend(ax, "Class")
    return finish(ax, show)


def plot_fusion_correlation(
    model: Any, X: Any, *, axes: Axes | None = None, show: bool = True
) -> Figure:
    """Plot Spearman's correlation between each branch's weight and each band's power.

    Parameters
    ----------
    model, X
        As for :func:`~mne_route.evaluation.correlate_fusion_weights`, which gives the table.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    table = correlate_fusion_weights(model, X)
    branches, bands = table["branch"].unique(), table["band"].unique()
    rho = table["rho"].to_numpy().reshape(len(branches), len(bands))
    (ax,) = get_axes(axes, size=(6.0, 3.2))
    image = draw_matrix(ax, rho, branches, bands, ".2f", cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set(xlabel="Band power", ylabel="Weight of the branch")
    ax.figure.colorbar(image, ax=ax, label="Spearman's ρ across trials")
    return finish(ax, show)


def plot_gabor_filters(model: Any, *, axes: Axes | None = None, show: bool = True) -> Figure:
    """Plot the frequency response of each learned Gabor filter.

    Parameters
    ----------
    model : DMBEDNClassifier | Pipeline
        Fitted.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    model, _ = reach_classifier(model, "get_gabor_filters")
    centres, widths = model.get_gabor_filters()
    freqs = np.linspace(0, np.max(centres + 3 * widths), 500)
    (ax,) = get_axes(axes, size=(7.0, 3.2))
    shades = colormaps["viridis"](np.linspace(0, 0.85, len(centres)))
    for index, shade in zip(np.argsort(centres), shades, strict=True):
        ax.plot(freqs, np.exp(-(((freqs - centres[index]) / widths[index]) ** 2) / 2), color=shade)
    ax.set(xlabel="Frequency (Hz)", ylabel="Gain (peak = 1)", xlim=freqs[[0, -1]], ylim=(0, 1.05))
    return finish(ax, show)


def plot_embeddings(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    random_state: Any = 0,
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Plot t-SNE of the trials' embeddings, titled with their Davies-Bouldin index.

    The index is that of the embeddings themselves, and is lower where classes lie apart.

    Parameters
    ----------
    model : DMBEDNClassifier | Pipeline
        Fitted.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        Held-out trials: those it was trained on always look well separated.
    y : array-like, shape (n_epochs,) | None
        None takes the event names.
    random_state : int | RandomState | None
        Seeds t-SNE.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    model, given = reach_classifier(model, "get_embeddings", X)
    embeddings = model.get_embeddings(given)
    y = check_per_trial(name_events(X) if y is None else y, len(embeddings), "y")
    if not 2 <= len(np.unique(y)) < len(y):
        raise ValueError("The index needs two classes or more, and more trials than classes.")
    perplexity = min(30, (len(y) - 1) / 3)
    points = TSNE(perplexity=perplexity, random_state=random_state).fit_transform(embeddings)
    (ax,) = get_axes(axes, size=(6.0, 4.4))
    for index, name in enumerate(np.unique(y)):
        across, up = points[y == name].T
        ax.scatter(across, up, s=24, alpha=0.8, label=as_text(name), **style(index))
    ax.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)", xticks=[], yticks=[])
    ax.set_title(f"Davies-Bouldin index {davies_bouldin_score(embeddings, y):.2f}")
    add_legend(ax, "Class")
    return finish(ax, show)
