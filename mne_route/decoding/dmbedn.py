"""The DMB-EDN estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import mne
import numpy as np
import torch
from sklearn.utils import check_scalar

from ..features.base import Setting
from ..linear.confidence import NETWORK_DOUBT, fit_confidence
from ..nn.attention import ATTENTIONS
from ..nn.dmbedn import BRANCHES, FUSIONS
from .docs import fill_doc
from .held_out import HeldOut
from .network import NetworkClassifier
from .parameters import check_option, check_subset

_MAX_WINDOWS = 9
_POOLING = {"n_steps": 12, "steady": True, "dropout": 0.25}
_KERNELS = {"n_kernels": 1, "lags": (-0.2, 0.2), "n_taps": None}


@fill_doc
class DMBEDNClassifier(NetworkClassifier):
    """Decode with three branches, weighted anew for each trial.

    The branches read time, time and frequency, and the classical rhythms [1]_.

    Parameters
    ----------
    %(band)s
    %(linear)s
    branches : sequence of str
        Any of ``"temporal"``, ``"time_frequency"`` and ``"rhythm"``.
    width : int
        The length of each branch's vector, and the temporal branch's number of filters. Even.
    n_sources : int
        Spatial filters for each rhythm, for the Gabor filters, and for phase-locked responses.
    n_layers : int
        The depth of the temporal convolutional network.
    n_gabors : int
        The number of Gabor filters.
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
    %(training)s
    %(fitting)s
    %(input)s

    Attributes
    ----------
    %(fitted)s
    %(trained)s
    branches_ : list of str

    References
    ----------
    .. [1] "A dynamic multi-branch EEG decoding network for motor imagery classification with
           preliminary clinical validation", Frontiers in Neuroscience.
    """

    _masking = (0.4, False)

    def __init__(
        self,
        l_freq: float | str | None = "auto",
        h_freq: float | str | None = "auto",
        *,
        paradigm: str = "rhythm",
        linear: bool = True,
        branches: Sequence[str] = BRANCHES,
        width: int = 16,
        n_sources: int = 4,
        n_layers: int = 2,
        n_gabors: int = 8,
        n_windows: int = 3,
        attention: str = "adaptive",
        learn_gabor: bool = True,
        band_attention: bool = True,
        fusion: str = "dynamic",
        fixed_weights: Sequence[float] = (0.5, 0.25, 0.25),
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
        self.branches = branches
        self.width = width
        self.n_sources = n_sources
        self.n_layers = n_layers
        self.n_gabors = n_gabors
        self.n_windows = n_windows
        self.attention = attention
        self.learn_gabor = learn_gabor
        self.band_attention = band_attention
        self.fusion = fusion
        self.fixed_weights = fixed_weights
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

    def get_fusion_weights(self, X: Any) -> np.ndarray:
        """Give each trial's weights on ``branches_``, shape (n_epochs, n_branches)."""
        trials = self._read(X)
        if self.module_.network.encoder.fusion == "concat":
            raise ValueError("fusion='concat' has no fusion weights.")
        return self._run(trials, "fusion")

    def get_embeddings(self, X: Any) -> np.ndarray:
        """Give the fused vector that is classified, shape (n_epochs, n_features).

        With a linear model, its class scores come first, and each part is scaled by its weight.
        """
        trials = self._read(X)
        embedding, (for_linear, for_network) = self._run(trials, "embedding"), self.module_.blend
        if not for_linear:
            return embedding
        return np.hstack([for_linear * self._run(trials, "linear")[:, 0], for_network * embedding])

    def get_gabor_filters(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the Gaussian filters' centres and standard deviations in Hz, each (n_filters,)."""
        self._check_fitted()
        if "time_frequency" not in self.branches_:
            raise ValueError("The Gabor filters belong to the 'time_frequency' branch: add it.")
        shape = self.module_.network.encoder.branches["time_frequency"].log_shape
        centres, widths = shape.detach().exp()[..., 0].double().numpy()
        return centres, widths

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_subset("branches", self.branches, BRANCHES)
        check_option("attention", self.attention, list(ATTENTIONS))
        check_option("fusion", self.fusion, FUSIONS)
        check_scalar(self.n_windows, "n_windows", Integral, min_val=1, max_val=_MAX_WINDOWS)
        for name in ("width", "n_sources", "n_layers", "n_gabors"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        if self.width % 2:
            raise ValueError(f"width must be even, for attention's two heads; got {self.width}.")
        if np.shape(self.fixed_weights) != (len(BRANCHES),) or min(self.fixed_weights) <= 0:
            raise ValueError(f"fixed_weights must be 3 positive numbers, got {self.fixed_weights}.")

    def _options(self, n_classes: int) -> dict[str, Any]:
        branches = check_subset("branches", self.branches, BRANCHES)
        n_sources = int(self.n_sources)
        sizes: dict[str, dict[str, Any]] = {
            "temporal": _KERNELS | {"n_layers": int(self.n_layers), "n_locked": n_sources},
            "time_frequency": {
                "n_sources": n_sources,
                "n_filters": int(self.n_gabors),
                "profile": True,
            },
            "rhythm": {"n_sources": n_sources},
        }
        return {
            "branches": branches,
            "width": int(self.width),
            "n_windows": int(self.n_windows),
            "attention": self.attention,
            "learn_gabor": bool(self.learn_gabor),
            "band_attention": bool(self.band_attention),
            "fusion": self.fusion,
            "fixed_weights": [float(self.fixed_weights[BRANCHES.index(b)]) for b in branches],
            "sizes": {name: size | {"pooling": _POOLING} for name, size in sizes.items()},
            "n_scores": n_classes,
        }

    def _describe_network(self, setting: Setting) -> tuple[str, dict[str, Any]]:
        options = self._options(len(self.classes_))
        self.branches_ = options["branches"]
        return "dmbedn", {"rhythms": self.bands_, "options": options}

    def _calibrate(self, held_out: HeldOut) -> None:
        def log_factor(rate: float) -> torch.Tensor:
            rows, mask = held_out.draw(rate)
            scores = held_out.ask_network(rows, mask)["raw"][:, 0]
            return fit_confidence(scores, held_out.data.targets, rows, NETWORK_DOUBT).log()

        network: Any = held_out.module.network
        intact, halved = log_factor(0.0), log_factor(0.5)
        network.confidence.copy_(torch.stack([intact, 2 * (halved - intact)]))
