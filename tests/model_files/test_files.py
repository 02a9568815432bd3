import json
import os
import pickle

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mne_route
from mne_route import EpochsToArray, LogBandpower, load, save

STEPS = "BandRouteDenoiser ChannelDropout EpochsToArray LogBandpower LooseElectrodeDetector"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my model.safetensors"


def test_a_classifier_predicts_exactly_as_before(classifier, held_out, path):
    save(classifier, path)
    loaded = load(path)
    assert loaded.get_params() == classifier.get_params()
    assert vars(loaded).keys() == vars(classifier).keys()
    assert loaded.layout_ == classifier.layout_
    for X in (held_out, held_out.copy().drop_channels("C3")):
        assert_array_equal(loaded.predict_proba(X), classifier.predict_proba(X))


@pytest.mark.parametrize("name", STEPS.split())
def test_a_step_transforms_exactly_as_before(name, calibration, held_out, path):
    step = getattr(mne_route, name)().fit(calibration)
    save(step, path)
    held_out.info["bads"] = ["C3"]
    assert_array_equal(load(path).transform(held_out), step.transform(held_out))


def test_a_pipeline_and_unusual_parameters(Classifier, calibration, path):
    X, y = (
        calibration.get_data(),
        np.take(["é", "<b>"], calibration.events[:, 2] - 1).astype(object),
    )
    first = EpochsToArray(np.float32(5), picks=slice(1, None), info=calibration.info)
    last = Classifier(picks=np.arange(6), random_state=np.random.RandomState(0))
    model = make_pipeline(first, "passthrough", mne_route.BandRouteDenoiser(), last).fit(X, y)
    save(model, path)
    loaded = load(path)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(*(clone(m).fit(X, y).predict_proba(X) for m in (loaded, model)))


def test_what_cannot_be_saved_is_named(calibration, path):
    with pytest.raises(NotFittedError):
        save(EpochsToArray(), path)
    with pytest.raises(TypeError, match="StandardScaler"):
        save(make_pipeline(LogBandpower(), StandardScaler()).fit(calibration), path)
    with pytest.raises(FileNotFoundError, match="folder"):
        save(EpochsToArray().fit(calibration), path / "model")
    assert not path.exists()


def test_an_interrupted_save_leaves_the_old_file(calibration, path, monkeypatch):
    save(EpochsToArray().fit(calibration), path)
    before = path.read_bytes()

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(LogBandpower().fit(calibration), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("length", [0, 5, 9, 200, -1])
def test_a_truncated_file_is_called_truncated(calibration, path, length):
    save(EpochsToArray().fit(calibration), path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="truncated"):
        load(path)


def with_metadata(version, model=None):
    metadata = {"mne_route_format": version, "model": json.dumps(model)}
    return safetensors.numpy.save({"a": np.ones(1)}, metadata)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(EpochsToArray()), "not an mne_route model file"),
        (safetensors.numpy.save({"a": np.ones(1)}), "not an mne_route model file"),
        (with_metadata("3"), "newer mne_route"),
        (with_metadata("1", {"record": ["Popen", {"dict": []}]}), "damaged.*Popen"),
    ],
    ids=["pickle", "foreign", "newer", "unlisted class"],
)
def test_other_files_are_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(path)
