"""Time axis, rate, band, reference, unit and offset."""

from functools import partial
from itertools import permutations

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mne_route import EpochsToArray
from mne_route.gate import OddPieceError, fit_layout


def test_longer_trials_are_cropped_by_time(Classifier, calibration, held_out):
    model = Classifier().fit(calibration.crop(0.25, 1.5))
    expected = model.predict_proba(held_out.copy().crop(0.25, 1.5))
    assert_allclose(model.predict_proba(held_out), expected)


def test_short_trials_are_refused_in_seconds(Classifier, classifier, held_out):
    with pytest.raises(ValueError, match=r"hold 0.306 s of the fitted 0 to 1.994 s"):
        classifier.predict(held_out.copy().crop(0, 0.3))
    with pytest.raises(ValueError, match=r"0.5 to 120 seconds; these are too short, at 0.206 s"):
        Classifier().fit(held_out.crop(0, 0.2))


@pytest.mark.parametrize("sfreq", [100, 250, 512])
def test_input_is_brought_to_the_fitted_rate(classifier, calibration, held_out, sfreq):
    resampled = held_out.copy().resample(sfreq)
    assert_allclose(
        classifier.predict_proba(resampled), classifier.predict_proba(held_out), atol=0.05
    )
    X = EpochsToArray().fit(calibration).transform(resampled)
    assert (X.shape, X.info["sfreq"]) == (held_out.get_data().shape, 160)


@pytest.mark.parametrize("info_knows", [True, False])
def test_unfiltered_data_will_do(Classifier, simulate, rebuild, info_knows):
    long = simulate(60, duration=8.0)
    filtered, unfiltered = long.copy().filter(8, 30).crop(3, 5), long.crop(3, 5)
    model = Classifier(random_state=0).fit(filtered[:40] if info_knows else rebuild(filtered)[:40])
    assert model.band_ == pytest.approx((8, 30), abs=1)
    t = unfiltered.times
    nuisance = 1e-4 * np.sin(2 * np.pi * 50 * t) + 3e-5 * np.sin(2 * np.pi * 3 * t) + 1e-3 * t
    unfiltered = rebuild(unfiltered, unfiltered.get_data() + nuisance)
    assert_allclose(model.predict_proba(unfiltered), model.predict_proba(filtered), atol=0.05)


def test_a_wider_info_band_or_no_montage_changes_nothing(Classifier, calibration, rebuild):
    calibration.filter(8, 30)
    model = Classifier().fit(calibration)
    assert_allclose(model.predict_proba(rebuild(calibration)), model.predict_proba(calibration))


def test_a_narrower_band_is_an_error_that_names_both(classifier, calibration, held_out):
    with pytest.raises(ValueError, match=r"8-30 Hz.*4-40 Hz"):
        classifier.predict(held_out.filter(8, 30))
    with pytest.raises(ValueError, match=r"8-30 Hz.*4-40 Hz"):
        classifier.predict(EpochsToArray().fit(calibration).transform(held_out))


def test_a_band_outside_the_data_is_named(Classifier, calibration):
    with pytest.raises(ValueError, match="pass 8-30 Hz"):
        Classifier(l_freq=35).fit(calibration.filter(8, 30))


@pytest.mark.parametrize("bads", [[], ["C3", "Fz", "T8"]])
def test_average_reference_on_one_side_only(Estimator, output, calibration, held_out, bads):
    held_out.info["bads"] = bads
    averaged = held_out.copy().set_eeg_reference()
    model = Estimator().fit(calibration.set_eeg_reference())
    run = getattr(model, "predict_proba", None) or model.transform
    with pytest.raises(ValueError, match="average-referenced"):
        output(averaged)
    with pytest.raises(ValueError, match="average-referenced"):
        run(held_out)
    assert np.isfinite(run(averaged)).all()


def test_an_average_over_unused_channels_is_noticed(Classifier, calibration, held_out):
    model = Classifier(picks=["C3", "Cz", "C4"]).fit(calibration.set_eeg_reference())
    with pytest.raises(ValueError, match="average-referenced"):
        model.predict(held_out)
    assert model.score(held_out.set_eeg_reference()) > 0.8


def test_average_reference_is_seen_in_plain_arrays(Classifier, classifier, calibration, held_out):
    X, y = calibration.get_data(), calibration.events[:, 2]
    averaged = X - X.mean(1, keepdims=True)
    with pytest.raises(ValueError, match="average-referenced"):
        classifier.predict(averaged)
    model = Classifier(sfreq=160, random_state=0).fit(averaged, y)
    with pytest.raises(ValueError, match="average-referenced"):
        model.predict(X)
    test = held_out.set_eeg_reference().get_data()
    assert model.score(test, held_out.events[:, 2]) > 0.85
    test[:, 0] = 0
    assert model.score(test, held_out.events[:, 2]) > 0.85


@given(exponent=st.integers(-6, 9), offset=st.floats(-0.3, 0.3))
def test_any_unit_and_offset_will_do(
    Classifier, classifier, calibration, held_out, exponent, offset
):
    def convert(epochs):
        return (epochs.get_data() + offset * np.linspace(-1, 1, 8)[:, None]) * 10.0**exponent

    model = Classifier(info=calibration.info, random_state=0).fit(
        convert(calibration), calibration.events[:, 2]
    )
    assert_allclose(
        model.predict_proba(convert(held_out)), classifier.predict_proba(held_out), atol=5e-3
    )


@pytest.mark.parametrize("factor", [1e6, 1e-6, 200])
def test_a_change_of_unit_is_named(output, held_out, factor):
    with pytest.raises(ValueError, match=r"volts.*microvolts"):
        output(held_out.get_data() * factor)


def test_one_huge_artifact_is_no_error(output, held_out):
    X = held_out.get_data()
    X[0, :, 100:110] += 1.0
    X[1, 3] *= 1e5
    X[2] *= 1e4
    for part in (X, X[:1], X[1:2]):
        assert np.isfinite(output(part)).all()


def test_the_time_before_the_cue_may_be_included(Classifier, simulate):
    epochs, rest = simulate(70), simulate(70, effect=0, duration=1.0, random_state=5)
    data = np.concatenate([rest.get_data(), epochs.get_data()], axis=-1)
    epochs = mne.EpochsArray(data, epochs.info, epochs.events, tmin=-1)
    assert Classifier(random_state=0).fit(epochs[:40]).score(epochs[40:]) > 0.85


@pytest.mark.filterwarnings("error:These data may")
def test_a_reference_is_judged_by_the_samples_where_a_file_lost_its_mark(simulate, rebuild):
    plain = simulate(20, ch_names=None)
    marked = plain.copy().set_eeg_reference(["C3"]).drop_channels("C3")
    with pytest.warns(RuntimeWarning, match="may have another reference"):
        fit_layout(plain)[0].conform(plain.copy().set_eeg_reference(["Cz"]))
    for fitted, given_ in permutations([marked, rebuild(marked)]):
        assert fit_layout(fitted[:10])[0].conform(given_[10:]).mask.all()
    for fitted, given_ in permutations([marked, plain.drop_channels("C3")]):
        with pytest.raises(ValueError, match="re-referenced"):
            fit_layout(fitted[:10])[0].conform(given_[10:])


@pytest.mark.parametrize("odd", [0, 2])
@pytest.mark.parametrize("change", [lambda x: x * 1e6, lambda x: x - x.mean(1, keepdims=True)])
def test_one_recording_in_another_unit_or_reference_is_named(calibration, rebuild, odd, change):
    pieces = [calibration[start::3] for start in range(3)]
    pieces[odd] = rebuild(pieces[odd], change(pieces[odd].get_data()))
    for call in (fit_layout, fit_layout(calibration)[0].conform):
        with pytest.raises(OddPieceError, match=f"Item {odd} .*(microvolts|average-referenced)"):
            call(pieces)


def test_shorter_trials_come_back_unpadded(calibration, held_out):
    conform = partial(fit_layout(calibration)[0].conform, crop=True, shortest=0.5)
    data = held_out.get_data()
    assert_allclose(conform(data[..., :80]).data, data[..., :80])
    late = conform(held_out.copy().crop(1).resample(320))
    assert (late.tmin, late.data.shape[-1]) == (1, 160)
    assert conform(held_out.copy().resample(100)).data.shape == data.shape
    with pytest.raises(ValueError, match=r"hold 0.406 s .* 0.5 s is needed"):
        conform(held_out.copy().crop(0, 0.4))
    with pytest.raises(ValueError, match="one length at a time"):
        conform([held_out, held_out.copy().crop(0, 1)])
    step = EpochsToArray(8, 30, 0.25, 1.75).fit(calibration)
    assert step.transform(data[..., :160]).shape[-1] == 120
