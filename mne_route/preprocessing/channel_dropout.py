"""Zero channels, to augment training or to try a model on a damaged cap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import mne
import numpy as np
from sklearn.utils import check_random_state

from ..gate import SHORTEST_TRIAL, TrialArray, Trials, fill_doc, pick_channels
from ..masks import count_missing, draw_mask
from .base import TrialTransformer


@fill_doc
class ChannelDropout(TrialTransformer):
    """Zero random, regional or named channels, by default in training only.

    Parameters
    ----------
    rate : float
        The share of channels to zero in each trial. One live channel always stays.
    kind : {"random", "regional", "patch"}
        Any channels; 70% of them over the sensorimotor cortex; or one and its neighbours.
    channels : list of str | None
        Zero these in every trial, in place of ``rate`` and ``kind``.
    training_only : bool
        If True, only ``fit_transform`` drops channels, so a pipeline predicts from all of them.
    random_state : int | RandomState | None
        Seeds the draws.
    %(input)s
    """

    def __init__(
        self,
        rate: float = 0.25,
        kind: str = "random",
        *,
        channels: Sequence[str] | None = None,
        training_only: bool = True,
        random_state: Any = None,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
    ) -> None:
        self.rate = rate
        self.kind = kind
        self.channels = channels
        self.training_only = training_only
        self.random_state = random_state
        self.picks = picks
        self.sfreq = sfreq
        self.info = info

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the layout of Epochs or of an ``(n_epochs, n_channels, n_times)`` array."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> TrialArray:
        """Learn the layout and drop channels; shape (n_epochs, n_channels, n_times)."""
        trials = self._fit_gate(X)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        return self._zero(trials, self._draw(trials))

    def transform(self, X: Any) -> TrialArray:
        """Bring trials to the layout, and drop channels unless ``training_only``."""
        trials = self._conform(X, shortest=SHORTEST_TRIAL)
        return self._zero(trials, trials.mask if self.training_only else self._draw(trials))

    def _draw(self, trials: Trials) -> np.ndarray:
        header, mask = trials.header, trials.mask.copy()
        if self.channels is not None:
            mask[:, pick_channels(header.ch_names, header.ch_types, self.channels)] = False
            return mask
        n_missing = count_missing(self.rate, mask.shape[1])
        for trial, present in zip(trials.data, mask, strict=True):
            # Seeded by the trial's shape, so that neither its unit nor its company matters.
            first = present.argmax()
            shape = np.argsort(trial[first, :: max(1, trial.shape[-1] // 16)], kind="stable")
            rng = np.random.default_rng([self.seed_, *shape])
            present &= draw_mask(header, n_missing, self.kind, rng)
            present[first] |= not present.any()
        return mask

    @staticmethod
    def _zero(trials: Trials, mask: np.ndarray) -> TrialArray:
        return TrialArray(replace(trials, data=trials.data * mask[..., None], mask=mask))
