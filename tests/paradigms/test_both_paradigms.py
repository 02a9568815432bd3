"""What evoked and steady-state models must do alike."""

from functools import partial

import mne
import numpy as np
import onnxruntime
import pytest
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score

import mne_route
from mne_route import CovarianceClassifier
from mne_route.datasets import simulate_evoked, simulate_steady_state
from mne_route.deploy import StreamingDecoder, export_onnx

SIMULATORS = {
    "evoked": partial(simulate_evoked, 200, effect=1.5),
    "steady-state": partial(simulate_steady_state, 48, freqs=(8.5, 12, 15, None), effect=1.5),
}


class Case:
    def __init__(self, paradigm):
        self.paradigm, self.simulate = paradigm, SIMULATORS[paradigm]
        self.train, self.test = self.simulate(random_state=0), self.simulate(random_state=1)
        self.options = {"paradigm": paradigm, "class_weight": "balanced", "random_state": 0}
        self.model = CovarianceClassifier(**self.options).fit(self.train)


@pytest.fixture(scope="module", params=SIMULATORS)
def case(request):
    return Case(request.param)


def score(model, epochs):
    return balanced_accuracy_score(epochs.events[:, 2], model.predict(epochs))


def without(epochs, names):
    epochs = epochs.copy()
    epochs.info["bads"] = names
    return epochs


def test_every_classifier_decodes_and_saves(case, AnyClassifier, tmp_path):
    model = AnyClassifier(**case.options).fit(case.train)
    assert score(model, case.test) > 0.85
    mne_route.save(model, tmp_path / "model.safetensors")
    loaded = mne_route.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.predict_proba(case.test), model.predict_proba(case.test))


def test_one_fit_is_as_good_as_a_fit_for_the_mask(case):
    lost = ["Fz", "Cz", "C4", "PO7"]
    refitted = clone(case.model).fit(case.train.copy().drop_channels(lost))
    damaged = without(case.test, lost)
    assert score(case.model, damaged) > max(0.7, score(refitted, damaged) - 0.06)


@pytest.mark.filterwarnings("ignore:No class shows clear flicker")
def test_noise_earns_no_confidence(case):
    noise = [case.simulate(effect=0.0, random_state=seed) for seed in range(4)]
    probabilities = np.vstack([clone(case.model).fit(x).predict_proba(noise[0]) for x in noise[1:]])
    assert probabilities.max(1).mean() < 1 / probabilities.shape[1] + 0.1


def test_recentring_on_one_class_keeps_its_response(case, tmp_path):
    mne_route.save(case.model, tmp_path / "model.safetensors")
    louder = case.test.copy().apply_function(lambda x: 3 * x)
    for model in (case.model, mne_route.load(tmp_path / "model.safetensors")):
        adapted = mne_route.adapt(model, louder[louder.events[:, 2] == 2])
        assert score(adapted, louder) > score(case.model, case.test) - 0.1


def test_replay_keeps_the_response(case):
    replayed = case.model.classes_[mne_route.replay(case.model, case.test).argmax(1)]
    accuracy = balanced_accuracy_score(case.test.events[:, 2], replayed)
    assert accuracy > score(case.model, case.test) - 0.05


@pytest.mark.filterwarnings("ignore:No class shows clear flicker")
def test_fine_tuning_carries_over_to_another_cap_and_rate(case, tmp_path):
    mne_route.save(case.model, tmp_path / "model.safetensors")
    other = {"ch_names": ["Oz", "Pz", "Cz", "PO8", "PO7", "C3", "O1"], "sfreq": 250.0}
    other["effect"] = {"evoked": 1.5, "steady-state": 0.65}[case.paradigm]
    train, test = (case.simulate(random_state=seed, **other) for seed in (2, 3))
    labels = train.events[:, 2]
    few = train[np.sort(np.hstack([np.flatnonzero(labels == k)[:3] for k in set(labels)]))]
    tuned = clone(case.model).set_params(pretrained=tmp_path / "model.safetensors").fit(few)
    assert score(tuned, test) > max(0.7, score(clone(case.model).fit(few), test))


def test_groups_of_unlike_gain_are_pooled(case):
    louder = case.simulate(random_state=2).apply_function(lambda x: 3 * x)
    both = mne.concatenate_epochs([case.train, louder], verbose="error")
    model = clone(case.model).fit(both, groups=np.arange(len(both)) >= len(louder))
    assert score(mne_route.adapt(model, case.test), case.test) > 0.85


def test_channels_may_be_missing_in_training(case):
    data = case.train.get_data()
    data[np.random.default_rng(0).random(data.shape[:2]) < 0.15] = np.nan
    train = mne.EpochsArray(data, case.train.info, case.train.events, case.train.tmin)
    assert score(clone(case.model).fit(train), case.test) > 0.8


def test_pattern_peaks_beside_the_simulated_source(case):
    strongest = case.model.ch_names_[abs(case.model.patterns_[0]).argmax()]
    assert strongest in {"evoked": ["Cz", "Pz"], "steady-state": ["Oz"]}[case.paradigm]


def test_onnx_gives_the_same_probabilities(case, tmp_path):
    export_onnx(case.model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    eeg = case.test.get_data()[:12]
    mask = np.random.default_rng(0).random(eeg.shape[:2]) < np.linspace(0.6, 1.3, 12)[:, None]
    exported = session.run(None, {"eeg": eeg.astype(np.float32), "mask": mask})[0]
    expected = case.model.predict_proba(np.where(mask[..., None], eeg, np.nan))
    np.testing.assert_allclose(exported, expected, atol=1e-3)


def test_stream_decides_as_predict_does(case):
    trials, sfreq = case.test[:20], case.test.info["sfreq"]
    decoder, labels = StreamingDecoder(case.model, detect=False), []
    for number, trial in enumerate(trials.get_data()):
        times = (number * trial.shape[1] + np.arange(trial.shape[1])) / sfreq
        decoder.cue(times[0] - trials.tmin)
        labels += [decision.label for decision in decoder.push(trial, times)]
    assert np.mean(labels == case.model.predict(trials)) >= 0.9
