import pickle

import numpy as np
import pytest
from mne.decoding import Vectorizer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mne_route import EpochsToArray
from mne_route.datasets import simulate_motor_imagery
from mne_route.evaluation import RepairedClassifier, make_csp_lda, make_tangent_space

BADS = ["C3", "Pz", "FC2"]


@pytest.fixture(scope="module")
def train():
    return simulate_motor_imagery(40, duration=2, effect=0.6, random_state=0)


@pytest.fixture
def damaged():
    epochs = simulate_motor_imagery(20, duration=2, effect=0.6, random_state=1)
    epochs.info["bads"] = BADS
    return epochs


@pytest.mark.parametrize("make", [make_csp_lda, make_tangent_space])
def test_refitting_equals_training_on_the_survivors_trial_by_trial(make, train, damaged):
    y = train.events[:, 2]
    model = pickle.loads(pickle.dumps(make("refit").fit(train, y)))
    expected = make().fit(train.copy().drop_channels(BADS), y).predict_proba(damaged)
    np.testing.assert_allclose(model.predict_proba(damaged), expected, atol=1e-6)
    mixed = model.predict_proba([damaged[0], train[:2], damaged[1]])
    np.testing.assert_allclose(mixed[[0, 3]], expected[:2], atol=1e-6)


@pytest.mark.parametrize("has_montage", [True, False])
def test_splines_are_mnes_and_need_only_standard_names(train, damaged, has_montage):
    seen = []
    record = FunctionTransformer(lambda X: seen.append(np.array(X)) or X)
    expected = damaged.copy().interpolate_bads().get_data()
    model = RepairedClassifier(make_pipeline(record, DummyClassifier()), "spline")
    model.fit(train if has_montage else train.copy().set_montage(None)).predict(damaged)
    np.testing.assert_allclose(seen[-1], expected, atol=1e-4 * expected.std())


def test_filling_is_that_of_the_adapter(train, damaged):
    bare = make_pipeline(Vectorizer(), RidgeClassifier(1e-9))
    model = RepairedClassifier(bare).fit(train)
    expected = make_pipeline(EpochsToArray(), bare).fit(train, train.events[:, 2]).predict(damaged)
    assert np.array_equal(model.predict(damaged), expected)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match="method must be one of"):
        RepairedClassifier(bare, "splines").fit(train)


@pytest.mark.parametrize("make", [make_csp_lda, make_tangent_space])
def test_baselines_take_any_unit_and_an_average_reference(make, train):
    data, y = train.get_data(), train.events[:, 2]
    data -= data.mean(1, keepdims=True)
    volts, micro = (
        make(sfreq=160).fit(unit * data[:30], y[:30]).predict(unit * data[30:]) for unit in (1, 1e6)
    )
    assert np.array_equal(volts, micro)
    assert np.mean(volts == y[30:]) >= 0.9
