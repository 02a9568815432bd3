"""The base class that puts the gate in front of an estimator."""

from typing import Any

import mne
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .layout import Layout, fit_layout
from .trials import Trials


class GatedEstimator(BaseEstimator):
    """An estimator whose constructor takes ``picks``, ``sfreq`` and ``info``."""

    picks: Any
    sfreq: float | None
    info: mne.Info | None
    layout_: Layout

    @property
    def ch_names_(self) -> list[str]:
        """The fitted channels, in order."""
        return list(self.layout_.header.ch_names)

    @property
    def event_id_(self) -> dict[str, int]:
        """The training trials' event names, with the code that stands for each."""
        return dict(self.layout_.event_id)

    def _fit_gate(self, X: Any, *, keep_empty: bool = False) -> Trials:
        """Forget any earlier fit, learn the layout, and return the trials on it."""
        layout, trials = fit_layout(
            X, picks=self.picks, sfreq=self.sfreq, info=self.info, keep_empty=keep_empty
        )
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.layout_ = layout
        return trials

    def _conform(self, X: Any, *, crop: bool = False, shortest: float | None = None) -> Trials:
        """Bring input to the fitted layout."""
        self._check_fitted()
        return self.layout_.conform(X, crop=crop, shortest=shortest)

    def _check_fitted(self) -> None:
        # check_is_fitted builds the tags on every call, which a one-trial prediction would feel.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layout_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags
