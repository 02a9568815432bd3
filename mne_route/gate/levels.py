"""Measure the size of channels and what they share, and notice another unit or reference."""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

_UNIT_FACTOR = 100
# Common mode is about 1 for unrelated channels and 0 under an average reference. The gap
# between the two thresholds keeps cleaned or rounded data from raising false alarms.
_AVERAGED, _NOT_AVERAGED = 0.02, 0.5
# Under one reference, contrasts mostly differ between recordings by less than the first factor,
# and seldom by the second.
_SAME_REFERENCE, _OTHER_REFERENCE = 1.2, 1.4
_MOST_CONTRASTED = 16
_REMEDY = (
    "Give both the same one with set_eeg_reference(). If they have it already, "
    "set_eeg_reference([]) on both says so."
)
_N_STEPS = 32
_LAG_SECONDS, _LAGGED_RATE, _MOST_LAGGED = 0.03, 160, 512


@dataclass(frozen=True)
class Levels:
    """Robust summaries of a set of trials.

    Attributes
    ----------
    amplitude : float
        The median channel's amplitude, in the data's unit.
    common_mode : float
        Amplitude of the channels' sum, over what unrelated channels would give.
    contrasts : tuple of float
        See :func:`measure_contrasts`; empty if they were not measured.
    """

    amplitude: float
    common_mode: float
    contrasts: tuple[float, ...] = ()

    @property
    def is_averaged(self) -> bool:
        """Whether the channels sum to zero."""
        return self.common_mode < _AVERAGED


@lru_cache(maxsize=32)
def _probe_times(n_times: int, n_steps: int) -> np.ndarray:
    if n_times <= n_steps + 1:
        return np.arange(n_times)
    # Golden-ratio spacing, so that no rhythm is always sampled at the same phase.
    return np.unique((np.arange(n_steps + 1) * 0.618034 % 1 * n_times).astype(int))


def take_steps(data: np.ndarray, n_steps: int = _N_STEPS) -> np.ndarray:
    """Give up to ``n_steps`` changes between samples spread over the last axis."""
    probes = data.take(_probe_times(data.shape[-1], n_steps), axis=-1)
    return probes[..., 1:] - probes[..., :-1]


def plan_lagged_steps(n_times: int, sfreq: float) -> tuple[int, int]:
    """Give the samples in 30 ms, and the stride at which changes over that lag are taken."""
    lag = min(max(2, round(_LAG_SECONDS * sfreq)), n_times - 1)
    return lag, max(1, int(sfreq / _LAGGED_RATE), n_times // _MOST_LAGGED)


def _take_lagged_steps(data: np.ndarray, sfreq: float) -> np.ndarray:
    """Give changes over 30 ms, which weigh the rhythms above drift and the amplifier's noise."""
    lag, stride = plan_lagged_steps(data.shape[-1], sfreq)
    steps = np.subtract(data[..., lag::stride], data[..., :-lag:stride], dtype=float)
    return steps - steps.mean(-1, keepdims=True)


def measure_likeness(trial: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Compare the channels of one trial, shape (n_channels, n_times).

    Returns
    -------
    sizes : ndarray, shape (n_channels,)
    likeness : ndarray, shape (n_channels, n_channels)
        The size of each pair's correlation; zero on the diagonal.
    """
    steps = _take_lagged_steps(trial, sfreq)
    # The upper quartile, since coarse rounding makes most of a faint channel's steps zero.
    rank, lengths = 3 * steps.shape[1] // 4, abs(steps)
    sizes = np.partition(lengths, rank)[:, rank]
    sizes = np.where(sizes > 0, sizes, lengths.mean(1))
    # Clipped, so that no artifact decides.
    shapes = np.clip(steps, -3 * sizes[:, None], 3 * sizes[:, None])
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + np.finfo(float).tiny
    likeness = abs(shapes @ shapes.T)
    np.fill_diagonal(likeness, 0)
    return sizes, likeness


def is_full_rank(covariance: np.ndarray, least: float) -> bool:
    """Tell whether every eigenvalue of a covariance's correlation matrix is above ``least``."""
    lowered = covariance.copy()
    lowered.flat[:: len(lowered) + 1] *= 1 - least
    return not lapack.dpotrf(lowered.T, overwrite_a=True, clean=False)[1]


def _median(values: np.ndarray) -> float:
    # np.median costs more than the rest of a one-trial call's checks together.
    middle = len(values) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else 0.0


def measure_levels(data: np.ndarray, mask: np.ndarray) -> Levels:
    """Measure levels from steps between a few samples, which ignore offsets and spikes.

    Parameters
    ----------
    data : ndarray, shape (n_epochs, n_channels, n_times)
        Finite.
    mask : ndarray of bool, shape (n_epochs, n_channels)
    """
    steps = np.multiply(take_steps(data), mask[..., None], dtype=float)
    mixed, summed = (steps * steps).sum(1), steps.sum(1)
    moving = mixed > 0
    shares = summed[moving] ** 2 / mixed[moving]
    return Levels(_median(abs(steps[steps != 0])), _median(shares) ** 0.5 if len(shares) else 1.0)


def measure_contrasts(data: np.ndarray, mask: np.ndarray, sfreq: float) -> tuple[float, ...]:
    """Give each channel's size, over its size under an average reference; zero if unknown.

    A change of reference alters the former alone. The arrays are those of :func:`measure_levels`.
    """
    some = slice(None, None, 1 + len(data) // _MOST_CONTRASTED)
    mask = mask[some]
    steps, counts = _take_lagged_steps(data[some], sfreq) * mask[..., None], mask.sum(1)[:, None]
    averaged = abs(steps - (steps.sum(1) / np.maximum(counts, 1))[:, None]).mean(-1)
    # The average of less than half the cap is another reference.
    known = mask & (averaged > 0) & (2 * counts > mask.shape[1])
    ratios = abs(steps).mean(-1) / np.where(known, averaged, 1)
    return tuple(_median(values[rows]) for values, rows in zip(ratios.T, known.T, strict=True))


def check_unit(fitted: Levels, given: Levels, other: str = "at fit") -> None:
    """Refuse data on a scale far from the fitted one; ``other`` says where that was."""
    if not (fitted.amplitude and given.amplitude):
        return
    ratio = given.amplitude / fitted.amplitude
    if max(ratio, 1 / ratio) >= _UNIT_FACTOR * (1 - 1e-6):
        raise ValueError(
            f"The median channel's amplitude is {ratio:.3g} times what it is {other}. Is one in "
            "volts and the other in microvolts? Use the same unit for both."
        )


def check_reference(
    fitted: Levels,
    given: Levels,
    *,
    n_fitted: int,
    n_present: float,
    flags: tuple[bool | None, bool | None],
    other: str = "at fit",
) -> None:
    """Refuse data that are re-referenced only at fit, or only now.

    An average reference shows in the samples. ``flags``, which are :attr:`Header.rereferenced`
    at fit and now, point to any other change. Most file formats lose that mark, so it counts
    only if the contrasts have changed too.
    """
    if fitted.is_averaged and given.is_averaged:
        return
    n_missing = n_fitted - n_present
    change = _compare_contrasts(fitted, given) if set(flags) == {True, False} else 1.0
    has_changed = change > _OTHER_REFERENCE
    # The survivors of an averaged cap sum to minus the missing channels.
    explained = _NOT_AVERAGED + 2 * n_missing / n_present**0.5
    if (has_changed and flags[0]) or (fitted.is_averaged and given.common_mode > explained):
        raise ValueError(
            f"The data {other} are average-referenced or otherwise re-referenced, but these are "
            f"not. {_REMEDY}"
        )
    looks_averaged = given.is_averaged and n_present > 2
    if fitted.common_mode > _NOT_AVERAGED / 2 and (looks_averaged or has_changed):
        raise ValueError(
            f"These data are average-referenced or otherwise re-referenced, but the data {other} "
            f"are not. {_REMEDY}"
        )
    if change > _SAME_REFERENCE:
        message = f"These data may have another reference than those {other}. {_REMEDY}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _compare_contrasts(fitted: Levels, given: Levels) -> float:
    """Give the typical factor between two sets of contrasts."""
    if not fitted.contrasts:  # Format-1 model files have only the mark to go by.
        return np.inf
    logs = np.log(
        [a / b for a, b in zip(fitted.contrasts, given.contrasts, strict=True) if a and b]
    )
    return np.exp(np.sqrt(np.mean(logs**2))) if len(logs) else 1.0
