import numpy as np
import pytest
import torch

from mne_route.denoising.weights import DEFAULT, read_weights
from mne_route.features.linalg import invert_by_products
from mne_route.nn.bandroute.frames import Frames
from mne_route.nn.bandroute.spatial import loaded_inverse


@pytest.mark.parametrize("sfreq", [100, 160, 250, 256, 2048])
def test_frames_reconstruct_what_they_cover(sfreq):
    times = torch.arange(2 * sfreq + 3) / sfreq
    x = (torch.sin(2 * np.pi * 31 * times) + times)[None, None]
    frames, inner = Frames(sfreq), (..., slice(sfreq // 2, -sfreq // 2))
    torch.testing.assert_close(
        frames.join(frames.split(x), len(times))[inner], x[inner], atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("n_channels", [1, 22, 256])
def test_products_invert_the_worst_loaded_matrix(n_channels, monkeypatch):
    matrix, loading = torch.ones(n_channels, n_channels).double(), torch.zeros(())
    exact = loaded_inverse(matrix, loading)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close(loaded_inverse(matrix, loading), exact, atol=1e-4, rtol=1e-4)


def test_single_precision_does_not_tip_the_inverses_steps_over():
    matrices = torch.eye(2) + torch.linspace(0, 0.9, 50_000)[:, None, None] * (1 - torch.eye(2))
    assert (invert_by_products(matrices, 1e-6) @ matrices - torch.eye(2)).abs().max() < 1e-3


def test_the_exported_path_agrees_with_the_fast_one(make_pair, monkeypatch):
    x = torch.tensor(make_pair(3, sfreq=256)[0].get_data()).float()
    mask = torch.arange(3 * 19).reshape(3, 19) % 4 > 0
    network = read_weights(DEFAULT)
    with torch.no_grad():
        fast = network(x, mask)
        monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
        monkeypatch.delattr(torch.linalg, "inv_ex")
        assert (network(x, mask) - fast).abs().max() < 1e-4 * x.abs().max()
    assert torch.equal(fast[~mask], x[~mask])
