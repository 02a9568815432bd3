"""BandRouteNet: the denoising network and its loss."""

from .frames import BANDS
from .loss import denoising_loss
from .network import BandRouteNet

__all__ = ["BANDS", "BandRouteNet", "denoising_loss"]
