"""Decode a session's trials in order, following the drift of the signal."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import torch

from ..features.precision import single_precision
from ..gate import reach_classifier
from .base import GatedClassifier

_PACE = 0.05


@dataclass(frozen=True, eq=False)
class Decoded:
    """What trials meant, and how far to trust that.

    Attributes
    ----------
    labels : ndarray, shape (n_epochs,)
    probabilities : ndarray, shape (n_epochs, n_classes)
    distances : ndarray, shape (n_epochs,)
        From the calibration, whose own trials score about 1. NaN if the model has no such score.
    missing : list of tuple of str, length n_epochs
        The fitted channels that each trial lacked.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    distances: np.ndarray
    missing: list[tuple[str, ...]]


class RunningDecoder:
    """Decode trials in the order of recording, each re-centred on those before it.

    No label is read, memory does not grow, and the model is left as it is.

    Parameters
    ----------
    model : classifier | Pipeline
        Fitted. It is, or ends in, one of mne_route's classifiers.
    recentre : bool
        With False, each trial is decoded alone, as by ``predict_proba``.
    """

    def __init__(self, model: Any, *, recentre: bool = True) -> None:
        self.model, self.recentre = model, recentre
        self.reset()

    def reset(self) -> None:
        """Start again from the calibration, as for a new session."""
        classifier = reach_classifier(self.model, "predict_proba")[0]
        if not isinstance(classifier, GatedClassifier):
            raise TypeError(
                f"Need one of mne_route's classifiers, got {type(classifier).__name__}."
            )
        self._classifier = deepcopy(classifier)

    def decode(self, X: Any, *, step: float | None = None) -> Decoded:
        """Decode the session's next trials.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        step : float | None
            Seconds between the trials, if they are sliding windows. Overlapping ones count less.

        Returns
        -------
        decoded : Decoded
        """
        classifier = self._classifier
        trials = classifier._read(reach_classifier(self.model, "predict_proba", X)[1])
        features, rows = classifier.module_.features, []
        pace = _PACE * min(1, (step or np.inf) / features.spectrum.seconds)
        for index in range(len(trials)):
            trial = trials.select([index])
            rows.append(classifier._probabilities(trial)[0])
            if self.recentre:
                with torch.no_grad(), single_precision():
                    spectra = features.spectrum.transform(trial.data)
                    mask, statistics = torch.tensor(trial.mask).float(), features.summarise(spectra)
                    for kind, statistic in zip(features.kinds, statistics, strict=True):
                        kind.recentre(statistic, mask, torch.ones(1), 1 - pace)
        probabilities = np.array(rows)
        missing = [tuple(compress(classifier.ch_names_, ~row)) for row in trials.mask]
        labels = classifier.classes_[probabilities.argmax(1)]
        return Decoded(labels, probabilities, np.full(len(trials), np.nan), missing)


def replay(model: Any, X: Any) -> np.ndarray:
    """Decode a session as a stream would: each trial re-centred on those before it.

    Parameters
    ----------
    model : classifier | Pipeline
        Fitted. It is left unchanged.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        In the order of recording. Event codes are not read.

    Returns
    -------
    probabilities : ndarray, shape (n_epochs, n_classes)
    """
    return RunningDecoder(model).decode(X).probabilities
