"""Re-centre a fitted classifier on a new person or day."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from sklearn.pipeline import Pipeline

from ..features.precision import single_precision
from ..gate.levels import measure_levels
from ..linear.alignment import choose_reference_trials, inertia
from .base import GatedClassifier


def adapt(model: Any, X: Any) -> Any:
    """Return a copy of a model, re-centred on unlabelled trials of a new person or day.

    Parameters
    ----------
    model : classifier | Pipeline
        Fitted. Of a pipeline, the last step is re-centred on what the others hand it.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        Trials of all classes, in roughly equal numbers. Event codes are not read.

    Returns
    -------
    adapted : same type as ``model``
    """
    if isinstance(model, Pipeline):
        adapted = deepcopy(model)
        name, last = model.steps[-1]
        adapted.steps[-1] = name, adapt(last, model[:-1].transform(X) if len(model) > 1 else X)
        return adapted
    if not isinstance(model, GatedClassifier):
        raise TypeError(
            "adapt takes one of mne_route's classifiers, or a pipeline that ends in "
            f"one; got {type(model).__name__}."
        )
    trials, adapted = model._read(X), deepcopy(model)
    amplitude = measure_levels(trials.data, trials.mask).amplitude
    adapted.layout_ = replace(
        model.layout_, levels=replace(model.layout_.levels, amplitude=amplitude)
    )
    features, mask = adapted.module_.features, torch.tensor(trials.mask).float()
    rows = choose_reference_trials(features, mask, torch.arange(len(trials)))
    with torch.no_grad(), single_precision():
        spectra = features.spectrum.transform(trials.data)[rows]
        statistics, weights = features.summarise_many(spectra), torch.ones(len(rows))
        features.recentre(spectra, statistics, mask[rows], weights, inertia(len(trials)))
    return adapted
