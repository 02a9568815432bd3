"""What the classifiers share: input, labels, features, the linear model and prediction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from torch import Tensor

from ..features.base import Setting
from ..features.paradigms import PARADIGMS
from ..features.planning import cut_crops, fit_gain, measure_band, plan_features
from ..features.precision import single_precision
from ..features.scalp import Scalp
from ..features.spectrum import to_chunks
from ..gate import SHORTEST_TRIAL, GatedEstimator, Trials, list_steps, reach_classifier
from ..gate.names import list_names
from ..linear.alignment import AlignedTrials
from ..linear.fit import LinearFit, fit_linear
from ..linear.targets import Targets
from ..linear.validation import assign_folds
from ..training.seeding import initialise, make_generator
from .baseline import fit_baseline
from .doubts import find_doubts, warn_of_doubts
from .labels import encode_groups, encode_labels, find_recorded, locate_labels, read_labels
from .module import DecodingModule
from .parameters import check_option, weigh_trials
from .patterns import PatternsMixin
from .pretrained import inherit_linear, load_source
from .short_trials import Shortness, fill_window
from .updating import update


@dataclass(frozen=True)
class Calibration:
    """What a fit works from.

    Attributes
    ----------
    trials : AlignedTrials
    targets : Targets
    groups : ndarray of int, shape (n_epochs,)
    source : GatedClassifier | None
        The saved model to fine-tune.
    generator : torch.Generator
    """

    trials: AlignedTrials
    targets: Targets
    groups: np.ndarray
    source: Any
    generator: torch.Generator


class GatedClassifier(PatternsMixin, ClassifierMixin, GatedEstimator):
    """A classifier whose ``module_`` maps samples and mask to probabilities."""

    __metadata_request__fit: ClassVar = {"groups": True}

    l_freq: float | str | None
    h_freq: float | str | None
    paradigm: str
    class_weight: Any
    max_shift: float
    pretrained: Any
    random_state: Any
    module_: Any

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train, forgetting any earlier fit.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        y : array-like, shape (n_epochs,) | None
            Labels. None takes the event codes.
        groups : array-like, shape (n_epochs,) | None
            Each trial's person or day. Groups are aligned, and kept whole in validation.
        sample_weight : array-like, shape (n_epochs,) | None
            How much each trial counts beside the others. Zero leaves it out.

        Returns
        -------
        self
        """
        with self._undo_on_error(), torch.no_grad(), single_precision():
            self._fit(X, y, groups, sample_weight)
        return self

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from more labelled trials, in a fraction of a fit's time. No trial is stored.

        Trials that are far from the calibration re-centre the model too. The classes' prior stays
        that of the first fit, so that a run of one class does not favour it.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
            As few as one, of any of the classes. An unfitted model is given them by :meth:`fit`,
            which needs every class.
        y : array-like, shape (n_epochs,) | None
            Labels. None takes the events.
        classes : array-like, shape (n_classes,) | None
            All the classes, to be checked against the model's.
        sample_weight : array-like, shape (n_epochs,) | None
            How much each trial counts, where the average one of the first fit counts 1.

        Returns
        -------
        self
        """
        with self._undo_on_error(), torch.no_grad(), single_precision():
            is_first = not self.__sklearn_is_fitted__()
            if is_first:
                self._fit(X, y, None, sample_weight)
            if classes is not None and set(np.ravel(classes).tolist()) != set(
                self.classes_.tolist()
            ):
                raise ValueError(
                    f"classes is {list_names(np.unique(classes).tolist())}, but the first trials "
                    f"held {list_names(self.classes_.tolist())}. They must hold every class."
                )
            if not is_first:
                self._update(X, y, sample_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each class's probability, for each trial alone.

        They are nearer chance for a trial that is far from the calibration, or short.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
            Trials may hold as little as 0.5 s of the fitted window.

        Returns
        -------
        probabilities : ndarray, shape (n_epochs, n_classes)
        """
        return self._probabilities(self._read(X))

    def measure_distance(self, X: Any) -> np.ndarray:
        """Give each trial's distance from the calibration, shape (n_epochs,).

        The calibration's own trials score about 1. Confidence falls from between 1.15 and 1.4,
        depending on how much they varied. A model from a format-1 file gives NaN.
        """
        return self._run(self._read(X), "distance")[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """Give the likeliest of ``classes_`` for each trial, shape (n_epochs,)."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the accuracy against ``y`` or, without it, against the event codes."""
        trials = self._read(X)
        predicted = self.classes_[self._probabilities(trials).argmax(1)]
        labels = read_labels(y, trials, self.classes_)
        return accuracy_score(labels, predicted, sample_weight=sample_weight)

    @property
    def frequencies_(self) -> np.ndarray:
        """Each class's flicker in Hz, NaN if none is clear; with ``paradigm="steady-state"``."""
        self._check_fitted()
        if "flicker" not in self.module_.features.by_name:
            raise AttributeError('frequencies_ needs a fit with paradigm="steady-state".')
        return np.array(self.module_.features.by_name.flicker.class_freqs)

    def _check_parameters(self) -> None:
        check_option("paradigm", self.paradigm, list(PARADIGMS))

    def _configure(self, setting: Setting) -> dict[str, Any]:
        """Give the arguments of :class:`DecodingModule`."""
        features = plan_features(setting, PARADIGMS[self.paradigm], self._has_linear)
        linear: dict[str, Any] | None = {} if self._has_linear else None
        return {"features": features, "n_classes": len(self.classes_), "linear": linear}

    def _train(self, module: DecodingModule, data: Calibration) -> None:
        raise NotImplementedError

    def _train_more(self, spectra: Tensor, mask: Tensor, targets: Targets) -> None:
        """Let any network learn from trials that the rest of the module has taken in."""

    @property
    def _has_linear(self) -> bool:
        return True

    @contextmanager
    def _undo_on_error(self) -> Iterator[None]:
        before, module = dict(vars(self)), getattr(self, "module_", torch.nn.Module())
        state = {name: value.clone() for name, value in module.state_dict().items()}
        try:
            yield
        except BaseException:
            self.__dict__ = before
            module.load_state_dict(state)
            raise

    def _fit(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> None:
        self._check_parameters()
        source, generator = load_source(self.pretrained), make_generator(self.random_state)
        whole, targets, groups = self._read_training(X, y, groups, sample_weight)
        crops = cut_crops(whole, self.max_shift, PARADIGMS[self.paradigm].shortest)
        self.layout_ = replace(self.layout_, tmin=crops[0].tmin, n_times=crops[0].data.shape[2])

        paradigm = PARADIGMS[self.paradigm]
        edges = zip((self.l_freq, self.h_freq), paradigm.band, strict=True)
        asked: list[Any] = [default if edge == "auto" else edge for edge, default in edges]
        freqs, occupied = measure_band(crops[0], *asked)
        self.band_ = paradigm.trim((float(freqs[occupied][0]), float(freqs[occupied][-1])))
        inherited = source.module_.plan["features"]["kinds"] if source else {}
        config = self._configure(Setting(crops[0], targets.labels.numpy(), self.band_, inherited))
        module = initialise(lambda: DecodingModule(**config, baseline=True), generator)
        module.log_prior.copy_(targets.log_prior)

        features, mask = module.features, torch.tensor(whole.mask).float()
        # Rounding must not put the lowest coefficient outside the band.
        bins = features.spectrum.freqs.double().numpy().clip(self.band_[0])
        passed = np.interp(bins, freqs, occupied) >= 0.5
        spectra = fit_gain(features.spectrum, crops, passed, self.layout_.levels.amplitude or 1.0)
        for kind in features.kinds:
            kind.fit(spectra[0], mask, targets.labels)
        trials = AlignedTrials(features, spectra, mask, targets.labels, torch.tensor(groups))
        self._train(module, Calibration(trials, targets, groups, source, generator))
        fit_baseline(module.baseline, module.sums, features, spectra, mask, targets)
        self.module_ = module.eval()

    def _update(self, X: Any, y: Any, sample_weight: Any) -> None:
        module, sums = self.module_, self.module_.sums
        if module.baseline.sizes is None:
            raise ValueError(
                "This model's file is of format 1, which lacks what partial_fit needs. Fit a new "
                "model with pretrained= set to that file."
            )
        trials, shortness = self._fill_window(self._read(X))
        index = locate_labels(read_labels(y, trials, self.classes_), self.classes_)
        given = weigh_trials(index, sample_weight, None) * shortness.trust
        trials = trials.select(kept := given > 0)
        labels, weights = torch.tensor(index[kept]), torch.tensor(given[kept]).float()
        spectra, mask = module.features.spectrum.transform(trials.data), torch.tensor(trials.mask)
        counts = sums.counts + labels.bincount(weights, len(sums.counts))
        balance = weights * (counts.mean() / counts)[labels]
        targets = Targets(labels, weights, balance, module.log_prior)
        update(module, spectra, mask.float(), targets)
        self._train_more(spectra, mask.float(), targets)

    def _read_training(
        self, X: Any, y: Any, groups: Any, sample_weight: Any
    ) -> tuple[Trials, Targets, np.ndarray]:
        whole = self._fit_gate(X, keep_empty=True)
        labels, groups = read_labels(y, whole), encode_groups(groups, len(whole))
        weights = weigh_trials(labels, sample_weight, self.class_weight) * find_recorded(whole)
        if not (kept := weights > 0).all():
            whole, labels, weights = whole.select(kept), labels[kept], weights[kept]
            groups = encode_groups(groups[kept], len(whole))
        self.classes_, encoded = encode_labels(labels)
        return whole, Targets.from_labels(encoded, weights), groups

    def _fit_linear(self, module: DecodingModule, data: Calibration, spared: Tensor) -> LinearFit:
        assert module.linear is not None
        fold = assign_folds(data.targets.labels.numpy(), data.groups, 2)
        inherited = inherit_linear(data.source, module.features, self.ch_names_, self.classes_)
        generator = make_generator(self.random_state)
        scalp = Scalp.from_header(self.layout_.header)
        fit = fit_linear(data.trials, data.targets, fold, spared, inherited, generator, scalp)
        module.linear.weight.copy_(fit.weight)
        module.linear.confidence.values.copy_(fit.confidence[:, None])
        return fit

    def _read(self, X: Any) -> Trials:
        trials = self._conform(X, crop=True, shortest=SHORTEST_TRIAL)
        (low, high), header = self.band_, trials.header
        if header.highpass > low + 1e-3 or header.lowpass < high - 1e-3:
            fitted = self.layout_.header
            raise ValueError(
                f"These data pass {header.highpass:g}-{header.lowpass:g} Hz, a narrower band "
                f"than the {low:g}-{high:g} Hz that the model uses (its training data passed "
                f"{fitted.highpass:g}-{fitted.lowpass:g} Hz). Filter them less, or fit again."
            )
        return trials

    def _fill_window(self, trials: Trials) -> tuple[Trials, Shortness]:
        return fill_window(trials, self.layout_, is_locked=self.paradigm != "rhythm")

    def _probabilities(self, trials: Trials) -> np.ndarray:
        probabilities, trust = self._run_many(trials, "probabilities", "trust")
        if trust.min() < 1 or not trials.mask.all():
            far, few = find_doubts(trust[:, 0], trials.mask).mean(1) > 0.5
            warn_of_doubts(far, few, trials, recentred=False)
        return probabilities / probabilities.sum(1, keepdims=True)

    def _run(self, trials: Trials, output: str) -> np.ndarray:
        """Give one of the module's outputs for the trials."""
        return self._run_many(trials, output)[0]

    def _run_many(self, trials: Trials, *names: str) -> list[np.ndarray]:
        trials, shortness = self._fill_window(trials)

        def call(x: Tensor, mask: Tensor | None) -> list[np.ndarray]:
            outputs = self.module_(x, mask, explain=True, shortness=shortness)[1]
            return [outputs[name].numpy() for name in names]

        chunks = []
        with torch.inference_mode():
            for rows, x in to_chunks(trials.data):
                mask = trials.mask[rows]
                if mask.all():
                    chunks.append(call(x, None))
                    continue
                # Intact trials keep their own route, so that no neighbour alters their rounding.
                intact = mask.all(1)
                chosen = torch.tensor(intact)
                parts = [call(x[~chosen], torch.tensor(mask[~intact]).float())]
                parts += [call(x[chosen], None)] if intact.any() else []
                back = np.argsort(np.argsort(intact, kind="stable"))
                chunks.append([np.concatenate(pair)[back] for pair in zip(*parts, strict=True)])
        return [np.concatenate(output, dtype=float) for output in zip(*chunks, strict=True)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")


def reach_ours(model: Any, X: Any = None) -> tuple[GatedClassifier, Any]:
    """Give a fitted model's last step, which must be one of ours, and X as that step gets it."""
    last = (list_steps(model) or [model])[-1]
    if not isinstance(last, GatedClassifier):
        raise TypeError(
            "Re-centring takes one of mne_route's classifiers, or a pipeline that ends in one; "
            f"got {type(last).__name__}."
        )
    last._check_fitted()
    return reach_classifier(model, "predict_proba", X)
