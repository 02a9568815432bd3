"""The network, from samples in any unit to cleaned samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .frames import BAND_OF_GROUP, BAND_OF_SLOW, N_BANDS, N_GROUPS, N_SLOW, N_SLOW_BANDS, Frames
from .layers import BandLinear, BandPath, ContextBlock, channel_mean
from .products import Dense
from .spatial import SpatialFilter
from .windows import plan_windows

# Each channel's scale is its amplitude in these groups of bins, 2-30 Hz: clear of drift and mains.
_SCALE_GROUPS = slice(1, 11)
_POWER_FLOOR = 1e-5
# An artifact can cancel some brain signal by chance, so a band's power may grow by this share.
_MAX_GROWTH = 0.25
# The coefficients whose gain is carried on to the frequencies above the last bin.
_TOP = (..., slice(-16, None))


def _log_power(power: Tensor) -> Tensor:
    return (power + _POWER_FLOOR).log() / 3 + 1


def _waveform(coefs: Tensor) -> Tensor:
    """Take the slow coefficients, softly limited so that drift cannot swamp the network."""
    slow = coefs[..., :N_SLOW].contiguous()
    return slow * (4 + slow * slow / 36).rsqrt()


def _add_slow(coefs: Tensor, slow: Tensor) -> Tensor:
    coefs[..., :N_SLOW] += slow
    return coefs


def _firm_gate(logits: Tensor) -> Tensor:
    """Squash to 0..1, reaching exactly 0, with a sigmoid's gradient so that no gate dies."""
    soft = logits.sigmoid()
    firm = (1.2 * soft - 0.1).clamp(0, 1)
    return soft + (firm - soft).detach() if soft.requires_grad else firm


class BandRouteNet(nn.Module):
    """Remove eye and muscle activity from EEG with any channels, in any unit.

    The weights do not depend on ``sfreq``, ``strength`` or ``artifacts``.

    Parameters
    ----------
    sfreq : float
        The sampling rate in Hz.
    strength : float
        The share of the estimated artifact that is subtracted.
    artifacts : sequence of str
        ``"ocular"`` routes the bands below 13 Hz, and ``"muscular"`` those above.
    width, cap_width, band_width : int
        Features for each channel in the conditioner, for the cap as a whole, and for each band.
    router, conditioner, attention, spatial : bool
        Set one to False to leave that part out.

    Attributes
    ----------
    config : dict
        The arguments above.
    """

    routed: Tensor

    def __init__(
        self,
        sfreq: float,
        strength: float = 1.0,
        artifacts: Sequence[str] = ("ocular", "muscular"),
        width: int = 48,
        cap_width: int = 88,
        band_width: int = 8,
        router: bool = True,
        conditioner: bool = True,
        attention: bool = True,
        spatial: bool = True,
    ) -> None:
        super().__init__()
        self.config: dict[str, Any] = {
            "sfreq": float(sfreq),
            "strength": float(strength),
            "artifacts": list(artifacts),
            "width": width,
            "cap_width": cap_width,
            "band_width": band_width,
            "router": router,
            "conditioner": conditioner,
            "attention": attention,
            "spatial": spatial,
        }
        self.frames = Frames(sfreq)
        kinds = ["ocular" if band < N_SLOW_BANDS else "muscular" for band in range(N_BANDS)]
        routed = torch.tensor([float(strength) * (kind in artifacts) for kind in kinds])
        self.register_buffer("routed", routed, persistent=False)

        group, slow, band = BAND_OF_GROUP, BAND_OF_SLOW, np.arange(N_BANDS)
        seen = np.concatenate([group, slow])
        filtered = np.concatenate([group, group, slow, slow, slow])
        token = band.repeat(band_width)
        decoded = [group, group, group, group, slow, slow, band]
        self.decoded_sizes = [len(part) for part in decoded]

        self.embed = Dense(len(seen) + 3, width)
        self.blocks = nn.ModuleList(
            ContextBlock(width, cap_width, dilation) for dilation in (1, 2, 4)
        )
        self.coarse = Dense(width, N_GROUPS + N_SLOW)
        self.spatial = SpatialFilter(width)
        self.embed_filtered = Dense(len(filtered), width)
        self.review = ContextBlock(width, cap_width, 2)
        self.film = Dense(width, 2 * len(token))
        # The encoder's bias is each band's learned embedding.
        self.encode = BandLinear(np.concatenate([seen, filtered]), token)
        self.band_path = BandPath(band_width, router, attention)
        self.decode = BandLinear(token, np.concatenate(decoded))
        with torch.no_grad():
            self.decode.weight.mul_(0.1)
            self.decode.bias.zero_()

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
        frames, n_times = self.frames, x.shape[-1]
        observed = (mask != 0)[..., None]
        present = observed[:, None].to(x.dtype)
        with torch.autocast(x.device.type, enabled=False):
            x = torch.where(observed, x, 0.0)
            x = x - x[..., :1]
            x = x - x.mean(-1, keepdim=True)
            unit = x.abs().amax((1, 2), keepdim=True).clamp_min(1e-30)
            x = x / unit
            coefs = frames.split(x)
            power = frames.power(coefs)
            variance = (
                power.mean(1, keepdim=True)[..., _SCALE_GROUPS]
                .mean(-1, keepdim=True)
                .clamp_min(1e-16)
            )
            scale = variance.sqrt()
        scaled = coefs / scale
        artifact, gates = self._estimate(scaled, power / variance, scale.log(), present)
        with torch.autocast(x.device.type, enabled=False):
            if not self.training:
                gates = gates * self._restraint(scaled, artifact, gates)
            gates = gates * (present * self.routed)
            artifact = artifact * (gates * scale @ frames.band_to_coefs)
            shared = (artifact[_TOP] * coefs[_TOP]).sum(-1, keepdim=True)
            top_gain = (
                shared / (coefs[_TOP].square().sum(-1, keepdim=True) + _POWER_FLOOR * variance)
            ).clamp(0, 1)
            removed = frames.join(torch.addcmul(artifact, top_gain, coefs, value=-1), n_times)
            removed = torch.addcmul(removed, x, frames.envelope(top_gain, n_times))
            removed = self._keep_average_reference(x, removed, present[:, 0])
        return removed * unit, gates.permute(0, 2, 3, 1)

    def _estimate(
        self, coefs: Tensor, power: Tensor, log_scale: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Give the artifact's coefficients, before gating, and the gates."""
        frames, config = self.frames, self.config
        seen = torch.cat([_log_power(power), _waveform(coefs)], -1)
        # What the network draws is bounded by what the bin holds, so an empty bin stays empty.
        held = power.mean(1, keepdim=True)[..., : N_SLOW // 2].repeat_interleave(2, -1)
        reach = 2 * (held / (held + 0.25)).sqrt()

        context = self.embed(torch.cat([seen, self._describe(log_scale, present, seen)], -1))
        if config["conditioner"]:
            for block in self.blocks:
                context = block(context, present)
        else:
            context = torch.zeros_like(context)
        share, drawn = self.coarse(context).split([N_GROUPS, N_SLOW], -1)
        share, reach = share.sigmoid(), reach * present
        coarse = _add_slow(coefs * (share @ frames.group_to_coefs), drawn * reach)

        if config["spatial"]:
            refitted, once, twice = self.spatial(coefs, coarse, context, present, frames)
        else:
            refitted, once, twice = coarse[..., :N_SLOW], coarse, coarse
        powers = [_log_power(frames.power(part)) for part in (once, coefs - once)]
        filtered = torch.cat([*powers, *map(_waveform, (coarse, refitted, once))], -1)

        tokens = self.encode(torch.cat([seen, filtered], -1))
        if config["conditioner"]:
            context = self.review(context + self.embed_filtered(filtered), present)
            gain, shift = self.film(context).chunk(2, -1)
            tokens = torch.addcmul(shift + tokens, tokens, gain.contiguous().tanh())
        decoded = self.decode(self.band_path(tokens, present))
        plain, own, once_weight, twice_weight, refitted_weight, redrawn, logits = decoded.split(
            self.decoded_sizes, -1
        )
        spread, own = frames.group_to_coefs, own + 0.5
        artifact = coefs * (torch.addcmul(plain, own, share) @ spread)
        artifact.addcmul_(once, (once_weight + 0.5) @ spread).addcmul_(twice, twice_weight @ spread)
        drawn = redrawn + drawn * (own @ spread[:, :N_SLOW])
        artifact = _add_slow(artifact, refitted_weight * refitted + drawn * reach)
        logits = 3 * logits.float()
        return artifact, _firm_gate(logits) if config["router"] else torch.ones_like(logits)

    def _restraint(self, coefs: Tensor, artifact: Tensor, gates: Tensor) -> Tensor:
        """Give the factor on each channel's and band's gates that keeps its power from growing.

        On input unlike any in training, such as a huge step, the network may add more than it
        takes. Training does without this, so that such errors are seen and charged.
        """
        by_band = self.frames.band_to_coefs.T
        held = (coefs * coefs).sum(1, keepdim=True) @ by_band
        taken = ((artifact * coefs) @ by_band * gates).sum(1, keepdim=True)
        size = ((artifact * artifact) @ by_band * gates * gates).sum(1, keepdim=True)
        return ((2 * taken + _MAX_GROWTH * held) / size.clamp_min(1e-12)).clamp(0, 1)

    @staticmethod
    def _describe(log_scale: Tensor, present: Tensor, like: Tensor) -> Tensor:
        """Give each channel's size among the others, and how many channels and frames there are."""
        size = (log_scale - channel_mean(log_scale, present)).clamp(-3, 3)
        n_channels = present.sum(2, keepdim=True).clamp(1, 64).log().expand_as(size) / 2 - 1
        n_frames = torch.full_like(size, float(np.log(like.shape[1] / 20)))
        return torch.cat([2 * size, n_channels, n_frames], -1).expand(-1, like.shape[1], -1, -1)

    @staticmethod
    def _keep_average_reference(x: Tensor, removed: Tensor, present: Tensor) -> Tensor:
        """Make what is removed sum to zero over the channels, if the input does."""
        common = x.sum(1, keepdim=True).square().sum(2, keepdim=True)
        is_referenced = common < 1e-4 * x.square().sum((1, 2), keepdim=True)
        share = present * is_referenced / present.sum(1, keepdim=True).clamp_min(1)
        return removed - share * removed.sum(1, keepdim=True)
