from .adaptation import adapt as adapt
from .covariance import CovarianceClassifier as CovarianceClassifier
from .dmbedn import DMBEDNClassifier as DMBEDNClassifier
from .trirouter import TriRouterClassifier as TriRouterClassifier
