"""Plain torch modules, with no MNE or scikit-learn."""

from .bandroute import PublishedBandRouteNet

__all__ = ["PublishedBandRouteNet"]
