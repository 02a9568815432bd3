"""Each mechanism of the decoding networks does what it is named for."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from mne_route.nn.convolutions import MatchedFilters, TemporalConvolution, find_coverage
from mne_route.nn.losses import DecodingLoss
from mne_route.nn.pooling import PowerCourse
from mne_route.training import TrialBatches, weigh_by_recency


@pytest.fixture
def spectra():
    return torch.randn(64, 4, 48, dtype=torch.cfloat, generator=torch.Generator().manual_seed(0))


def test_a_product_in_frequency_is_a_convolution_in_time():
    signal = torch.randn(100, generator=torch.Generator().manual_seed(0))
    layer = TemporalConvolution(torch.arange(51.0), (1,), lags=(0, 0.07), n_taps=8)
    filtered = torch.fft.irfft(layer(torch.fft.rfft(signal)[None]))[0].detach()
    assert_allclose(
        filtered[7:], np.convolve(signal, layer.kernels[0].detach(), "valid"), atol=1e-4
    )


def test_steady_power_discounts_gain_and_bounds_artifacts(spectra):
    def change(steady, gain):
        layer = PowerCourse(4, 6, steady, 0.0).eval()
        return (layer(gain * spectra, None) - layer(spectra, None)).abs().mean()

    assert change(True, 1.5) < 0.3 * change(False, 1.5)
    assert change(True, 1e6) < 0.1 * change(False, 1e6)


def test_a_source_counts_as_far_as_it_is_seen(spectra):
    filters = torch.tensor([[1.0, 0], [0, 3], [2, 2], [1, -1]])
    coverage = find_coverage(filters, torch.diag(torch.tensor([1.0, 0]))[None])
    assert_allclose(coverage.flatten(), [1, 0, 0.5, 0.5], atol=2e-3)
    layer = PowerCourse(4, 6, True, 0.0).eval()
    assert_allclose(
        layer(spectra * coverage.sqrt(), coverage), layer(spectra, None) * coverage, atol=1e-4
    )


def test_the_penalty_keeps_matched_filters_from_learning_noise(spectra):
    def fit_to_noise(weight):
        layer, labels = MatchedFilters(1, 4, 48, 6, 2), torch.arange(64) % 2
        optimizer = torch.optim.Adam(layer.parameters(), 0.02)
        for _ in range(40):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(layer(spectra[:, None])[:, 0], labels)
            (loss + weight * layer.penalty()).backward()
            optimizer.step()
        return loss.item()

    assert fit_to_noise(1) > 3 * fit_to_noise(0)


def test_every_branch_must_classify_by_itself():
    by_branch = torch.zeros(4, 3, 2, requires_grad=True)
    outputs = {"raw": torch.zeros(4, 1, 2), "by_branch": by_branch, "penalty": 0}
    DecodingLoss()((None, outputs), torch.zeros(4).long(), torch.ones(4)).backward()
    assert (by_branch.grad[..., 0] < 0).all()


def test_later_trials_count_more_within_each_group_and_class():
    labels, groups = np.tile([0, 0, 0, 1, 1, 1], 2), np.repeat([0, 1], 6)
    assert_allclose(weigh_by_recency(labels, groups), np.tile([3 / 7, 6 / 7, 12 / 7], 4), rtol=1e-6)


def test_batches_vary_gain_and_channels():
    ones, rows = torch.ones(1, 200, 8, 1, dtype=torch.cfloat), torch.arange(200)
    generator = torch.Generator().manual_seed(0)
    data = TrialBatches(
        ones, torch.ones(200, 8), rows, torch.ones(200), rows, generator, 0.5, False
    )
    ((inputs, labels),) = data.deal(200)
    assert sorted(labels.tolist()) == rows.tolist()
    assert 0.2 < inputs["x"].abs().log().std() < 0.4
    assert inputs["mask"][100:].all()
    assert set(inputs["mask"][:100].sum(1).tolist()) == set(range(1, 9))
