"""Denoise and decode EEG with missing electrodes, in the style of MNE and scikit-learn."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and load on first use, so importing this loads no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
