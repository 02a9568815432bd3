"""TriRouter: three specialist paths, mixed by how many channels are missing."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from .front_end import FrontEnd

PATHS = ("discriminative", "mask_robust", "compensation")
_HIDDEN = 32


class BandPowerCompleter(nn.Module):
    """Estimate missing channels' log band power: a mean over like channels, plus an MLP.

    Its weights have the leading axis of members that :class:`Paths` describes.
    """

    def __init__(self, n_channels: int, n_rhythms: int) -> None:
        super().__init__()
        n_inputs, n_outputs = n_channels * (n_rhythms + 1), n_channels * n_rhythms
        self.affinity = nn.Parameter(torch.zeros(1, n_channels, n_channels))
        self.hidden = nn.Parameter(torch.randn(1, n_inputs, _HIDDEN) / n_inputs**0.5)
        self.output = nn.Parameter(torch.zeros(1, _HIDDEN, n_outputs))

    def forward(self, power: Tensor, mask: Tensor) -> Tensor:
        """Complete ``(batch, n_channels, n_rhythms)`` power; a leading member axis is added."""
        inputs = torch.cat([power, mask[..., None]], -1)
        sums = torch.einsum("mij,bjr->mbir", self.affinity.softmax(-1), inputs)
        correction = nn.functional.silu(inputs.flatten(1) @ self.hidden) @ self.output
        estimate = sums[..., :-1] / sums[..., -1:] + correction.unflatten(-1, power.shape[1:])
        return power + (1 - mask[..., None]) * estimate


class Paths(nn.Module):
    """The paths' read-outs, and the compensation path's completer.

    Every weight has a leading axis of members, which train side by side on different folds.

    Parameters
    ----------
    names : sequence of str
        A subset of ``PATHS``, in that order.
    n_classes, n_features, n_channels, n_rhythms : int
    """

    def __init__(
        self,
        names: Sequence[str],
        n_classes: int,
        n_features: int,
        n_channels: int,
        n_rhythms: int,
    ) -> None:
        super().__init__()
        self.names = list(names)
        self.readout = nn.Parameter(torch.zeros(1, len(names), n_classes, n_features))
        self.completer = None
        if "compensation" in names:
            self.completer = BandPowerCompleter(n_channels, n_rhythms)
            n_powers = n_channels * n_rhythms
            self.power_readout = nn.Parameter(torch.zeros(1, n_powers, n_classes))
            self.power_scale = 0.5 / n_powers**0.5

    def forward(
        self, features: Tensor, power: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Score trials.

        Parameters
        ----------
        features : Tensor, shape (batch, n_features) or (n_paths, batch, n_features)
        power : Tensor, shape (batch, n_channels, n_rhythms)
        mask : Tensor, shape (batch, n_channels) | None

        Returns
        -------
        scores : Tensor, shape (n_members, n_paths, n_classes, batch)
        completed : Tensor, shape ([n_members,] batch, n_channels, n_rhythms)
        """
        if features.ndim == 2:
            scores = self.readout @ features.T
        else:
            scores = torch.einsum("mpkd,pbd->mpkb", self.readout, features)
        if self.completer is not None:
            power = power if mask is None else self.completer(power, mask)
            from_power = (power.flatten(-2) @ self.power_readout).mT[:, None] * self.power_scale
            scores = scores + nn.functional.pad(from_power, (0, 0, 0, 0, len(self.names) - 1, 0))
        return scores, power

    def repeat_members(self, n_members: int) -> None:
        """Make copies of the one member."""
        self._select_members([0] * n_members)

    def keep_last_member(self) -> None:
        """Drop the members that were trained only to be validated."""
        self._select_members([-1])

    def _select_members(self, index: list[int]) -> None:
        for module in self.modules():
            for name, parameter in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(parameter.detach()[index]))


class Router(nn.Module):
    """Each path's weight and confidence as a function of the missing rate.

    Attributes
    ----------
    table : Tensor, shape (n_anchors, 2, n_paths)
        At each anchor, the paths' weights, then the factors on their scores.
    log_prior : Tensor, shape (n_classes, 1)
    """

    anchors: Tensor
    table: Tensor
    log_prior: Tensor

    def __init__(self, anchors: Sequence[float], n_paths: int, n_classes: int) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(anchors).float(), persistent=False)
        self.register_buffer("table", torch.ones(len(anchors), 2, n_paths))
        self.register_buffer("log_prior", torch.zeros(n_classes, 1))

    def interpolate(self, rate: Tensor) -> Tensor:
        """Read the table at ``(batch,)`` rates, clamped outside; shape (2, n_paths, batch)."""
        anchors, table = self.anchors, self.table.permute(1, 2, 0)
        passed = ((rate - anchors[:-1, None]) / (anchors[1:] - anchors[:-1])[:, None]).clamp(0, 1)
        steps = table[..., 1:] - table[..., :-1]
        return table[..., :1] + (steps[..., None] * passed).sum(-2)

    def forward(self, scores: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """Turn ``(n_paths, n_classes, batch)`` scores into probabilities, mixed and by path."""
        row = self.table[0, ..., None] if mask is None else self.interpolate(1 - mask.mean(1))
        weights, factors = row[:, :, None].unbind()
        by_path = torch.addcmul(self.log_prior, scores, factors).softmax(1)
        return (weights * by_path).sum(0).T, by_path


class TriRouterNet(nn.Module):
    """Samples and mask in, class probabilities out.

    Parameters
    ----------
    front_end : dict
        Arguments of :class:`FrontEnd`.
    n_classes : int
    paths : sequence of str
    anchors : sequence of float
    n_backbone_features : int
        The width of ``backbone``'s output.
    backbone : torch.nn.Module | None
        Maps ``(batch, n_channels, n_times)`` to features, beside any that the front end has.
        Each path gets its own copy.
    """

    def __init__(
        self,
        front_end: dict[str, Any],
        n_classes: int,
        paths: Sequence[str],
        anchors: Sequence[float],
        n_backbone_features: int = 0,
        backbone: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.config = {
            "front_end": front_end,
            "n_classes": n_classes,
            "paths": list(paths),
            "anchors": list(anchors),
            "n_backbone_features": n_backbone_features,
        }
        self.front_end = FrontEnd(**front_end)
        self.backbones = None
        if backbone is not None:
            self.backbones = nn.ModuleList(deepcopy(backbone) for _ in paths)
        n_features = sum(self.front_end.view_sizes) + n_backbone_features
        n_channels, n_rhythms = self.front_end.mean_power.shape
        self.paths = Paths(paths, n_classes, n_features, n_channels, n_rhythms)
        self.router = Router(anchors, len(paths), n_classes)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map ``(batch, n_channels, n_times)``, zero where missing, to ``(batch, n_classes)``.

        ``mask`` is ``(batch, n_channels)`` with 1 for present, or None if all are.
        """
        return self.router.forward(self._score(x, mask)[0][0], mask)[0]

    def path_probabilities(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Give each path's probabilities, shape (batch, n_paths, n_classes)."""
        return self.router(self._score(x, mask)[0][0], mask)[1].permute(2, 0, 1)

    def completed_power(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Give log band power after ``spectrum.gain``, shape (batch, n_channels, n_rhythms)."""
        completed = self._score(x, mask)[1]
        return self.front_end.mean_power + (completed if mask is None else completed[0])

    def view_readout(self) -> Tensor:
        """Give the first path's logits as a map of the views, shape (n_classes, n_features)."""
        n_features = sum(self.front_end.view_sizes)
        return self.paths.readout[0, 0, :, :n_features] * self.router.table[0, 1, 0]

    def add_backbones(self, features: Tensor, spectra: Tensor) -> Tensor:
        """Append each path's backbone output, giving ``(n_paths, batch, n_features)``.

        ``features`` and ``spectra`` may have that leading axis, or be shared by the paths.
        """
        assert self.backbones is not None
        band, n_paths = self.front_end.spectrum, len(self.backbones)
        signals = band.synthesise(spectra, band.n_times).expand(n_paths, -1, -1, -1)
        outputs = [net(x).flatten(1) for net, x in zip(self.backbones, signals, strict=True)]
        return torch.cat([features.expand(n_paths, -1, -1), torch.stack(outputs)], -1)

    def _score(self, x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        # forward() in place of a call: hook dispatch is a tenth of a one-trial prediction.
        front_end = self.front_end
        spectrum = front_end.spectrum.forward(x)
        features, power = front_end.forward(front_end.summarise(spectrum), mask)
        if self.backbones is not None:
            features = self.add_backbones(features, spectrum)
        return self.paths.forward(features, power, mask)
