"""What the two papers' classifiers share: training a network, joined to the linear model."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.utils import check_scalar

from .. import training
from ..features.band_power import plan_rhythms
from ..features.base import Setting
from ..linear.targets import Targets
from ..linear.validation import assign_folds
from ..nn.losses import DecodingLoss
from ..training.owner import NetOwner
from ..training.seeding import make_generator
from .base import Calibration, GatedClassifier
from .held_out import HeldOut
from .module import DecodingModule
from .parameters import check_option
from .pretrained import inherit_network
from .updating import frozen_normalisation, rescale_network

_VALIDATION_FOLDS = 5
# The share of the passes before the held-out trials join the others.
_HELD_OUT_SHARE = 0.6
_LR, _WEIGHT_DECAY = 0.02, 0.05
# Layers with many weights learn a calibration by heart unless they take smaller steps.
_SLOW_LAYERS = (
    "*.causal.*",
    "*.attention.*",
    "*.fusion_*",
    "*.over_time",
    "*.compensator.output",
    "*.power_head",
)
_SLOW_SHARE = 0.15
# With this many trials, a network is expected to earn half of its greatest weight.
_HALFWAY_TRIALS, _GREATEST_WEIGHT = 200, 0.75
_PASSES, _FEWEST_PASSES, _FEWEST_STEPS = 16, 3, 120
_FULL_TRIALS = 240
# Of a fit's, for partial_fit. The rate is also in proportion to the new trials' share.
_MORE_PASSES_SHARE, _MORE_LR_SHARE = 0.3, 1.5


class NetworkClassifier(NetOwner, GatedClassifier):
    """A classifier with a network, trained by skorch."""

    # Of each batch, the share that loses channels; and whether the network sees them whole too.
    _masking: ClassVar[tuple[float, bool]]

    linear: bool
    n_passes: int | None
    lr: float | None
    batch_size: int
    optimizer: Any
    callbacks: Any
    device: str
    verbose: bool | str | int | None

    def _describe_network(self, setting: Setting) -> tuple[str, dict[str, Any]]:
        """Give the network's name and arguments."""
        raise NotImplementedError

    def _default_lr(self) -> float:
        return _LR

    def _make_loss(self) -> DecodingLoss:
        return DecodingLoss()

    def _start(self, held_out: HeldOut) -> None:
        """Set whatever weights of the new network start from the data."""

    def _calibrate(self, held_out: HeldOut) -> None:
        """Set what the network learns from trials that it has not trained on."""
        raise NotImplementedError

    @property
    def _has_linear(self) -> bool:
        return bool(self.linear)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("linear", self.linear, (True, False))
        check_scalar(self.batch_size, "batch_size", Integral, min_val=1)
        if self.n_passes is not None:
            check_scalar(self.n_passes, "n_passes", Integral, min_val=1)
        if self.lr is not None:
            check_scalar(self.lr, "lr", Real, min_val=0)
        if self.optimizer is not None and not callable(self.optimizer):
            raise TypeError(f"optimizer must be a torch.optim class, got {self.optimizer!r}.")
        training.resolve_device(self.device)

    def _configure(self, setting: Setting) -> dict[str, Any]:
        self.bands_ = plan_rhythms(setting.band)
        return super()._configure(setting) | {"network": self._describe_network(setting)}

    def _make_net(
        self, module: DecodingModule, n_passes: int, lr: float, plain: bool = False
    ) -> Any:
        return training.make_net(
            module,
            self._make_loss(),
            n_passes=n_passes,
            lr=lr,
            batch_size=int(self.batch_size),
            optimizer=self.optimizer,
            weight_decay=_WEIGHT_DECAY,
            slow=(_SLOW_LAYERS, _SLOW_SHARE),
            callbacks=None if plain else self.callbacks,
            classes=np.arange(len(self.classes_)),
            verbose=self.verbose,
        )

    def _rebuild_net(self) -> Any:
        return self._make_net(self.module_, len(self.loss_curve_), self.lr or self._default_lr())

    def _train(self, module: DecodingModule, data: Calibration) -> None:
        assert module.network is not None
        labels = data.targets.labels
        fold = assign_folds(labels.numpy(), data.groups, _VALIDATION_FOLDS)
        spared = fold == fold.max()
        linear = self._fit_linear(module, data, spared) if self.linear else None
        held_out = HeldOut(module, data, data.trials.pooled_spectra(), torch.where(spared)[0])
        self._start(held_out)
        tuned = inherit_network(data.source, module.network, self.ch_names_, self.classes_)
        if data.source is not None and linear is None and data.source.module_.network is None:
            raise ValueError("pretrained holds no network, so linear=False could use none of it.")

        weights = data.targets.balance * training.weigh_by_recency(labels.numpy(), data.groups)

        def batches(chosen: torch.Tensor) -> Any:
            rows = torch.where(chosen)[0]
            arguments = (
                held_out.spectra,
                data.trials.mask,
                labels,
                weights / weights[rows].mean(),
                rows,
            )
            return training.TrialBatches(*arguments, data.generator, *self._masking)

        expected = _expect_weight(len(spared), data.source if tuned else None)
        n_passes = self.n_passes or self._count_passes(len(spared))
        lr = self._default_lr() / (10 if tuned else 1) if self.lr is None else self.lr
        self.net_ = net = self._make_net(module, int(n_passes), lr)
        options: dict[str, Any] = {"generator": data.generator, "device": self.device}
        n_first = n_passes if self.callbacks else math.ceil(_HELD_OUT_SHARE * n_passes)
        training.run(net, batches(~spared), batches(spared), n_passes=n_first, **options)
        self._calibrate(held_out)
        module.blend, self.network_weight_ = (0.0, 1.0), 1.0
        if linear is not None:
            module.blend, self.network_weight_ = held_out.weigh_network(linear, expected)
        if n_first < n_passes:
            training.run(net, batches(torch.ones_like(spared)), **options)
        self.loss_curve_ = [float(loss) for loss in net.history[:, "train_loss"]]

    def _train_more(self, spectra: torch.Tensor, mask: torch.Tensor, targets: Targets) -> None:
        module, generator = self.module_, make_generator(self.random_state)
        counts = targets.labels.bincount(targets.weights, len(self.classes_))
        # Trials of one class would teach the network to say that class, so they get small steps.
        n_even = len(counts) * counts.min() + targets.weights.mean().clamp(max=1) / 3
        lr = (self._default_lr() if self.lr is None else self.lr) * _MORE_LR_SHARE
        lr *= min(0.5, float(n_even / module.sums.counts.sum()))
        n_passes = math.ceil(_MORE_PASSES_SHARE * (self.n_passes or self._count_passes(len(mask))))
        n_passes = min(n_passes, len(mask))
        net, rows = self._make_net(module, n_passes, lr, plain=True), torch.arange(len(mask))
        batches = training.TrialBatches(
            spectra[None], mask, targets.labels, targets.balance, rows, generator, *self._masking
        )
        factor = (
            1.0 if module.linear is not None else rescale_network(module, spectra, mask, targets)
        )
        with frozen_normalisation(module):
            training.run(net, batches, generator=generator, device=self.device)
        module.blend = (module.blend[0], module.blend[1] * factor)
        self.loss_curve_ = [*self.loss_curve_, *map(float, net.history[:, "train_loss"])]
        self.net_ = None

    def _count_passes(self, n_trials: int) -> int:
        """Spend gradient steps where they pay: beside the linear model, few trials get few."""
        full = max(_PASSES, math.ceil(_FEWEST_STEPS / math.ceil(n_trials / self.batch_size)))
        if not self.linear:
            return full
        return max(_FEWEST_PASSES, round(_PASSES * min(1, (n_trials / _FULL_TRIALS) ** 2)))


def _expect_weight(n_trials: int, source: Any) -> float:
    """Give the weight that a network should earn from so many trials, or has earned before."""
    own = _GREATEST_WEIGHT / (1 + (_HALFWAY_TRIALS / n_trials) ** 3)
    return max(own, 0.0 if source is None else min(source.network_weight_, _GREATEST_WEIGHT))
