"""The callbacks that every fit has."""

import math
from typing import Any

from mne.utils import ProgressBar, use_log_level
from skorch import NeuralNet
from skorch.callbacks import Callback


class CosineDecay(Callback):
    """Lower the learning rate after every batch, also where passes differ in length."""

    def on_epoch_begin(self, net: NeuralNet, dataset_train: Any = None, **kwargs: Any) -> None:
        """Count this pass's batches."""
        self.n_batches_ = dataset_train.count(net.batch_size)

    def on_batch_begin(self, net: NeuralNet, training: Any = None, **kwargs: Any) -> None:
        """Set the rate."""
        if training:
            done = len(net.history) - 1 + (len(net.history[-1]["batches"]) - 1) / self.n_batches_
            for group in net.optimizer_.param_groups:
                start = group.setdefault("initial_lr", group["lr"])
                group["lr"] = start * (1 + math.cos(math.pi * done / net.max_epochs)) / 2


class Progress(Callback):
    """MNE's progress bar, shown once a fit has run for a while."""

    def __init__(self, verbose: bool | str | int | None = None) -> None:
        self.verbose = verbose

    def on_train_begin(self, net: NeuralNet, X: Any = None, **kwargs: Any) -> None:
        """Make the bar."""
        n_steps = (net.max_epochs - len(net.history)) * X.count(net.batch_size)
        with use_log_level(self.verbose):
            self.bar_ = ProgressBar(n_steps, mesg="Training", delay=10.0)

    def on_batch_end(self, net: NeuralNet, training: Any = None, **kwargs: Any) -> None:
        """Advance it."""
        if training:
            self.bar_.update_with_increment_value(1)

    def on_train_end(self, net: NeuralNet, **kwargs: Any) -> None:
        """Drop it, since it cannot be pickled."""
        del self.bar_
