"""Re-centring, honest probabilities and short trials."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from mne_route import (
    CalibrationWarning,
    CovarianceClassifier,
    EpochsToArray,
    RunningDecoder,
    TriRouterClassifier,
    load,
    replay,
)
from mne_route.datasets import simulate_evoked
from mne_route.decoding import drift, offset
from mne_route.decoding.offset import OffsetTracker
from mne_route.evaluation import make_csp_lda

pytestmark = pytest.mark.filterwarnings("ignore::mne_route.CalibrationWarning")


@pytest.fixture(scope="module")
def model(simulate):
    return CovarianceClassifier().fit(simulate(60, effect=0.5))


@pytest.fixture(scope="module")
def session(simulate):
    epochs = simulate(100, effect=0.5, random_state=1)
    return epochs.get_data(), epochs.events[:, 2]


def amplify(X, gain=2.5):
    """Raise the gain of C3 and CP3."""
    return X * np.where(np.isin(np.arange(8), [2, 6]), gain, 1)[:, None]


def hits(model, X, y):
    return model.classes_[replay(model, X).argmax(1)] == y


@pytest.mark.parametrize("missing", [[], [3, 5]])
def test_every_classifier_recovers_from_a_change_of_gain(classifier, session, missing):
    X, y = amplify(session[0][:40]), session[1][:40]
    X[:, missing] = np.nan
    assert classifier.score(X, y) < 0.75
    assert hits(classifier, X, y)[10:].mean() > 0.85


def test_a_network_alone_recovers_too(simulate, session):
    model = TriRouterClassifier(linear=False, n_passes=30, random_state=0).fit(simulate(60))
    X, y = amplify(session[0][:40]), session[1][:40]
    unchanged = model.score(session[0][10:40], y[10:])
    assert hits(model, X, y)[10:].mean() > max(unchanged - 0.07, model.score(X, y) + 0.15)


def test_evoked_responses_recover_too():
    epochs = simulate_evoked(300, target_share=0.5, random_state=0)
    model = CovarianceClassifier(paradigm="evoked").fit(epochs[:200])
    X, y = amplify(epochs[200:].get_data(), 4), epochs.events[200:, 2]
    assert hits(model, X, y)[20:].mean() > max(0.85, model.score(X, y) + 0.05)


def test_a_small_drift_is_followed_without_remixing(model, session, monkeypatch):
    monkeypatch.delattr(drift.RunningCovariance, "remix")
    X, y = amplify(session[0], 1.35), session[1]
    assert hits(model, X, y)[20:].mean() > max(0.9, model.score(X[20:], y[20:]) + 0.05)


def test_only_earlier_trials_count_however_they_are_batched(model, session):
    X, before = amplify(session[0][:30]), pickle.dumps(model)
    whole, decoder = replay(model, X), RunningDecoder(model)
    parts = [decoder.decode(part).probabilities for part in np.split(X, [1, 8])]
    assert_array_equal(np.vstack(parts), whole)
    assert_array_equal(replay(model, X[:12]), whole[:12])
    assert_allclose(whole[:1], model.predict_proba(X[:1]), atol=1e-6)
    decoder.reset()
    assert_array_equal(decoder.decode(X[:12]).probabilities, whole[:12])
    assert pickle.dumps(model) == before


def test_without_recentring_trials_are_decoded_alone(calibration, held_out):
    model = make_pipeline(EpochsToArray(6, 35), CovarianceClassifier()).fit(calibration)
    held_out.info["bads"] = ["Cz"]
    decoded = RunningDecoder(model, recentre=False).decode(held_out)
    assert_allclose(decoded.probabilities, model.predict_proba(held_out), atol=1e-5)
    assert_allclose(
        decoded.distances, model[1].measure_distance(model[0].transform(held_out)), 1e-4
    )
    assert_array_equal(decoded.labels, model.predict(held_out))
    assert set(decoded.missing) == {("Cz",)}
    with pytest.raises(TypeError, match="LinearDiscriminantAnalysis"):
        replay(make_csp_lda().fit(calibration, calibration.events[:, 2]), held_out)


def test_overlapping_windows_count_once(model, session):
    X = amplify(session[0][:12])
    sliding = RunningDecoder(model).decode(X.repeat(3, 0), step=0.5).probabilities
    assert_array_equal(sliding[::3], replay(model, X))


@pytest.mark.parametrize(("gain", "n_mixed"), [(1, 0), (1, 30), (1.2, 30), (2.5, 30)])
def test_a_long_run_of_one_class_is_not_taken_for_drift(model, session, gain, n_mixed):
    order = np.r_[:n_mixed, n_mixed + np.argsort(session[1][n_mixed:], kind="stable")]
    X, y = amplify(session[0][order], gain), session[1][order]
    assert hits(model, X, y)[n_mixed:].mean() > 0.9


@pytest.mark.parametrize("knows_runs", [True, False])
def test_it_is_the_account_of_runs_that_holds_the_offset(monkeypatch, knows_runs):
    if not knows_runs:
        monkeypatch.setattr(offset, "_FIRST_RUN", 1e-30)
        monkeypatch.setattr(offset, "_SWITCH", 1e-30)
    rng, tracker = np.random.default_rng(0), OffsetTracker(np.full(2, 0.5))
    for sign in np.r_[rng.choice([-1, 1], 30), np.ones(100)]:
        tracker.add(np.array([1 + 3 * sign + rng.normal(0, 1.5), 0]), drift=0.3)
    # The true offset is 1, and the run lies at 4.
    assert (np.ptp(tracker.offset) < 2.5) == knows_runs


@pytest.mark.parametrize("alpha", [1, 4])
def test_a_long_rest_is_survived(model, simulate, session, alpha):
    rest = simulate(100, effect=0, random_state=2)
    rest = rest.get_data() + (alpha - 1) * rest.filter(8, 12, method="iir").get_data()
    X, y = np.vstack([rest, session[0][:20]]), session[1][:20]
    assert np.mean(model.classes_[replay(model, X)[100:].argmax(1)] == y) >= 0.9


@pytest.mark.parametrize("gain", [1, 2.5])
def test_artifacts_do_not_spoil_the_trials_after_them(model, session, gain):
    X, y = amplify(session[0][:60], gain), session[1][:60]
    is_dirty = (np.arange(60) % 3 == 2) | (np.arange(60) // 5 == 6)
    X[is_dirty, 2:4] += np.random.default_rng(0).normal(0, 3e-4, X[is_dirty, 2:4].shape)
    assert hits(model, X, y)[10:][~is_dirty[10:]].mean() > 0.9


def test_the_state_does_not_grow(model, session):
    decoder, sizes = RunningDecoder(model), []
    for part in np.split(amplify(session[0][:60]), 3):
        decoder.decode(part)
        sizes.append(len(pickle.dumps(decoder)))
    assert sizes[2] < sizes[1] + 100


def test_a_format_1_model_is_recentred_but_has_no_distance(simulate):
    model = load(Path(__file__).parents[1] / "model_files/format1/trirouter.safetensors")
    options = {"ch_names": model.ch_names_, "sfreq": model.layout_.header.sfreq}
    X = simulate(30, duration=model.layout_.n_times / options["sfreq"], **options).get_data()
    X[:, 1] *= 4
    decoded = RunningDecoder(model).decode(X)
    assert np.isnan(decoded.distances).all()
    assert 0.3 < np.mean(decoded.labels[8:] == model.classes_[0]) < 0.7


def test_far_trials_get_less_confidence_and_one_warning(classifier, held_out):
    X = held_out.get_data()
    with warnings.catch_warnings(action="error"):
        assert classifier.predict_proba(X).max(1).mean() > 0.8
    with pytest.warns(CalibrationWarning, match="far from the calibration.*replay") as caught:
        far = classifier.predict_proba(amplify(X))
    assert [warning.filename for warning in caught] == [__file__]
    assert far.max(1).min() > 0.5
    assert far.max(1).mean() < classifier.score(amplify(X), held_out.events[:, 2]) + 0.1
    assert np.median(classifier.measure_distance(X)) == pytest.approx(1, abs=0.07)
    assert classifier.measure_distance(amplify(X)).min() > classifier.measure_distance(X).max()
    mixed = classifier.predict_proba(np.vstack([amplify(X), X]))
    assert_allclose(mixed[:30], far, atol=1e-6)


@pytest.mark.parametrize("n_missing", [2, 4, 6])
def test_missing_channels_are_no_distance_but_too_many_are_named(model, session, n_missing):
    X = session[0][:30].copy()
    X[:, :n_missing] = 0
    assert np.median(model.measure_distance(X)) == pytest.approx(1, abs=0.2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(X)
    assert ["lack most" in str(warning.message) for warning in caught] == [True] * (n_missing > 4)


def test_slow_waves_do_not_hide_a_change(calibration, held_out):
    model, X = CovarianceClassifier(l_freq=1).fit(calibration), amplify(held_out.get_data())
    assert np.median(model.measure_distance(X)) > 1.4
    assert hits(model, X, held_out.events[:, 2])[10:].mean() > 0.85


def test_a_session_warns_once_and_only_if_recentring_fails(model, session):
    with warnings.catch_warnings(record=True, action="always") as caught:
        replay(model, amplify(session[0][:30]))
        assert not caught
        decoder = RunningDecoder(model, recentre=False)
        for trial in amplify(session[0][:30]):
            decoder.decode(trial[None])
    assert len(caught) == 1


def test_short_trials_are_decoded_with_less_confidence(classifier, held_out):
    with warnings.catch_warnings(action="error"):
        found = [classifier.predict_proba(held_out.get_data()[..., :n]) for n in (80, 200, 320)]
    confidence = [probabilities.max(1).mean() for probabilities in found]
    assert confidence[0] + 0.03 < confidence[1] < confidence[2] - 0.03
    assert classifier.score(held_out.copy().crop(tmax=1.25)) > 0.75
    late = held_out.copy().crop(1)
    assert classifier.score(late) > 0.75
    assert_allclose(replay(classifier, late[:1]), classifier.predict_proba(late[:1]), atol=1e-6)
