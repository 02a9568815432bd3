"""Train a torch module on ready-made batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from mne.utils import ProgressBar, use_log_level
from skorch import NeuralNet
from skorch.callbacks import Callback, LRScheduler
from torch import Tensor, nn

from .seeding import resolve_device, seeded

Batch = dict[str, Tensor]


@dataclass
class _Loader:
    """Fresh batches for every pass.

    Each rides in the target's place, because skorch wants the input's tensors equally long.
    """

    batches: Callable[[], Iterable[Batch]]
    device: torch.device

    def __iter__(self) -> Iterator[tuple[Tensor, Batch]]:
        for batch in self.batches():
            yield torch.zeros(1), {name: value.to(self.device) for name, value in batch.items()}


class _BatchNet(NeuralNet):
    """A net fed whole batches: skorch's per-sample loader costs more than our models do."""

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> tuple[Any, None]:
        return X, None

    def get_iterator(self, dataset: Any, training: bool = False) -> _Loader | None:
        return _Loader(dataset, self.device) if training else None

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Tensor | None]:
        loss = self.objective(self.module_, batch[1])
        if not torch.isfinite(loss):
            raise FloatingPointError("Training diverged: the loss is not finite.")
        loss.backward()
        if self.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(self.module_.parameters(), self.max_grad_norm)
        return {"loss": loss.detach(), "y_pred": None}

    def get_default_callbacks(self) -> list[Callback]:
        return []


class _Progress(Callback):
    """MNE's progress bar, shown once a fit has run for a while."""

    def __init__(self, n_steps: int, verbose: bool | str | int | None) -> None:
        self.n_steps, self.verbose = n_steps, verbose

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        with use_log_level(self.verbose):
            self.bar_ = ProgressBar(self.n_steps, mesg="Training", delay=10.0)

    def on_batch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar_.update_with_increment_value(1)


def train(
    module: nn.Module,
    objective: Callable[[Any, Batch], Tensor],
    batches: Callable[[], Iterable[Batch]],
    *,
    n_passes: int,
    n_batches: int,
    lr: float,
    generator: torch.Generator,
    weight_decay: float = 0.0,
    max_grad_norm: float | None = None,
    device: str = "auto",
    callbacks: Sequence[Callback] = (),
    verbose: bool | str | int | None = None,
) -> list[float]:
    """Train ``module`` in place with AdamW and cosine decay.

    Parameters
    ----------
    module : torch.nn.Module
        It comes back on the CPU, in evaluation mode.
    objective : callable
        ``objective(module, batch)`` gives the scalar loss.
    batches : callable
        Called once a pass; yields ``n_batches`` dicts of tensors.
    n_passes, n_batches : int
        Passes, and batches in each.
    lr, weight_decay : float
        AdamW's settings.
    generator : torch.Generator
        Seeds dropout.
    max_grad_norm : float | None
        Gradients are clipped to this norm.
    device : str
        ``"auto"`` or a torch device name.
    callbacks : sequence of skorch.callbacks.Callback
        For instance, checkpoints.
    verbose : bool | str | int | None
        MNE's log level. A long fit shows a progress bar at ``"info"``.

    Returns
    -------
    losses : list of float
        The mean loss of each pass.
    """
    n_steps = n_passes * n_batches
    schedule = LRScheduler("CosineAnnealingLR", T_max=n_steps, step_every="batch", event_name=None)
    net = _BatchNet(
        module,
        criterion=nn.Identity,
        optimizer=torch.optim.AdamW,
        optimizer__weight_decay=weight_decay,
        optimizer__fused=True,
        lr=lr,
        max_epochs=n_passes,
        device=resolve_device(device),
        callbacks=[schedule, _Progress(n_steps, verbose), *callbacks],
    )
    net.objective, net.max_grad_norm = objective, max_grad_norm
    with seeded(generator), torch.enable_grad():
        net.fit(batches, None)
    module.zero_grad()
    module.cpu().eval()
    losses = net.history[:, "batches", :, "train_loss"]
    return [sum(one_pass) / len(one_pass) for one_pass in losses]
