"""The TriRouter estimator."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import mne
import numpy as np
import torch
from sklearn.utils import check_scalar
from torch import nn

from ..features.base import Setting
from ..nn.losses import DecodingLoss
from ..nn.trirouter import PATHS
from .dmbedn import DMBEDNClassifier
from .docs import fill_doc
from .held_out import HeldOut
from .network import NetworkClassifier
from .parameters import check_option, check_subset
from .routing import ROUTINGS, calibrate

_SHALLOW = {"n_sources": 24, "n_locked": 4, "n_steps": 12, "kernel_seconds": 0.4, "dropout": 0.25}
_BACKBONE_LR, _BACKBONE_PASSES = 0.005, 60


@fill_doc
class TriRouterClassifier(NetworkClassifier):
    """Decode with any subset of the electrodes, from one fit.

    Three networks specialise in intact input, random loss and heavy loss. A router mixes their
    probabilities by the share of channels that each trial lacks [1]_.

    Parameters
    ----------
    %(band)s
    %(linear)s
    paths : sequence of str
        Any of ``"discriminative"``, ``"mask_robust"`` and ``"compensation"``.
    routing : {"both", "validation", "prior", "uniform"}
        What decides the paths' weights.
    completion_weight : float
        The paper's λ: the weight of the band-power completion loss.
    anchors : sequence of float
        Increasing missing rates, from 0 to below 1, at which the router is calibrated.
    backbone : torch.nn.Module | DMBEDNClassifier | None
        Maps ``(batch, n_channels, n_times)`` to ``(batch, ...)`` features. Each path trains its
        own copy, on band-passed input of unit scale. None is a shallow convolutional
        network; a ``DMBEDNClassifier`` lends its branches.
    %(training)s
    %(fitting)s
    %(input)s

    Attributes
    ----------
    %(fitted)s
    %(trained)s
    paths_ : list of str
    anchors_ : ndarray, shape (n_anchors,)
    validation_scores_ : ndarray, shape (n_anchors, n_paths)
        Each path's accuracy on held-out training trials.

    References
    ----------
    .. [1] Zhou et al., "TriRouter: Sparse-to-Dense Electrode-Space Routing for Robust EEG Motor
           Imagery Decoding", arXiv:2610.23665.
    """

    _masking = (1.0, True)

    def __init__(
        self,
        l_freq: float | str | None = "auto",
        h_freq: float | str | None = "auto",
        *,
        paradigm: str = "rhythm",
        linear: bool = True,
        paths: Sequence[str] = PATHS,
        routing: str = "both",
        completion_weight: float = 0.1,
        anchors: Sequence[float] = (0.0, 0.25, 0.5, 0.75, 0.9),
        backbone: Any = None,
        n_passes: int | None = None,
        lr: float | None = None,
        batch_size: int = 48,
        optimizer: Any = None,
        callbacks: Any = None,
        class_weight: Any = None,
        max_shift: float = 0.0,
        pretrained: Any = None,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: bool | str | int | None = None,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.paradigm = paradigm
        self.linear = linear
        self.paths = paths
        self.routing = routing
        self.completion_weight = completion_weight
        self.anchors = anchors
        self.backbone = backbone
        self.n_passes = n_passes
        self.lr = lr
        self.batch_size = batch_size
        self.optimizer = optimizer
        self.callbacks = callbacks
        self.class_weight = class_weight
        self.max_shift = max_shift
        self.pretrained = pretrained
        self.picks = picks
        self.sfreq = sfreq
        self.info = info
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def get_router_weights(self, missing_rates: Any) -> np.ndarray:
        """Give the weights of ``paths_`` at each missing rate, shape (n_rates, n_paths)."""
        self._check_fitted()
        rates = torch.tensor(np.ravel(missing_rates), dtype=torch.float32)
        return self.module_.network.router.read(rates).double().numpy()

    def predict_path_proba(self, X: Any) -> np.ndarray:
        """Give the probabilities of each of ``paths_``, shape (n_epochs, n_paths, n_classes)."""
        return self._run(self._read(X), "by_path")

    def complete_band_power(self, X: Any) -> np.ndarray:
        """Give log band power, measured where a channel is present and completed where not.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)

        Returns
        -------
        power : ndarray, shape (n_epochs, n_channels, n_bands)
            Natural logarithm of the power in each of ``bands_``, in the data's unit squared.
        """
        trials = self._read(X)
        if "compensation" not in self.paths_:
            raise ValueError("Band power is completed by the 'compensation' path: add it to paths.")
        spectrum, reference = self.module_.features.spectrum, self.module_.features.power.centre
        widths = np.array([high - low for low, high in self.bands_.values()])
        energy = float(spectrum.gain.max()) ** 2 * float(spectrum.taper.square().sum())
        to_unit = np.log(2 * widths / (energy * self.layout_.header.sfreq))
        return self._run(trials, "power") + reference.numpy() + to_unit

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_subset("paths", self.paths, PATHS)
        check_option("routing", self.routing, ROUTINGS)
        check_scalar(self.completion_weight, "completion_weight", Real, min_val=0)
        anchors = np.asarray(self.anchors, float)
        if (
            anchors.ndim != 1
            or not len(anchors)
            or not (anchors[0] >= 0 and anchors[-1] <= 1 and (np.diff(anchors) > 0).all())
        ):
            raise ValueError(f"anchors must be increasing rates from 0 to 1, got {self.anchors!r}.")
        if not isinstance(self.backbone, nn.Module | DMBEDNClassifier | None):
            raise TypeError(
                "backbone must be a torch.nn.Module or a DMBEDNClassifier, got "
                f"{type(self.backbone).__name__}."
            )
        if self.backbone is not None and self.pretrained is not None:
            raise ValueError(
                "Give backbone or pretrained, not both: a backbone brings its weights."
            )

    def _configure(self, setting: Setting) -> dict[str, Any]:
        self.paths_ = check_subset("paths", self.paths, PATHS)
        self.anchors_ = np.array(self.anchors, float)
        config = super()._configure(setting)
        config["features"]["rhythms"] = self.bands_
        return config

    def _describe_network(self, setting: Setting) -> tuple[str, dict[str, Any]]:
        options = {"rhythms": self.bands_, "paths": self.paths_, "anchors": self.anchors_.tolist()}
        if self.backbone is None:
            return "trirouter", options | {"shallow": _SHALLOW}
        if isinstance(self.backbone, DMBEDNClassifier):
            self.backbone._check_parameters()
            return "trirouter", options | {"dmbedn": self.backbone._options(len(self.classes_))}
        return "trirouter", options | {"backbone": self.backbone}

    def _default_lr(self) -> float:
        return _BACKBONE_LR if isinstance(self.backbone, nn.Module) else super()._default_lr()

    def _count_passes(self, n_trials: int) -> int:
        return super()._count_passes(n_trials) if self.backbone is None else _BACKBONE_PASSES

    def _make_loss(self) -> DecodingLoss:
        return DecodingLoss(float(self.completion_weight))

    def _start(self, held_out: HeldOut) -> None:
        module: Any = held_out.module
        if module.network.compensator is not None:
            power = module.features.power(held_out.spectra[0])
            module.network.compensator.start_from(power * held_out.data.trials.mask[..., None])

    def _calibrate(self, held_out: HeldOut) -> None:
        network: Any = held_out.module.network
        self.validation_scores_ = calibrate(network, held_out, self.routing).double().numpy()
