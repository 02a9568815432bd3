"""Weights: loading them, training on pairs, and pretraining."""

import pickle
from copy import deepcopy

import mne
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.base import clone
from skorch.callbacks import EarlyStopping

import mne_route
from mne_route import BandRouteDenoiser
from mne_route.denoising.pretraining.caps import DENSE
from mne_route.denoising.pretraining.muon import Muon
from mne_route.denoising.pretraining.recipe import ABLATIONS, pretrain
from mne_route.denoising.pretraining.sources import TRAINING, load_sources
from mne_route.denoising.weights import DEFAULT, SHIPPED, read_weights, write_weights
from mne_route.nn import PublishedBandRouteNet


@pytest.fixture(scope="module")
def pair(make_pair):
    return make_pair(12, ch_names=4, duration=2)


@pytest.mark.parametrize(("name", "most"), [("bandroute-v1", 200_000), (DEFAULT, 450_000)])
def test_shipped_weights_are_small(name, most):
    assert SHIPPED[name].stat().st_size < 5 * most
    assert sum(parameter.numel() for parameter in read_weights(name).parameters()) <= most


def test_no_scoring_subject_trains_the_weights():
    assert not {14, 16, 17} & set(TRAINING["mmidb"])
    assert max(TRAINING["eegmat"]) < 28
    assert 3 not in TRAINING["runs"]


def test_loading_is_strict(tmp_path):
    network = read_weights(DEFAULT)
    del network.decode.bias
    write_weights(network, tmp_path / "partial")
    save_file(load_file(SHIPPED[DEFAULT]), tmp_path / "bare")
    (tmp_path / "text").write_text("not weights")
    for name in ("partial", "bare", "text"):
        with pytest.raises(ValueError, match=name):
            BandRouteDenoiser.from_pretrained(tmp_path / name)
    with pytest.raises(FileNotFoundError, match=DEFAULT):
        BandRouteDenoiser.from_pretrained("no-such-model")


def test_fit_without_pairs_leaves_the_weights_and_torchs_generator(pair):
    state = torch.get_rng_state()
    fitted = BandRouteDenoiser().fit(pair[0], np.arange(12))
    torch.testing.assert_close(fitted.module_.state_dict(), read_weights(DEFAULT).state_dict())
    assert torch.equal(torch.get_rng_state(), state)


def test_training_from_scratch_learns_and_repeats(pair, gain):
    dirty, clean = pair
    denoiser = BandRouteDenoiser(None, n_passes=30, lr=3e-3, random_state=0)
    cleaned = denoiser.fit_transform(dirty, clean=clean)
    assert gain(cleaned, dirty.get_data(), clean.get_data()) > 3
    assert np.array_equal(clone(denoiser).fit(dirty, clean=clean).transform(dirty), cleaned)
    assert np.array_equal(pickle.loads(pickle.dumps(denoiser)).transform(dirty), cleaned)


def test_fine_tuning_helps_and_can_be_saved(pair, gain, tmp_path):
    dirty, clean = pair
    truth = dirty.get_data(), clean.get_data()
    tuned = BandRouteDenoiser(n_passes=10, random_state=0).fit(dirty, clean=clean)
    cleaned = tuned.apply(dirty).get_data()
    assert gain(cleaned, *truth) > gain(BandRouteDenoiser().apply(dirty).get_data(), *truth)
    mne_route.save(tuned, tmp_path / "tuned")
    reloaded = BandRouteDenoiser.from_pretrained(tmp_path / "tuned")
    assert np.array_equal(reloaded.apply(dirty).get_data(), cleaned)


@pytest.mark.parametrize("term", ["time", "spectral", "artifact", "rhythm"])
def test_each_loss_weight_counts(pair, term):
    def first_loss(weight):
        denoiser = BandRouteDenoiser(n_passes=1, random_state=0, **{f"{term}_weight": weight})
        return denoiser.fit(pair[0], clean=pair[1]).loss_curve_[0]

    assert first_loss(0) < first_loss(1)


def test_training_skips_missing_channels_and_refuses_other_trials(pair):
    dirty, clean = (epochs.get_data() for epochs in pair)
    dirty[0, 1] = clean[3, 2] = np.nan
    dirty[5, 1:] = clean[5, 0] = 0
    denoiser = BandRouteDenoiser(sfreq=160, n_passes=2).fit(dirty, clean=clean)
    assert np.isfinite(denoiser.transform(dirty)).all()
    with pytest.raises(ValueError, match="same trials"):
        denoiser.fit(dirty, clean=clean[:5])


def test_skorch_records_passes_and_stops_early(pair):
    stopper = EarlyStopping(patience=1, threshold=0.9)
    denoiser = BandRouteDenoiser(n_passes=9, optimizer=torch.optim.SGD, callbacks=[stopper])
    net = denoiser.fit(pair[0], clean=pair[1]).net_
    assert net.module_ is denoiser.module_ and isinstance(net.optimizer_, torch.optim.SGD)
    assert net.history[:, "train_loss"] == denoiser.loss_curve_
    assert len(net.history[:, "valid_loss"]) == 2


def test_the_published_network_learns_and_is_saved(make_pair, gain, tmp_path):
    dirty, clean = make_pair(8, blinks=0, ch_names=["T7"], duration=1, sfreq=100)
    module = PublishedBandRouteNet(100, width=8)
    untrained = deepcopy(module.state_dict())
    denoiser = BandRouteDenoiser(module=module, n_passes=40, lr=1e-2, random_state=0)
    with pytest.raises(ValueError, match="clean="):
        denoiser.apply(dirty)
    cleaned = denoiser.fit_transform(dirty, clean=clean)
    assert gain(cleaned, dirty.get_data(), clean.get_data()) > 2
    torch.testing.assert_close(module.state_dict(), untrained)
    mne_route.save(denoiser, tmp_path / "model")
    assert np.array_equal(mne_route.load(tmp_path / "model").transform(dirty), cleaned)
    with pytest.raises(ValueError, match="built for 100 Hz"):
        denoiser.apply(dirty.copy().resample(200, verbose="error"))


def test_the_published_network_is_as_large_as_the_papers_and_uses_every_weight():
    module = PublishedBandRouteNet()
    assert 0.15e6 < sum(weight.numel() for weight in module.parameters()) < 0.25e6
    impulse = module.filters.sum((0, 1))
    torch.testing.assert_close(impulse, torch.eye(257)[128], atol=1e-5, rtol=0)
    module(torch.randn(1, 2, 64)).square().sum().backward()
    assert all(weight.grad.any() for weight in module.parameters())


def test_a_saved_denoiser_needs_neither_its_weights_file_nor_its_gpu(pair, tmp_path):
    write_weights(read_weights(DEFAULT), tmp_path / "weights")
    fitted = BandRouteDenoiser(tmp_path / "weights").fit(pair[0])
    expected = fitted.transform(pair[0])
    mne_route.save(fitted.set_params(device="cuda"), tmp_path / "model")
    (tmp_path / "weights").unlink()
    loaded = mne_route.load(tmp_path / "model")
    for cleaned in (loaded.transform(pair[0]), loaded.apply(pair[0]).get_data()):
        np.testing.assert_allclose(cleaned, expected, atol=1e-3 * expected.std())
    assert loaded.net_.module_ is loaded.module_


def test_torchs_default_type_does_not_matter(pair):
    def run():
        denoiser = BandRouteDenoiser(n_passes=1, random_state=0).fit(pair[0], clean=pair[1])
        return denoiser.apply(pair[0]).get_data()

    expected = run()
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_allclose(run(), expected, atol=1e-3 * expected.std())
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("shape", [(40, 90), (90, 40)])
def test_muon_steps_as_torchs_does(shape):
    start, *gradients = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    settings = {"weight_decay": 0.05, "momentum": 0.9}
    optimisers = (
        Muon([ours], **settings),
        torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **settings),
    )
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.01
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


@pytest.fixture(scope="module")
def sources(tmp_path_factory, make_pair):
    folder = tmp_path_factory.mktemp("recordings")
    dirty, calm = make_pair(1, ch_names=list(DENSE), duration=20)
    files = {"mmidb/S001/S001R04": dirty, "eegmat/Subject00_1": calm, "sleep/night": calm}
    with mne.use_log_level("error"):
        for name, epochs in files.items():
            (folder / name).parent.mkdir(parents=True)
            raw = mne.io.RawArray(epochs.get_data()[0], epochs.info)
            raw.set_annotations(mne.Annotations(0, 20, "N2")).export(folder / f"{name}.edf")
        return load_sources(folder, {"mmidb": [1], "runs": [4], "eegmat": [0]})


@pytest.mark.parametrize("without", [None, *ABLATIONS])
def test_pretraining_writes_weights_that_load(sources, pair, tmp_path, without):
    write_weights(pretrain(sources, 2, 30, without=without), tmp_path / "weights")
    denoiser = BandRouteDenoiser.from_pretrained(tmp_path / "weights").fit(pair[0])
    config = denoiser.module_.config
    assert [part for part in ABLATIONS if not config[part]] == [without] * bool(without)
    assert np.isfinite(denoiser.transform(pair[0])).all()
