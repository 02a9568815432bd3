"""``sample_weight`` and ``class_weight``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mne_route import CovarianceClassifier


def test_a_zero_weight_leaves_a_trial_out(AnyClassifier, calibration, held_out):
    weighted = AnyClassifier(random_state=0).fit(calibration, sample_weight=np.arange(40) < 30)
    shorter = AnyClassifier(random_state=0).fit(calibration[:30])
    assert_allclose(weighted.predict_proba(held_out), shorter.predict_proba(held_out), atol=1e-3)


def test_light_trials_count_little(Classifier, simulate, held_out):
    epochs = simulate(90)
    wrong = np.arange(90) % 3 > 0
    y = np.where(wrong, 3 - epochs.events[:, 2], epochs.events[:, 2])
    for model in (CovarianceClassifier(), Classifier(linear=False, n_passes=30, random_state=0)):
        assert model.fit(epochs, y, sample_weight=np.where(wrong, 0.01, 1)).score(held_out) > 0.8
        assert model.fit(epochs, y).score(held_out) < 0.5


def test_class_weights_move_the_decisions(AnyClassifier, simulate):
    epochs = simulate(200, effect=0.1, ch_names=3)
    y = np.where(np.arange(200) % 5, "common", "rare")

    def share_of_rare(**options):
        model = AnyClassifier(random_state=0, **options).fit(epochs[:90], y[:90])
        return np.mean(model.predict(epochs[90:]) == "rare")

    assert share_of_rare() < 0.1
    assert 0.25 < share_of_rare(class_weight="balanced") < 0.75
    assert share_of_rare(class_weight={"rare": 100}) > 0.9


@pytest.mark.parametrize("weights", [[1] * 39, [-1] + [1] * 39, [0] * 40, [np.nan] * 40])
def test_unusable_weights_are_named(calibration, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        CovarianceClassifier().fit(calibration, sample_weight=weights)
