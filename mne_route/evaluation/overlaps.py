"""Keep out of training the trials that share samples with a test trial."""

import warnings
from collections.abc import Iterator

import mne
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..gate import Trials
from ..gate.forms import find_onsets
from ..gate.names import list_names
from .protocols import Split

# A peak is known by this many numbers, from a few channels over a fifth of a second.
_N_FEATURES, _N_CHANNELS, _PEAK_SECONDS, _LAG_SECONDS = 24, 4, 0.2, 0.02
_SAME_PEAK, _N_NEAREST = 0.02, 6
_SAME_SIGNAL, _N_VERIFIED = 0.7, 16
_NOTABLE_SHARE = 0.2


def find_moments(trials: Trials, sources: list[mne.BaseEpochs]) -> sparse.csr_array:
    """Tell which moments of the recording each trial holds, shape (n_epochs, n_moments).

    Trials that hold the same moment overlap. Peaks that recur in the samples show that in any
    input. The events of ``sources``, the Epochs that the trials came from, show it also where
    each trial was filtered or resampled by itself.
    """
    held = [_match_peaks(trials), *_match_onsets(trials, sources)]
    firsts = np.cumsum([0] + [moments.max(initial=0) + 1 for _, moments in held])
    rows = np.concatenate([rows for rows, _ in held])
    columns = np.concatenate([m + first for (_, m), first in zip(held, firsts, strict=False)])
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(trials), firsts[-1]))


def purge(splits: list[Split], moments: sparse.csr_array, y: np.ndarray) -> list[Split]:
    """Take out of each fold's training trials those that overlap its test trials."""
    purged = []
    for number, (train, test) in enumerate(splits):
        kept = train[moments[train] @ moments[test].sum(0) == 0]
        if lost := np.setdiff1d(y[train], y[kept]).tolist():
            raise ValueError(
                f"In fold {number}, every training trial of {list_names(lost)} overlaps a test "
                "trial or is a copy of one. Hold out long stretches or whole recordings, and pass "
                "each recording once."
            )
        purged.append((kept, test))
    share = 1 - sum(len(train) for train, _ in purged) / sum(len(train) for train, _ in splits)
    if share > _NOTABLE_SHARE:
        warnings.warn(
            f"Left out {share:.0%} of the training trials, which overlap test trials or are copies "
            "of them.",
            RuntimeWarning,
            stacklevel=4,
        )
    return purged


def _bend(data: np.ndarray, sfreq: float) -> np.ndarray:
    """Take second differences, which ignore the baseline and trend removed from each trial."""
    lag = max(1, round(_LAG_SECONDS * sfreq))
    return 2 * data[..., lag:-lag] - data[..., : -2 * lag] - data[..., 2 * lag :]


def _match_peaks(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Give each peak's trial, and a number that it shares with its copies."""
    counts, sfreq = trials.mask.sum(0), trials.header.sfreq
    steadiest = np.flatnonzero(counts == counts.max())
    channels = steadiest[:: -(-len(steadiest) // _N_CHANNELS)]
    bends, reach = _bend(trials.data[:, channels], sfreq), max(1, round(_PEAK_SECONDS / 2 * sfreq))
    power = np.square(bends, dtype=float).sum(1)
    is_peak = (power == ndimage.maximum_filter1d(power, 2 * reach + 1)) & (power > 0)
    rows, times = np.nonzero(is_peak[:, reach:-reach])
    if len(rows) < 2:
        return rows, rows
    offsets = np.linspace(0, 2 * reach, _N_FEATURES // len(channels)).astype(int)
    peaks = bends[rows[:, None], :, times[:, None] + offsets].reshape(len(rows), -1).astype(float)
    # Tone down hum and strong rhythms, which would make all peaks look alike.
    values, vectors = np.linalg.eigh(peaks.T @ peaks)
    peaks = peaks @ vectors / np.sqrt(values.clip(max(np.median(values), 1e-12 * values[-1])))
    peaks /= np.linalg.norm(peaks, axis=1, keepdims=True) + np.finfo(float).tiny
    distances, nearest = KDTree(peaks).query(peaks, _N_NEAREST, distance_upper_bound=_SAME_PEAK)
    peak, rank = np.nonzero(np.isfinite(distances))
    links = sparse.coo_array((np.ones(len(peak)), (peak, nearest[peak, rank])), (len(rows),) * 2)
    return rows, connected_components(links, directed=False)[1]


def _match_onsets(
    trials: Trials, sources: list[mne.BaseEpochs]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give, for each Epochs whose events are true, the trials and the starts that they hold."""
    sfreq, n_times, first = trials.header.sfreq, trials.data.shape[-1], 0
    for epochs in sources:
        starts = np.round(find_onsets(epochs) * sfreq).astype(int)
        order = np.argsort(starts, kind="stable")
        rows, starts, first = first + order, starts[order], first + len(order)
        # Trials that only touch, as those cut from 0 to 4 s every 4 s do, do not overlap.
        counts = np.searchsorted(starts, starts + n_times - 2) - np.arange(len(starts))
        if counts.max() > 1 and _are_true(trials, rows, np.diff(starts)):
            own = np.repeat(np.arange(len(rows)), counts)
            yield rows[own], own + np.arange(len(own)) - np.repeat(counts.cumsum() - counts, counts)


def _are_true(trials: Trials, rows: np.ndarray, shifts: np.ndarray) -> bool:
    """Check that consecutive trials agree where they should: an EpochsArray makes events up."""
    sfreq, agreement = trials.header.sfreq, []
    overlapping = np.flatnonzero(shifts < trials.data.shape[-1] - _PEAK_SECONDS * sfreq)
    for index in overlapping[:: 1 + len(overlapping) // _N_VERIFIED]:
        earlier, later = _bend(trials.data[rows[index : index + 2]].astype(float), sfreq)
        earlier = earlier[:, shifts[index] :]
        later = later[:, : earlier.shape[1]]
        scale = np.linalg.norm(earlier, axis=1) * np.linalg.norm(later, axis=1)
        agreement += (np.vecdot(earlier, later)[scale > 0] / scale[scale > 0]).tolist()
    return bool(agreement and np.median(agreement) > _SAME_SIGNAL)
