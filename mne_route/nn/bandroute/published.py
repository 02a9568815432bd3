"""BandRouteNet as its paper lays it out: one channel, at full time resolution."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, pad

# Delta, theta, alpha, beta and gamma end here, in Hz, and a last band runs on to Nyquist.
_EDGES = (4, 8, 13, 30, 100)
_FILTER_SECONDS = 1


def _filter_bank(sfreq: float) -> Tensor:
    """Give zero-phase band-pass kernels, ``(n_bands, 1, n_taps)``, that sum to an impulse."""
    half = round(_FILTER_SECONDS * sfreq / 2)
    cutoffs = torch.tensor([0, *(2 * hz / sfreq for hz in _EDGES), 1]).clamp_max(1)[:, None]
    window = torch.hamming_window(2 * half + 1, periodic=False)
    low_passes = cutoffs * torch.sinc(cutoffs * torch.arange(-half, half + 1)) * window
    return low_passes.diff(dim=0)[:, None]


def _convolutions(n_in: int, width: int, n_out: int, kernel_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(n_in, width, kernel_size, padding="same"),
        nn.GELU(),
        nn.Conv1d(width, n_out, kernel_size, padding="same"),
    )


class PublishedBandRouteNet(nn.Module):
    """The paper's single-channel network, to train with ``BandRouteDenoiser(module=...)``.

    The paper leaves the sizes open. The defaults give about its 0.2 million parameters.

    Parameters
    ----------
    sfreq : float
        The sampling rate in Hz.
    width : int
        Features for each band and sample.
    kernel_size : int
        Of every convolution, in samples.
    n_heads : int
        Of the attention across the bands.

    References
    ----------
    Lam, "BandRouteNet: An Adaptive Band Routing Neural Network for EEG Artifact Removal",
    arXiv:2604.24428.
    """

    filters: Tensor

    def __init__(
        self, sfreq: float = 256, width: int = 64, kernel_size: int = 5, n_heads: int = 4
    ) -> None:
        super().__init__()
        self.sfreq = float(sfreq)
        sizes = {"width": width, "kernel_size": kernel_size, "n_heads": n_heads}
        self.config = {"sfreq": self.sfreq, **sizes}
        self.register_buffer("filters", _filter_bank(sfreq), persistent=False)

        self.stem = _convolutions(1, width, width, kernel_size)
        self.context = nn.GRU(width, width, batch_first=True, bidirectional=True)
        self.sizes = [width, width, 1, 1]
        self.condition = nn.Conv1d(2 * width, sum(self.sizes), 1)

        self.encode = _convolutions(1, width, width, kernel_size)
        self.band_embedding = nn.Parameter(0.02 * torch.randn(len(self.filters), width, 1))
        self.propose = _convolutions(width, width, width, kernel_size)
        self.router = _convolutions(width, width, width, 1)
        self.attention = nn.MultiheadAttention(width, n_heads, batch_first=True)
        self.decode = _convolutions(width, width, 1, kernel_size)

    def forward(self, x: Tensor) -> Tensor:
        """Clean each channel of ``(batch, n_channels, n_times)`` by itself."""
        y = x.reshape(-1, 1, x.shape[-1])
        half = self.filters.shape[-1] // 2
        bands = conv1d(pad(y, (half, half), mode="replicate"), self.filters)

        context = self.context(self.stem(y).mT)[0].mT
        scale, shift, coarse, coarse_gate = self.condition(context).split(self.sizes, 1)

        encoded = self.encode(bands.flatten(0, 1)[:, None]).unflatten(0, bands.shape[:2])
        u = (encoded + self.band_embedding) * (1 + scale.tanh()[:, None]) + shift[:, None]
        u = u.flatten(0, 1)
        z = torch.lerp(u, self.propose(u), self.router(u).sigmoid())

        moments = z.unflatten(0, bands.shape[:2]).permute(0, 3, 1, 2)
        tokens = moments.flatten(0, 1)
        tokens = tokens + self.attention(tokens, tokens, tokens, need_weights=False)[0]
        z = tokens.reshape(moments.shape).permute(0, 2, 3, 1).flatten(0, 1)
        fused = self.decode(z).reshape(bands.shape).sum(1, keepdim=True)
        return (fused + coarse_gate.sigmoid() * coarse).reshape(x.shape)
