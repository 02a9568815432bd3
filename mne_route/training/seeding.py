"""Turn one ``random_state`` into all of a fit's randomness, on any device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import torch
from sklearn.utils import check_random_state

# torch's layers draw from one global generator, which joblib's threads would otherwise share.
_GLOBAL_GENERATOR = RLock()


def resolve_device(device: str) -> torch.device:
    """Turn ``"auto"`` or a torch device name into a device that this machine has."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device={device!r}, but torch finds no CUDA GPU. Use 'cpu' or 'auto'.")
    return torch.device(device)


def make_generator(random_state: Any) -> torch.Generator:
    """Make a CPU generator from anything that scikit-learn takes as ``random_state``."""
    return torch.Generator().manual_seed(int(check_random_state(random_state).randint(2**31)))


@contextmanager
def seeded(generator: torch.Generator, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's CPU generator and ``device``'s from ours, and restore them afterwards."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=gpus):
        seed = int(torch.randint(2**31, (), generator=generator))
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def initialise[Built](build: Callable[[], Built], generator: torch.Generator) -> Built:
    """Call ``build``, with the initial weights of its layers decided by ``generator``."""
    with seeded(generator):
        return build()
