"""Which channels are used, how they are matched, and how they go missing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mne_route import EpochsToArray
from mne_route.gate import canonical_name

SPELLINGS = ["{}", "{}..", "EEG {}-REF", "{}-A2", "{}-LE", "EEG {}", " {} ", "{}:M1"]
NOT_EEG = ["EOG-left", "ECG", "EKG", "EMG", "EXG1", "Status", "Trigger", "VEOG", "STI 014", "Resp"]


def add_channels(rebuild, epochs, names, types="eeg"):
    extra = np.random.default_rng(0).normal(0, 1e-5, (len(epochs), len(names), len(epochs.times)))
    types = ["eeg"] * len(epochs.ch_names) + [types] * len(names)
    return rebuild(epochs, np.hstack([epochs.get_data(), extra]), epochs.ch_names + names, types)


@pytest.mark.parametrize(("names", "kind"), [(NOT_EEG, "eeg"), (["Oz"], "stim"), (["Oz"], "eog")])
def test_only_eeg_is_used_unasked(Estimator, calibration, rebuild, names, kind):
    wider = add_channels(rebuild, calibration, names, kind)
    assert Estimator().fit(wider).ch_names_ == calibration.ch_names


@pytest.mark.parametrize(
    ("picks", "expected"),
    [
        (["c4", "EOG-left"], ["C4", "EOG-left"]),
        ([2, -1], ["C3", "EOG-left"]),
        (slice(2, 4), ["C3", "Cz"]),
        ("eog", ["EOG-left"]),
    ],
)
def test_picks_say_otherwise(calibration, rebuild, picks, expected):
    wider = add_channels(rebuild, calibration, ["EOG-left"], "eog")
    assert EpochsToArray(picks=picks).fit(wider).ch_names_ == expected


@pytest.mark.parametrize("picks", [["C33"], [99], "meg"])
def test_wrong_picks_are_named(calibration, picks):
    with pytest.raises(ValueError, match=r"C33|99|meg"):
        EpochsToArray(picks=picks).fit(calibration)


@given(
    order=st.permutations(range(8)),
    spellings=st.lists(st.sampled_from(SPELLINGS), min_size=8, max_size=8),
    case=st.sampled_from([str, str.upper, str.lower]),
    old_names=st.booleans(),
)
def test_channels_are_matched_by_name(output, held_out, rebuild, order, spellings, case, old_names):
    epochs = held_out[:4]
    old = {"T7": "T3", "T8": "T4"} if old_names else {}
    names = [old.get(epochs.ch_names[i], epochs.ch_names[i]) for i in order]
    names = [case(spelling.format(name)) for spelling, name in zip(spellings, names, strict=True)]
    respelled = rebuild(epochs, epochs.get_data()[:, order], names)
    assert_allclose(
        output(add_channels(rebuild, respelled, ["Oz", "ECG"])), output(epochs), atol=1e-6
    )


def test_a_bipolar_channel_is_another_channel(output, held_out):
    assert canonical_name("C3-P3") != canonical_name("C3")
    expected = output(held_out.copy().drop_channels("C3"))
    assert_allclose(output(held_out.rename_channels({"C3": "C3-P3"})), expected, atol=1e-6)


def test_two_channels_may_not_match_one_name(Estimator, output, held_out, rebuild):
    ambiguous = add_channels(rebuild, held_out, ["EEG C3-REF"])
    with pytest.raises(ValueError, match="'C3', 'EEG C3-REF' match the same"):
        Estimator().fit(ambiguous)
    with pytest.raises(ValueError, match="'C3-M2', 'EEG C3-REF' match the same"):
        output(ambiguous.rename_channels({"C3": "C3-M2"}))


def test_exact_names_win_over_other_spellings(calibration, rebuild):
    wider = add_channels(rebuild, calibration, ["C3-M1", "C3-M2"])
    step = EpochsToArray(picks=["C3-M2", "C3-M1", "c4"]).fit(wider)
    assert_array_equal(step.transform(wider), wider.get_data(["C3-M2", "C3-M1", "C4"]))
    wider.drop_channels(["C3", "C3-M2"])
    assert step.transform(wider).mask[0].tolist() == [False, True, True]


def test_another_naming_scheme_is_refused(output, held_out, rebuild):
    names = [f"{bank}{number}" for bank in "ABCD" for number in range(1, 33)]
    biosemi = rebuild(held_out, np.tile(held_out.get_data(), (1, 16, 1)), names)
    with pytest.raises(ValueError, match="naming scheme"):
        output(biosemi)
    with pytest.raises(ValueError, match="naming scheme"):
        EpochsToArray().fit(biosemi).transform(held_out)
    assert np.isfinite(output(held_out.pick(["C3"]))).all()


@given(missing=st.lists(st.integers(0, 7), min_size=1, max_size=7, unique=True))
def test_the_four_ways_to_be_missing_agree(output, held_out, missing):
    epochs = held_out[:4]
    names = [epochs.ch_names[i] for i in missing]
    expected = output(epochs.copy().drop_channels(names))
    bad = epochs.copy()
    bad.info["bads"] = names
    bad.get_data(copy=False)[:, missing] *= 1e9
    assert_allclose(output(bad), expected, atol=1e-6)
    for samples, value in [(np.s_[:], 0.0), (np.s_[:], 0.3), (7, np.nan), (7, np.inf)]:
        X = epochs.get_data()
        X[:, missing, samples] = value
        assert_allclose(output(X), expected, atol=1e-6)


def test_a_filtered_dead_channel_is_still_missing(calibration):
    step = EpochsToArray().fit(calibration)
    calibration.get_data(copy=False)[:, 2] = 0.01
    assert not step.transform(calibration.filter(8, 30)).mask[:, 2].any()


def test_a_channel_missing_in_all_training_trials_leaves_the_layout(Estimator, calibration):
    X = calibration.get_data(copy=False)
    calibration.info["bads"] = ["Fz"]
    X[::2, 1], X[1::2, 1], X[:5, 2] = 0, np.nan, 0
    assert Estimator().fit(calibration).ch_names_ == calibration.ch_names[2:]


def test_training_uses_what_is_there(Classifier, calibration, held_out):
    X = calibration.get_data(copy=False)
    X[np.random.default_rng(0).random(X.shape[:2]) < 0.25] = np.nan
    assert Classifier(random_state=0).fit(calibration).score(held_out) > 0.85


def test_a_trial_with_no_channel_is_named(output, held_out):
    X = held_out.get_data()
    X[17] = 0
    with pytest.raises(ValueError, match="No channel is left in trial 17"):
        output(X)


def test_filled_channels_still_count_as_missing(classifier, calibration, held_out):
    held_out.info["bads"] = ["C3", "Fz"]
    filled = EpochsToArray().fit(calibration).transform(held_out)
    assert_array_equal(classifier.predict_proba(filled), classifier.predict_proba(held_out))
