"""Notice a change of unit or of reference between fit and predict."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

_UNIT_FACTOR = 100
# Common mode is about 1 for unrelated channels and 0 under an average reference. The gap
# between the two thresholds keeps cleaned or rounded data from raising false alarms.
_AVERAGED, _NOT_AVERAGED = 0.02, 0.5
_N_STEPS = 32


@dataclass(frozen=True)
class Levels:
    """Robust summaries of a set of trials.

    Attributes
    ----------
    amplitude : float
        The median channel's amplitude, in the data's unit.
    common_mode : float
        Amplitude of the channels' sum, over what unrelated channels would give.
    """

    amplitude: float
    common_mode: float

    @property
    def is_averaged(self) -> bool:
        """Whether the channels sum to zero."""
        return self.common_mode < _AVERAGED


@lru_cache(maxsize=16)
def _probe_times(n_times: int) -> np.ndarray:
    # Golden-ratio spacing, so that no rhythm is always sampled at the same phase.
    return np.unique((np.arange(_N_STEPS + 1) * 0.618034 % 1 * n_times).astype(int))


def _median(values: np.ndarray) -> float:
    # np.median costs more than the rest of a one-trial call's checks together.
    return float(np.sort(values, axis=None)[values.size // 2]) if values.size else 0.0


def measure_levels(data: np.ndarray, mask: np.ndarray) -> Levels:
    """Measure levels from steps between a few samples, which ignore offsets and spikes.

    Parameters
    ----------
    data : ndarray, shape (n_epochs, n_channels, n_times)
    mask : ndarray of bool, shape (n_epochs, n_channels)
    """
    probes = np.where(mask[..., None], data.take(_probe_times(data.shape[-1]), axis=-1), 0)
    steps = probes[..., 1:] - probes[..., :-1]
    steps_mixed = np.sqrt(np.einsum("ect,ect->et", steps, steps, dtype=float))
    moving = steps_mixed > 0
    common_mode = _median(abs(steps.sum(1))[moving] / steps_mixed[moving]) if moving.any() else 1.0
    return Levels(_median(abs(steps[steps != 0])), common_mode)


def check_unit(fitted: Levels, given: Levels) -> None:
    """Refuse data on a scale far from the fitted one."""
    if not (fitted.amplitude and given.amplitude):
        return
    ratio = given.amplitude / fitted.amplitude
    if max(ratio, 1 / ratio) >= _UNIT_FACTOR * (1 - 1e-6):
        raise ValueError(
            f"The median channel's amplitude is {ratio:.3g} times what it was at fit. Is one in "
            "volts and the other in microvolts? Use the same unit for both."
        )


def check_reference(
    fitted: Levels,
    given: Levels,
    *,
    n_fitted: int,
    n_present: float,
    flags: tuple[bool | None, bool | None],
) -> None:
    """Refuse data that are average-referenced only at fit, or only now.

    ``flags`` are :attr:`Header.rereferenced` at fit and now. They decide where the samples
    cannot show the reference, because some of the averaged channels are missing or unused.
    """
    if fitted.is_averaged and given.is_averaged:
        return
    # The survivors of an averaged cap sum to minus the missing channels.
    explained = _NOT_AVERAGED + 2 * (n_fitted - n_present) / np.sqrt(n_present)
    if flags == (True, False) or (fitted.is_averaged and given.common_mode > explained):
        raise ValueError(
            "The data at fit were average-referenced or otherwise re-referenced, but these are "
            "not. Call set_eeg_reference() on them too, or set_eeg_reference([]) if they "
            "already have that reference."
        )
    looks_averaged = given.is_averaged and n_present > 2
    if fitted.common_mode > _NOT_AVERAGED / 2 and (looks_averaged or flags == (False, True)):
        raise ValueError(
            "These data are average-referenced or otherwise re-referenced, but the data at fit "
            "were not. Use the same reference for both."
        )
