"""The input gate: every estimator reads its input through :class:`Layout`."""

from .carrier import TrialArray
from .estimator import GatedEstimator
from .forms import read_pieces
from .header import Header
from .layout import Layout, fit_layout
from .names import canonical_name, pick_channels
from .trials import Trials, find_present

__all__ = [
    "GatedEstimator",
    "Header",
    "Layout",
    "TrialArray",
    "Trials",
    "canonical_name",
    "find_present",
    "fit_layout",
    "pick_channels",
    "read_pieces",
]
