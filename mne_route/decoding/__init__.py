"""The classifiers."""

from .adaptation import adapt
from .dmbedn import DMBEDNClassifier
from .trirouter import TriRouterClassifier

__all__ = ["DMBEDNClassifier", "TriRouterClassifier", "adapt"]
