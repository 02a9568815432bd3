"""Re-centre a fitted classifier on a new person or day."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch

from ..features.precision import single_precision
from ..gate.levels import measure_levels
from ..linear.alignment import choose_reference_trials, inertia
from .base import reach_ours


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
    adapted = deepcopy(model)
    classifier, X = reach_ours(adapted, X)
    trials = classifier._fill_window(classifier._read(X))[0]
    amplitude, layout = measure_levels(trials.data, trials.mask).amplitude, classifier.layout_
    classifier.layout_ = replace(layout, levels=replace(layout.levels, amplitude=amplitude))
    features, mask = classifier.module_.features, torch.tensor(trials.mask).float()
    rows = choose_reference_trials(features, mask, torch.arange(len(trials)))
    with torch.no_grad(), single_precision():
        spectra = features.spectrum.transform(trials.data)[rows]
        statistics, weights = features.summarise_many(spectra), torch.ones(len(rows))
        features.recentre(spectra, statistics, mask[rows], weights, inertia(len(trials)))
    return adapted
