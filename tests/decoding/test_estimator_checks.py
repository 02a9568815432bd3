"""scikit-learn's own checks, through an adapter that turns their 2-D rows into trials."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted, validate_data

ROUNDING = "asks for 1e-7 from a single-precision network; the gate's tests ask for 1e-5"
CANNOT_APPLY = {
    "check_methods_subset_invariance": ROUNDING,
    "check_methods_sample_order_invariance": ROUNDING,
}


class RowsAsTrials(ClassifierMixin, BaseEstimator):
    """Each feature sets the amplitude of one channel's fixed noise."""

    def __init__(self, classifier):
        self.classifier = classifier

    def _trials(self, X, reset):
        X = validate_data(self, X, reset=reset, dtype=float)
        if reset:
            self.centre_, self.spread_ = X.mean(0), X.std(0) + 1e-9
        noise = np.random.default_rng(0).normal(size=(X.shape[1], 64))
        return np.exp(np.tanh((X - self.centre_) / self.spread_ / 2))[..., None] * noise

    def fit(self, X, y):
        self.classifier_ = clone(self.classifier).fit(self._trials(X, True), y)
        self.classes_ = self.classifier_.classes_
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.classifier_.predict(self._trials(X, False))

    def predict_proba(self, X):
        check_is_fitted(self)
        return self.classifier_.predict_proba(self._trials(X, False))


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(Classifier):
    adapter = RowsAsTrials(Classifier(sfreq=128, n_passes=1, random_state=0))
    results = check_estimator(adapter, expected_failed_checks=CANNOT_APPLY, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) >= 40
