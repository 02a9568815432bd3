import numpy as np
import pytest

from mne_route.denoising import denoising_scores, make_eegdenoisenet_splits, mix_at_level


@pytest.fixture
def pools():
    rng = np.random.default_rng(0)
    return rng.standard_normal((20, 64)), 7 * rng.standard_normal((30, 64))


def test_a_level_is_ten_log_of_an_amplitude_ratio(pools):
    clean, levels = pools[0], np.linspace(-7, 2, 20)
    added = mix_at_level(clean, pools[1][:20], levels) - clean
    ratio = np.linalg.norm(clean, axis=1) / np.linalg.norm(added, axis=1)
    np.testing.assert_allclose(10 * np.log10(ratio), levels, atol=1e-9)


def test_no_segment_is_in_two_parts(pools):
    parts = make_eegdenoisenet_splits(*pools, random_state=0)
    assert [len(noisy) for noisy, _ in parts] == [240, 30, 30]
    assert sum(len(np.unique(clean, axis=0)) for _, clean in parts) == 20
    assert len(np.unique(np.vstack([clean for _, clean in parts]), axis=0)) == 20
    used = [set(((noisy - clean) @ pools[1].T).argmax(1)) for noisy, clean in parts]
    assert sum(map(len, used)) == len(set.union(*used)) == 30


def test_scores_of_a_known_error(pools):
    clean = pools[0]
    scores = denoising_scores(1.1 * clean, clean, 2 * clean)
    expected = {"rrmse_temporal": 0.1, "rrmse_spectral": 0.21, "correlation": 1, "snr_gain": 20}
    assert scores == pytest.approx(expected)


def test_bad_pools_are_refused(pools):
    with pytest.raises(ValueError, match="shapes differ"):
        mix_at_level(*pools, 0)
    with pytest.raises(ValueError, match="all zeros"):
        mix_at_level(pools[0], 0 * pools[0], 0)
    with pytest.raises(ValueError, match="too few"):
        make_eegdenoisenet_splits(pools[0][:2], pools[1])
