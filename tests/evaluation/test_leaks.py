"""Overlapping trials, copies, and labels that follow time."""

import mne
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from mne_route import LogBandpower
from mne_route.evaluation import evaluate, make_tangent_space, study
from mne_route.evaluation.study import read_study

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* of the training")


def cut_windows(simulate, step, sfreq=160):
    """Cut 2 s windows from 40 s without any effect."""
    whole = simulate(1, duration=40, effect=0, sfreq=sfreq)
    raw = mne.io.RawArray(whole.get_data()[0], whole.info)
    starts = np.round(np.arange(0, 38, step) * sfreq).astype(int)
    events = np.column_stack([starts, 0 * starts, 1 + np.arange(len(starts)) % 2])
    return mne.Epochs(raw, events, tmin=0, tmax=2, baseline=None, preload=True)


def plan(X, y=None, cv=4, days=None, sfreq=None):
    return read_study(X, y, cv, None, days, None, sfreq)


@pytest.mark.parametrize("form", ["epochs", "shuffled array", "filtered and resampled"])
def test_no_training_trial_overlaps_a_test_trial(simulate, form):
    epochs = cut_windows(simulate, 0.503, 500 if "resampled" in form else 160)
    onsets, y = epochs.events[:, 0] / epochs.info["sfreq"], epochs.events[:, 2]
    if form == "shuffled array":
        order = np.random.default_rng(0).permutation(len(y))
        folds = [(np.argsort(order)[a], np.argsort(order)[b]) for a, b in KFold(4).split(y)]
        data = epochs.apply_baseline((None, None)).get_data()[order].astype("f4")
        splits, onsets = plan(data, y[order], folds, sfreq=160).splits, onsets[order]
    else:
        if "resampled" in form:
            epochs.filter(2, 40, method="iir").resample(128)
        splits = plan(epochs).splits
    for train, test in splits:
        gaps = abs(onsets[:, None] - onsets[test]).min(1)
        assert gaps[train].min() > 1.4
        assert np.isin(np.flatnonzero(gaps > 2), train).all()


def test_overlapping_windows_do_not_decode_meaningless_labels(simulate, monkeypatch):
    epochs = cut_windows(simulate, 0.2)
    y = np.random.default_rng(0).permutation(np.arange(38) % 2).repeat(5)
    # Each fold tests the middle windows of two labels' stretches.
    folds = [(np.delete(np.arange(190), t), t) for t in np.arange(2, 190, 5).reshape(2, -1).T]
    model = make_pipeline(LogBandpower(), KNeighborsClassifier(1))

    def accuracy():
        return evaluate(model, epochs, y, cv=folds, rates=[0])["accuracy"].item()

    assert accuracy() < 0.65
    monkeypatch.setattr(study, "purge", lambda splits, *_: splits)
    assert accuracy() > 0.85


def test_a_recording_given_twice_is_refused(calibration):
    with pytest.raises(ValueError, match="overlaps a test trial or is a copy"):
        plan([calibration, calibration.copy().apply_baseline((0, 1))], cv="day-to-day", days=[1, 2])


def test_made_up_events_hum_and_touching_trials_are_no_overlap(simulate, calibration):
    hum = 1e-3 * np.sin(2 * np.pi * 50 * calibration.times)
    events = np.column_stack([np.arange(40) * 100, calibration.events[:, 1:]])
    for epochs in (
        mne.EpochsArray(calibration.get_data(), calibration.info, events),
        mne.EpochsArray(calibration.get_data() + hum, calibration.info, calibration.events),
        cut_windows(simulate, 2.0),
    ):
        assert {len(train) + len(test) for train, test in plan(epochs).splits} == {len(epochs)}


@pytest.mark.parametrize(
    ("blocks", "cv", "n_days", "expected"),
    [
        ("ab", 4, 1, True),
        ("abab", 4, 1, True),
        ("abab", GroupKFold(2), 2, True),  # Each day has one block for each class.
        ("aabb", GroupKFold(4), 4, True),
        ("abab", [(range(20), range(20, 40))], 1, False),
        ("abab", GroupKFold(4), 4, False),
        ("ab" * 20, 4, 1, False),
    ],
)
def test_labels_that_follow_time_are_flagged(calibration, recwarn, blocks, cv, n_days, expected):
    y, days = np.repeat(list(blocks), 40 // len(blocks)), np.arange(40) * n_days // 40
    scores = evaluate(DummyClassifier(), calibration, y, cv=cv, days=days, rates=[0])
    assert scores["confounded"].item() == expected
    assert any("confounded with time" in str(w.message) for w in recwarn) == expected


def test_sorting_interleaved_trials_or_a_rare_class_is_no_confound(calibration):
    by_class = calibration[np.argsort(calibration.events[:, 2])]
    assert not plan(by_class).confounded.any()
    assert not plan(calibration, np.arange(40) % 10 == 3).confounded.any()


def test_a_trial_with_no_channel_costs_only_itself(calibration):
    calibration.get_data(copy=False)[7] = np.nan
    with pytest.warns(RuntimeWarning, match="Left out trial 7"):
        scores = evaluate(make_tangent_space(), calibration, cv=2, rates=[0])
    assert scores["n_trials"].item() == 39
