"""What is EEG."""

import mne
import numpy as np
import pytest

from mne_route import EpochsToArray
from mne_route.gate import is_electrode, pick_eeg

pytestmark = pytest.mark.filterwarnings("error:Left out")


def widen(epochs, extra, names=None):
    """Give a Raw of the trials end to end, with more channels that are typed as EEG."""
    data = np.hstack(epochs.get_data())
    rows = [make(data) for make in extra.values()]
    info = mne.create_info([*(names or epochs.ch_names), *extra], epochs.info["sfreq"], "eeg")
    return mne.io.RawArray(np.vstack([data, *rows]), info)


def noise(data):
    return np.random.default_rng(0).normal(0, data.std(), data.shape[1])


STRANGERS = {
    "Bein li": noise,
    "Atmung": lambda data: 1e-4 * np.sin(np.arange(data.shape[1]) / 100),
    "Zeit": lambda data: np.arange(data.shape[1]) % 256.0,
    "Lage": lambda data: 0 * data[0],
    "X7": lambda data: 1e3 * data[0],
    "E1-M2": lambda data: data[0] + noise(data) / 3,
}


def test_names_of_electrodes():
    assert all(map(is_electrode, ["Fc3.", "EEG T3-REF", "Fp1-F7", "C3:M2", "POL T1", "CB2"]))
    assert not any(map(is_electrode, ["CQ_AF3", "POL $A1", "Leg L", "E12", "1", "EEG"]))


@pytest.mark.parametrize("numbered", [None, "EXG Channel {}", "EEG 00{}", "{}"])
def test_unknown_names_must_look_like_the_eeg(calibration, numbered):
    names = numbered and [numbered.format(number) for number in range(8)]
    raw = widen(
        calibration, {"left ear": lambda data: data[1] + noise(data) / 3} | STRANGERS, names
    )
    with pytest.warns(RuntimeWarning, match="Left out 'Bein li', 'Atmung', 'Zeit'"):
        assert pick_eeg(raw).tolist() == list(range(9))
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    assert pick_eeg(epochs, warn=False).tolist() == list(range(9))
    with pytest.warns(RuntimeWarning, match="Left out"):
        assert EpochsToArray().fit([epochs[i] for i in range(20)]).ch_names_ == raw.ch_names[:9]


def test_picked_channels_are_not_doubted_by_any_step(calibration):
    epochs = mne.make_fixed_length_epochs(widen(calibration, {"Bein li": noise}), 2, preload=True)
    picked = EpochsToArray(picks=epochs.ch_names).fit_transform(epochs)
    assert EpochsToArray().fit(picked).ch_names_ == epochs.ch_names


def test_service_channels_are_known_by_name(calibration):
    names = ["CQ_C3", "EQ.C4", "POL $A1", "Sample Index", "TIME_STAMP_ms", "Leg L", "Snore"]
    assert len(pick_eeg(widen(calibration, dict.fromkeys(names, lambda data: data[0])))) == 8


def test_among_unknown_names_only_unit_and_size_tell(calibration):
    extra = {"quiet": noise, "Zeit": STRANGERS["Zeit"], "Puls": noise}
    raw = widen(calibration, extra, list("abcdefgh"))
    assert pick_eeg(raw, units={"a": "µV", "Puls": "bpm"}, warn=False).tolist() == list(range(9))
