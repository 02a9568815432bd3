"""What the denoiser asks of a network, and an adapter for networks that know nothing of it."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .frames import N_BANDS, N_SLOW_BANDS, Frames
from .windows import plan_windows

ARTIFACTS = ("ocular", "muscular")


class Cleaner(nn.Module):
    """A network that cleans any length, at any scale. Subclasses give :meth:`route`.

    Parameters
    ----------
    sfreq : float
        The sampling rate in Hz.
    strength : float
        The share of the estimated artifact that is subtracted.
    artifacts : sequence of str
        ``"ocular"`` routes the bands below 13 Hz, and ``"muscular"`` those above.
    sites : nested list, shape (n_channels, 2, 3) | None
        The directions from the head's centre of each channel's electrode and reference, with zeros
        where unknown. Input with another number of channels counts as having no places.
    projectors : nested list, shape (n_vectors, n_channels) | None
        Spatial patterns that may have been projected out of the input, and must then stay out.

    Attributes
    ----------
    config : dict
        The arguments that rebuild the network.
    """

    routed: Tensor
    projectors: Tensor

    def __init__(
        self,
        sfreq: float,
        strength: float = 1.0,
        artifacts: Sequence[str] = ARTIFACTS,
        sites: list | None = None,
        projectors: list | None = None,
    ) -> None:
        super().__init__()
        self.config: dict[str, Any] = {
            "sfreq": float(sfreq),
            "strength": float(strength),
            "artifacts": list(artifacts),
            "sites": sites,
            "projectors": projectors,
        }
        self.frames = Frames(sfreq)
        kinds = [ARTIFACTS[band >= N_SLOW_BANDS] for band in range(N_BANDS)]
        routed = torch.tensor([float(strength) * (kind in artifacts) for kind in kinds])
        self.register_buffer("routed", routed, persistent=False)
        self.register_buffer("projectors", torch.tensor(projectors or []), persistent=False)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Clean pieces of any length from half a second.

        Parameters
        ----------
        x : Tensor, shape (batch, n_channels, n_times)
            In any unit, with any offset.
        mask : Tensor, shape (batch, n_channels)
            Non-zero for an observed channel. The others are not read, and come back as they were.

        Returns
        -------
        cleaned : Tensor, shape (batch, n_channels, n_times)
        """
        n_times = x.shape[-1]
        windows = plan_windows(n_times, self.config["sfreq"])
        pieces = torch.stack([x[..., window.span] for window in windows], 1)
        masks = torch.stack([mask] * len(windows), 1)
        removed, _ = self.route(pieces.flatten(0, 1), masks.flatten(0, 1))
        for window, piece in zip(windows, removed.view_as(pieces).unbind(1), strict=True):
            faded = piece * x.new_tensor(window.weights())
            x = x - pad(faded, (window.span.start, n_times - window.span.stop))
        return x

    def route(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Estimate the artifact in one window; the arguments are those of :meth:`forward`.

        Returns
        -------
        removed : Tensor, shape (batch, n_channels, n_times)
        gates : Tensor, shape (batch, n_channels, n_bands, n_frames)
            From 0, where the band is left exactly as it was, to 1.
        """
        raise NotImplementedError

    @staticmethod
    def _standardise(x: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """Take out the offsets and the missing channels; give the rest, at most 1, and its unit."""
        x = torch.where(observed, x, 0.0)
        x = x - x[..., :1]
        x = x - x.mean(-1, keepdim=True)
        unit = x.abs().amax((1, 2), keepdim=True).clamp_min(1e-30)
        return x / unit, unit

    def _keep_projections(self, x: Tensor, removed: Tensor, present: Tensor) -> Tensor:
        """Rid ``removed`` of the average and the projectors' patterns, if ``x`` lacks them."""
        wanted = [present]
        if self.projectors.shape[-1] == x.shape[1]:
            wanted += [vector[:, None] * present for vector in self.projectors]
        total = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).square()
        patterns: list[Tensor] = []
        for pattern in wanted:
            pattern = pattern * ((pattern.mT @ x).square().sum(2, keepdim=True) < 1e-4 * total)
            for earlier in patterns:
                pattern = pattern - earlier * (earlier.mT @ pattern)
            energy = pattern.square().sum(1, keepdim=True)
            patterns.append(pattern * (energy > 1e-6) * energy.clamp_min(1e-6).rsqrt())
            removed = torch.addcmul(removed, patterns[-1], patterns[-1].mT @ removed, value=-1)
        return removed


class AdaptedNet(Cleaner):
    """Run a copy of a plain network on channels that are scaled to unit variance.

    Parameters
    ----------
    network : torch.nn.Module
        Maps ``(batch, n_channels, n_times)`` to the cleaned samples.
    **settings
        Those of :class:`Cleaner`.
    """

    def __init__(self, network: nn.Module, **settings: Any) -> None:
        super().__init__(**settings)
        if not isinstance(network, nn.Module):
            raise TypeError(f"module must be an instance of torch.nn.Module, got {network!r}.")
        sfreq = self.config["sfreq"]
        if not math.isclose(own := getattr(network, "sfreq", sfreq), sfreq, rel_tol=0.01):
            raise ValueError(
                f"The module was built for {own:g} Hz, but the data are at {sfreq:g} Hz. Resample "
                f"them, or train a module with sfreq={sfreq:g}."
            )
        self.network = self.config["network"] = deepcopy(network)
        self.float()

    def route(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """See :meth:`Cleaner.route`. A gate here is the share of a band's amplitude that goes."""
        frames, observed = self.frames, (mask != 0)[..., None]
        x, unit = self._standardise(x, observed)
        scale = x.square().mean(-1, keepdim=True).clamp_min(1e-20).sqrt()
        removed = (x - self.network(x / scale) * scale) * observed
        held, taken = frames.split(x), frames.split(removed)
        slow_bands = frames.band_to_coefs[:N_SLOW_BANDS].sum(0)
        slow = frames.join(taken * slow_bands, x.shape[-1])
        removed = torch.addcmul(removed * self.routed[-1], slow, self.routed[0] - self.routed[-1])
        before, gone = (coefs.square() @ frames.band_to_coefs.T for coefs in (held, taken))
        gates = (gone / before.clamp_min(1e-30)).clamp_max(1).sqrt() * self.routed
        removed = self._keep_projections(x, removed, observed.to(x.dtype))
        return removed * unit, gates.permute(0, 2, 3, 1)
