"""The forms of input, and the gate's manners."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from mne_route import EpochsToArray, TriRouterClassifier


def make_lazy(epochs, **options):
    raw = mne.io.RawArray(np.hstack(epochs.get_data()), epochs.info)
    events = epochs.events.copy()
    events[:, 0] = np.arange(len(events)) * len(epochs.times)
    return mne.Epochs(raw, events, tmin=0, tmax=epochs.tmax, baseline=None, **options)


def test_every_form_gives_the_same_result(output, held_out):
    expected = output(held_out)
    forms = [
        make_lazy(held_out),
        [held_out[i] for i in range(len(held_out))],
        [held_out[:7], held_out[7:]],
        held_out.get_data(),
        list(held_out.get_data()),
        EpochsToArray().fit_transform(held_out),
    ]
    for form in forms:
        assert_allclose(output(form), expected, atol=1e-6)


def test_a_list_may_mix_orders_spellings_and_bads(output, held_out):
    first, second = held_out[:10], held_out[10:]
    second.info["bads"] = ["C3"]
    expected = np.concatenate([output(first), output(second)])
    second.reorder_channels(second.ch_names[::-1]).rename_channels(str.lower)
    assert_allclose(output([first, second]), expected, atol=1e-4)


def test_lazy_epochs_stay_lazy_and_may_not_lose_trials(calibration):
    lazy = make_lazy(calibration)
    EpochsToArray().fit(lazy)
    assert not lazy.preload
    limit = np.median(np.ptp(calibration.get_data(), axis=-1).max(1))
    rejecting = make_lazy(calibration, reject={"eeg": limit})
    with pytest.raises(ValueError, match=r"drop_bad\(\)"):
        EpochsToArray().fit(rejecting)
    assert len(rejecting.events) == len(calibration)


def test_a_plain_array_needs_its_rate(Estimator, calibration):
    X, y = calibration.get_data(), calibration.events[:, 2]
    with pytest.raises(ValueError, match="sfreq= or info="):
        Estimator().fit(X, y)
    assert Estimator(info=calibration.info).fit(X, y).ch_names_ == calibration.ch_names
    assert len(Estimator(sfreq=160).fit(X, y).ch_names_) == 8
    with pytest.raises(ValueError, match="info says 160"):
        Estimator(sfreq=100, info=calibration.info).fit(X, y)


@pytest.mark.parametrize("cut", [np.s_[:, 1:], np.s_[..., :70], np.s_[..., [0] * 321]])
def test_a_plain_array_must_keep_the_fitted_shape(output, held_out, cut):
    with pytest.raises(ValueError, match="fitted shape"):
        output(held_out.get_data()[cut])


def test_a_plain_array_may_have_all_the_channels_given_at_fit(calibration):
    calibration.set_channel_types({"Fz": "eog"})
    step = EpochsToArray().fit(calibration)
    for picks in ("all", "eeg"):
        assert_array_equal(step.transform(calibration.get_data(picks)), step.transform(calibration))


def test_mistakes_are_named(Estimator, calibration):
    X, y = calibration.get_data(), calibration.events[:, 2]
    with pytest.raises(ValueError, match="3-D"):
        Estimator(sfreq=160).fit(X[:, 0], y)
    with pytest.raises(TypeError, match="Expected Epochs, got RawArray"):
        Estimator().fit(mne.io.RawArray(X[0], calibration.info))
    with pytest.raises(ValueError, match="transposed"):
        Estimator(info=calibration.info).fit(X.transpose(0, 2, 1), y)
    with pytest.raises(ValueError, match="empty"):
        Estimator(sfreq=160).fit(X[:0], y[:0])
    model = Estimator()
    with pytest.raises(NotFittedError):
        (getattr(model, "predict", None) or model.transform)(calibration)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10, 2000, 100), "limit is 1024"),
        ((10**6, 64, 1000), "over the limit"),
        ((10, 600, 1000), "at most 512 channels"),
        ((10, 2, 13000), "0.5 to 120 seconds"),
    ],
)
def test_input_past_a_limit_is_refused(shape, message):
    X = np.broadcast_to(np.sin(np.arange(shape[-1])), shape)
    with pytest.raises(ValueError, match=message):
        TriRouterClassifier(sfreq=100).fit(X, np.arange(len(X)) % 2)


def test_nothing_is_changed_or_printed(Estimator, calibration, capfd):
    calibration.info["bads"] = ["Cz"]
    calibration.get_data(copy=False)[3, 0, 5] = np.nan
    before = calibration.copy()
    with mne.use_log_level("info"):
        model = Estimator().fit(calibration)
        result = (getattr(model, "predict_proba", None) or model.transform)(calibration)
    result[...] = 0
    assert capfd.readouterr() == ("", "")
    assert_array_equal(calibration.get_data(), before.get_data())
    assert calibration.info["bads"] == ["Cz"]
    assert calibration.ch_names == before.ch_names


def test_a_trial_does_not_depend_on_its_company(output, held_out):
    X = held_out.get_data()[:6]
    X[1, 2], X[4, :5] = 0, np.nan
    X[5] *= 5
    assert_allclose(np.concatenate([output(trial[None]) for trial in X]), output(X), atol=1e-5)
