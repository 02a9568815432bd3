"""The one skorch loop that trains every model. skorch itself is imported only when needed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
