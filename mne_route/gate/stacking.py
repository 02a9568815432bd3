"""Join pieces of input on one set of channels and one time axis, masking what is missing."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from .header import Header
from .interpolated import find_interpolated, is_independent, probe_steps
from .names import check_same_scheme, find_eeg, is_electrode, locate
from .railed import FAINT_SHARE, find_railed
from .timing import find_window, resample, same_rate
from .trials import Trials, find_present

Axis = tuple[float, int]
# The share of a trial that may be lost on every channel at once.
_LONGEST_DROPOUT = 0.1


@lru_cache(maxsize=64)
def locate_fitted(
    fitted: tuple[str, ...], names: tuple[str, ...], types: tuple[str, ...]
) -> np.ndarray | None:
    """Find the fitted channels in the input; None if they are already in place."""
    index = locate(fitted, names)
    relevant = sorted({*find_eeg(names, types), *index[index >= 0].tolist()})
    check_same_scheme(fitted, [names[i] for i in relevant])
    return None if np.array_equal(index, np.arange(len(names))) else index


@lru_cache(maxsize=64)
def _mark_compared(
    fitted: tuple[str, ...], names: tuple[str, ...], types: tuple[str, ...]
) -> np.ndarray:
    """Mark the input's EEG channels that are fitted, or that one may be interpolated from."""
    used = set(locate(fitted, names).tolist())
    rows = [row for row in find_eeg(names, types) if row in used or is_electrode(names[row])]
    return np.isin(np.arange(len(names)), rows)


def shared_axis(pieces: list[Trials], sfreq: float) -> Axis:
    """Find the time axis, at ``sfreq``, that all pieces cover."""
    tmin = max(piece.tmin for piece in pieces)
    end = min(piece.tmin + piece.data.shape[-1] / piece.header.sfreq for piece in pieces)
    n_times = round((end - tmin) * sfreq)
    if n_times < 2:
        raise ValueError("The trials share no time window. Cut them with the same tmin and tmax.")
    return tmin, n_times


def stack(pieces: list[Trials], header: Header, axis: Axis, *, screen: bool) -> Trials:
    """Join pieces on the given channels. The result's header has the input's band.

    With ``screen``, railed and interpolated channels are missing too.
    """
    if len(pieces) == 1:
        data, mask = _align(pieces[0], header, axis, screen)
        codes = pieces[0].codes
    else:
        ends = np.cumsum([len(piece) for piece in pieces])
        data = np.empty((ends[-1], len(header.ch_names), axis[1]))
        mask = np.empty(data.shape[:2], bool)
        for piece, end in zip(pieces, ends, strict=True):
            rows = slice(end - len(piece), end)
            data[rows], mask[rows] = _align(piece, header, axis, screen)
        known = [piece.codes for piece in pieces if piece.codes is not None]
        codes = np.concatenate(known) if len(known) == len(pieces) else None
    if any(piece.header is not header for piece in pieces):
        header = replace(
            header,
            highpass=max(piece.header.highpass for piece in pieces),
            lowpass=min(header.sfreq / 2, *(piece.header.lowpass for piece in pieces)),
            rereferenced=pieces[0].header.rereferenced,
        )
    return Trials(data, mask, header, axis[0], codes, pieces[0].event_id, is_screened=True)


def _align(
    piece: Trials, header: Header, axis: Axis, screen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give one piece's samples and mask on the fitted channels and time axis."""
    (tmin, n_times), data, allowed, given = axis, piece.data, piece.mask, piece.header
    retime = not same_rate(given.sfreq, header.sfreq)
    if retime or (piece.tmin, data.shape[-1]) != axis:
        wanted = (tmin, tmin + (n_times - 1) / header.sfreq)
        tolerance = 1.01 / min(given.sfreq, header.sfreq)
        data = data[..., find_window(piece.tmin, data.shape[-1], given.sfreq, wanted, tolerance)]
    names = header.ch_names, given.ch_names, given.ch_types
    index = locate_fitted(*names)
    if len(data) == 1 and index is None and allowed.all() and _is_sound(data[0]):
        mask = allowed.copy()
    else:
        compared = _mark_compared(*names) if screen and not piece.is_screened else None
        data, mask = _mask_missing(data, allowed, index, compared, given)
    if retime:
        data = resample(data, given.sfreq, header.sfreq)
    if data.shape[-1] < n_times:
        data = np.pad(data, [(0, 0), (0, 0), (0, n_times - data.shape[-1])], "edge")
    return data[..., :n_times], mask


def _is_sound(trial: np.ndarray) -> bool:
    """Clear a trial of every fault at once, as a live decision has no time for each check."""
    if not np.vdot(trial, trial) < np.inf:
        return False
    steps = probe_steps(trial)
    covariance = steps @ steps.T
    powers = covariance.diagonal().tolist()
    least = min(powers)
    return least > (2 * FAINT_SHARE) ** 2 * max(powers) and is_independent(covariance, least)


def _mask_missing(
    data: np.ndarray,
    allowed: np.ndarray,
    index: np.ndarray | None,
    compared: np.ndarray | None,
    given: Header,
) -> tuple[np.ndarray, np.ndarray]:
    """Take the channels at ``index``, and zero the missing ones.

    Only the ``compared`` channels can be found railed or interpolated.
    """
    if compared is not None:
        # On the whole cap, from which a fitted channel may have been interpolated.
        allowed = allowed & ~find_interpolated(data, allowed & compared, given)
    if index is not None:
        data, allowed = data.take(index, axis=1), allowed[:, index] & (index >= 0)
    mask = find_present(data, allowed)
    if not mask.all():
        data, mask = _bridge_dropouts(data, allowed, mask)
        data = np.where(mask[..., None], data, 0)
    if compared is not None:
        compared = compared if index is None else compared[index]
        railed = find_railed(data, mask & compared, given.sfreq)
        if railed.any():
            data, mask = data * ~railed[..., None], mask & ~railed
    return data, mask


def _bridge_dropouts(
    data: np.ndarray, allowed: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw straight lines across lost samples that would otherwise leave a trial no channel."""
    emptied = np.flatnonzero(~mask.any(1))
    if not len(emptied):
        return data, mask
    data, times = data.copy(), np.arange(data.shape[-1])
    for index in emptied:
        for samples in data[index]:
            lost = ~np.isfinite(samples)
            if 0 < lost.mean() <= _LONGEST_DROPOUT:
                samples[lost] = np.interp(times[lost], times[~lost], samples[~lost])
    return data, find_present(data, allowed)
