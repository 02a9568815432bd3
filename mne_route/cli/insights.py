"""The report's look inside our models, fitted on one fold and shown on its held-out trials."""

from collections.abc import Iterator
from typing import Any

import mne
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import viz
from ..evaluation import electrode_importance, select_electrodes
from ..gate import TrialArray, Trials, fit_layout
from ..masks import draw_mask
from .models import TITLES, has_positions
from .page import Section
from .results import Results

_CAP_SIZES = np.array([1, 2, 4, 8])
_ENOUGH_TO_VALIDATE = 9
_FIRST = "Fitted on the first fold's training trials."


def look_inside(results: Results, study: dict[str, Any]) -> Iterator[Section]:
    """Give the sections that the compared models allow."""
    _, trials = fit_layout(study["X"], picks=study["picks"])
    (train, test), y = study["cv"][0], study["y"]
    training, held_out = TrialArray(trials.select(train)), trials.select(test)
    pipeline, trirouter, dmbedn, _ = (results.models.get(title) for title in TITLES.values())
    if isinstance(pipeline, Pipeline):
        yield from _denoiser(pipeline[0], held_out)
        trirouter = pipeline[-1]
    if trirouter is not None:
        yield from _trirouter(clone(trirouter).fit(training, y[train]), held_out)
        yield from _electrodes(trirouter, trials, study)
    if dmbedn is not None:
        yield from _dmbedn(clone(dmbedn).fit(training, y[train]), TrialArray(held_out), y[test])


def _denoiser(denoiser: Any, trials: Trials) -> Iterator[Section]:
    before = mne.EpochsArray(trials.data, trials.header.to_info(), tmin=trials.tmin)
    after = denoiser.apply(before)
    worst = int(np.square(before.get_data() - after.get_data()).sum((1, 2)).argmax())
    caption = "The first fold's held-out trial that the denoiser changed most."
    yield (
        "Denoiser: traces",
        viz.plot_denoised_traces(before, after, epoch=worst, show=False),
        caption,
    )
    figure = viz.plot_gates(denoiser, before, epoch=worst, show=False)
    yield "Denoiser: gates", figure, "The same trial, averaged over channels."
    figure = viz.plot_denoised_spectra(before, after, show=False)
    yield "Denoiser: spectra", figure, "The mean over that fold's held-out trials and channels."


def _trirouter(model: Any, trials: Trials) -> Iterator[Section]:
    yield "TriRouter: router weights", viz.plot_router_weights(model, show=False), _FIRST
    trials = model.layout_.conform(TrialArray(trials))
    live = trials.header.pick(np.flatnonzero(trials.mask.all(0)))
    if len(live.ch_names) > 2 and has_positions(trials.header):
        kept = draw_mask(live, len(live.ch_names) // 2, "random", np.random.default_rng(0))
        hidden = np.array(live.ch_names)[~kept].tolist()
        figure = viz.plot_completed_band_power(model, TrialArray(trials), hidden, show=False)
        caption = "Crosses are hidden electrodes; r is their correlation across held-out trials."
        yield "TriRouter: completed band power", figure, f"{_FIRST} {caption}"


def _electrodes(model: Any, trials: Trials, study: dict[str, Any]) -> Iterator[Section]:
    if len(trials.header.ch_names) < 3:
        return
    importance = electrode_importance(model, **study)
    caption = "What losing each electrode alone costs TriRouter, without the denoiser."
    if has_positions(trials.header):
        figure = viz.plot_electrode_importance(importance, trials.header.to_info(), show=False)
        yield "Electrode importance", figure, caption
    else:
        costs = importance.drop(columns="subject").groupby("electrode", as_index=False).mean()
        yield "Electrode importance", costs.nlargest(10, "probability_cost"), caption
    sizes = _CAP_SIZES[trials.mask.all(0).sum() > _CAP_SIZES].tolist()
    rarest = min(
        np.unique(study["y"][train], return_counts=True)[1].min() for train, _ in study["cv"]
    )
    if not sizes or rarest < _ENOUGH_TO_VALIDATE:
        return
    caps = select_electrodes(model, sizes=sizes, **study).groupby("n_electrodes")
    table = caps[["accuracy", "full_accuracy"]].mean()
    table["chosen most often (folds)"] = [
        ", ".join(f"{name} ({n})" for name, n in rows.explode().value_counts()[:size].items())
        for size, rows in caps["electrodes"]
    ]
    caption = (
        "Each fold chose its caps on a third of its training trials, and tested them on others. "
        "Where the folds disagree, there are too few trials to choose."
    )
    yield "Small caps", table.reset_index(), caption


def _dmbedn(model: Any, X: TrialArray, y: np.ndarray) -> Iterator[Section]:
    caption = f"{_FIRST} These are its held-out trials."
    yield "DMB-EDN: fusion weights", viz.plot_fusion_weights(model, X, y, show=False), caption
    yield "DMB-EDN: weights and rhythms", viz.plot_fusion_correlation(model, X, show=False), caption
    yield "DMB-EDN: Gabor filters", viz.plot_gabor_filters(model, show=False), _FIRST
    if 2 <= len(np.unique(y)) < len(y):
        yield "DMB-EDN: embeddings", viz.plot_embeddings(model, X, y, show=False), caption
