"""BandRouteNet: the shipped network, the published one, and their losses."""

from .cleaner import ARTIFACTS, AdaptedNet, Cleaner
from .frames import BANDS
from .loss import denoising_loss, published_loss
from .network import BandRouteNet
from .published import PublishedBandRouteNet

__all__ = [
    "ARTIFACTS",
    "BANDS",
    "AdaptedNet",
    "BandRouteNet",
    "Cleaner",
    "PublishedBandRouteNet",
    "denoising_loss",
    "published_loss",
]
