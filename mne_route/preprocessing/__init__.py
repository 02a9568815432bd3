"""Pipeline steps that need no torch."""

from .channel_dropout import ChannelDropout
from .epochs_to_array import EpochsToArray
from .log_bandpower import LogBandpower
from .loose_electrodes import LooseElectrodeDetector

__all__ = ["ChannelDropout", "EpochsToArray", "LogBandpower", "LooseElectrodeDetector"]
