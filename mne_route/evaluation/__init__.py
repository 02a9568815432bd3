"""Score any scikit-learn classifier as electrodes go missing, and compare the results."""

from .baselines import make_csp_lda, make_tangent_space
from .electrodes import electrode_importance, select_electrodes
from .fusion import correlate_fusion_weights
from .metrics import chance_level, score_predictions
from .protocols import make_splits
from .repair import RepairedClassifier
from .robustness import evaluate, predict_missing
from .statistics import compare_models

__all__ = [
    "RepairedClassifier",
    "chance_level",
    "compare_models",
    "correlate_fusion_weights",
    "electrode_importance",
    "evaluate",
    "make_csp_lda",
    "make_splits",
    "make_tangent_space",
    "predict_missing",
    "score_predictions",
    "select_electrodes",
]
