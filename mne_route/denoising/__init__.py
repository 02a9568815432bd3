"""Remove eye and muscle activity, and score its removal."""

from ..nn.bandroute import BANDS
from .denoiser import BandRouteDenoiser
from .eegdenoisenet import denoising_scores, make_eegdenoisenet_splits, mix_at_level
from .tally import RemovalTally

__all__ = [
    "BANDS",
    "BandRouteDenoiser",
    "RemovalTally",
    "denoising_scores",
    "make_eegdenoisenet_splits",
    "mix_at_level",
]
