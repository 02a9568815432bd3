"""The input gate: every estimator reads its input through :class:`Layout`."""

from .carrier import TrialArray
from .docs import fill_doc
from .eeg import pick_eeg
from .estimator import GatedEstimator
from .forms import read_pieces
from .header import Header
from .layout import SHORTEST_TRIAL, Layout, OddPieceError, fit_layout
from .names import canonical_name, is_electrode, pick_channels
from .pipelines import list_steps, reach_classifier
from .trials import Trials, find_present

__all__ = [
    "SHORTEST_TRIAL",
    "GatedEstimator",
    "Header",
    "Layout",
    "OddPieceError",
    "TrialArray",
    "Trials",
    "canonical_name",
    "fill_doc",
    "find_present",
    "fit_layout",
    "is_electrode",
    "list_steps",
    "pick_channels",
    "pick_eeg",
    "reach_classifier",
    "read_pieces",
]
