"""TriRouter: three specialist networks, mixed by how many channels are missing."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..features.spectrum import BandSpectrum, synthesise
from .backbone import ShallowBackbone
from .dmbedn import DMBEDNBackbone
from .inputs import Inputs
from .rates import RateTable

PATHS = ("discriminative", "mask_robust", "compensation")


class Compensator(nn.Module):
    """An MLP that is given the mask, and fills in what the missing electrodes would have added.

    It corrects the backbone's features, and estimates the missing channels' log band power,
    starting from a mean over like channels.

    Parameters
    ----------
    n_channels, n_rhythms, n_features, n_hidden : int
    """

    def __init__(self, n_channels: int, n_rhythms: int, n_features: int, n_hidden: int) -> None:
        super().__init__()
        n_inputs = n_channels * (n_rhythms + 1) + n_features
        self.sizes = [n_channels * n_rhythms, n_features]
        self.affinity = nn.Parameter(torch.zeros(n_channels, n_channels))
        self.hidden = nn.Parameter(torch.randn(n_inputs, n_hidden) / n_inputs**0.5)
        self.output = nn.Parameter(torch.zeros(n_hidden, sum(self.sizes)))

    def forward(self, features: Tensor, power: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Complete ``(batch, n_features)`` and ``(batch, n_channels, n_rhythms)``."""
        known = torch.cat([power, mask[..., None]], -1)
        sums = self.affinity.softmax(-1) @ known
        hidden = nn.functional.silu(torch.cat([known.flatten(1), features], 1) @ self.hidden)
        for_power, for_features = (hidden @ self.output).split(self.sizes, 1)
        estimate = sums[..., :-1] / sums[..., -1:] + for_power.view_as(power)
        missing = 1 - mask[..., None]
        return features + missing.mean(1) * for_features, power + missing * estimate

    def start_from(self, power: Tensor) -> None:
        """Let channels whose ``(n_epochs, n_channels, n_rhythms)`` power moves together be like."""
        course = nn.functional.normalize(power.transpose(0, 1).flatten(1), dim=1)
        self.affinity.copy_(10 * course @ course.T)


class CopiedBackbones(nn.Module):
    """A copy for each path of a module that maps ``(batch, n_channels, n_times)`` to features."""

    def __init__(
        self, backbone: nn.Module, spectrum: BandSpectrum, n_channels: int, n_paths: int
    ) -> None:
        super().__init__()
        self.copies = nn.ModuleList(deepcopy(backbone).cpu().float() for _ in range(n_paths))
        self.axis = spectrum.bins.start, len(spectrum.freqs), spectrum.n_times
        shape = (2, n_channels, spectrum.n_times)
        try:
            probe = deepcopy(self.copies[0]).eval()
            self.n_outputs = probe(torch.randn(shape)).flatten(1).shape[1]
        except RuntimeError as error:
            raise ValueError(f"backbone cannot take input of shape {shape}: {error}") from error

    def forward(self, spectra: list[Tensor]) -> Tensor:
        """Map each path's complex spectra to ``(batch, n_paths, n_outputs)``."""
        pairs = zip(self.copies, spectra, strict=True)
        return torch.stack([net(synthesise(x, *self.axis)).flatten(1) for net, x in pairs], 1)


class TriRouterNet(nn.Module):
    """A backbone and a classifier for each path, the compensator, and the router.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels, n_classes : int
    rhythms : dict
        Name and edges of the bands whose power is completed.
    paths : sequence of str
        A subset of ``PATHS``, in that order.
    anchors : sequence of float
        The missing rates at which the router is calibrated.
    shallow, dmbedn : dict | None
    backbone : torch.nn.Module | None
        One of these gives the backbone: the sizes of :class:`ShallowBackbone`, the options of
        :class:`DMBEDNBackbone`, or a module that takes samples.
    n_hidden : int
        The compensator's width.

    Attributes
    ----------
    router, confidence : RateTable
        Each path's weight, and the factor on its scores.
    """

    told: Tensor

    def __init__(
        self,
        spectrum: BandSpectrum,
        n_channels: int,
        n_classes: int,
        *,
        rhythms: dict[str, Any],
        paths: Sequence[str],
        anchors: Sequence[float],
        shallow: dict[str, Any] | None = None,
        dmbedn: dict[str, Any] | None = None,
        backbone: nn.Module | None = None,
        n_hidden: int = 32,
    ) -> None:
        super().__init__()
        self.paths, n_paths = list(paths), len(paths)
        self.backbones: ShallowBackbone | CopiedBackbones | None = None
        if dmbedn is not None:
            backbone = DMBEDNBackbone(spectrum, n_channels, n_classes, rhythms, dmbedn)
        if backbone is not None:
            self.backbones = CopiedBackbones(backbone, spectrum, n_channels, n_paths)
        elif shallow is not None:
            shape = (spectrum.freqs, n_channels, n_paths, n_classes)
            self.backbones = ShallowBackbone(*shape, **shallow)
        n_features = self.backbones.n_outputs if self.backbones else 0
        head = torch.zeros(n_paths, n_classes, n_features)
        if shallow is not None:
            # The matched filters start at zero, and could not learn through zero weights.
            head[..., -n_classes:] = torch.eye(n_classes)
        self.head = nn.Parameter(head)
        self.compensator = None
        if "compensation" in paths:
            self.compensator = Compensator(n_channels, len(rhythms), n_features, n_hidden)
            self.power_head = nn.Parameter(torch.zeros(n_channels * len(rhythms), n_classes))
        self.router, self.confidence = RateTable(anchors, n_paths), RateTable(anchors, n_paths)
        told = torch.tensor([path != "discriminative" for path in paths]).float()
        self.register_buffer("told", told[:, None, None], persistent=False)
        self.router.values /= n_paths

    def forward(self, given: Inputs, complete: Inputs | None = None) -> dict[str, Tensor]:
        """Score trials. In training, the discriminative path reads their ``complete`` form.

        Returns
        -------
        outputs : dict
            ``"raw"`` and calibrated ``"scores"``, shape (batch, n_paths, n_classes); the router's
            ``"shares"``, shape (batch or 1, n_paths); and ``"power"``, if a path completes it.
        """
        features = self._extract(given, complete)
        scores = (features[:, :, None] * self.head).sum(-1)
        outputs = {"shares": self.router(given.mask)}
        if self.compensator is not None:
            filled, power = features[:, -1], given.power
            assert power is not None
            if given.mask is not None:
                filled, power = self.compensator(filled, power, given.mask)
            from_power = power.flatten(1) @ self.power_head * (0.5 / len(self.power_head) ** 0.5)
            last = filled @ self.head[-1].T + from_power
            scores, outputs["power"] = torch.cat([scores[:, :-1], last[:, None]], 1), power
        return outputs | {"raw": scores, "scores": scores * self.confidence(given.mask)[..., None]}

    def _extract(self, given: Inputs, complete: Inputs | None) -> Tensor:
        """Give each path's features, shape (batch, n_paths, n_features)."""
        inputs = [complete or given if path == PATHS[0] else given for path in self.paths]
        if isinstance(self.backbones, ShallowBackbone):
            shared = complete is None
            whitened = [x.whitened for x in inputs]
            stacked = whitened[0][:, None] if shared else torch.stack(whitened, 1)
            return self.backbones(stacked, given.projector, self.told)
        if self.backbones is not None:
            return self.backbones([x.spectrum for x in inputs])
        return given.whitened[:, :1, :0].expand(-1, len(self.paths), -1)
