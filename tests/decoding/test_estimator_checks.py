"""scikit-learn's own checks, on subclasses that only turn the checks' 2-D rows into trials."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator, check_estimators_overwrite_params
from sklearn.utils.validation import check_array, check_is_fitted

from mne_route import CovarianceClassifier, DMBEDNClassifier, TriRouterClassifier

ROUNDING = "asks for 1e-7 from single precision; the input tests ask for 1e-5"
CANNOT_APPLY = {
    "check_methods_subset_invariance": ROUNDING,
    "check_methods_sample_order_invariance": ROUNDING,
    "check_sample_weight_equivalence_on_dense_data": "repeats would fall in different folds",
}


class TakesRows:
    """Each feature sets the amplitude of one channel's fixed noise."""

    def _trials(self, X, scale=None):
        X = check_array(X, dtype=float)
        centre, spread = scale = scale or (X.mean(0), X.std(0) + 1e-9)
        if X.shape[1] != len(centre):
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(centre)} features as input"
            )
        noise = np.random.default_rng(0).normal(size=(X.shape[1], 64))
        return np.exp(np.tanh((X - centre) / spread / 2))[..., None] * noise, scale

    def fit(self, X, y, sample_weight=None):
        trials, scale = self._trials(X)
        super().fit(trials, y, sample_weight=sample_weight)
        self.scale_, self.n_features_in_ = scale, trials.shape[1]
        return self

    def partial_fit(self, X, y, classes=None, sample_weight=None):
        trials, scale = self._trials(X, getattr(self, "scale_", None))
        self.fit = super().fit
        try:
            super().partial_fit(trials, y, classes=classes, sample_weight=sample_weight)
        finally:
            vars(self).pop("fit")
        self.scale_, self.n_features_in_ = scale, trials.shape[1]
        return self

    def predict_proba(self, X):
        check_is_fitted(self)
        return super().predict_proba(self._trials(X, self.scale_)[0])

    def score(self, X, y, sample_weight=None):
        return super().score(self._trials(X, self.scale_)[0], y, sample_weight)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        tags.input_tags.allow_nan = False
        return tags


class Covariance(TakesRows, CovarianceClassifier):
    pass


class TriRouter(TakesRows, TriRouterClassifier):
    pass


class DMBEDN(TakesRows, DMBEDNClassifier):
    pass


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [Covariance(sfreq=128), TriRouter(sfreq=128, n_passes=1), DMBEDN(sfreq=128, n_passes=1)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimator_checks(estimator):
    results = check_estimator(estimator, expected_failed_checks=CANNOT_APPLY, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) >= 50


def test_the_checks_see_the_estimators_own_parameters():
    class Overwriting(Covariance):
        def _check_parameters(self):
            self.l_freq = 8.0

    with pytest.raises(AssertionError, match="l_freq"):
        check_estimators_overwrite_params("Overwriting", Overwriting(sfreq=128))
