"""Which features and band each paradigm takes."""

from collections.abc import Callable
from dataclasses import dataclass

from ..gate import SHORTEST_TRIAL
from .bands import BandCovariances, trim_slopes
from .base import Feature
from .evoked import EvokedWaves
from .slow_waves import SlowWaves
from .steady_state import FlickerResponses
from .sub_bands import SubBandCovariances

Band = tuple[float, float]

# The names are part of the model files' format.
KINDS: dict[str, type[Feature]] = {
    "bands": BandCovariances,
    "sub_bands": SubBandCovariances,
    "slow_waves": SlowWaves,
    "evoked": EvokedWaves,
    "flicker": FlickerResponses,
}


@dataclass(frozen=True)
class Paradigm:
    """A kind of experiment.

    Attributes
    ----------
    band : tuple of float
        In Hz, unless the user gives one.
    kinds : tuple of str
        Of ``KINDS``. The first must suit any trials, and whitens the networks' input.
    trim : callable
        Narrows the band that the data hold to the part that is worth reading.
    shortest : float
        The shortest trial, in seconds.
    transient : bool
        As in :class:`BandSpectrum`.
    """

    band: Band
    kinds: tuple[str, ...]
    trim: Callable[[Band], Band] = lambda band: band
    shortest: float = SHORTEST_TRIAL
    transient: bool = False


PARADIGMS = {
    # Waves below 4 Hz carry eye movements and responses to the cue.
    "rhythm": Paradigm((4.0, 40.0), ("bands", "sub_bands", "slow_waves"), trim_slopes),
    "evoked": Paradigm((0.5, 20.0), ("evoked",), shortest=0.1, transient=True),
    "steady-state": Paradigm((4.0, 90.0), ("flicker",)),
}
