from .adaptation import adapt as adapt
from .covariance import CovarianceClassifier as CovarianceClassifier
from .dmbedn import DMBEDNClassifier as DMBEDNClassifier
from .doubts import CalibrationWarning as CalibrationWarning
from .running import Decoded as Decoded
from .running import RunningDecoder as RunningDecoder
from .running import replay as replay
from .trirouter import TriRouterClassifier as TriRouterClassifier
