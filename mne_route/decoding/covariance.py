"""The linear estimator."""

from typing import Any

import mne
import torch

from .base import Calibration, GatedClassifier
from .docs import fill_doc
from .module import DecodingModule


@fill_doc
class CovarianceClassifier(GatedClassifier):
    """Decode with any subset of the electrodes, by a linear model in closed form.

    It is ridge regression on covariances that keep their meaning when channels go missing. There
    is no gradient step, so it is the fastest choice, and with tens of trials as good as any.

    Parameters
    ----------
    %(band)s
    %(fitting)s
    %(input)s

    Attributes
    ----------
    %(fitted)s
    """

    def __init__(
        self,
        l_freq: float | str | None = "auto",
        h_freq: float | str | None = "auto",
        *,
        paradigm: str = "rhythm",
        class_weight: Any = None,
        max_shift: float = 0.0,
        pretrained: Any = None,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
        random_state: Any = 0,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.paradigm = paradigm
        self.class_weight = class_weight
        self.max_shift = max_shift
        self.pretrained = pretrained
        self.picks = picks
        self.sfreq = sfreq
        self.info = info
        self.random_state = random_state

    def _train(self, module: DecodingModule, data: Calibration) -> None:
        self._fit_linear(module, data, torch.zeros(len(data.targets), dtype=torch.bool))
