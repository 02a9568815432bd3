import mne
import numpy as np
import pytest

from mne_route.gate.positions import find_directions, find_electrodes, find_positions


def site(name):
    info = mne.create_info([name], 100, "eeg").set_montage("colin27_1005")
    return info["chs"][0]["loc"][:3]


@pytest.mark.parametrize("name", ["T7", "t3", "EEG T3-REF", "T7..", "T7-M2", "T3A2", "T7:A1"])
def test_spellings_give_mnes_position(name):
    np.testing.assert_allclose(find_positions([name])[0], site("T7"), atol=1e-6)


@pytest.mark.parametrize("name", ["F7-T7", "EEG F7-T3", "f7 - t3", "F7-T7-1", "F7_T3"])
def test_bipolar_names_give_both_electrodes(name):
    pair = np.array([site("F7"), site("T7")])
    np.testing.assert_allclose(find_electrodes([name])[0], pair, atol=1e-6)
    np.testing.assert_allclose(find_positions([name])[0], pair.mean(0), atol=1e-6)


def test_the_montage_wins_and_the_rest_is_nan():
    montage = [[0.01, 0.02, 0.09], [0, 0, 0], [np.nan] * 3, [0.05, 0, 0.05]]
    found = find_positions(["Cz", "Pz", "ch3", "E4"], montage)
    np.testing.assert_allclose(found, [montage[0], site("Pz"), [np.nan] * 3, montage[3]], atol=1e-6)


def test_socket_names_are_not_sites():
    sockets = [f"{bank}{pin}" for bank in "ABCD" for pin in range(1, 33)]
    assert np.isnan(find_positions(sockets)).all()
    assert np.isfinite(find_positions(["C3", "C4", "F3", "F4", "A1"])).all()


def test_directions_come_from_names_unless_the_montage_disagrees():
    names = ["Fp1", "Fp2", "T7", "T8", "Cz", "O1", "O2", "Fz", "Pz"]
    named = find_directions(names)
    assert named[0, 0, 1] > 0.9 and named[4, 0, 2] > 0.9 and not named[:, 1].any()
    # A sphere about the origin, as files without fiducials give.
    sphere = 0.095 * named[:, 0]
    np.testing.assert_array_equal(find_directions(names, sphere), named)
    unnamed = find_directions([f"ch{row}" for row in range(9)], sphere)
    assert (unnamed * named).sum((1, 2)).min() > 0.99
    assert find_directions(names, sphere[::-1])[0, 0, 1] < -0.5
    assert not find_directions(["ch1"]).any()
