"""The base classes of the steps that fill missing channels and pass the mask on."""

from dataclasses import replace
from typing import Any, Self

from sklearn.base import TransformerMixin
from sklearn.utils.metaestimators import available_if

from ..gate import SHORTEST_TRIAL, GatedEstimator, TrialArray, Trials
from .filling import fill_missing, fit_band_covariances


class TrialTransformer(TransformerMixin, GatedEstimator):
    """A step that gives trials, which no table can hold, unless it names its features."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of named features, as in scikit-learn; trials stay an array."""
        is_table = hasattr(self, "get_feature_names_out")
        return super().set_output(transform=transform) if is_table else self


class GatedTransformer(TrialTransformer):
    """The input check, then :meth:`_process`, which subclasses override, then filling."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the layout, and how the channels predict one another.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._fit_filling(self._process(self._fit_gate(X)))
        return self

    def transform(self, X: Any) -> Any:
        """Transform trials, filling their missing channels.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)

        Returns
        -------
        X : TrialArray, shape (n_epochs, n_fitted_channels, n_times)
            An array that carries the Info and the mask to the next step.
        """
        return self._emit(self._process(self._conform(X, shortest=SHORTEST_TRIAL)))

    @available_if(lambda self: not hasattr(self, "get_feature_names_out"))
    def transform_unfilled(self, X: Any) -> TrialArray:
        """Do :meth:`transform`, but leave missing channels zero, for a step that reads the mask."""
        return TrialArray(self._process(self._conform(X, shortest=SHORTEST_TRIAL)))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Do :meth:`fit` and :meth:`transform`, reading the input once."""
        trials = self._process(self._fit_gate(X))
        self._fit_filling(trials)
        return self._emit(trials)

    def _process(self, trials: Trials) -> Trials:
        """Do the step's own work. Missing channels come in as zeros and must leave as zeros."""
        return trials

    def _fit_filling(self, trials: Trials) -> None:
        self.band_covariances_ = fit_band_covariances(trials)

    def _emit(self, trials: Trials) -> Any:
        return TrialArray(replace(trials, data=fill_missing(trials, self.band_covariances_)))
