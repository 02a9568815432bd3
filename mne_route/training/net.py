"""skorch's own loop, fed whole batches: its loader of single samples costs more than our models."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from skorch import NeuralNet, NeuralNetClassifier
from skorch.callbacks import EpochTimer, LRScheduler, PassthroughScoring
from skorch.utils import to_tensor
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from .callbacks import CosineDecay, Progress
from .seeding import resolve_device, seeded

Batch = tuple[dict[str, Tensor], Tensor]
_FOR_LOSS = "loss__"


class Batches(Dataset[Any]):
    """Training data that makes its own batches.

    A batch is ``(inputs, target)``. The inputs are the module's keyword arguments, but for those
    named ``loss__name``, which reach the criterion as ``name``. All have the batch's length.
    """

    def __len__(self) -> int:
        raise NotImplementedError

    def count(self, batch_size: int) -> int:
        """Give the number of batches in one pass."""
        return math.ceil(len(self) / batch_size)

    def deal(self, batch_size: int) -> Iterator[Batch]:
        """Yield one pass."""
        raise NotImplementedError


class _Passes:
    def __init__(self, data: Batches, batch_size: int) -> None:
        self.data, self.batch_size = data, batch_size

    def __iter__(self) -> Iterator[Batch]:
        return self.data.deal(self.batch_size)


def _load(data: Any, batch_size: int) -> Iterable[Any]:
    return _Passes(data, batch_size) if isinstance(data, Batches) else DataLoader(data, batch_size)


class BatchNet(NeuralNet):
    """A net that trains on :class:`Batches`; see :func:`make_net` and :func:`run`."""

    interrupted = False

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        """Record time and losses, and print nothing."""
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring("train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring("valid_loss")),
        ]

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> tuple[Any, Any]:
        """Take training and validation batches as they are given."""
        return X if isinstance(X, tuple) else super().get_split_datasets(X, y, **fit_params)

    def infer(self, x: Any, **fit_params: Any) -> Any:
        """Call the module with what is not meant for the criterion."""
        if isinstance(x, dict):
            x = {name: value for name, value in x.items() if not name.startswith(_FOR_LOSS)}
        return super().infer(x, **fit_params)

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Tensor:
        """Call the criterion with what is meant for it."""
        extra = {k.removeprefix(_FOR_LOSS): v for k, v in X.items() if k.startswith(_FOR_LOSS)}
        y_true, extra = to_tensor((y_true, extra), self.device)
        loss = self.criterion_(y_pred, y_true, **extra)
        if not torch.isfinite(loss):
            raise FloatingPointError("Training diverged: the loss is not finite. Lower lr.")
        return loss

    def run_single_epoch(self, *args: Any, **kwargs: Any) -> None:
        """Note a user's Ctrl-C, which skorch would take for early stopping."""
        try:
            super().run_single_epoch(*args, **kwargs)
        except KeyboardInterrupt:
            self.interrupted = True
            raise

    # skorch pickles the module apart, in case it is on a GPU, so a copy of an estimator would
    # get two. Ours rest on the CPU.
    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)


class BatchClassifier(BatchNet, NeuralNetClassifier):
    """The same for a module whose first output is probabilities, so that scorers work."""


def make_net(
    module: nn.Module,
    criterion: nn.Module,
    *,
    n_passes: int,
    lr: float,
    batch_size: int,
    optimizer: Any = None,
    weight_decay: float = 0.0,
    slow: tuple[Sequence[str], float] = ((), 1.0),
    callbacks: Sequence[Any] | None = None,
    classes: Any = None,
    verbose: bool | str | int | None = None,
) -> BatchNet:
    """Wrap a module, which keeps its weights.

    Parameters
    ----------
    module, criterion : torch.nn.Module
    n_passes, batch_size : int
    lr : float
        It falls along a cosine over ``n_passes``, unless ``callbacks`` holds an ``LRScheduler``.
    optimizer : type | None
        A ``torch.optim`` class. None is AdamW with ``weight_decay``.
    weight_decay : float
    slow : tuple
        Patterns of the names of parameters, and the share of ``lr`` that those get.
    callbacks : sequence | None
        skorch's callbacks, or pairs of a name and one.
    classes : ndarray | None
        The targets' values, for a classifier.
    verbose : bool | str | int | None
        MNE's log level. A long fit shows a progress bar at ``"info"``.

    Returns
    -------
    net : BatchNet
    """
    callbacks = list(callbacks or ())
    if not any(isinstance(callback, LRScheduler) for callback in unname(callbacks)):
        callbacks.insert(0, CosineDecay())
    options: dict[str, Any] = {} if classes is None else {"classes": classes}
    if slow[0]:
        # skorch reports the first group's rate, so that one has the usual.
        groups = [(pattern, {"lr": lr * slow[1]}) for pattern in slow[0]]
        options["optimizer__param_groups"] = [("*.head", {}), *groups]
    if optimizer is None:
        options |= {"optimizer__weight_decay": weight_decay, "optimizer__fused": True}
    return (BatchNet if classes is None else BatchClassifier)(
        module,
        criterion=criterion,
        optimizer=optimizer or torch.optim.AdamW,
        lr=lr,
        max_epochs=n_passes,
        batch_size=batch_size,
        iterator_train=_load,
        iterator_valid=_load,
        train_split=None,
        predict_nonlinearity=None,
        callbacks=[Progress(verbose), *callbacks],
        verbose=0,
        **options,
    ).initialize()


def unname(callbacks: Sequence[Any]) -> list[Any]:
    """Give callbacks without the names that skorch lets them have."""
    return [item[1] if isinstance(item, tuple) else item for item in callbacks]


def run(
    net: BatchNet,
    train: Batches,
    valid: Batches | None = None,
    *,
    generator: torch.Generator,
    device: str = "auto",
    n_passes: int | None = None,
) -> None:
    """Train for ``n_passes``, or all that remain. The net comes back on the CPU, set to predict."""
    place = resolve_device(device)
    n_passes = net.max_epochs - len(net.history) if n_passes is None else n_passes
    try:
        _move(net, place)
        with seeded(generator, place), torch.enable_grad():
            net.notify("on_train_begin", X=train, y=None)
            try:
                net.fit_loop((train, valid), epochs=n_passes)
            except KeyboardInterrupt:
                if net.interrupted:
                    raise
            net.notify("on_train_end", X=train, y=None)
    finally:
        net.module_.zero_grad()
        net.module_.eval()
        _move(net, torch.device("cpu"))


def _move(net: BatchNet, device: torch.device) -> None:
    if str(device) != net.device:
        net.device = str(device)
        net.module_.to(device)
        net.criterion_.to(device)
        # Loading puts each state beside its parameter.
        net.optimizer_.load_state_dict(net.optimizer_.state_dict())
