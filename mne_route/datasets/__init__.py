"""Simulated and public motor imagery."""

from .physionet import load_physionet_motor_imagery
from .simulation import MOTOR_CHANNELS, simulate_motor_imagery

__all__ = ["MOTOR_CHANNELS", "load_physionet_motor_imagery", "simulate_motor_imagery"]
