"""Read recordings and trials as labs save them, and write cleaned ones whole."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
