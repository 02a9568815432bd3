"""Re-centre a fitted classifier on a new person or day."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from sklearn.pipeline import Pipeline

from ..gate.levels import measure_levels
from .base import GatedClassifier
from .training_set import choose_reference_trials, inertia, summarise, take_spectra


def adapt(model: Any, X: Any) -> Any:
    """Return a copy of a model, re-centred on unlabelled trials of a new person or day.

    Parameters
    ----------
    model : TriRouterClassifier | DMBEDNClassifier | Pipeline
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
            "adapt takes a TriRouterClassifier, a DMBEDNClassifier, or a pipeline that ends in "
            f"one; got {type(model).__name__}."
        )
    trials, adapted = model._read(X), deepcopy(model)
    amplitude = measure_levels(trials.data, trials.mask).amplitude
    adapted.layout_ = replace(
        model.layout_, levels=replace(model.layout_.levels, amplitude=amplitude)
    )
    front_end, mask = adapted.module_.front_end, torch.tensor(trials.mask).float()
    rows = choose_reference_trials(front_end, mask, torch.arange(len(trials)))
    with torch.no_grad():
        statistics = summarise(front_end, take_spectra(front_end, trials.data)[rows])
        front_end.recentre(statistics, mask[rows], torch.ones(len(rows)), inertia(len(trials)))
    return adapted
