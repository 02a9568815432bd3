import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import mne_route
from mne_route import LooseElectrodeDetector, TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery

FAULTS = {
    "flat": lambda x, t, rng: 0 * x + x[..., :1],
    "near flat": lambda x, t, rng: rng.normal(0, 1e-7, x.shape),
    "rail": lambda x, t, rng: 0 * x + 3e-3,
    "clipped": lambda x, t, rng: np.minimum(x, np.median(x, -1, keepdims=True)),
    "hum": lambda x, t, rng: x + 1e-4 * np.sin(2 * np.pi * 50 * t),
    "noise": lambda x, t, rng: x + rng.normal(0, 2e-4, x.shape),
    "jump": lambda x, t, rng: x + 3e-4 * (t > rng.uniform(2.1, 2.9, (*x.shape[:-1], 1))),
}


def spoil(epochs, kind, rows):
    """Give the channels a fault during the third second of every trial."""
    data, span = epochs.get_data(), (epochs.times >= 2) & (epochs.times < 3)
    where = np.ix_(range(len(data)), rows, span)
    data[where] = FAULTS[kind](data[where], epochs.times[span], np.random.default_rng(0))
    return mne.EpochsArray(data, epochs.info, epochs.events, verbose="error")


@pytest.fixture(scope="module")
def epochs():
    return simulate_motor_imagery(20, random_state=0)


@pytest.fixture(scope="module")
def detector(epochs):
    return LooseElectrodeDetector().fit(epochs)


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("n_loose", [1, 14])
def test_faults_are_found_even_in_most_of_the_cap(epochs, detector, kind, n_loose):
    mask = detector.get_mask(spoil(epochs, kind, range(n_loose)))
    assert mask[:, :n_loose].mean() < 0.05
    assert mask[:, n_loose:].mean() > 0.98


@pytest.mark.parametrize("sfreq", [128, 500, 2048])
@pytest.mark.parametrize("n_channels", [3, 32])
def test_other_rates_and_caps(sfreq, n_channels):
    epochs = simulate_motor_imagery(3, ch_names=n_channels, sfreq=sfreq, random_state=0)
    detector = LooseElectrodeDetector().fit(epochs)
    assert detector.get_mask(epochs).all()
    for kind in ("rail", "hum", "jump"):
        mask = detector.get_mask(spoil(epochs, kind, [1]))
        assert (mask == (np.arange(n_channels) != 1)).all(), kind


@pytest.mark.parametrize("ch_names", [32, ["Fp1", "C3", "C4"], ["Fp1"]])
def test_blinks_and_hum_on_the_whole_cap_are_not_faults(ch_names):
    epochs = simulate_motor_imagery(20, ch_names=ch_names, blinks=1.0, random_state=0)
    assert LooseElectrodeDetector().fit_transform(epochs).mask.mean() > 0.99
    epochs.apply_function(lambda x: x + 1e-4 * np.sin(2 * np.pi * 60 * epochs.times))
    assert LooseElectrodeDetector().fit_transform(epochs).mask.mean() > 0.99


def test_one_channel_without_the_caps_hum_does_not_condemn_the_others(epochs, detector):
    humming = epochs.copy().apply_function(
        lambda x: x + 5e-5 * np.sin(2 * np.pi * 60 * epochs.times), picks=epochs.ch_names[1:]
    )
    assert detector.get_mask(humming)[:, 1:].all()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(-12, 9), st.floats(-0.1, 0.1), st.permutations(range(22)))
def test_unit_offset_and_order_do_not_matter(epochs, exponent, offset, order):
    data = spoil(epochs[:3], "noise", [4]).get_data()
    changed = (data[:, order] + offset) * 10.0**exponent
    mask = LooseElectrodeDetector(sfreq=160).fit_transform(changed).mask
    assert (mask == (np.array(order) != 4)).all()


def test_a_loose_channel_counts_as_a_bad_one(epochs, tmp_path):
    model = make_pipeline(LooseElectrodeDetector(), TriRouterClassifier(random_state=0)).fit(epochs)
    mne_route.save(model, tmp_path / "model")
    marked, loose = epochs.copy(), spoil(epochs, "noise", [7])
    marked.info["bads"], before = [epochs.ch_names[7]], loose.get_data()
    found = mne_route.load(tmp_path / "model").predict_proba(loose)
    np.testing.assert_allclose(found, model.predict_proba(marked), atol=1e-5)
    np.testing.assert_array_equal(loose.get_data(), before)


def test_a_fault_in_every_channel_leaves_the_trial(epochs, detector):
    assert detector.get_mask(spoil(epochs, "flat", range(22))).all()


def test_tolerance_spares_a_channel(epochs):
    assert LooseElectrodeDetector(100).fit_transform(spoil(epochs, "hum", [0])).mask.all()


@pytest.mark.parametrize(
    ("params", "n_times", "message"),
    [
        ({"sfreq": 160, "tolerance": 0}, 160, "tolerance"),
        ({"sfreq": 160}, 40, "at least 0.5 s"),
        ({"sfreq": 20}, 160, "50 Hz or more"),
    ],
)
def test_refusals(params, n_times, message):
    with pytest.raises(ValueError, match=message):
        LooseElectrodeDetector(**params).fit(np.random.default_rng(0).random((2, 3, n_times)))
