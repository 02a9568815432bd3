"""Find channels that were interpolated from others, of which MNE keeps no record.

Such a channel is an exact sum of others with weights that add up to one, so the covariance has a
null direction whose entries add up to zero. ICA and bipolar chains leave null directions too; the
shape of the weights tells them apart.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legval
from scipy import linalg

from .header import Header
from .levels import is_full_rank, take_steps
from .positions import find_positions

# In shares of a channel's variance: above the rounding of 16-bit files, below amplifiers' noise.
_NULL, _GAP = 2e-5, 20
# How much of a spline's weights must lie in the null directions: more if some have another cause.
_SPLINE_MATCH, _LONE_MATCH, _EXACT_MATCH = 0.98, 0.997, 0.9999
# The norm of the weights: below 1 for a mean of neighbours, and larger for splines.
_MEAN_NORM, _SPLINE_NORM = 0.9, 1.5
_MNE_SMOOTHING, _NO_SMOOTHING, _USUAL_CENTRE = 1e-5, 1e-8, (0, 0, 0.04)
_MIN_CHANNELS, _MOST_POOLED = 3, 64


def probe_steps(trial: np.ndarray) -> np.ndarray:
    """Give enough steps of a trial, shape (n_channels, n_steps), to show its rank."""
    return take_steps(trial, 2 * len(trial) + 16).astype(float, copy=False)


def is_independent(covariance: np.ndarray, least: float) -> bool:
    """Tell whether no channel is a weighted mean of others; ``least`` is the least variance."""
    # A made-up sample of the common mode fills every null direction that does not sum to zero,
    # such as that of an average reference.
    return is_full_rank(covariance + least, _NULL)


def find_interpolated(data: np.ndarray, present: np.ndarray, header: Header) -> np.ndarray:
    """Tell which channels are interpolated from the others that are present.

    Each trial is judged alone. Only those with too few samples for their channels, as on a dense
    cap in a narrow band, are judged together.

    Parameters
    ----------
    data : ndarray, shape (n_epochs, n_channels, n_times)
    present : ndarray of bool, shape (n_epochs, n_channels)
    header : Header

    Returns
    -------
    interpolated : ndarray of bool, shape (n_epochs, n_channels)
    """
    found = np.zeros(present.shape, bool)
    undecided: dict[bytes, list[int]] = {}
    with np.errstate(invalid="ignore", over="ignore"):
        for index, mask in enumerate(present):
            steps = probe_steps(data[index])
            rows = mask.nonzero()[0]
            verdict = _judge(steps if len(rows) == len(mask) else steps[rows], rows, header)
            if verdict is None:
                undecided.setdefault(mask.tobytes(), []).append(index)
            elif verdict:
                found[index, verdict] = True
        for indices in undecided.values():
            rows = present[indices[0]].nonzero()[0]
            chosen = indices[:: 1 + len(indices) // _MOST_POOLED]
            steps = np.hstack([probe_steps(data[index])[rows] for index in chosen])
            if len(indices) > 1 and (verdict := _judge(steps, rows, header)):
                found[np.ix_(indices, verdict)] = True
    return found


def _judge(steps: np.ndarray, rows: np.ndarray, header: Header) -> list[int] | None:
    """List the interpolated channels among ``rows``; None if these samples cannot tell."""
    if len(rows) < _MIN_CHANNELS:
        return []
    if steps.shape[1] < len(rows) + 8:
        return None
    covariance = steps @ steps.T
    powers = covariance.diagonal()
    least = powers.min()
    if not 0 < least <= powers.max() < np.inf:
        live = (powers > 0) & (powers < np.inf)
        return _judge(steps[live], rows[live], header)
    if is_independent(covariance, least):
        return []
    covariance += least
    sizes = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    values = np.maximum(values, 1e-12)
    gaps = np.flatnonzero((values[:-1] < _NULL) & (values[1:] > _GAP * values[:-1]))
    if not len(gaps):
        return None
    null = np.linalg.qr(vectors[:, : gaps[-1] + 1] / sizes[:, None]).Q
    splines = _make_splines(header, tuple(rows.tolist()))
    # Then any spline lies nearly among the null directions, so only an exact one counts.
    is_mostly_null = null.shape[1] > 0.6 * len(rows)
    if splines is not None:
        match = ((splines @ null) ** 2).sum(-1)
        best = match[np.sort(match)[:, -null.shape[1] :].sum(1).argmax()]
        chosen = np.argsort(best)[-null.shape[1] :]
        if is_mostly_null:
            is_exact = best[chosen[0]] > _EXACT_MATCH and len(rows) - len(chosen) >= _MIN_CHANNELS
            return rows[chosen].tolist() if is_exact else None
        if best[chosen[0]] < _SPLINE_MATCH:
            chosen = chosen[best[chosen] > _LONE_MATCH]
        return rows[chosen if len(chosen) else _find_averages(null, _MEAN_NORM)].tolist()
    if is_mostly_null:
        return None
    # ICA leaves one more null direction, which does not sum to zero.
    following = np.linalg.eigvalsh(np.corrcoef(steps))[null.shape[1]]
    is_alone = following > _GAP * values[gaps[-1]]
    return rows[_find_averages(null, _SPLINE_NORM if is_alone else _MEAN_NORM)].tolist()


def _find_averages(null: np.ndarray, most: float) -> np.ndarray:
    """Find the channels that the others give with the smallest weights, up to a norm."""
    chosen, others = np.split(linalg.qr(null.T, mode="r", pivoting=True)[1], [null.shape[1]])
    weights = np.linalg.solve(null[chosen].T, null[others].T)
    # A weight of one is a copied channel, or a chain of bipolar ones.
    return chosen[(np.linalg.norm(weights, axis=1) < most) & (abs(weights).max(1) < 0.98)]


@lru_cache(maxsize=8)
def _make_splines(header: Header, rows: tuple[int, ...]) -> np.ndarray | None:
    """Give each channel less its spherical spline through the others (Perrin et al., 1989).

    Returns
    -------
    weights : ndarray, shape (n_variants, n_channels, n_channels) | None
        Rows of unit norm, for the usual centres and smoothings. None without positions.
    """
    positions = find_positions(header.ch_names, header.positions)[list(rows)]
    if not np.isfinite(positions).all():
        return None
    ones = np.ones((len(rows), 1))
    fitted_centre = np.linalg.lstsq(np.hstack([2 * positions, ones]), (positions**2).sum(1))[0][:3]
    degrees = np.arange(1.0, 21)
    terms = np.r_[0, (2 * degrees + 1) / (degrees * (degrees + 1)) ** 4 / (4 * np.pi)]
    centring, variants = np.eye(len(rows)) - 1 / len(rows), []
    for centre in (fitted_centre, _USUAL_CENTRE):
        directions = positions - centre
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12
        kernel = centring @ legval(directions @ directions.T, terms) @ centring
        for smoothing in (_MNE_SMOOTHING, _NO_SMOOTHING):
            variants.append(np.linalg.solve(kernel + smoothing * np.eye(len(rows)), centring))
    return variants / np.linalg.norm(variants, axis=-1, keepdims=True)
