"""Tell which channels are EEG. EDF and BDF readers type nearly all as such, so types cannot."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import mne
import numpy as np

from .header import Header
from .levels import measure_likeness
from .names import canonical_name, is_electrode, list_names, pick_channels

_VOLTS = re.compile(r"([mnuµμ]|micro|milli)?v(olts?)?|n/a|", re.IGNORECASE)
# Sleep laboratories' names for the electrodes beside the eyes.
_EYES = {"E1", "E2"}
# In multiples of the electrodes' typical amplitude: how far off an unknown channel may be beside
# known electrodes, and among other unknown ones.
_LIKE_SIZE, _OTHER_UNIT = 6, 300
_SHARED = 0.4
_SECONDS, _N_PARTS = 4.0, 8


def pick_eeg(
    inst: mne.io.BaseRaw | mne.BaseEpochs,
    picks: Any = None,
    *,
    units: Mapping[str, str] | None = None,
    warn: bool = True,
) -> np.ndarray:
    """Choose a recording's channels as the estimators do, bad ones included.

    Parameters
    ----------
    inst : Raw | Epochs
        It may be lazy. Half a minute at most is read, and only if some name is in doubt.
    picks : str | slice | sequence | None
        Types, names or indices, which are obeyed. None and ``"eeg"`` take the channels that are
        typed as EEG and not named as something else. A name that is no electrode's must also have
        the electrodes' unit and size, and share signal with them.
    units : dict | None
        The file's own unit for each channel name.
    warn : bool
        Whether to name the channels that are left out for their unit or samples.

    Returns
    -------
    indices : ndarray of int, shape (n_picked,)
    """

    def read(rows: np.ndarray) -> np.ndarray:
        if isinstance(inst, mne.BaseEpochs):
            some = inst[:: 1 + len(inst.events) // _N_PARTS]
            return some.get_data(rows, verbose="error")
        size = min(inst.n_times, round(_SECONDS * inst.info["sfreq"]))
        starts = np.unique(np.linspace(0, inst.n_times - size, _N_PARTS).astype(int))
        return np.array([inst.get_data(rows, at, at + size, verbose="error") for at in starts])

    return choose_channels(Header.from_info(inst.info), picks, read, units or {}, warn)


def choose_channels(
    header: Header,
    picks: Any,
    read: Callable[[np.ndarray], Iterable[np.ndarray]],
    units: Mapping[str, str],
    warn: bool,
) -> np.ndarray:
    """Do :func:`pick_eeg`; ``read`` gives some trials of the given channels."""
    rows = pick_channels(header.ch_names, header.ch_types, picks)
    if not (picks is None or (isinstance(picks, str) and picks == "eeg")):
        return rows
    names = [header.ch_names[row] for row in rows]
    known = _find_known(names) | np.array([any(header.positions[row]) for row in rows])
    if known.all():
        return rows
    in_volts = np.array([bool(_VOLTS.fullmatch(units.get(name, "").strip())) for name in names])
    keep = _resemble_eeg(read(rows), known, header.sfreq) & (in_volts | ~in_volts.any())
    if known.any():
        keep &= [canonical_name(name) not in _EYES for name in names]
    keep |= known
    if keep.all() or not keep.any():
        return rows
    if warn:
        left_out = [name for name, kept in zip(names, keep, strict=True) if not kept]
        warnings.warn(
            f"Left out {list_names(left_out)}: not named as electrodes, and unlike the EEG. To "
            "use such a channel, name it in picks=.",
            RuntimeWarning,
            stacklevel=2,
        )
    return rows[keep]


def _find_known(names: list[str]) -> np.ndarray:
    """Mark the standard electrodes, and a numbered series such as E1 to E128 that is the cap."""
    known = np.array([is_electrode(name) for name in names])
    stems = [re.fullmatch(r"(\D*)\d+", canonical_name(name)) for name in names]
    # BioSemi's banks of sockets, A to H, are one series.
    series = [stem and re.sub("^[A-H]$", "A", stem[1]) for stem in stems]
    counts = Counter(s for s, is_known in zip(series, known, strict=True) if not is_known)
    del counts[None]
    for stem, count in counts.most_common(1):
        if count > max(int(known.sum()), 1):
            return known | [other == stem for other in series]
    return known


def _resemble_eeg(data: Iterable[np.ndarray], known: np.ndarray, sfreq: float) -> np.ndarray:
    """Compare channels with the known electrodes or, if those are few, with all."""
    parts = [measure_likeness(np.nan_to_num(trial, posinf=0, neginf=0), sfreq) for trial in data]
    sizes, likeness = (np.median(values, axis=0) for values in zip(*parts, strict=True))
    peers = known & (sizes > 0)
    is_few = peers.sum() < min(8, max(2, len(known) / 4))
    peers = sizes > 0 if is_few else peers
    if not peers.any():
        return np.ones(len(known), bool)
    ratio = sizes / np.sort(sizes[peers])[(peers.sum() - 1) // 2]
    if is_few:
        return ratio < _OTHER_UNIT
    return (ratio > 1 / _LIKE_SIZE) & (ratio < _LIKE_SIZE) & (likeness[:, peers].max(1) > _SHARED)
