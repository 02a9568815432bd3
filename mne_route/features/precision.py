"""Compute in single precision, whatever default the caller has given torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

_LOCK = Lock()
# The default is global, so with several threads inside, only the last to leave restores it.
_defaults: list[torch.dtype] = []


@contextmanager
def single_precision() -> Iterator[None]:
    """Make float32 torch's default type for a while. Serves as a decorator too."""
    with _LOCK:
        _defaults.append(torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        with _LOCK:
            torch.set_default_dtype(_defaults.pop())
