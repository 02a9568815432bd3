"""What the two classifiers share: the gate, the band, labels, groups and prediction."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from torch import Tensor

from ..gate import GatedEstimator, Trials
from ..nn.front_end import FrontEnd
from ..training import resolve_device
from .labels import encode_groups, encode_labels, read_labels
from .planning import check_shape, measure_band, plan_front_end
from .pretrained import inherit_readout, load_source
from .readout import fit_readout
from .training_set import TrainingSet, take_spectra, to_chunks

_SHIFTS = (0.0, -1.0, -0.5, 0.5, 1.0)


class GatedClassifier(ClassifierMixin, GatedEstimator):
    """A classifier whose ``module_`` maps samples and mask to probabilities."""

    __metadata_request__fit: ClassVar = {"groups": True}

    l_freq: float | None
    h_freq: float | None
    max_shift: float
    pretrained: Any
    random_state: Any
    device: str
    module_: Any

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train, forgetting any earlier fit.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        y : array-like, shape (n_epochs,) | None
            Labels. None takes the event codes.
        groups : array-like, shape (n_epochs,) | None
            Each trial's person or day. Groups are aligned, and kept whole in validation.

        Returns
        -------
        self
        """
        before = dict(vars(self))
        try:
            with torch.no_grad():
                self._fit(X, y, groups)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each class's probability.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)

        Returns
        -------
        probabilities : ndarray, shape (n_epochs, n_classes)
        """
        return self._probabilities(self._read(X))

    def predict(self, X: Any) -> np.ndarray:
        """Give the likeliest of ``classes_`` for each trial, shape (n_epochs,)."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the accuracy against ``y`` or, without it, against the event codes."""
        trials = self._read(X)
        predicted = self.classes_[self._probabilities(trials).argmax(1)]
        return accuracy_score(read_labels(y, trials), predicted, sample_weight=sample_weight)

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _train(self, plan: dict[str, Any], prepare: "Prepare", source: Any) -> Any:
        """Build the network on ``plan``, ``prepare`` its front end, train, and return it."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, groups: Any) -> None:
        self._check_parameters()
        resolve_device(self.device)
        source = load_source(self.pretrained, type(self))
        whole = self._fit_gate(X)
        self.classes_, labels = encode_labels(read_labels(y, whole))
        groups = encode_groups(groups, len(whole))
        crops = self._cut_crops(whole)
        freqs, occupied = measure_band(crops[0], self.l_freq, self.h_freq)
        n_stacked = source and source.module_.config["front_end"]["n_stacked"]
        band = (float(freqs[occupied][0]), float(freqs[occupied][-1]))
        plan = plan_front_end(crops[0], band, n_stacked)
        self.band_, self.bands_ = plan["band"], plan["rhythms"]

        def prepare(front_end: FrontEnd, generator: torch.Generator, single: bool) -> TrainingSet:
            spectrum = front_end.spectrum
            inside = np.interp(spectrum.freqs.numpy(), freqs, occupied) >= 0.5
            spectrum.gain.copy_(torch.tensor(inside / (self.layout_.levels.amplitude or 1.0)))
            spectra = [take_spectra(front_end, crop.data) for crop in crops]
            scale = spectra[0].abs().square().mean(-1)[torch.tensor(whole.mask)].median().rsqrt()
            spectrum.gain *= scale
            spectra = [part * scale for part in spectra]
            return TrainingSet(front_end, spectra, whole.mask, labels, groups, generator, single)

        self.module_ = self._train(plan, prepare, source)

    def _cut_crops(self, whole: Trials) -> list[Trials]:
        """Narrow the layout by ``max_shift`` at each end, and cut that window at each shift."""
        if not self.max_shift >= 0:
            raise ValueError(f"max_shift must be 0 or more seconds, got {self.max_shift!r}.")
        sfreq, (_, n_channels, n_times) = whole.header.sfreq, whole.data.shape
        margin = round(self.max_shift * sfreq)
        n_times = max(0, n_times - 2 * margin)
        check_shape(n_channels, n_times, sfreq)
        tmin = whole.tmin + margin / sfreq
        self.layout_ = replace(self.layout_, tmin=tmin, n_times=n_times)
        starts = dict.fromkeys(round(margin * (1 + shift)) for shift in _SHIFTS)
        return [replace(whole, data=whole.data[..., s : s + n_times], tmin=tmin) for s in starts]

    def _fit_readout(
        self, front_end: FrontEnd, data: TrainingSet, source: Any, used: Tensor | None = None
    ) -> Tensor:
        inherited = source and inherit_readout(source, front_end, self.ch_names_, self.classes_)
        return fit_readout(front_end, data, inherited, used)

    def _read(self, X: Any) -> Trials:
        trials = self._conform(X, crop=True)
        (low, high), header = self.band_, trials.header
        if header.highpass > low + 1e-3 or header.lowpass < high - 1e-3:
            fitted = self.layout_.header
            raise ValueError(
                f"These data pass {header.highpass:g}-{header.lowpass:g} Hz, a narrower band "
                f"than the {low:g}-{high:g} Hz that the model uses (its training data passed "
                f"{fitted.highpass:g}-{fitted.lowpass:g} Hz). Filter them less, or fit again."
            )
        return trials

    def _probabilities(self, trials: Trials) -> np.ndarray:
        probabilities = self._run(self.module_.forward, trials)
        return probabilities / probabilities.sum(1, keepdims=True)

    @staticmethod
    def _run(method: Callable[[Tensor, Tensor | None], Tensor], trials: Trials) -> np.ndarray:
        """Apply one of the network's methods to the trials."""
        outputs = []
        with torch.inference_mode():
            for rows, x in to_chunks(trials.data):
                mask = trials.mask[rows]
                if mask.all():
                    outputs.append(method(x, None).numpy())
                    continue
                # Intact trials keep their own route, so that no neighbour alters their rounding.
                intact = mask.all(1)
                chosen = torch.tensor(intact)
                damaged = method(x[~chosen], torch.tensor(mask[~intact]).float()).numpy()
                outputs.append(np.empty((len(x), *damaged.shape[1:])))
                outputs[-1][~intact] = damaged
                if intact.any():
                    outputs[-1][intact] = method(x[chosen], None).numpy()
        return np.concatenate(outputs, dtype=float)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")


Prepare = Callable[[FrontEnd, torch.Generator, bool], TrainingSet]


def check_subset(name: str, chosen: str | Sequence[str], allowed: Sequence[str]) -> list[str]:
    """Give a non-empty choice among ``allowed``, in their order."""
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    if not names or not set(names) <= set(allowed):
        raise ValueError(f"{name} must be one or more of {tuple(allowed)}, got {chosen!r}.")
    return [item for item in allowed if item in names]


def check_option(name: str, chosen: Any, allowed: Sequence[Any]) -> None:
    """Refuse a value that is not among ``allowed``."""
    if chosen not in allowed:
        raise ValueError(f"{name} must be one of {tuple(allowed)}, got {chosen!r}.")
