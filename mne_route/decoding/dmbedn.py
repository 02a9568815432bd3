"""The DMB-EDN estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import mne
import numpy as np
import torch
from sklearn.utils import check_scalar

from ..gate.names import locate
from ..nn.attention import ATTENTIONS
from ..nn.dmbedn import BRANCHES, FUSIONS, DMBEDNBackbone, DMBEDNNet
from ..training import initialise, make_generator
from .base import GatedClassifier, Prepare, check_option, check_subset
from .dmbedn_training import train_dmbedn

_MAX_WINDOWS = 9


class DMBEDNClassifier(GatedClassifier):
    """Decode motor imagery with three branches, weighted anew for each trial.

    The branches read time, time and frequency, and the classical rhythms [1]_.

    Parameters
    ----------
    l_freq, h_freq : float | None
        The band to decode, in Hz. Waves below 4 Hz carry eye movements and responses to the
        cue, so they are read only if asked for.
    branches : sequence of str
        Any of ``"temporal"``, ``"time_frequency"`` and ``"rhythm"``.
    n_windows : int
        The temporal branch's overlapping windows, from 1 to 9.
    attention : {"adaptive", "se", "cbam", "multi-head", "none"}
        The temporal branch's attention.
    learn_gabor : bool
        Whether the Gabor filters' centres and widths are trained.
    band_attention : bool
        Whether the rhythms attend to one another.
    fusion : {"dynamic", "global", "fixed", "mean", "concat"}
        Weights for each trial; one learned set; ``fixed_weights``; equal ones; or concatenation.
    fixed_weights : sequence of float
        For ``fusion="fixed"``: the temporal, time-frequency and rhythm branch's weights.
    n_passes : int
        Passes over the training trials.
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
        Name and edges of the rhythm branch's bands.
    branches_ : list of str
    loss_curve_ : list of float
    module_ : torch.nn.Module

    References
    ----------
    .. [1] "A dynamic multi-branch EEG decoding network for motor imagery classification with
           preliminary clinical validation", Frontiers in Neuroscience.
    """

    def __init__(
        self,
        l_freq: float | None = 4.0,
        h_freq: float | None = 40.0,
        *,
        branches: Sequence[str] = BRANCHES,
        n_windows: int = 3,
        attention: str = "adaptive",
        learn_gabor: bool = True,
        band_attention: bool = True,
        fusion: str = "dynamic",
        fixed_weights: Sequence[float] = (0.5, 0.25, 0.25),
        n_passes: int = 12,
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
        self.branches = branches
        self.n_windows = n_windows
        self.attention = attention
        self.learn_gabor = learn_gabor
        self.band_attention = band_attention
        self.fusion = fusion
        self.fixed_weights = fixed_weights
        self.n_passes = n_passes
        self.max_shift = max_shift
        self.pretrained = pretrained
        self.picks = picks
        self.sfreq = sfreq
        self.info = info
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def get_fusion_weights(self, X: Any) -> np.ndarray:
        """Give each trial's weights on ``branches_``, shape (n_epochs, n_branches)."""
        trials = self._read(X)
        if self.module_.encoder.fusion == "concat":
            raise ValueError("fusion='concat' has no fusion weights.")
        return self._run(self.module_.fusion_weights, trials)

    def get_embeddings(self, X: Any) -> np.ndarray:
        """Give the fused vector that is classified, shape (n_epochs, n_features)."""
        trials = self._read(X)
        return self._run(self.module_.embed, trials)

    def get_gabor_filters(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the Gaussian filters' centres and standard deviations in Hz, each (n_filters,)."""
        self._check_fitted()
        if "time_frequency" not in self.branches_:
            raise ValueError("The Gabor filters belong to the 'time_frequency' branch: add it.")
        shape = self.module_.encoder.branches["time_frequency"].log_shape
        centres, widths = shape.detach().exp()[..., 0].double().numpy()
        return centres, widths

    def _make_backbone(self, plan: dict[str, Any]) -> DMBEDNBackbone:
        self._check_parameters()
        return DMBEDNBackbone(plan, self._options())

    def _check_parameters(self) -> None:
        check_subset("branches", self.branches, BRANCHES)
        check_option("attention", self.attention, list(ATTENTIONS))
        check_option("fusion", self.fusion, FUSIONS)
        check_scalar(self.n_windows, "n_windows", Integral, min_val=1, max_val=_MAX_WINDOWS)
        check_scalar(self.n_passes, "n_passes", Integral, min_val=1)
        if np.shape(self.fixed_weights) != (len(BRANCHES),) or min(self.fixed_weights) <= 0:
            raise ValueError(f"fixed_weights must be 3 positive numbers, got {self.fixed_weights}.")

    def _options(self) -> dict[str, Any]:
        branches = check_subset("branches", self.branches, BRANCHES)
        return {
            "branches": branches,
            "n_windows": int(self.n_windows),
            "attention": self.attention,
            "learn_gabor": bool(self.learn_gabor),
            "band_attention": bool(self.band_attention),
            "fusion": self.fusion,
            "fixed_weights": [float(self.fixed_weights[BRANCHES.index(b)]) for b in branches],
        }

    def _train(self, plan: dict[str, Any], prepare: Prepare, source: Any) -> DMBEDNNet:
        generator, options = make_generator(self.random_state), self._options()
        self.branches_ = options["branches"]
        net = initialise(lambda: DMBEDNNet(plan, len(self.classes_), options), generator)
        if source is not None:
            self._inherit_encoder(net, source)
        front_end = net.front_end
        data = prepare(front_end, generator, False)
        owners = [self._branch_of(view) for view in front_end.view_names]
        owned = torch.tensor([[owner == branch for owner in owners] for branch in self.branches_])
        readout = self._fit_readout(front_end, data, source, owned.any(0))
        by_branch = owned.repeat_interleave(torch.tensor(front_end.view_sizes), 1)[:, None]
        self.loss_curve_ = train_dmbedn(
            net,
            data,
            readout[:, None] * by_branch,
            self.n_passes,
            device=self.device,
            verbose=self.verbose,
        )
        return net

    def _branch_of(self, view: str) -> str | None:
        if view.startswith("window"):
            return "temporal" if self.n_windows > 1 else None
        if view.startswith("wave"):
            return "temporal"
        return "time_frequency" if view == "stack" else "rhythm"

    def _inherit_encoder(self, net: DMBEDNNet, source: "DMBEDNClassifier") -> None:
        """Start from the source's weights wherever they still mean the same."""
        state, old = net.encoder.state_dict(), source.module_.encoder.state_dict()
        index = torch.tensor(locate(self.ch_names_, source.ch_names_))
        old["spatial"] = old["spatial"][:, index] * (index >= 0)
        # Which branch to trust, and where the filters lie, is decided on the new data.
        kept = [name for name in state if name.startswith(("spatial", "branches"))]
        for name in kept:
            same_band = source.band_ == self.band_ or "log_shape" not in name
            if name in old and old[name].shape == state[name].shape and same_band:
                state[name].copy_(old[name])
        head = source.module_.head
        if source.classes_.tolist() == self.classes_.tolist() and head.shape == net.head.shape:
            net.head.copy_(head)
