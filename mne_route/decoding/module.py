"""The torch module that every classifier predicts with."""

from typing import Any

import torch
from torch import Tensor, nn

from ..features.averaging import ignore_common
from ..features.feature_set import FeatureSet
from ..linear.head import LinearHead
from ..nn.dmbedn import DMBEDNNet
from ..nn.inputs import Inputs
from ..nn.trirouter import TriRouterNet
from .baseline import Baseline
from .short_trials import WHOLE, Shortness
from .sums import Sums

# The names are part of the model files' format.
_NETWORKS = {"trirouter": TriRouterNet, "dmbedn": DMBEDNNet}


class DecodingModule(nn.Module):
    """Samples and mask in, class probabilities out: by the linear model, a network, or both.

    Parameters
    ----------
    features : dict
        Arguments of :class:`FeatureSet`.
    n_classes : int
    linear : dict | None
        Further arguments of :class:`LinearHead`.
    network : tuple | None
        ``"trirouter"`` or ``"dmbedn"``, and that network's keyword arguments.
    blend : tuple of float
        The factors on the linear model's logits and on the network's. They are no part of the
        state, so loading a checkpoint from training leaves them alone.
    baseline : bool
        Whether the calibration is summarised, to doubt trials far from it and to learn from more.
        Not in files of format 1.
    """

    log_prior: Tensor

    def __init__(
        self,
        features: dict[str, Any],
        n_classes: int,
        linear: dict[str, Any] | None,
        network: tuple[str, dict[str, Any]] | None = None,
        blend: tuple[float, float] = (1.0, 1.0),
        baseline: bool = False,
    ) -> None:
        super().__init__()
        self.plan: dict[str, Any] = {"features": features, "linear": linear, "network": network}
        self.plan["baseline"] = baseline
        self.blend, self.features = blend, FeatureSet(**features)
        self.linear = self.network = None
        if linear is not None:
            self.linear = LinearHead(n_classes, sum(self.features.sizes), **linear)
        if network is not None:
            kind, options = network
            shape = (self.features.spectrum, self.features.n_channels, n_classes)
            self.network = _NETWORKS[kind](*shape, **options)
        self.baseline = Baseline(n_classes, self.features, baseline)
        self.sums = Sums(n_classes, self.features.sizes, baseline, linear is not None)
        self.register_buffer("log_prior", torch.zeros(n_classes))

    @property
    def config(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return self.plan | {"n_classes": len(self.log_prior), "blend": self.blend}

    def linear_weight(self) -> Tensor:
        """Give the linear model's map to an intact trial's logits, (n_classes, n_features)."""
        assert self.linear is not None
        sets = self.linear.weight * self.linear.confidence.values[0, :, None, None]
        # Each of TriRouter's paths has a whole model; DMB-EDN's branches share one out.
        return sets.sum(0) if isinstance(self.network, DMBEDNNet) else sets[0]

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        recorded: Tensor | None = None,
        explain: bool = False,
        shortness: Shortness = WHOLE,
    ) -> Any:
        """Decode trials.

        Parameters
        ----------
        x : Tensor, shape (batch, n_channels, n_times)
            Zero where missing. Training passes complex spectra, which it has taken once, and
            is answered by the network alone, explained.
        mask : Tensor, shape (batch, n_channels) | None
            1 where a channel is present; None if all are.
        recorded : Tensor, shape (batch, n_channels) | None
            In TriRouter's training, the mask before channels were hidden.
        explain : bool
        shortness : Shortness
            For trials that were stretched to the fitted length.

        Returns
        -------
        probabilities : Tensor, shape (batch, n_classes)
        outputs : dict
            If ``explain``: the network's outputs; the ``"linear"`` logits; the probabilities,
            also ``"by_path"`` and ``"undoubted"``; the ``"distance"`` and ``"trust"`` of
            :class:`Baseline`; the ``"features"``, and the first kind's ``"statistic"``.
        """
        if x.is_complex():
            outputs = self._ask(x, mask, recorded, None)
            assert self.network is not None
            layers: Any = (layer for layer in self.network.modules() if hasattr(layer, "penalty"))
            outputs["penalty"] = sum((layer.penalty() for layer in layers), x.real.new_zeros(()))
            probabilities, outputs["by_path"] = combine(None, outputs, (0.0, 1.0), self.log_prior)
            return probabilities, outputs
        spectrum = self.features.spectrum(x)
        statistics = self.features.summarise(spectrum)
        features = self.features(statistics, mask)
        linear = None if self.linear is None else self.linear(features, mask)
        outputs = {} if self.network is None else self._ask(spectrum, mask, recorded, linear)
        undoubted, by_path = combine(linear, outputs, self.blend, self.log_prior)
        distance, trust = self.baseline(features, mask, shortness.inflation)
        kept = trust if shortness is WHOLE else trust * shortness.trust
        uniform = self.baseline.uniform
        probabilities = uniform.lerp(undoubted, kept)
        if not explain:
            return probabilities
        if linear is not None:
            outputs["linear"] = linear
        if "shares" in outputs:
            outputs["by_path"] = uniform.lerp(by_path, kept[..., None])
        outputs |= {"probabilities": probabilities, "undoubted": undoubted}
        outputs |= {"distance": distance, "trust": trust}
        return probabilities, outputs | {"features": features, "statistic": statistics[0]}

    def _ask(
        self, spectrum: Tensor, mask: Tensor | None, recorded: Tensor | None, linear: Tensor | None
    ) -> dict[str, Tensor]:
        assert self.network is not None
        given = self._prepare(spectrum, mask)
        if isinstance(self.network, DMBEDNNet):
            return self.network(given, linear)
        if recorded is None or mask is None:
            return self.network(given)
        complete = self._prepare(spectrum, None if recorded.all() else recorded)
        truth = {"true_power": complete.power, "hidden": recorded - mask}
        return self.network(given, complete) | truth

    def _prepare(self, spectrum: Tensor, mask: Tensor | None) -> Inputs:
        features = self.features
        power = None if features.power is None else features.power(spectrum)
        whitener, projector = features.whitener(mask), None
        if mask is not None:
            first: Any = features.kinds[0]
            # Format-1 models, which are not tilted, stay as they were.
            if getattr(first, "tilted", True):
                whitener = ignore_common(whitener, torch.view_as_real(spectrum).flatten(-2), mask)
            projector = whitener @ first.root[0]
            spectrum = spectrum * mask[..., None]
            power = None if power is None else power * mask[..., None]
        whitened = whitener @ torch.view_as_real(spectrum).flatten(-2)
        return Inputs(spectrum, whitened, projector, power, mask)


def combine(
    linear: Tensor | None, outputs: dict[str, Tensor], blend: Any, log_prior: Tensor
) -> tuple[Tensor, Tensor]:
    """Add the linear model's logits to each path's, then let the router mix the paths.

    Returns
    -------
    probabilities : Tensor, shape (..., batch, n_classes)
    by_path : Tensor, shape (..., batch, n_paths, n_classes)
    """
    logits = log_prior
    if linear is not None:
        logits = logits + blend[0] * linear
    if "scores" in outputs:
        logits = logits + blend[1] * outputs["scores"]
    by_path = logits.softmax(-1)
    if "shares" not in outputs:
        return by_path[..., 0, :], by_path
    return (outputs["shares"][..., None] * by_path).sum(-2), by_path
