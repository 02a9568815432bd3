import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from mne_route.datasets import MOTOR_CHANNELS, simulate_motor_imagery
from mne_route.evaluation import make_tangent_space
from mne_route.spectra import band_power


def accuracy(epochs):
    return cross_val_score(make_tangent_space(), epochs, epochs.events[:, 2], cv=3).mean()


def test_gives_labelled_epochs_in_volts_with_a_montage():
    epochs = simulate_motor_imagery(12, n_classes=4, sfreq=100, duration=2, random_state=0)
    assert epochs.get_data().shape == (12, 22, 200)
    assert tuple(epochs.ch_names) == MOTOR_CHANNELS
    assert epochs.event_id == {"left_hand": 1, "right_hand": 2, "feet": 3, "tongue": 4}
    assert np.bincount(epochs.events[:, 2]).tolist() == [0, 3, 3, 3, 3]
    assert 5e-6 < epochs.get_data().std() < 50e-6
    assert len(epochs.get_montage().ch_names) == 22
    assert "Simulated" in epochs.info["description"]


def test_the_seed_and_the_subject_decide_the_trials():
    def draw(**settings):
        return simulate_motor_imagery(4, **settings).get_data()

    assert np.array_equal(draw(random_state=1), draw(random_state=1))
    assert not np.array_equal(draw(random_state=1), draw(random_state=2))
    assert not np.array_equal(draw(random_state=1), draw(random_state=1, subject=1))


def test_the_effect_is_learnable_and_nothing_else_tells_the_classes_apart():
    assert 0.75 <= accuracy(simulate_motor_imagery(random_state=0)) < 1
    assert accuracy(simulate_motor_imagery(120, effect=0, random_state=0)) < 0.62


def test_a_hand_weakens_the_opposite_side():
    epochs = simulate_motor_imagery(100, ch_names=["C3", "C4"], effect=0.5, random_state=0)
    left, right = (
        band_power(epochs[hand].get_data(), 160, {"mu": (8, 13)}).mean(0).ravel()
        for hand in ("left_hand", "right_hand")
    )
    assert right[0] < 0.8 * left[0]
    assert left[1] < 0.8 * right[1]


@pytest.mark.parametrize(
    ("artifact", "strongest", "band"), [("blinks", "Fp1", "slow"), ("muscle", "T7", "fast")]
)
def test_artifacts_add_to_the_same_brain_signal(artifact, strongest, band):
    settings = {"ch_names": ["Fp1", "T7", "Cz", "Pz"], "random_state": 0}
    clean = simulate_motor_imagery(**settings)
    added = simulate_motor_imagery(**settings, **{artifact: 0.5}).get_data() - clean.get_data()
    assert 0.3 < added.any((1, 2)).mean() < 0.7
    assert clean.ch_names[added.std((0, 2)).argmax()] == strongest
    power = band_power(added, 160, {"slow": (0, 13), "fast": (13, 80)}).sum((0, 1))
    assert power[["slow", "fast"].index(band)] > 0.9 * power.sum()


@pytest.mark.parametrize("n_channels", [1, 3, 256])
def test_a_number_of_channels_starts_over_the_motor_cortex(n_channels):
    names = simulate_motor_imagery(2, ch_names=n_channels, duration=1).ch_names
    assert len(set(names)) == n_channels
    assert set(["C3", "C4", "Cz"][:n_channels]) <= set(names)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_classes": 5}, "2 to 4 classes"),
        ({"ch_names": 1000}, "10-05 system"),
        ({"ch_names": ["nose"]}, "'nose' has no position"),
        ({"sfreq": 20}, "64 Hz"),
        ({"blinks": 30}, "blinks must lie between"),
        ({"n_epochs": 10**7}, "limit"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        simulate_motor_imagery(**settings)


def test_loads_no_torch():
    code = "import sys, mne_route.datasets; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
