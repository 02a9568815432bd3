"""The report's look inside our models, fitted on one fold and shown on its held-out trials."""

from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.pipeline import Pipeline

import mne_route

from .. import viz
from ..evaluation import electrode_importance, select_electrodes
from ..evaluation.repair import fit_clone
from ..evaluation.study import read_study
from ..gate import TrialArray, Trials, list_steps, reach_classifier
from ..masks import draw_mask
from .models import TITLES, has_positions
from .page import Section
from .results import Results

_CAP_SIZES = np.array([1, 2, 4, 8])
_ENOUGH_TO_VALIDATE, _N_PATTERNS = 9, 4
_FIRST = "Fitted on the first fold's training trials."


def look_inside(results: Results, study: dict[str, Any]) -> Iterator[Section]:
    """Give the sections that the compared models allow. The first of ours shows its patterns."""
    given = {key: study[key] for key in ("X", "y", "cv", "subjects", "days", "picks")}
    whole = read_study(**given, sfreq=None)
    fold, shown = next(whole.folds()), set[type]()
    for title, model in results.models.items():
        if title not in TITLES.values():
            continue
        if isinstance(model, Pipeline):
            yield from _denoiser(model[0], fold.test)
        if (kind := type(list_steps(model)[-1])) in shown:
            continue
        fitted = fit_clone(model, TrialArray(fold.train), fold.y_train, fold.groups)
        classifier, X = reach_classifier(fitted, "predict", TrialArray(fold.test))
        if not shown:
            yield from _patterns(title, classifier, X, fold.y_test)
            yield from _electrodes(clone(classifier), whole.trials, study)
        if kind is mne_route.TriRouterClassifier:
            yield from _trirouter(classifier, X.trials)
        elif kind is mne_route.DMBEDNClassifier:
            yield from _dmbedn(classifier, X, fold.y_test)
        shown.add(kind)


def _patterns(title: str, model: Any, X: TrialArray, y: np.ndarray) -> Iterator[Section]:
    caption = f"{title}: forward patterns of the classes' sources, strongest first. {_FIRST}"
    names, patterns = model.ch_names_, model.patterns_[:_N_PATTERNS]
    if len(names) > 3 and has_positions(model.layout_.header):
        yield "Patterns", model.plot_patterns(components=range(len(patterns)), show=False), caption
    else:
        sizes = patterns / abs(patterns).max(1, keepdims=True)
        columns = {f"pattern {number}": row for number, row in enumerate(sizes)}
        yield "Patterns", pd.DataFrame({"channel": names} | columns), caption
    if len(set(y)) > 1:
        caption = (
            "How far the log odds of the true class fall when one band or window is taken from a "
            "trial of another class. These are the first fold's held-out trials."
        )
        yield "Bands and times", _draw_costs(model.rank_bands_and_times(X, y)), caption


def _draw_costs(table: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.8), sharey=True, layout="constrained")
    for ax, axis, label in zip(axes, ("band", "time"), ("Frequency (Hz)", "Time (s)"), strict=True):
        rows = table[table["axis"] == axis]
        ax.bar(rows["start"], rows["cost"], rows["stop"] - rows["start"], align="edge", ec="white")
        ax.set_xlabel(label)
    axes[0].set_ylabel("Fall in log odds")
    return figure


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
    caption = "What losing each electrode alone costs the classifier, without any denoiser."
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
