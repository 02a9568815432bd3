import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mne_route import CovarianceClassifier
from mne_route.datasets import simulate_steady_state
from mne_route.features.flicker import find_flicker
from mne_route.features.steady_state import FlickerResponses


def fit(epochs):
    return CovarianceClassifier(paradigm="steady-state").fit(epochs)


@settings(max_examples=4)
@given(st.floats(6, 30), st.sampled_from([128.0, 250.0, 500.0]), st.floats(1.5, 3))
def test_frequencies_are_found_beside_hum(lowest, sfreq, duration):
    freqs = lowest * np.array([1, 1.2, 1.45])
    options = {"sfreq": sfreq, "duration": duration, "effect": 2, "random_state": 0}
    epochs = simulate_steady_state(48, freqs=[*freqs, None], **options)
    phases = np.random.default_rng(0).random((48, 1, 1))
    data = epochs.get_data() + 2e-5 * np.sin(2 * np.pi * (50 * epochs.times + phases))
    found = find_flicker(data, epochs.events[:, 2], sfreq)
    np.testing.assert_allclose(found, [*freqs, np.nan], atol=0.15)


def test_frequencies_follow_the_classes():
    epochs = simulate_steady_state(45, freqs=(20, None, 10), effect=2, random_state=0)
    np.testing.assert_allclose(fit(epochs).frequencies_, [20, np.nan, 10], atol=0.1)
    assert not hasattr(CovarianceClassifier().fit(epochs), "frequencies_")
    assert not hasattr(CovarianceClassifier(paradigm="steady-state"), "frequencies_")


def test_no_flicker_is_reported():
    with pytest.warns(RuntimeWarning, match="No class shows clear flicker"):
        model = fit(simulate_steady_state(30, effect=0, random_state=0))
    assert np.isnan(model.frequencies_).all()


def test_guessed_frequencies_add_little_confidence():
    def simulate(seed):
        epochs = simulate_steady_state(64, freqs=(12, None), effect=1.5, random_state=seed)
        labels = epochs.events[:, 2].copy()
        labels[np.flatnonzero(labels == 2)[::2]] = 3
        return epochs, labels

    (train, y_train), (test, y) = simulate(0), simulate(1)
    model = CovarianceClassifier(paradigm="steady-state").fit(train, y_train)
    probabilities = model.predict_proba(test)
    assert probabilities.max(1).mean() < model.score(test, y) + 0.12


def test_a_speller_needs_each_class_tied_to_its_frequency(monkeypatch):
    options = {"freqs": np.arange(12, 20, 0.25), "duration": 2, "effect": 0.8}
    train, test = (simulate_steady_state(128, random_state=s, **options) for s in (0, 1))
    tied = fit(train).score(test)
    monkeypatch.setattr(FlickerResponses, "sharpen", lambda self, weights: weights)
    assert tied > max(0.7, fit(train).score(test))


def test_impossible_flicker_is_refused():
    with pytest.raises(ValueError, match="below 80 Hz"):
        simulate_steady_state(freqs=(10, 90))
