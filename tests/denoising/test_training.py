"""Weights: loading them, training on pairs, and pretraining."""

import pickle

import mne
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.base import clone

import mne_route
from mne_route import BandRouteDenoiser
from mne_route.denoising.pretraining.recipe import ABLATIONS, pretrain
from mne_route.denoising.pretraining.sources import RECORDED, TRAINING, load_sources
from mne_route.denoising.weights import DEFAULT, SHIPPED, read_weights, write_weights


@pytest.fixture(scope="module")
def pair(make_pair):
    return make_pair(12, ch_names=4, duration=2)


def test_shipped_weights_are_small():
    assert SHIPPED[DEFAULT].stat().st_size < 1e6
    assert sum(parameter.numel() for parameter in read_weights(DEFAULT).parameters()) <= 200_000


def test_no_scoring_subject_trains_the_weights():
    assert not {14, 16, 17} & set(TRAINING["mmidb"])
    assert max(TRAINING["eegmat"]) < 28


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


@pytest.fixture(scope="module")
def sources(tmp_path_factory, make_pair):
    folder = tmp_path_factory.mktemp("recordings")
    pair = make_pair(1, ch_names=RECORDED, duration=20)
    for epochs, name in zip(
        pair, ("mmidb/S001/S001R03.edf", "eegmat/Subject00_1.edf"), strict=True
    ):
        (folder / name).parent.mkdir(parents=True)
        with mne.use_log_level("error"):
            mne.io.RawArray(epochs.get_data()[0], epochs.info).export(folder / name)
    with mne.use_log_level("error"):
        return load_sources(folder, {"mmidb": [1], "eegmat": [0]})


@pytest.mark.parametrize("ablation", ABLATIONS)
def test_pretraining_writes_weights_that_load(sources, pair, tmp_path, ablation):
    write_weights(pretrain(sources, 2, ablation=ablation), tmp_path / "weights")
    denoiser = BandRouteDenoiser.from_pretrained(tmp_path / "weights").fit(pair[0])
    assert ABLATIONS[ablation][0].items() <= denoiser.module_.config.items()
    assert np.isfinite(denoiser.transform(pair[0])).all()
