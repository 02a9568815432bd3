"""The two-step pipeline among scikit-learn's and MNE's tools."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from mne.decoding import CSP, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_predict,
    cross_val_score,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline

from mne_route import BandRouteDenoiser, ChannelDropout, EpochsToArray, TriRouterClassifier


@pytest.fixture
def pipeline():
    return make_pipeline(BandRouteDenoiser(), TriRouterClassifier(random_state=0))


def test_cross_validation(pipeline, calibration):
    y = calibration.events[:, 2]
    scores = cross_val_score(pipeline, calibration, y, cv=2)
    assert scores.mean() > 0.8
    assert_allclose(cross_val_score(pipeline, calibration, y, cv=2, n_jobs=2), scores)
    assert_allclose(cross_val_multiscore(pipeline, calibration, y, cv=2), scores)
    assert np.mean(cross_val_predict(pipeline, calibration, y, cv=2) == y) == pytest.approx(
        scores.mean()
    )
    score, shuffled, _ = permutation_test_score(pipeline, calibration, y, cv=2, n_permutations=3)
    assert score > shuffled.max()


def test_clone_pickle_and_event_codes(pipeline, calibration, held_out):
    fitted = clone(pipeline).fit(calibration)
    held_out.info["bads"] = ["C3", "Fz"]
    assert fitted.score(held_out) > 0.8
    restored = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(restored.predict_proba(held_out), fitted.predict_proba(held_out))


def test_one_grid_swaps_the_denoiser_and_the_classifier(pipeline, calibration):
    classifiers = [
        TriRouterClassifier(random_state=0),
        make_pipeline(EpochsToArray(8, 30), CSP(4), LinearDiscriminantAnalysis()),
        make_pipeline(EpochsToArray(8, 30), Covariances(), MDM()),
    ]
    grid = {
        "bandroutedenoiser": [BandRouteDenoiser(), "passthrough"],
        "trirouterclassifier": classifiers,
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    search.fit(calibration, calibration.events[:, 2])
    assert (search.cv_results_["mean_test_score"] > 0.7).all()


def test_average_reference_survives_the_denoiser(pipeline, simulate):
    calm, dirty = simulate(40), simulate(30, blinks=1.0, muscle=1.0, random_state=1)
    assert pipeline.fit(calm.set_eeg_reference()).score(dirty.set_eeg_reference()) > 0.7


def test_dropout_and_caching_in_a_pipeline(calibration, held_out, tmp_path):
    steps = ChannelDropout(random_state=0), TriRouterClassifier(random_state=0)
    model = make_pipeline(*steps, memory=str(tmp_path))
    first, second = (clone(model).fit(calibration).predict_proba(held_out) for _ in range(2))
    assert_array_equal(first, second)
    assert np.mean(first.argmax(1) + 1 == held_out.events[:, 2]) > 0.85


def test_importing_loads_no_torch():
    code = "import sys; from mne_route import EpochsToArray, load; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
