"""Covariance features under masks, and the prior that follows the scalp."""

from dataclasses import replace

import mne
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mne_route import CovarianceClassifier
from mne_route.features.averaging import ignore_common
from mne_route.features.covariances import Covariances
from mne_route.features.linalg import inverse_form
from mne_route.features.scalp import Scalp
from mne_route.gate import Header


def draw_covariances(count, size, n_samples, seed):
    signals = torch.randn(count, 1, size, n_samples, generator=torch.Generator().manual_seed(seed))
    return signals @ signals.mT / n_samples


def place(names, types="eeg"):
    return Scalp.from_header(Header.from_info(mne.create_info(names, 100.0, types)))


@given(st.integers(0, 1000), st.sampled_from([1, 30]), st.floats(0.05, 1))
def test_a_masked_inverse_is_that_of_the_sub_matrix(seed, batch, share):
    matrices = draw_covariances(batch + 1, 8, 40, seed).double()
    rng = np.random.default_rng(seed)
    kept = rng.random((batch, 8)).argsort(1) < np.ceil(8 * share * rng.random((batch, 1)))
    sides = matrices[-1]
    found = inverse_form(matrices[:-1], sides, torch.tensor(kept).double()[:, None])
    for result, matrix, rows in zip(found[:, 0], matrices[:-1, 0], kept, strict=True):
        expected = sides[0, rows].T @ matrix[rows][:, rows].inverse() @ sides[0, rows]
        torch.testing.assert_close(result, expected)


@pytest.mark.parametrize("n_gaps", [0, 3])
def test_the_mean_feature_stays_zero_when_most_channels_go(n_gaps):
    def offset(tilted):
        kind = Covariances(1, 24, contrast=1.5, tilted=tilted)
        recorded = (torch.arange(24) >= n_gaps).float().expand(100, -1)
        statistic = draw_covariances(100, 24, 40, 0) * recorded[0] * recorded[0, :, None]
        kind.recentre(statistic, recorded, torch.full((100,), 0.01), 0.0)
        mask = (torch.arange(24) >= 17).float().expand(200, -1)
        return abs(float(kind(draw_covariances(200, 24, 40, 1), mask).mean(0)[0].trace()))

    assert offset(True) < offset(False) / 4


def test_a_very_loud_trial_has_the_features_of_a_loud_one():
    kind, trial = Covariances(1, 16, contrast=1.5), draw_covariances(1, 16, 4, 0)
    torch.testing.assert_close(kind(1e14 * trial, None), kind(1e3 * trial, None), atol=1e-4, rtol=0)


def test_the_prior_is_local_smooth_and_weak_at_the_rim():
    scalp = place(["C3", "CCP3h", "C4", "T7", "spare"])
    assert scalp.blur[0, 1] > 0.05 > scalp.blur[0, 2]
    assert scalp.variance[0, 1] > 4 * scalp.variance[0, 2]
    assert scalp.variance[0, 0] > scalp.variance[4, 4] > scalp.variance[3, 3]
    assert scalp.blur[4].tolist() == [0, 0, 0, 0, 1]


def test_the_prior_is_a_covariance():
    matrices = draw_covariances(12, 8, 3, 0)[:, 0]
    kernel = place(["C3", "C1", "Cz", "spare"]).apply(matrices).flatten(1) @ matrices.flatten(1).T
    torch.testing.assert_close(kernel, kernel.T)
    assert torch.linalg.eigvalsh(kernel).min() > 0


def test_there_is_no_prior_without_places_on_the_scalp():
    assert place(["a", "b", "C3"]) is None
    assert place(["C3", "C4"], "ecog") is None
    header = Header.from_rate(2, 100.0)
    assert Scalp.from_header(replace(header, positions=((0.05, 0, 0.1), (0, 0, 0.12))))


def test_names_serve_as_well_as_a_montage(calibration, held_out, rebuild):
    placed, named = (CovarianceClassifier().fit(e) for e in (calibration, rebuild(calibration)))
    np.testing.assert_allclose(
        named.predict_proba(held_out), placed.predict_proba(held_out), atol=1e-3
    )


def test_the_average_may_be_taken_again_without_a_bad_channel(simulate):
    train, test = (simulate(n, effect=0.4, random_state=n).set_eeg_reference() for n in (60, 40))
    model = CovarianceClassifier().fit(train)
    test.info["bads"] = ["Cz"]
    again = test.copy().set_eeg_reference()
    assert abs(model.predict_proba(again) - model.predict_proba(test)).mean() < 0.06
    assert np.median(model.measure_distance(again)) < 1.2


def test_a_whitener_ignores_what_a_new_average_has_lost():
    mask = torch.tensor([[1.0, 1, 1, 0]]).expand(2, -1)
    whitener = draw_covariances(1, 4, 20, 0)[0] * mask[:, None]
    signals = torch.randn(4, 50, generator=torch.Generator().manual_seed(0))
    signals = torch.stack([signals, signals - signals[:3].mean(0)])
    untouched, blind = ignore_common(whitener, signals, mask)
    torch.testing.assert_close(untouched, whitener[0])
    torch.testing.assert_close(blind @ signals[1], blind @ signals[0])
    assert torch.linalg.matrix_rank(blind) == 2
