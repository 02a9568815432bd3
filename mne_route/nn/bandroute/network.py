"""The network, from samples in any unit to cleaned samples."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .cleaner import ARTIFACTS, Cleaner
from .eyes import EyeFinder
from .fields import N_FIELDS, N_SITE_FEATURES, describe_sites
from .frames import BAND_OF_GROUP, BAND_OF_SLOW, N_BANDS, N_GROUPS, N_SLOW
from .layers import POWER_FLOOR, BandLinear, BandPath, ContextBlock, channel_mean, log_power
from .nuisances import without_nuisances
from .products import Dense, project
from .safeguard import credibility, guard
from .spatial import SpatialFilter

# Each channel's scale is its amplitude in these groups of bins, 2-30 Hz: clear of drift and mains.
_SCALE_GROUPS = slice(1, 11)
# An artifact can cancel some brain signal by chance, so a band's power may grow by this share.
_MAX_GROWTH = 0.25
_FAULTY_LOG_SIZE = math.log(50)
# The coefficients whose gain is carried on to the frequencies above the last bin.
_TOP = (..., slice(-16, None))


def _typical(log_scale: Tensor, present: Tensor) -> Tensor:
    """Average the channels' log scales, passing over those that few others resemble."""
    gaps = log_scale - log_scale.transpose(2, 3)
    company = ((-gaps.square() / 2).exp() * present.transpose(2, 3)).sum(-1, keepdim=True)
    return channel_mean(log_scale, present * company**4)


def _waveform(coefs: Tensor) -> Tensor:
    """Take the slow coefficients, softly limited so that drift cannot swamp the network."""
    slow = coefs[..., :N_SLOW].contiguous()
    return slow * (slow * slow).div_(36).add_(4).rsqrt_()


def _add_slow(coefs: Tensor, slow: Tensor) -> Tensor:
    coefs[..., :N_SLOW] += slow
    return coefs


def _firm_gate(logits: Tensor) -> Tensor:
    """Squash to 0..1, reaching exactly 0, with a sigmoid's gradient so that no gate dies."""
    soft = logits.sigmoid()
    firm = (1.2 * soft - 0.1).clamp(0, 1)
    return soft + (firm - soft).detach() if soft.requires_grad else firm


class BandRouteNet(Cleaner):
    """Remove eye and muscle activity from EEG with any channels, in any unit.

    Parameters
    ----------
    sfreq, strength, artifacts, sites, projectors
        See :class:`Cleaner`. The weights depend on none of these.
    width, cap_width, band_width, eye_width : int
        Features for each channel in the conditioner, for the cap as a whole, for each band, and
        for finding the eyes. With ``eye_width=0`` the network is blind to places, as
        ``"bandroute-v1"`` is.
    n_blocks : int
        The conditioner's depth.
    router, conditioner, attention, spatial : bool
        Set one to False to leave that part out.
    safeguard : bool
        Whether, outside training, fixed rules drop corrections that are slight or that the eyes
        cannot have caused. They need ``eye_width``.
    """

    #: Training sets this at first: behind a gate that has shut, the estimate learns nothing.
    held_open = False
    site_features: Tensor

    def __init__(
        self,
        sfreq: float,
        strength: float = 1.0,
        artifacts: Sequence[str] = ARTIFACTS,
        sites: list | None = None,
        projectors: list | None = None,
        width: int = 32,
        cap_width: int = 48,
        band_width: int = 8,
        eye_width: int = 0,
        n_blocks: int = 3,
        router: bool = True,
        conditioner: bool = True,
        attention: bool = True,
        spatial: bool = True,
        safeguard: bool = True,
    ) -> None:
        super().__init__(sfreq, strength, artifacts, sites, projectors)
        self.config |= {
            "width": width,
            "cap_width": cap_width,
            "band_width": band_width,
            "eye_width": eye_width,
            "n_blocks": n_blocks,
            "router": router,
            "conditioner": conditioner,
            "attention": attention,
            "spatial": spatial,
            "safeguard": safeguard,
        }
        features = describe_sites(torch.tensor(sites or []).view(1, -1, 2, 3))
        self.register_buffer("site_features", features, persistent=False)

        group, slow, band = BAND_OF_GROUP, BAND_OF_SLOW, np.arange(N_BANDS)
        seen = np.concatenate([group, slow])
        filtered = np.concatenate([group, group, slow, slow, slow])
        token = band.repeat(band_width)
        decoded = [group, group, group, group, slow, slow, band]
        self.decoded_sizes = [len(part) for part in decoded]

        self.embed = Dense(len(seen) + 3, width)
        self.blocks = nn.ModuleList(
            ContextBlock(width, cap_width, 2**depth) for depth in range(n_blocks)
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
        if eye_width:
            self.embed_site = nn.Sequential(
                nn.Linear(N_SITE_FEATURES, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2 * width)
            )
            self.eyes = EyeFinder(width, eye_width)
            self.advice_sizes = [width, width, N_GROUPS + N_SLOW, width]
            self.advice = nn.Linear(eye_width, sum(self.advice_sizes))
            self.embed_ocular = Dense(N_SLOW, width)
            self.ocular_weight = nn.Linear(width, 1)
        with torch.no_grad():
            self.decode.weight.mul_(0.1)
            self.decode.bias.zero_()[-N_BANDS:] = 0.5
        self.float()

    def route(self, x: Tensor, mask: Tensor, sites: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """See :meth:`Cleaner.route`; ``sites``, ``(batch, n_channels, 2, 3)``, vary by piece."""
        observed = (mask != 0)[..., None]
        x, unit = self._standardise(x, observed)
        present = observed.to(x.dtype)
        places = self.site_features if sites is None else describe_sites(sites)
        if places.shape[1] != x.shape[1]:
            places = x.new_zeros(1, x.shape[1], N_SITE_FEATURES)
        if self.training or torch.compiler.is_exporting() or observed.all():
            removed, gates = self._remove(x, present[:, None], places)
        else:
            # Missing channels would cost as much time as the others.
            rows = mask.ne(0).byte().topk(max(1, int(observed.sum(1).max()))).indices.sort().values
            at = torch.arange(len(x), device=x.device)[:, None], rows
            parts = self._remove(x[at], present[at][:, None], places.expand(len(x), -1, -1)[at])
            removed, gates = (
                part.new_zeros(*x.shape[:2], *part.shape[2:]).index_put_(at, part) for part in parts
            )
        return self._keep_projections(x, removed, present) * unit, gates

    def _remove(self, x: Tensor, present: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Do :meth:`route` on standardised samples."""
        frames, n_times = self.frames, x.shape[-1]
        if self.config["eye_width"]:
            x = without_nuisances(x, present, frames.sfreq)
        coefs = frames.split(x)
        power = frames.power(coefs)
        variance = power.mean(1, keepdim=True)[..., _SCALE_GROUPS].mean(-1, keepdim=True)
        variance = variance.clamp_min(1e-16)
        scale = variance.sqrt()
        artifact, gates = self._estimate(
            coefs / scale, power / variance, scale.log(), present, places
        )
        gates = gates * (present * self.routed)
        artifact = artifact * (gates * scale @ frames.band_to_coefs)
        if frames.is_complete:
            removed = frames.join(artifact, n_times)
        else:
            shared = (artifact[_TOP] * coefs[_TOP]).sum(-1, keepdim=True)
            held = coefs[_TOP].square().sum(-1, keepdim=True) + POWER_FLOOR * variance
            top_gain = (shared / held).clamp(0, 1)
            removed = frames.join(torch.addcmul(artifact, top_gain, coefs, value=-1), n_times)
            removed = torch.addcmul(removed, x, frames.envelope(top_gain, n_times))
        return removed, gates.clamp_max(1).permute(0, 2, 3, 1)

    def _estimate(
        self, coefs: Tensor, power: Tensor, log_scale: Tensor, present: Tensor, places: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Give the artifact's coefficients, before gating, and the gates."""
        frames, config = self.frames, self.config
        seen = torch.cat([log_power(power), _waveform(coefs)], -1)
        # What the network draws is bounded by what the bin holds, so an empty bin stays empty.
        held = power.mean(1, keepdim=True)[..., : N_SLOW // 2].repeat_interleave(2, -1)
        reach = 2 * (held / (held + 0.25)).sqrt() * present
        log_size = log_scale - (_typical if config["eye_width"] else channel_mean)(
            log_scale, present
        )
        if config["eye_width"] and not self.training:
            # Such a channel has the wrong gain, so neither its size nor its place says anything.
            is_sound = log_size.abs() < _FAULTY_LOG_SIZE
            log_size, places = log_size * is_sound, places * is_sound[:, 0]
        context = self.embed(torch.cat([seen, self._describe(log_size, present, seen)], -1))
        ocular: Tensor | float = 0.0
        if not config["conditioner"]:
            context = later = torch.zeros_like(context)
            first = self.coarse(context)
        elif config["eye_width"]:
            site, sensitivity = self.embed_site(places)[:, None].chunk(2, -1)
            context = self.blocks[0](context + site, present)
            fields = places[..., :N_FIELDS].expand(coefs.shape[0], -1, -1)
            slow = coefs[..., :N_SLOW].contiguous()
            size = log_size.exp()
            ocular, summary, weight = self.eyes(slow, size, fields, seen, context, present)
            shift, gain, hint, afterthought = self.advice(summary).split(self.advice_sizes, -1)
            context = context + self.embed_ocular(_waveform(ocular)) + shift
            context = torch.addcmul(context, gain, sensitivity)
            for block in self.blocks[1:]:
                context = block(context, present)
            ocular = ocular * (self.ocular_weight(context).sigmoid() * 2 * present)
            first, later = self.coarse(context) + hint, context + afterthought
        else:
            for block in self.blocks:
                context = block(context, present)
            first, later = self.coarse(context), context
        share, drawn = first.split([N_GROUPS, N_SLOW], -1)
        share, drawn = share.sigmoid(), drawn * reach + ocular
        coarse = _add_slow(coefs * (share @ frames.group_to_coefs), drawn)

        if config["spatial"]:
            refitted, once, twice = self.spatial(coefs, coarse, context, present, frames)
        else:
            refitted, once, twice = coarse[..., :N_SLOW], coarse, coarse
        powers = [log_power(frames.power(part)) for part in (once, coefs - once)]
        filtered = torch.cat([*powers, *map(_waveform, (coarse, refitted, once))], -1)

        tokens = self.encode(torch.cat([seen, filtered], -1))
        if config["conditioner"]:
            context = self.review(later + self.embed_filtered(filtered), present)
            gain, shift = self.film(context).chunk(2, -1)
            # This is 1 + tanh(gain), at a third of the cost.
            tokens = torch.addcmul(shift, tokens, (2 * gain).sigmoid_(), value=2)
        decoded = self.decode(self.band_path(tokens, present))
        plain, own, once_weight, twice_weight, refitted_weight, redrawn, logits = decoded.split(
            self.decoded_sizes, -1
        )
        spread, own = frames.group_to_coefs, own + 0.5
        artifact = coefs * (torch.addcmul(plain, own, share) @ spread)
        artifact.addcmul_(once, (once_weight + 0.5) @ spread).addcmul_(twice, twice_weight @ spread)
        drawn = redrawn * reach + drawn * (own @ spread[:, :N_SLOW])
        artifact = _add_slow(artifact, refitted_weight * refitted + drawn)
        logits = 3 * logits
        is_routed = config["router"] and not self.held_open
        gates = _firm_gate(logits) if is_routed else torch.ones_like(logits)
        if self.training:
            return artifact, gates
        power = project(artifact * artifact, frames.band_to_coefs)
        if config["safeguard"] and config["eye_width"] and config["conditioner"]:
            gates = gates * present
            taken = artifact[..., :N_SLOW] * (gates @ frames.band_to_coefs[:, :N_SLOW])
            gates = guard(gates, power, credibility(slow * size, taken * size, places, weight))
        return artifact, gates * self._restraint(coefs, artifact, power, gates)

    def _restraint(self, coefs: Tensor, artifact: Tensor, power: Tensor, gates: Tensor) -> Tensor:
        """Give the factor on each channel's and band's gates that keeps its power from growing.

        On input unlike any in training, such as a huge step, the network may add more than it
        takes. Training does without this, so that such errors are seen and charged.
        """
        by_band = self.frames.band_to_coefs
        held = (coefs * coefs).sum(1, keepdim=True) @ by_band.T
        taken = (project(artifact * coefs, by_band) * gates).sum(1, keepdim=True)
        size = (power * gates * gates).sum(1, keepdim=True)
        return ((2 * taken + _MAX_GROWTH * held) / size.clamp_min(1e-12)).clamp(0, 1)

    @staticmethod
    def _describe(log_size: Tensor, present: Tensor, like: Tensor) -> Tensor:
        """Give each channel's size among the others, and how many channels and frames there are."""
        size = log_size.clamp(-3, 3)
        n_channels = present.sum(2, keepdim=True).clamp(1, 64).log().expand_as(size) / 2 - 1
        n_frames = torch.full_like(size, math.log(like.shape[1] / 20))
        return torch.cat([2 * size, n_channels, n_frames], -1).expand(-1, like.shape[1], -1, -1)
