from itertools import combinations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from mne_route import DMBEDNClassifier, LogBandpower, TriRouterClassifier, load, save
from mne_route.nn.trirouter import PATHS


class LogVariance(nn.Module):
    def __init__(self, n_channels=8):
        super().__init__()
        self.mix, self.norm = nn.Conv1d(n_channels, 8, 9), nn.BatchNorm1d(8)

    def forward(self, x):
        return self.norm((self.mix(x).var(-1) + 1e-3).log())


@pytest.fixture(scope="module")
def model(simulate):
    return TriRouterClassifier(random_state=0).fit(simulate(80))


def test_the_router_mixes_the_paths(model, held_out):
    held_out.info["bads"] = ["Fz", "C3", "T8"]
    by_path, weights = model.predict_path_proba(held_out), model.get_router_weights([3 / 8])[0]
    assert_allclose(weights @ by_path, model.predict_proba(held_out), atol=1e-6)
    assert not np.allclose(by_path[:, 0], by_path[:, 1], atol=1e-4)


def test_weights_are_interpolated_and_clamped(calibration):
    model = TriRouterClassifier(anchors=(0.2, 0.6)).fit(calibration)
    below, first, middle, last, above = model.get_router_weights([0, 0.2, 0.4, 0.6, 1])
    assert_allclose([below, middle, above], [first, (first + last) / 2, last], atol=1e-6)
    assert_allclose(middle.sum(), 1, atol=1e-6)


def test_each_routing_uses_only_what_it_names(calibration):
    def fit(routing):
        model = TriRouterClassifier(routing=routing, random_state=0).fit(calibration)
        return model.get_router_weights(model.anchors_), model.validation_scores_

    assert_allclose(fit("uniform")[0], 1 / 3, atol=1e-6)
    prior, (validation, accuracy) = fit("prior")[0], fit("validation")
    assert list(prior.argmax(1)) == [0, 1, 1, 2, 2]
    assert list(validation.argmax(1)) == list(accuracy.argmax(1))
    both = prior * validation
    assert_allclose(fit("both")[0], both / both.sum(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("paths", [*combinations(PATHS, 1), *combinations(PATHS, 2)])
def test_any_paths_decode(calibration, held_out, paths):
    model = TriRouterClassifier(paths=paths, anchors=[0.5], random_state=0).fit(calibration)
    assert model.predict_path_proba(held_out).shape == (30, len(paths), 2)
    assert model.score(held_out.drop_channels("Cz")) > 0.85


def test_the_paths_specialise_and_the_router_follows(simulate):
    model = TriRouterClassifier(linear=False, n_passes=30, random_state=0).fit(simulate(100))
    test = simulate(200, random_state=1)
    X, y = test.get_data(), test.events[:, 2:] - 1
    damaged = X * (np.random.default_rng(0).random((200, 8)).argsort(1) < 4)[..., None]
    intact, halved = ((model.predict_path_proba(x).argmax(-1) == y).mean(0) for x in (X, damaged))
    assert intact[0] > 0.9
    assert min(halved[1:]) > halved[0] + 0.05
    assert model.score(damaged, y.ravel() + 1) > halved[0] + 0.05


def test_confidence_falls_with_the_channels(model, held_out):
    caps = [held_out.ch_names, ["Fz", "C3", "T8"], ["Fz"]]
    confidence = [model.predict_proba(held_out.copy().pick(cap)).max(1).mean() for cap in caps]
    assert confidence[0] > confidence[1] > confidence[2]
    assert confidence[2] < 0.7


def test_band_power_is_measured_where_present_and_completed_where_not(model, held_out):
    truth = model.complete_band_power(held_out)
    welch = LogBandpower(model.bands_).fit_transform(held_out).reshape(truth.shape)
    assert_allclose(truth.mean(0), welch.mean(0), atol=0.35)
    completed = model.complete_band_power(held_out.drop_channels("C3"))
    assert_allclose(completed[:, 3:], truth[:, 3:], atol=1e-4)
    assert np.mean((completed - truth)[:, 2] ** 2) < 0.7 * truth[:, 2].var(0).mean()


def test_the_completion_loss_trains_the_completer(simulate):
    epochs = simulate(200)
    errors = []
    for weight in (0.0, 1.0):
        model = TriRouterClassifier(completion_weight=weight, random_state=0).fit(epochs[:140])
        truth = model.complete_band_power(epochs[140:])
        completed = model.complete_band_power(epochs[140:].pick(["Fz", "C3", "CP4", "T8"]))
        errors.append(np.mean((completed - truth) ** 2))
    assert errors[1] < errors[0]


def test_a_users_backbone_is_copied_trained_and_saved(simulate, held_out, tmp_path):
    torch.manual_seed(0)
    backbone = LogVariance()
    before = backbone.mix.weight.clone()
    model = TriRouterClassifier(backbone=backbone, random_state=0).fit(simulate(80))
    assert model.score(held_out) > 0.8
    assert torch.equal(backbone.mix.weight, before)
    assert not torch.equal(model.module_.network.backbones.copies[0].mix.weight, before)
    save(model, path := tmp_path / "model.safetensors")
    loaded = load(path, backbone=LogVariance())
    assert (loaded.predict_proba(held_out) == model.predict_proba(held_out)).all()
    with pytest.raises(ValueError, match=r"LogVariance.*backbone="):
        load(path)
    with pytest.raises(ValueError, match="another backbone"):
        load(path, backbone=LogVariance(5))


def test_dmbedn_serves_as_the_backbone(simulate, held_out, tmp_path):
    model = TriRouterClassifier(backbone=DMBEDNClassifier(), n_passes=15, random_state=0)
    assert model.fit(simulate(80)).score(held_out) > 0.75
    save(model, path := tmp_path / "model.safetensors")
    assert (load(path).predict_proba(held_out) == model.predict_proba(held_out)).all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"paths": []},
        {"paths": ["fast"]},
        {"routing": "best"},
        {"anchors": [0.5, 0.2]},
        {"completion_weight": -1},
        {"n_passes": -1},
        {"backbone": LogVariance(5)},
        {"l_freq": 50},
        {"max_shift": -1},
    ],
)
def test_wrong_parameters_are_named(calibration, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        TriRouterClassifier(**wrong).fit(calibration)
