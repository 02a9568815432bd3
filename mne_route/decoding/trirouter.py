"""The TriRouter estimator."""

from collections.abc import Sequence
from copy import deepcopy
from numbers import Integral, Real
from typing import Any

import mne
import numpy as np
import torch
from sklearn.utils import check_scalar
from torch import nn

from ..nn.trirouter import PATHS, TriRouterNet
from ..training import initialise, make_generator
from .base import GatedClassifier, Prepare, check_option, check_subset
from .dmbedn import DMBEDNClassifier
from .routing import ROUTINGS, calibrate
from .trirouter_training import PathTrainer

_PASSES, _BACKBONE_PASSES = 6, 60


class TriRouterClassifier(GatedClassifier):
    """Decode motor imagery with any subset of the electrodes, from one fit.

    Three paths specialise in intact input, random loss and heavy loss. A router mixes their
    probabilities by the share of channels that each trial lacks [1]_.

    Parameters
    ----------
    l_freq, h_freq : float | None
        The band to decode, in Hz. Waves below 4 Hz carry eye movements and responses to the
        cue, so they are read only if asked for.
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
        own copy, on band-passed input of unit scale. None uses the built-in covariance
        features; a ``DMBEDNClassifier`` keeps them beside its branches, as it does on its own.
    n_passes : int | None
        Passes over the training trials. None is 6, or 60 with a ``backbone``.
    max_shift : float
        For sliding windows: train on crops shifted by up to this many seconds either way. The
        model's window is then that much shorter than the training trials at each end.
    pretrained : path-like | None
        A file from :func:`mne_route.save` to fine-tune.
    picks : str | slice | list | None
        Channel types, names or indices. None takes the EEG channels.
    sfreq : float | None
        The sampling rate of plain arrays, in Hz.
    info : mne.Info | None
        Describes plain arrays, in place of ``sfreq``.
    device : str
        Where to train: ``"auto"``, ``"cpu"`` or ``"cuda"``. Prediction runs on the CPU.
    random_state : int | RandomState | None
        Seeds everything.
    verbose : bool | str | int | None
        MNE's log level. A long fit shows a progress bar at ``"info"``.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
    band_ : tuple of float
        The band in use: what was asked for, less what the training data lacked.
    bands_ : dict
        Name and edges of the rhythms whose power is completed.
    paths_ : list of str
    anchors_ : ndarray, shape (n_anchors,)
    validation_scores_ : ndarray, shape (n_anchors, n_paths)
        Each path's accuracy on held-out training trials.
    loss_curve_ : list of float
    module_ : torch.nn.Module

    References
    ----------
    .. [1] Zhou et al., "TriRouter: Sparse-to-Dense Electrode-Space Routing for Robust EEG Motor
           Imagery Decoding", arXiv:2610.23665.
    """

    def __init__(
        self,
        l_freq: float | None = 4.0,
        h_freq: float | None = 40.0,
        *,
        paths: Sequence[str] = PATHS,
        routing: str = "both",
        completion_weight: float = 0.1,
        anchors: Sequence[float] = (0.0, 0.25, 0.5, 0.75, 0.9),
        backbone: Any = None,
        n_passes: int | None = None,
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
        self.paths = paths
        self.routing = routing
        self.completion_weight = completion_weight
        self.anchors = anchors
        self.backbone = backbone
        self.n_passes = n_passes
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
        return self.module_.router.interpolate(rates)[0].T.double().numpy()

    def predict_path_proba(self, X: Any) -> np.ndarray:
        """Give the probabilities of each of ``paths_``, shape (n_epochs, n_paths, n_classes)."""
        trials = self._read(X)
        return self._run(self.module_.path_probabilities, trials)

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
        spectrum = self.module_.front_end.spectrum
        widths = np.array([high - low for low, high in self.bands_.values()])
        energy = float(spectrum.gain.max()) ** 2 * float(spectrum.taper.square().sum())
        to_unit = np.log(2 * widths / (energy * self.layout_.header.sfreq))
        return self._run(self.module_.completed_power, trials) + to_unit

    def _check_parameters(self) -> None:
        check_subset("paths", self.paths, PATHS)
        check_option("routing", self.routing, ROUTINGS)
        check_scalar(self.completion_weight, "completion_weight", Real, min_val=0)
        if self.n_passes is not None:
            check_scalar(self.n_passes, "n_passes", Integral, min_val=1)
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

    def _train(self, plan: dict[str, Any], prepare: Prepare, source: Any) -> TriRouterNet:
        generator = make_generator(self.random_state)
        self.paths_ = check_subset("paths", self.paths, PATHS)
        self.anchors_ = np.array(self.anchors, float)
        net = initialise(lambda: self._build(plan), generator)
        data = prepare(net.front_end, generator, self.backbone is not None)
        start = torch.zeros(len(data.membership), data.n_classes, 0)
        if net.front_end.views:
            start = self._fit_readout(net.front_end, data, source)
        trainer = PathTrainer(net, data, self.completion_weight)
        n_passes = self.n_passes or (_PASSES if self.backbone is None else _BACKBONE_PASSES)
        self.loss_curve_ = trainer.train(start, n_passes, device=self.device, verbose=self.verbose)
        self.validation_scores_ = (
            calibrate(
                net.router,
                trainer.score_held_out,
                data,
                self.paths_,
                self.routing,
                source is not None,
            )
            .double()
            .numpy()
        )
        net.paths.keep_last_member()
        return net

    def _build(self, plan: dict[str, Any]) -> TriRouterNet:
        arguments = (len(self.classes_), self.paths_, self.anchors_.tolist())
        if self.backbone is None:
            return TriRouterNet(plan, *arguments)
        if isinstance(self.backbone, DMBEDNClassifier):
            backbone = self.backbone._make_backbone(plan)
        else:
            backbone = deepcopy(self.backbone).cpu()
            plan = plan | {views: {} for views in ("bands", "plain", "stacked", "waves")}
        shape = (2, plan["n_channels"], plan["n_times"])
        try:
            width = backbone.eval()(torch.randn(shape)).flatten(1).shape[1]
        except RuntimeError as error:
            raise ValueError(f"backbone cannot take input of shape {shape}: {error}") from error
        return TriRouterNet(plan, *arguments, width, backbone)
