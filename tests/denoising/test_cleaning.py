"""What the shipped weights do to simulated signals."""

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch

from mne_route import BandRouteDenoiser
from mne_route.denoising import BANDS


def clean_array(data, sfreq=160, **params):
    return np.asarray(BandRouteDenoiser(sfreq=sfreq, **params).fit_transform(data))


def band_power(data, sfreq, low, high):
    freqs, power = welch(data, sfreq, nperseg=sfreq)
    return power[..., (freqs >= low) & (freqs <= high)].sum()


@pytest.mark.parametrize(
    ("n_channels", "sfreq", "duration"),
    [(19, 160, 4), (8, 100, 2), (8, 2048, 2), (256, 250, 2), (19, 256, 0.5), (8, 128, 20)],
)
def test_one_model_serves_any_cap_rate_and_length(make_pair, gain, n_channels, sfreq, duration):
    dirty, clean = make_pair(4, ch_names=n_channels, sfreq=sfreq, duration=duration)
    cleaned = BandRouteDenoiser().apply(dirty).get_data()
    assert gain(cleaned, dirty.get_data(), clean.get_data()) > 4


def test_other_channels_help(make_pair, gain):
    dirty, clean = (epochs.get_data() for epochs in make_pair())
    alone = clean_array(dirty.reshape(-1, 1, 640)).reshape(dirty.shape)
    assert gain(clean_array(dirty), dirty, clean) > gain(alone, dirty, clean) + 1 > 5


def test_calm_trials_mostly_come_back_bit_for_bit(make_pair):
    calm = make_pair(20)[1].get_data()
    cleaned = clean_array(calm)
    assert (cleaned == calm).all((1, 2)).mean() >= 0.75
    assert np.std(cleaned - calm) < 0.03 * calm.std()


@pytest.mark.parametrize("signal", ["evoked", "gamma", "spike", "alpha", "hum", "ripple"])
def test_brain_signals_and_hum_are_kept(make_pair, signal):
    calm = make_pair(4, sfreq=512)[1]
    t = calm.times - 2
    course = {
        "evoked": 1.5 * np.exp(-((t / 0.1) ** 2)),
        "gamma": 0.5 * np.exp(-((t / 0.3) ** 2)) * np.sin(2 * np.pi * 65 * t),
        "spike": -8 * np.exp(-((t / 0.02) ** 2)),
        "alpha": 4 * np.sin(2 * np.pi * 10 * t),
        "hum": 3 * np.sin(2 * np.pi * 50 * t),
        "ripple": np.exp(-((t / 0.04) ** 2)) * np.sin(2 * np.pi * 180 * t),
    }[signal]
    data, sites = calm.get_data(), np.array([channel["loc"][:3] for channel in calm.info["chs"]])
    pattern = np.exp(-np.sum((sites - sites[sites[:, 1].argmin()]) ** 2, axis=1) / 0.08**2)
    added = np.broadcast_to(data.std() * pattern[:, None] * course, data.shape)
    left = clean_array(data + added, 512) - clean_array(data, 512)
    assert np.sum(left * added) / np.sum(added**2) > 0.95


@pytest.mark.parametrize(("band", "empty"), [((1, 25), (40, 80)), ((16, 70), (0, 5))])
def test_nothing_is_made_up_in_an_empty_band(make_pair, band, empty):
    data = mne.filter.filter_data(make_pair()[0].get_data(), 160, *band, verbose="error")
    cleaned = clean_array(data)
    assert not np.array_equal(cleaned, data)
    assert band_power(cleaned - data, 160, *empty) < 1e-4 * band_power(data, 160, *band)


@pytest.mark.parametrize("course", [np.arange(640) > 320, np.arange(640) == 320])
def test_a_huge_step_or_pulse_is_not_amplified(make_pair, course):
    data = make_pair(2)[1].get_data()
    data += 1e4 * data.std() * course
    assert (clean_array(data).std(-1) < 1.2 * data.std(-1)).all()


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.permutations(range(19)), st.sampled_from([1e-6, 1, 1e6]), st.floats(-1, 1))
def test_order_unit_and_offset_do_not_matter(make_pair, order, unit, offset):
    data = make_pair(2)[0].get_data()
    offsets = offset * np.arange(19)[:, None]
    moved = clean_array((data[:, order] + offsets) * unit) / unit - offsets
    np.testing.assert_allclose(moved, clean_array(data)[:, order], atol=1e-3 * data.std())


def test_a_trial_does_not_depend_on_the_others(make_pair):
    data = make_pair()[0].get_data()
    np.testing.assert_allclose(
        clean_array(data[3:4]), clean_array(data)[3:4], atol=1e-3 * data.std()
    )


def test_an_average_reference_is_kept(make_pair):
    dirty = make_pair()[0].set_eeg_reference(verbose="error")
    cleaned = BandRouteDenoiser().apply(dirty).get_data()
    assert abs(cleaned.sum(1)).max() < 1e-3 * cleaned.std()


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_missing_channel_is_as_if_absent_and_is_filled(make_pair, value):
    dirty = make_pair(3)[0]
    denoiser, data = BandRouteDenoiser().fit(dirty), dirty.get_data()
    data[:, 5] = value
    result = denoiser.transform(data)
    without = BandRouteDenoiser().apply(dirty.drop_channels(dirty.ch_names[5])).get_data()
    np.testing.assert_allclose(np.delete(result, 5, 1), without, atol=1e-3 * without.std())
    assert not result.mask[:, 5].any()
    assert (np.asarray(result)[:, 5].std(-1) > 0).all()


def test_strength_scales_what_is_removed_even_after_fit(make_pair):
    data = make_pair(2)[0].get_data()
    denoiser = BandRouteDenoiser(sfreq=160).fit(data)
    removed = data - denoiser.transform(data)
    half = data - denoiser.set_params(strength=0.5).transform(data)
    np.testing.assert_allclose(half, removed / 2, atol=1e-3 * data.std())
    assert np.array_equal(denoiser.set_params(strength=0).transform(data), data)


def test_ocular_and_muscular_split_the_work(make_pair):
    data = make_pair(4)[0].get_data()
    eyes, muscle = (data - clean_array(data, artifacts=kind) for kind in ("ocular", ["muscular"]))
    np.testing.assert_allclose(eyes + muscle, data - clean_array(data), atol=1e-3 * data.std())
    assert band_power(eyes, 160, 20, 80) < 1e-3 * band_power(muscle, 160, 20, 80)
    assert band_power(muscle, 160, 0, 7) < 1e-3 * band_power(eyes, 160, 0, 7)


def test_gates_open_in_the_artifacts_band(make_pair):
    delta, high = list(BANDS).index("delta"), list(BANDS).index("high")
    blinks, times = BandRouteDenoiser().get_gates(make_pair(muscle=0)[0])
    muscle, _ = BandRouteDenoiser().get_gates(make_pair(blinks=0)[0])
    assert blinks.shape == (8, 19, len(BANDS), len(times))
    assert 0 <= times.min() < times.max() < 4
    assert 0 <= blinks.min() < blinks.max() <= 1
    assert blinks[:, :, delta].mean() > 5 * blinks[:, :, high].mean()
    assert muscle[:, :, high].mean() > 5 * muscle[:, :, delta].mean()
