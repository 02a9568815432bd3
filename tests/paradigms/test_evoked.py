from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mne_route import CovarianceClassifier
from mne_route.datasets import simulate_evoked
from mne_route.features.evoked import EvokedWaves
from mne_route.features.paradigms import PARADIGMS


def rank(Model=CovarianceClassifier, n_epochs=200, **options):
    train, test = (simulate_evoked(n, random_state=n, **options) for n in (n_epochs, 301))
    model = Model(paradigm="evoked", random_state=0).fit(train)
    return roc_auc_score(test.events[:, 2], model.predict_proba(test)[:, 1])


@pytest.mark.parametrize(("tmin", "tmax", "sfreq"), [(0.0, 0.4, 250), (-0.5, 1.5, 128)])
def test_any_window_that_holds_the_response_serves(tmin, tmax, sfreq):
    assert rank(tmin=tmin, tmax=tmax, sfreq=sfreq) > 0.85


def test_a_response_at_the_end_of_a_trial_is_kept(monkeypatch):
    kept = rank(tmin=0.1, tmax=0.4)
    monkeypatch.setitem(PARADIGMS, "evoked", replace(PARADIGMS["evoked"], transient=False))
    assert kept > rank(tmin=0.1, tmax=0.4) + 0.1


def test_networks_take_short_trials(Classifier):
    assert rank(Classifier, 100, tmin=0.15, tmax=0.4, effect=2) > 0.75


def test_too_short_trials_are_refused():
    with pytest.raises(ValueError, match=r"from 0\.1 to"):
        CovarianceClassifier(paradigm="evoked").fit(simulate_evoked(20, tmin=0, tmax=0.05))


def test_few_sources_help_a_dense_cap(monkeypatch):
    sharpened = rank(n_epochs=100, ch_names=48)
    monkeypatch.setattr(EvokedWaves, "sharpen", lambda self, weights: weights)
    assert sharpened > rank(n_epochs=100, ch_names=48) + 0.01


def test_simulated_targets_hold_a_p300():
    epochs = simulate_evoked(400, target_share=0.25, random_state=0)
    assert len(epochs["target"]) == 100
    assert "Simulated" in epochs.info["description"]
    difference = (epochs["target"].get_data("Pz").mean(0) - epochs["other"].get_data("Pz").mean(0))[
        0
    ]
    assert 0.3 < epochs.times[np.argmax(difference)] < 0.42
