"""Railed and interpolated channels, and short dropouts."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mne_route import EpochsToArray
from mne_route.gate import fit_layout

BADS = ["Fz", "C3", "CP1"]


@pytest.fixture(scope="module")
def cap(simulate):
    return simulate(8, ch_names=None)


def find_missing(fitted, given, **options):
    """Name the channels missing in every trial, checking that trials alone get the same mask."""
    layout = fit_layout(fitted, **options)[0]
    mask = layout.conform(given).mask
    assert_array_equal(mask, np.vstack([layout.conform(given[[i]]).mask for i in range(len(mask))]))
    assert (mask == mask[0]).all()
    return np.array(layout.header.ch_names)[~mask[0]].tolist()


@given(railed=st.sets(st.integers(0, 7), min_size=1, max_size=4), offset=st.sampled_from([0, 0.19]))
def test_railed_electrodes_are_missing(calibration, railed, offset):
    epochs, rows = calibration[:6], sorted(railed)
    data = epochs.get_data(copy=False)
    data[:, rows] = np.random.default_rng(0).normal(offset, data.std() / 30, data[:, rows].shape)
    names = [epochs.ch_names[row] for row in rows]
    assert find_missing(calibration, epochs) == names
    assert not set(EpochsToArray().fit(epochs.filter(8, 30, method="iir")).ch_names_) & set(names)


def test_a_railed_electrode_is_as_good_as_a_bad_one(classifier, held_out):
    expected = classifier.predict_proba(held_out.copy().drop_channels("C3"))
    data = held_out.get_data()
    data[:, 2] = np.random.default_rng(0).normal(0, data.std() / 30, data[:, 2].shape)
    assert_allclose(classifier.predict_proba(data), expected, atol=1e-6)


def test_quiet_real_channels_are_kept(cap):
    faint, drowned = cap.get_data(), cap.get_data()
    faint[:, 3] /= 50
    drowned[:, :15] += np.random.default_rng(0).normal(0, 50 * drowned.std(), drowned[:, :15].shape)
    for data in (faint, drowned):
        assert fit_layout(data, info=cap.info)[1].mask.sum() == len(cap) * len(cap.ch_names)


@pytest.mark.parametrize("then", ["nothing", "average", "filter", "16 bits", "no names"])
def test_interpolated_channels_are_missing(cap, then):
    repaired = cap.copy()
    repaired.info["bads"] = BADS
    pair = cap.copy(), repaired.interpolate_bads()
    for epochs in pair:
        if then == "average":
            epochs.set_eeg_reference()
        elif then == "filter":
            epochs.filter(8, 30, method="iir")
        elif then == "16 bits":
            epochs.apply_function(lambda x: np.round(x / 1e-8) * 1e-8)
        elif then == "no names":
            epochs.set_montage(None).rename_channels(lambda name: f"E{cap.ch_names.index(name)}")
    expected = [pair[0].ch_names[cap.ch_names.index(name)] for name in BADS]
    found = find_missing(*pair)
    assert set(pair[0].ch_names) - set(fit_layout(pair[1])[0].header.ch_names) == set(found)
    # Without positions, one channel of each dependent set goes, not always the made-up one.
    assert len(found) == 3 if then == "no names" else found == expected


def test_a_channel_interpolated_from_unused_ones_is_missing(cap):
    repaired = cap.copy()
    repaired.info["bads"] = ["C3"]
    assert find_missing(cap, repaired.interpolate_bads(), picks=["C3", "Cz", "C4"]) == ["C3"]


@pytest.mark.parametrize(("names", "n_bad"), [(["Cz", "C3", "C4"], 1), (None, 16)])
def test_interpolation_is_found_on_three_channels_and_in_most_of_a_cap(simulate, names, n_bad):
    whole = simulate(4, ch_names=names)
    repaired = whole.copy()
    repaired.info["bads"] = whole.ch_names[:n_bad]
    repaired.interpolate_bads(origin="auto" if names is None else (0, 0, 0.04))
    assert find_missing(whole, repaired) == whole.ch_names[:n_bad]


@pytest.mark.parametrize("change", ["average", "projection", "bipolar", "copies"])
def test_other_losses_of_rank_cost_no_channel(cap, change):
    epochs = cap.copy().set_eeg_reference()
    if change == "projection":
        epochs.add_proj(mne.compute_proj_epochs(epochs, n_eeg=2)).apply_proj()
    if change == "copies":
        epochs = cap.copy().apply_function(lambda x: x[:, [0] * x.shape[1]], channel_wise=False)
    if change == "bipolar":
        ring = ["FC3", "C3", "CP3", "CP1", "C1", "FC1"]
        epochs = mne.set_bipolar_reference(cap, ring, ring[1:] + ring[:1]).pick(range(-6, 0))
    assert fit_layout(epochs)[1].mask.sum() == len(epochs) * len(epochs.ch_names)


def test_a_short_dropout_on_every_channel_is_bridged(output, held_out):
    X = held_out.get_data()[:3]
    expected = output(X)
    X[1, :, 100:104] = np.nan
    assert_allclose(output(X)[[0, 2]], expected[[0, 2]], atol=1e-5)
    assert np.median(abs(output(X)[1] - expected[1])) < 0.1
    X[1, :, 100:200] = np.nan
    with pytest.raises(ValueError, match="No channel is left in trial 1"):
        output(X)
