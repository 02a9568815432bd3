"""Find electrodes at the amplifier's rail, which read a faint noise of their own."""

import numpy as np

from .levels import measure_likeness, take_steps

# In shares of the typical channel's amplitude. Real channels beside the reference, or between
# close electrodes, can be as faint, but have much in common with other channels.
FAINT_SHARE = 1 / 14
SHARED_LIKENESS = 0.4


def find_railed(data: np.ndarray, present: np.ndarray, sfreq: float) -> np.ndarray:
    """Tell which channels are far fainter than the rest, and have nothing in common with them.

    Parameters
    ----------
    data : ndarray, shape (n_epochs, n_channels, n_times)
        EEG channels, in any unit, filtered or not, and finite. Each trial is judged alone.
    present : ndarray of bool, shape (n_epochs, n_channels)
        The channels to compare.
    sfreq : float

    Returns
    -------
    railed : ndarray of bool, shape (n_epochs, n_channels)
        Never all that are present.
    """
    # A rough look at a few samples clears most trials.
    sizes = abs(take_steps(data)).sum(-1) * present
    railed = present & (sizes < 1.5 * FAINT_SHARE * sizes.max(1, keepdims=True))
    for index in railed.any(1).nonzero()[0]:
        rows = present[index]
        railed[index, rows] = _judge(data[index, rows], sfreq)
    return railed


def _judge(trial: np.ndarray, sfreq: float) -> np.ndarray:
    sizes, likeness = measure_likeness(trial, sfreq)
    # Short trials resemble one another by chance.
    is_alike = likeness > SHARED_LIKENESS * max(1, np.sqrt(sfreq / trial.shape[-1]))
    is_shared = is_alike.sum(1) > 0
    # Live channels resemble one another, which shows their level even if most are railed.
    level = max(_upper_median(sizes), _upper_median(sizes[is_shared]))
    faint = sizes < FAINT_SHARE * _upper_median(sizes[sizes >= level / 4])
    # A few railed inputs may share their noise. Many faint and alike channels are rather the EEG
    # beside noisy ones.
    are_few = 3 * faint.sum() <= len(sizes) and is_shared[~faint].mean() > 0.5
    return faint & ~(is_alike[:, ~faint].any(1) if are_few else is_shared)


def _upper_median(values: np.ndarray) -> float:
    return np.sort(values)[len(values) // 2] if len(values) else 0.0
