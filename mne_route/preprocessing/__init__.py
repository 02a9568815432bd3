"""Pipeline steps that need no torch."""

from .channel_dropout import ChannelDropout
from .epochs_to_array import EpochsToArray
from .log_bandpower import LogBandpower

__all__ = ["ChannelDropout", "EpochsToArray", "LogBandpower"]
