from itertools import combinations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.metrics import silhouette_score
from sklearn.model_selection import GridSearchCV

from mne_route import DMBEDNClassifier
from mne_route.nn.dmbedn import BRANCHES

ABLATIONS = [
    *({"branches": names} for size in (1, 2) for names in combinations(BRANCHES, size)),
    *({"fusion": name} for name in ("global", "fixed", "mean", "concat")),
    *({"attention": name} for name in ("se", "cbam", "multi-head", "none")),
    {"n_windows": 1},
    {"learn_gabor": False},
    {"band_attention": False},
]


@pytest.fixture(scope="module")
def model(simulate):
    return DMBEDNClassifier(random_state=0).fit(simulate(40))


@pytest.mark.parametrize("ablation", ABLATIONS, ids=str)
def test_every_ablation_changes_the_model_and_still_decodes(model, calibration, held_out, ablation):
    ablated = DMBEDNClassifier(random_state=0, **ablation).fit(calibration)
    assert ablated.score(held_out) > 0.75
    assert not np.array_equal(ablated.predict_proba(held_out), model.predict_proba(held_out))


@pytest.mark.parametrize("ablation", ABLATIONS[3:], ids=str)
def test_an_ablation_changes_only_what_it_names(calibration, ablation):
    def start(**options):
        model = DMBEDNClassifier(linear=False, lr=0, n_passes=1, random_state=0, **options)
        return dict(model.fit(calibration[:10]).module_.network.named_parameters())

    whole, ablated = start(), start(**ablation)
    named = {"branches": "spatial preference fusion head", "fusion": "preference head"}
    named |= {"attention": "temporal.attention", "n_windows": "over_time"}
    words = named.get(next(iter(ablation)), "").split()
    for name in whole.keys() & ablated.keys():
        assert any(word in name for word in words) or torch.equal(whole[name], ablated[name]), name


def test_fusion_follows_the_trial_and_every_branch_learns(simulate):
    model = DMBEDNClassifier(linear=False, n_passes=30, random_state=0).fit(simulate(80))
    test = simulate(60, random_state=1)
    assert np.ptp(model.get_fusion_weights(test), axis=0).max() > 0.05
    network = model.module_.network
    vectors = []
    network.encoder.register_forward_hook(lambda _, __, outputs: vectors.append(outputs[2]))
    model.predict(test)
    by_branch = (torch.cat(vectors) @ network.head.detach().T).argmax(-1).numpy()
    assert (by_branch == test.events[:, 2:] - 1).mean(0).min() > 0.8


def test_the_manuals_large_setting_has_the_papers_size(simulate):
    epochs = simulate(8, ch_names=None, n_classes=4, duration=4.0)
    model = DMBEDNClassifier(linear=False, width=400, n_layers=4, n_sources=12, n_passes=1)
    network = model.fit(epochs).module_.network
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(2.55e6, rel=0.03)


def test_ablations_can_be_searched(calibration):
    grid = {"branches": [("rhythm",), BRANCHES], "fusion": ["mean", "dynamic"]}
    search = GridSearchCV(DMBEDNClassifier(n_passes=2), grid, cv=2, error_score="raise")
    assert search.fit(calibration, calibration.events[:, 2]).best_score_ > 0.8


def test_fusion_weights_follow_the_kind_of_fusion(model, calibration, held_out):
    def weights(fusion):
        return DMBEDNClassifier(fusion=fusion).fit(calibration).get_fusion_weights(held_out)

    dynamic, learned = model.get_fusion_weights(held_out), weights("global")
    assert_allclose(dynamic.sum(1), 1, atol=1e-6)
    assert np.ptp(dynamic, axis=0).min() > 0 == np.ptp(learned, axis=0).max()
    assert np.ptp(learned[0]) > 0
    assert_allclose(weights("mean"), 1 / 3, atol=1e-6)
    assert_allclose(weights("fixed")[0], [0.5, 0.25, 0.25], atol=1e-6)
    with pytest.raises(ValueError, match="concat"):
        weights("concat")


def test_gabor_filters_start_over_the_band_and_learn(calibration):
    fixed, learned = (
        DMBEDNClassifier(1, learn_gabor=learn, random_state=0).fit(calibration).get_gabor_filters()
        for learn in (False, True)
    )
    assert_allclose(fixed[0], 1 + 29 * (np.arange(8) + 0.5) / 8, rtol=1e-5)
    assert (np.array(fixed) != np.array(learned)).all()


def test_embeddings_separate_the_classes(model, held_out):
    assert silhouette_score(model.get_embeddings(held_out), held_out.events[:, 2]) > 0.3


@pytest.mark.parametrize(
    "wrong",
    [
        {"branches": ()},
        {"fusion": "x"},
        {"attention": "x"},
        {"n_windows": 0},
        {"fixed_weights": [1]},
    ],
)
def test_wrong_parameters_are_named(calibration, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        DMBEDNClassifier(**wrong).fit(calibration)
