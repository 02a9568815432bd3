"""Save and load fitted estimators as safetensors files."""

from .files import FORMAT_VERSION, load, save

__all__ = ["FORMAT_VERSION", "load", "save"]
