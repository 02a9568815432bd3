"""Score any scikit-learn classifier as electrodes go missing, and compare the results."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use: the baselines bring in torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
