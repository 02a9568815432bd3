"""The one skorch loop that trains every model."""

from .loop import Batch, resolve_device, train
from .seeding import initialise, make_generator

__all__ = ["Batch", "initialise", "make_generator", "resolve_device", "train"]
