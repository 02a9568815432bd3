"""Show where on the scalp, in which bands and at what times the linear model finds the classes."""

# Without this, inspect.signature fails on types that are imported only for checking.
from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import mne
import numpy as np
import torch

from ..features.precision import single_precision
from ..gate import Header
from ..gate.names import locate
from ..gate.positions import find_positions
from ..linear.explanation import find_patterns, measure_swaps
from .labels import read_labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_BAND_EDGES = np.array([2, 4, 6, 8, 11, 14, 18, 24, 30, 40, 55, 80])
_N_WINDOWS = 8
_MOST_TRIALS = 200


class PatternsMixin:
    """What a reviewer asks of a classifier's linear part."""

    module_: Any
    layout_: Any
    band_: tuple[float, float]
    classes_: np.ndarray

    @property
    def patterns_(self) -> np.ndarray:
        """Forward patterns of the linear model's sources, shape (n_patterns, n_channels).

        Each row is how one source appears at the electrodes of ``ch_names_``. The strongest comes
        first, and a row's norm is its strength beside that one's. There are at most eight.
        """
        module = self._get_linear_module()
        with torch.no_grad(), single_precision():
            return find_patterns(module.features, module.linear_weight()).double().numpy()

    def plot_patterns(
        self, info: mne.Info | None = None, components: Any = None, **options: Any
    ) -> Figure:
        """Draw ``patterns_`` as scalp maps, as :class:`mne.decoding.CSP` does.

        Parameters
        ----------
        info : mne.Info | None
            Gives the positions, by channel name. None takes the training data's montage.
            Standard names need neither.
        components : int | array-like of int | None
            The rows to draw. None is all.
        **options
            For :meth:`mne.Evoked.plot_topomap`, such as ``axes``, ``size`` and ``show``; and
            ``name_format``, by default ``"Pattern %d"``.

        Returns
        -------
        figure : matplotlib.figure.Figure
        """
        patterns = self.patterns_
        rows = np.arange(len(patterns)) if components is None else np.atleast_1d(components)
        if not rows.size or not np.isin(rows, range(len(patterns))).all():
            raise ValueError(
                f"components must be from 0 to {len(patterns) - 1}, got {components!r}."
            )
        placed, channels = _place(self.layout_.header, info)
        defaults = {"units": "AU", "scalings": 1.0, "cmap": "RdBu_r"}
        defaults["time_format"] = options.pop("name_format", "Pattern %d")
        # One pattern a second, so that a time is a row's number.
        evoked = mne.EvokedArray(patterns[:, channels].T, placed, verbose="error")
        return evoked.plot_topomap(rows, **defaults | options)

    def rank_bands_and_times(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Measure which bands and times carry the classes, for the linear model.

        One band or window at a time is swapped for that of a trial of another class.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
            Best held out, since on training trials fitted noise counts too. At most 200 are used.
        y : array-like, shape (n_epochs,) | None
            Labels. None takes the event codes.

        Returns
        -------
        table : pandas.DataFrame
            A row for each band, then for each window. ``axis`` is ``"band"`` or ``"time"``;
            ``start`` and ``stop`` are in hertz or in seconds; ``cost`` is how far the log odds of
            the true class against the other fall.
        """
        import pandas as pd

        module, layout = self._get_linear_module(), self.layout_
        trials = self._read(X)  # type: ignore[attr-defined]
        if trials.data.shape[2] < layout.n_times:
            raise ValueError("Ranking times needs trials as long as the fitted ones.")
        match = np.asarray(read_labels(y, trials, self.classes_))[:, None] == self.classes_
        if match.any(0).sum() < 2:
            raise ValueError(f"Need trials of at least two of the classes {self.classes_}.")
        # Taking the classes in turn keeps a rare one among the trials.
        turn = np.where(match.any(1), (match.cumsum(0) * match).sum(1), np.inf)
        rows = np.sort(turn.argsort(kind="stable")[: min(_MOST_TRIALS, match.sum())])

        low, high = self.band_
        inner = _BAND_EDGES[(low + 1 < _BAND_EDGES) & (high - 1 > _BAND_EDGES)]
        bands = list(pairwise([low, *inner.tolist(), high]))
        seconds = layout.n_times / layout.header.sfreq
        times = pairwise(layout.tmin + np.linspace(0, seconds, _N_WINDOWS + 1))
        with torch.no_grad(), single_precision():
            spectra = module.features.spectrum.transform(trials.data[rows])
            mask, labels = torch.tensor(trials.mask[rows]), torch.tensor(match[rows].argmax(1))
            given = spectra, mask.float(), labels, torch.tensor(inner).float(), _N_WINDOWS
            costs = measure_swaps(module.features, module.linear_weight(), *given)
        spans = [("band", *band) for band in bands] + [("time", *window) for window in times]
        return pd.DataFrame(spans, columns=["axis", "start", "stop"]).assign(cost=costs.tolist())

    def _get_linear_module(self) -> Any:
        self._check_fitted()  # type: ignore[attr-defined]
        if self.module_.linear is None:
            raise AttributeError(
                "Patterns, bands and times are those of the linear model, and this classifier has "
                "none. Fit it with linear=True."
            )
        return self.module_


def _place(fitted: Header, info: mne.Info | None) -> tuple[mne.Info, np.ndarray]:
    """Give an Info at 1 Hz of the fitted channels that have a position, and their indices."""
    n_channels = len(fitted.ch_names)
    positions = find_positions(fitted.ch_names, fitted.positions)
    if info is not None:
        given = Header.from_info(info)
        index = np.array(locate(fitted.ch_names, given.ch_names))
        # A model that was fitted on a bare array knows its channels by their order.
        if (index < 0).all() and len(given.ch_names) == n_channels:
            index = np.arange(n_channels)
        theirs = find_positions(given.ch_names, given.positions)[index]
        positions = np.where((index >= 0)[:, None] & np.isfinite(theirs), theirs, positions)
    known = np.flatnonzero(np.isfinite(positions[:, 0]))
    # MNE refuses two channels in one place, as T3 and T7 or a repeated bipolar pair are.
    known = np.sort(known[np.unique(positions[known].round(4), axis=0, return_index=True)[1]])
    if len(known) < 2:
        raise ValueError(
            "A scalp map needs two channels with a position or a standard name. Pass an info "
            "with a montage."
        )
    places = tuple(map(tuple, positions[known].tolist()))
    return replace(
        Header.from_rate(len(known), 1.0), positions=places, ch_names=fitted.pick(known).ch_names
    ).to_info(), known
