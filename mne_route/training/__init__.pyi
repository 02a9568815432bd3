from .net import Batches as Batches
from .net import make_net as make_net
from .net import run as run
from .seeding import initialise as initialise
from .seeding import make_generator as make_generator
from .seeding import resolve_device as resolve_device
from .trials import TrialBatches as TrialBatches
from .trials import weigh_by_recency as weigh_by_recency
