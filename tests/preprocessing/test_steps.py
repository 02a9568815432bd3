import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mne_route import ChannelDropout, EpochsToArray, LogBandpower, LooseElectrodeDetector
from mne_route.masks import find_positions


def test_epochs_to_array_filters_and_crops(calibration, rebuild):
    t = calibration.times
    kept, removed = (np.sin(2 * np.pi * freq * t) for freq in (15, 60))
    epochs = rebuild(calibration, np.broadcast_to(kept + removed + 5, (40, 8, len(t))))
    X = EpochsToArray(8, 30, 0.5, 1.5).fit_transform(epochs)
    assert_allclose(X[0, 0], kept[80:241], atol=0.02)
    with pytest.raises(ValueError, match="too short"):
        EpochsToArray(tmax=3).fit(epochs)
    with pytest.raises(ValueError, match="half the sampling rate"):
        EpochsToArray(8, 90).fit(epochs)


def test_filling_is_at_full_rank_and_near_the_truth(calibration, held_out):
    truth = held_out.get_data()
    held_out.info["bads"] = ["C3", "Cz"]
    X = EpochsToArray().fit(calibration).transform(held_out)
    assert_array_equal(X[:, 4:], truth[:, 4:])
    assert not X.mask[:, 2:4].any()
    assert (np.linalg.matrix_rank(X) == 8).all()
    assert np.corrcoef(X[:, 2].ravel(), truth[:, 2].ravel())[0, 1] > 0.6
    assert X[:, 2].std() == pytest.approx(truth[:, 2].std(), rel=0.2)
    error = X[:, 2] - truth[:, 2]
    assert error.mean(0).std() < 2 * error.std() / np.sqrt(len(X))


def test_filling_follows_unit_and_ignores_offset(calibration):
    X = calibration.get_data()
    X[:5, 2] = np.nan
    volts, microvolts = (EpochsToArray(sfreq=160).fit_transform(x) for x in (X, X * 1e6 + 300))
    assert_allclose(microvolts[:5, 2], volts[:5, 2] * 1e6, atol=1e-6)


def test_tangent_space_survives_dead_electrodes(calibration, held_out):
    steps = EpochsToArray(8, 30, 0.5), Covariances(), TangentSpace(), LogisticRegression()
    model = make_pipeline(*steps).fit(calibration, calibration.events[:, 2])
    assert model.score(held_out.drop_channels(["Fz", "C3"]), held_out.events[:, 2]) > 0.8


def test_log_bandpower_measures_power(calibration, rebuild):
    tone = 3 * np.sin(2 * np.pi * 10 * calibration.times)
    step = LogBandpower()
    features = step.fit_transform(rebuild(calibration, calibration.get_data() + tone))
    names = list(step.get_feature_names_out())
    assert features.shape == (40, len(names)) == (40, 32)
    assert_allclose(features[:, names.index("C3_mu")], np.log(3**2 / 2), atol=1e-3)
    assert list(LogBandpower().fit(calibration.filter(8, 30)).bands_) == ["mu", "beta"]
    with pytest.raises(ValueError, match="'high'"):
        LogBandpower({"high": (200, 300)}).fit_transform(calibration)


def test_dropout_augments_training_only(calibration):
    step = ChannelDropout(0.5, random_state=0)
    dropped = step.fit_transform(calibration)
    assert (dropped.mask.sum(1) == 4).all()
    assert len(np.unique(dropped.mask, axis=0)) > 10
    assert_array_equal(dropped, calibration.get_data() * dropped.mask[..., None])
    assert_array_equal(step.transform(calibration), calibration.get_data())
    step.set_params(training_only=False).fit(calibration)
    assert_array_equal(step.transform(calibration[5:9]), dropped[5:9])


def test_dropout_of_named_regional_and_neighbouring_channels(simulate, rebuild):
    epochs = rebuild(simulate(10, ch_names=None))
    names = np.array(epochs.ch_names)
    for mask in ChannelDropout(channels=["c3", "Pz"]).fit_transform(epochs).mask:
        assert set(names[~mask]) == {"C3", "Pz"}
    for mask in ChannelDropout(0.45, "regional").fit_transform(epochs).mask:
        assert sum(name[0] == "C" or name in ("FC3", "FC4") for name in names[~mask]) == 7
    patch = ChannelDropout(0.1, "patch").fit_transform(epochs)
    for mask in patch.mask:
        first, second = find_positions(patch.trials.header)[~mask]
        assert np.linalg.norm(first - second) < 0.05


@pytest.mark.parametrize("bads", [[], ["Fz"]])
def test_default_covariances_survive_an_average_reference(calibration, held_out, bads):
    model = make_pipeline(EpochsToArray(8, 30, 0.5), Covariances(), MDM())
    model.fit(calibration.set_eeg_reference(), calibration.events[:, 2])
    held_out.set_eeg_reference().info["bads"] = bads
    assert model.score(held_out, held_out.events[:, 2]) > 0.8
    X = EpochsToArray().fit_transform(calibration)
    assert (X - calibration.get_data()).std() < 0.005 * X.std()


def test_set_output_makes_a_table_of_features_alone(calibration):
    steps = LooseElectrodeDetector(), ChannelDropout(), EpochsToArray(), LogBandpower()
    model = make_pipeline(*steps).set_output(transform="pandas")
    for table in (model.fit_transform(calibration), model.transform(calibration)):
        assert table.columns[9] == "C3_mu"
    with config_context(transform_output="pandas"):
        assert EpochsToArray().fit_transform(calibration).info.ch_names == calibration.ch_names


@pytest.mark.parametrize(
    ("window", "first", "n_times"), [((-1, 9), 0, 320), ((1.8, None), 0, 320), ((1, 1.25), 1, 41)]
)
def test_a_clipped_window_gives_what_the_trials_hold(calibration, window, first, n_times):
    X = EpochsToArray(None, None, *window, clip=True).fit_transform(calibration)
    assert (X.tmin, X.shape[-1]) == (first, n_times)


@pytest.mark.parametrize(("sfreq", "factor"), [(2048, 10), (500, 2), (256, 1)])
def test_decimation_keeps_the_band_and_the_time_axis(simulate, sfreq, factor):
    epochs = simulate(4, sfreq=sfreq)
    whole = EpochsToArray(8, 30).fit_transform(epochs)
    fewer = EpochsToArray(8, 30, decimate=True).fit_transform(epochs)
    assert (fewer.trials.header.sfreq, fewer.trials.tmin) == (sfreq / factor, epochs.tmin)
    expected = np.asarray(whole)[..., ::factor][..., 50:-50]
    assert np.std(np.asarray(fewer)[..., 50:-50] - expected) < 0.05 * expected.std()
