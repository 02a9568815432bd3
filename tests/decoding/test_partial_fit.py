"""Learning from more labelled trials."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from mne_route import CovarianceClassifier, RunningDecoder, TriRouterClassifier, load, save
from mne_route.decoding import base, sums

pytestmark = pytest.mark.filterwarnings("ignore::mne_route.CalibrationWarning")


@pytest.fixture(scope="module")
def trials(simulate):
    epochs = simulate(260, effect=0.3, random_state=3)
    return epochs, epochs.get_data(), epochs.events[:, 2]


@pytest.fixture(scope="module")
def started(trials):
    return CovarianceClassifier().partial_fit(trials[0][:12], classes=[1, 2])


def loss(model, trials):
    return log_loss(trials[2][110:], model.predict_proba(trials[1][110:]))


def test_more_trials_teach_as_a_new_fit_would(AnyClassifier, trials, tmp_path):
    epochs, _, y = trials
    model = AnyClassifier(random_state=0).partial_fit(epochs[:12], y[:12])
    save(model, path := tmp_path / "model.safetensors")
    before, size, loaded = loss(model, trials), path.stat().st_size, load(path)
    for either in (model, loaded):
        assert either.partial_fit(epochs[12:110]) is either
    assert_allclose(loaded.predict_proba(epochs[110:]), model.predict_proba(epochs[110:]), 0, 1e-5)
    assert loss(model, trials) < 0.75 * before
    assert (
        model.score(epochs[110:])
        > CovarianceClassifier().fit(epochs[:110]).score(epochs[110:]) - 0.04
    )
    save(model, path)
    assert path.stat().st_size < size + 500


def test_a_network_alone_learns(trials):
    epochs = trials[0]
    model = TriRouterClassifier(linear=False, n_passes=15, random_state=0).fit(epochs[:12])
    before = model.score(epochs[110:])
    for start in range(12, 110, 25):
        model.partial_fit(epochs[start : min(start + 25, 110)])
    assert model.score(epochs[110:]) > before + 0.05
    assert len(model.net_.history) == len(model.loss_curve_) > 15
    assert model.net_.module_ is model.module_


def test_a_closed_loop_learns_one_trial_at_a_time(started, trials):
    model, (_, X, y) = deepcopy(started), trials
    decoder = RunningDecoder(model)
    for index in range(12, 80):
        decoder.decode(X[[index]])
        model.partial_fit(X[[index]], y[[index]])
    assert loss(model, trials) < 0.75 * loss(started, trials)
    accuracy = np.mean(decoder.decode(X[110:170]).labels == y[110:170])
    assert accuracy > started.score(X[110:170], y[110:170]) + 0.1


def test_a_run_of_one_class_does_not_favour_it(started, trials):
    _, X, y = trials
    shares = []
    for label in (1, 2):
        rows = 12 + np.flatnonzero(y[12:110] == label)
        shares.append(np.mean(deepcopy(started).partial_fit(X[rows], y[rows]).predict(X) == label))
    assert np.mean(shares) < 0.65


def test_the_scatter_lets_it_ignore_a_loud_source(simulate, monkeypatch):
    epochs, rng = simulate(260, effect=0.4), np.random.default_rng(0)
    X, y = epochs.get_data() * rng.lognormal(0, 0.4, (260, 1, 1)), epochs.events[:, 2]
    X[:, 2:4] *= rng.lognormal(0, 0.6, (260, 1, 1))

    def learn():
        model = CovarianceClassifier(sfreq=160).fit(X[:12], y[:12])
        return model.partial_fit(X[12:110], y[12:110]).score(X[110:], y[110:])

    with_scatter = learn()
    monkeypatch.setattr(sums, "_RIDGE", 1e9)
    assert with_scatter > learn() + 0.05


@pytest.mark.parametrize("size", [1, 30])
def test_far_trials_recentre_the_model(simulate, size):
    model = CovarianceClassifier().fit(simulate(40))
    epochs = simulate(70, random_state=1).apply_function(lambda x: 2.5 * x, picks=["C3", "CP3"])
    for start in range(0, 30, size):
        model.partial_fit(epochs[start : start + size])
    assert model.score(epochs[30:]) > 0.9
    assert np.median(model.measure_distance(epochs[30:])) < 1.15


def test_weights_count_as_repeats(started, trials):
    _, X, y = trials
    weighted = deepcopy(started).partial_fit(X[12:16], y[12:16], sample_weight=[2, 1, 1, 0])
    repeated = deepcopy(started).partial_fit(X[[12, 12, 13, 14]], y[[12, 12, 13, 14]])
    assert_allclose(weighted.predict_proba(X[110:]), repeated.predict_proba(X[110:]), atol=1e-3)
    assert abs(weighted.predict_proba(X[110:]) - started.predict_proba(X[110:])).max() > 0.02


def test_a_refusal_or_failure_changes_nothing(started, trials, monkeypatch):
    model, (epochs, X, y) = deepcopy(started), trials
    with pytest.raises(ValueError, match=r"Label 7 is none of the model's classes \(1, 2\)"):
        model.partial_fit(X[:2], [1, 7])
    with pytest.raises(ValueError, match="must hold every class"):
        (fresh := CovarianceClassifier()).partial_fit(epochs[:12], classes=[1, 2, 3])
    assert not hasattr(fresh, "classes_")
    monkeypatch.setattr(base.GatedClassifier, "_train_more", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.partial_fit(X[12:40], y[12:40])
    assert_array_equal(model.predict_proba(X[110:]), started.predict_proba(X[110:]))
    old = load(Path(__file__).parents[1] / "model_files/format1/trirouter.safetensors")
    with pytest.raises(ValueError, match="pretrained="):
        old.partial_fit(X, y)
