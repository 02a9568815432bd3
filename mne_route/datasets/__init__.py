"""Simulated trials, and public motor imagery."""

from .physionet import load_physionet_motor_imagery
from .responses import simulate_evoked, simulate_steady_state
from .simulation import MOTOR_CHANNELS, simulate_motor_imagery

__all__ = [
    "MOTOR_CHANNELS",
    "load_physionet_motor_imagery",
    "simulate_evoked",
    "simulate_motor_imagery",
    "simulate_steady_state",
]
