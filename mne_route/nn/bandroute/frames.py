"""A short-time Fourier transform defined in seconds and hertz, so that it suits any rate."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .products import project

#: The routed bands, in Hz. A band holds the bins whose centres lie in ``[low, high)``.
BANDS = {
    "delta": (0.0, 4.0),
    "theta": (4.0, 8.0),
    "alpha": (8.0, 13.0),
    "beta": (13.0, 30.0),
    "gamma": (30.0, 45.0),
    "high": (45.0, math.inf),
}
N_BANDS = len(BANDS)
#: The first bands, up to 13 Hz, are the eyes'; the network reads and writes their waveforms.
N_SLOW_BANDS = 3

FRAMES_PER_SECOND = 6
_BIN_HZ = 2
_N_BINS = 64
# Bins are pooled into groups that share a gain. Mains at 50 and 60 Hz each get their own.
_GROUP_EDGES = (0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 13, 15, 17, 20, 23, 28, 33, 40, 48, 56, _N_BINS)
_BAND_EDGES = (*(math.ceil(low / _BIN_HZ) for low, _ in BANDS.values()), _N_BINS)

BAND_OF_GROUP = np.digitize(_GROUP_EDGES[:-1], _BAND_EDGES) - 1
N_GROUPS = len(BAND_OF_GROUP)
N_SLOW = 2 * _BAND_EDGES[N_SLOW_BANDS]
BAND_OF_SLOW = np.digitize(np.arange(N_SLOW) // 2, _BAND_EDGES) - 1


class Frames(nn.Module):
    """Half-second Hann frames, six a second, with 2 Hz bins up to 128 Hz.

    Coefficients are real, ``(batch, n_frames, n_channels, n_coefs)``, cosine and sine by turns.

    Parameters
    ----------
    sfreq : float
        The sampling rate in Hz.
    """

    analysis: Tensor
    synthesis: Tensor
    overlap: Tensor
    group_to_coefs: Tensor
    band_to_coefs: Tensor
    coefs_to_group: Tensor

    def __init__(self, sfreq: float) -> None:
        super().__init__()
        self.sfreq, self.hop = sfreq, round(sfreq / FRAMES_PER_SECOND)
        size = 3 * self.hop
        n_bins = min(_N_BINS, (size + 1) // 2)
        bins = np.arange(2 * n_bins) // 2
        position = (np.arange(size) + 0.5) / size - 0.5
        window = np.cos(np.pi * position) ** 2
        phase = 2 * np.pi * np.outer(position, bins) - np.pi / 2 * (np.arange(2 * n_bins) % 2)
        atoms = window[:, None] * np.cos(phase)
        groups = np.eye(N_GROUPS)[np.digitize(bins, _GROUP_EDGES) - 1]
        overlap_sum = 9 / 8  # of squared Hann windows a third apart
        constants = {
            "analysis": atoms / size,
            "synthesis": (atoms * np.where(bins == 0, 1, 2)).T / overlap_sum,
            "overlap": window**2 / overlap_sum,
            "group_to_coefs": groups.T,
            "band_to_coefs": (groups @ np.eye(N_BANDS)[BAND_OF_GROUP]).T,
            "coefs_to_group": groups / np.maximum(groups.sum(0), 1),
        }
        for name, value in constants.items():
            tensor = torch.tensor(value, dtype=torch.float32).contiguous()
            self.register_buffer(name, tensor, persistent=False)
        #: Whether the bins reach Nyquist.
        self.is_complete = 2 * n_bins > size
        self.band_sizes = [2 * (min(high, n_bins) - low) for low, high in pairwise(_BAND_EDGES)]

    def centres(self, n_times: int) -> np.ndarray:
        """Give the sample at the middle of each frame; the first and last lie outside the piece."""
        n_frames = math.ceil(n_times / self.hop) + 2
        return (np.arange(n_frames) - 0.5) * self.hop - 0.5 - (-n_times % self.hop)

    def split(self, x: Tensor) -> Tensor:
        """Transform ``(batch, n_channels, n_times)``, with the frames aligned to its end."""
        x = pad(x, (2 * self.hop, 2 * self.hop), mode="reflect")
        x = pad(x, (-x.shape[-1] % self.hop, 0), mode="replicate")
        blocks = x.unflatten(-1, (-1, self.hop)).transpose(1, 2)
        frames = torch.cat([blocks[:, :-2], blocks[:, 1:-1], blocks[:, 2:]], -1)
        return project(frames, self.analysis.T)

    def join(self, coefs: Tensor, n_times: int) -> Tensor:
        """Invert :meth:`split`, for the frequencies that it covers."""
        return self._overlap_add(coefs, self.synthesis, n_times)

    def envelope(self, gain: Tensor, n_times: int) -> Tensor:
        """Spread one gain a frame, ``(batch, n_frames, n_channels, 1)``, over the samples."""
        return self._overlap_add(gain, self.overlap[None], n_times)

    def power(self, coefs: Tensor) -> Tensor:
        """Give the mean power in each group of bins; groups past Nyquist hold zero."""
        return (coefs * coefs) @ self.coefs_to_group

    def mean_power(self, coefs: Tensor) -> Tensor:
        """Give :meth:`power` averaged over the frames, keeping their axis."""
        return (coefs * coefs).mean(1, keepdim=True) @ self.coefs_to_group

    def _overlap_add(self, coefs: Tensor, atoms: Tensor, n_times: int) -> Tensor:
        start, middle, end = project(coefs, atoms.T).split(self.hop, -1)
        blocks = start[:, 2:] + middle[:, 1:-1] + end[:, :-2]
        return blocks.transpose(1, 2).flatten(2)[..., -n_times:]
