from . import datasets as datasets
from . import deploy as deploy
from . import evaluation as evaluation
from . import io as io
from . import viz as viz
from .decoding import CalibrationWarning as CalibrationWarning
from .decoding import CovarianceClassifier as CovarianceClassifier
from .decoding import DMBEDNClassifier as DMBEDNClassifier
from .decoding import RunningDecoder as RunningDecoder
from .decoding import TriRouterClassifier as TriRouterClassifier
from .decoding import adapt as adapt
from .decoding import replay as replay
from .denoising import BandRouteDenoiser as BandRouteDenoiser
from .model_files import load as load
from .model_files import save as save
from .preprocessing import ChannelDropout as ChannelDropout
from .preprocessing import EpochsToArray as EpochsToArray
from .preprocessing import LogBandpower as LogBandpower
from .preprocessing import LooseElectrodeDetector as LooseElectrodeDetector

__version__: str
