"""Turn one ``random_state`` into all of a fit's randomness."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, TypeVar

import torch
from sklearn.utils import check_random_state

Built = TypeVar("Built")

# torch's layers draw from one global generator, which joblib's threads would otherwise share.
_GLOBAL_GENERATOR = RLock()


def make_generator(random_state: Any) -> torch.Generator:
    """Make a CPU generator from anything that scikit-learn takes as ``random_state``."""
    return torch.Generator().manual_seed(int(check_random_state(random_state).randint(2**31)))


@contextmanager
def seeded(generator: torch.Generator) -> Iterator[None]:
    """Seed torch's global CPU generator from ours, and give the caller's state back afterwards."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(torch.randint(2**31, (), generator=generator)))
        yield


def initialise(build: Callable[[], Built], generator: torch.Generator) -> Built:
    """Call ``build``, with the initial weights of its layers decided by ``generator``."""
    with seeded(generator):
        return build()
