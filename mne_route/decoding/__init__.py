"""The classifiers. Each is imported on first use, so that the linear one needs no skorch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
