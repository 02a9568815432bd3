"""A model file names no person and no folder."""

import datetime

import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Checkpoint

import mne_route
from mne_route import CovarianceClassifier, DMBEDNClassifier, TriRouterClassifier, load, save

SECRET = "Secret4711"
NAMES = "BandRouteDenoiser ChannelDropout CovarianceClassifier EpochsToArray LogBandpower"


@pytest.fixture
def info(calibration):
    info = calibration.info.copy()
    info["subject_info"] = {"last_name": SECRET, "birthday": datetime.date(1971, 3, 2)}
    info["description"] = info["experimenter"] = SECRET
    info["bads"] = ["Fz"]
    return info.set_meas_date(datetime.datetime(1999, 9, 9, tzinfo=datetime.UTC))


@pytest.mark.parametrize("name", NAMES.split())
def test_info_keeps_only_what_describes_the_channels(name, info, calibration, tmp_path):
    X, y = calibration.get_data(), calibration.events[:, 2]
    model = getattr(mne_route, name)(info=info).fit(X, y)
    save(model, tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert not [word for word in (SECRET, "1971-03", "1999-09") if word.encode() in content]
    kept = load(tmp_path / "model").info
    assert (kept.ch_names, kept["bads"], kept["sfreq"]) == (info.ch_names, ["Fz"], 160)
    assert model.info["subject_info"]["last_name"] == SECRET


def test_no_path_is_stored(calibration, info, tmp_path):
    (folder := tmp_path / SECRET).mkdir()
    save(CovarianceClassifier().fit(calibration), folder / "source")
    save(mne_route.BandRouteDenoiser().fit(calibration), folder / "denoiser")
    checkpoint = Checkpoint(dirname=folder)
    steps = [
        mne_route.BandRouteDenoiser(pretrained=str(folder / "denoiser")),
        TriRouterClassifier(pretrained=folder / "source", callbacks=[checkpoint]),
    ]
    nested = TriRouterClassifier(backbone=DMBEDNClassifier(info=info), n_passes=1)
    for model in (make_pipeline(*steps, memory=str(folder)), nested):
        save(model.fit(calibration), tmp_path / "model")
        assert SECRET.encode() not in (tmp_path / "model").read_bytes()
        assert_array_equal(
            load(tmp_path / "model").predict(calibration), model.predict(calibration)
        )


def test_torchs_optimisers_are_kept_by_name(calibration, tmp_path):
    save(DMBEDNClassifier(optimizer=torch.optim.SGD).fit(calibration), tmp_path / "model")
    assert load(tmp_path / "model").optimizer is torch.optim.SGD
