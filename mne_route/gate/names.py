"""Tell what a channel is from its name, however the recording system spelled it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

_DECORATED = re.compile(
    r"(?:EEG[\s_:.-]*)?(.+?)\.*(?:\s*[-_:]\s*(?:REF|LE|AR|AVG?|CAR|[AM][12]|[AM]1\+?[AM]2))?[\s.]*"
)
_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_TEN_FIVE = re.compile(
    r"(N|FP|AFP|AFF?|F|FF[CT]|F[CT]|FCC|FTT|C|T|CCP|TTP|[CT]PP?|P|PPO|POO?|OI?|I)(Z|[1-9]|10)H?"
    r"|[AM][12]"
)
# Anterior temporal, sphenoidal, and Neuroscan's cerebellar sites.
_OTHER_SITES = re.compile(r"(T|SP|CB)[12]")
# "EEG Fp1-F7", "C3:M2", "C3A2", and "T8-P8-0" as MNE numbers a repeated name.
PAIR = re.compile(
    r"(?:EEG[\s_:.-]*)?([A-Z]+(?:Z|\d+)H?)\.*(?:\s*[-_:/–]\s*|\s*(?=[AM][12]))"
    r"([A-Z]+(?:Z|\d+)H?)[\s.]*(?:-\d+)?"
)
# OpenBCI calls its electrodes "EXG Channel n"; BioSemi's "EXG1" is an external sensor.
_NOT_EEG = re.compile(
    r"EOG|ECG|EKG|EMG|EXG(?![\s_]*CHANNEL)|STATUS|TRIG|MARK|EVENT|ANNOTATION|PHOTIC|PLETH|SPO2"
    r"|SAO2|GYRO|BATTERY|COUNTER|STAMP|QUALITY|IMPEDANCE|SNOR|FLOW|THOR|ABD|INTERPOLATED|\$"
    r"|(?<![A-Z])(STIM?|TRG|RESP\w*|GSR|EDA|PPG|TEMP\w*|ERG|ACC\w*|AUX|MISC|DC|PULSE|PLET|CHIN"
    r"|EYE\w*|LOC|ROC|[HV]EO[LRU]?|[ILS]O[12]|[CE]Q|[LR]?LEGS?|TIB\w*|CHEST|TIME|CLOCK|SAMPLE|INDEX"
    r"|PACKET|ANALOG|DIGITAL|OTHER|POW)(?![A-Z])"
)


@lru_cache(maxsize=4096)
def canonical_name(name: str) -> str:
    """Reduce a name to the electrode that it means: ``"EEG t3-REF"`` becomes ``"T7"``."""
    match = _DECORATED.fullmatch(name.strip().upper())
    bare = match[1] if match else name
    return _OLD_NAMES.get(bare, bare)


def list_names(names: Sequence[Any], most: int = 8) -> str:
    """Quote the first few names for a message."""
    return ", ".join(repr(name) for name in names[:most]) + (", ..." * (len(names) > most))


def is_electrode(name: str) -> bool:
    """Tell whether a name, in any spelling, is that of a standard site or of a pair of them."""
    pair = PAIR.fullmatch(name.strip().upper())
    sites = map(canonical_name, pair.groups() if pair else [name.removeprefix("POL ")])
    return all(_TEN_FIVE.fullmatch(site) or _OTHER_SITES.fullmatch(site) for site in sites)


def locate(wanted: Sequence[str], available: Sequence[str]) -> np.ndarray:
    """Find each wanted channel, by its exact name or else another spelling; -1 if absent."""
    exact, taken = {name: index for index, name in enumerate(available)}, set(wanted)
    spare = _group_spellings([name for name in available if name not in taken])
    found = {name: exact[name] for name in wanted if name in exact}
    for electrode, names in _group_spellings([n for n in wanted if n not in exact]).items():
        if electrode in spare:
            check_distinct(spare[electrode])
            check_distinct(names)
            found[names[0]] = exact[spare[electrode][0]]
    return np.array([found.get(name, -1) for name in wanted], int)


def _group_spellings(names: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(canonical_name(name), []).append(name)
    return groups


def check_distinct(names: Sequence[str]) -> None:
    """Refuse several channels that mean one electrode."""
    for spellings in _group_spellings(names).values():
        if len(spellings) > 1:
            raise ValueError(
                f"Channels {list_names(spellings)} match the same electrode, so the input is "
                "ambiguous. Choose channels by their exact names, or drop or rename all but one."
            )


def pick_channels(names: Sequence[str], types: Sequence[str], picks: Any = None) -> np.ndarray:
    """Resolve ``picks`` to channel indices, bad channels included.

    Parameters
    ----------
    names, types : sequence of str, length n_channels
        As in ``info.ch_names`` and ``info.get_channel_types()``.
    picks : str | slice | sequence of str or int | None
        Channel types, names or indices, or ``"all"``. None means ``"eeg"``, which leaves out
        channels typed as EEG but named as something else.

    Returns
    -------
    indices : ndarray of int, shape (n_picked,)
    """
    picks = "eeg" if picks is None else picks
    items = range(len(names))[picks] if isinstance(picks, slice) else np.atleast_1d(picks).tolist()
    picked: list[int] = []
    for item in items:
        if not isinstance(item, str):
            if isinstance(item, bool | float) or not -len(names) <= item < len(names):
                raise ValueError(f"picks holds {item!r}, not an index of {len(names)} channels.")
            picked.append(item % len(names))
        elif item == "eeg":
            picked += find_eeg(names, types)
        elif item == "all" or item in types:
            picked += [index for index, kind in enumerate(types) if item in ("all", kind)]
        elif (index := int(locate([item], names)[0])) >= 0:
            picked.append(index)
        else:
            raise ValueError(
                f"{item!r} is neither a channel nor a channel type of this recording, "
                f"which has {list_names(names)}."
            )
    if not picked:
        raise ValueError(
            f"No EEG channel among {list_names(names)}. Set the channel types, or name the "
            "channels to use with picks=."
        )
    return np.array(list(dict.fromkeys(picked)))


def find_eeg(names: Sequence[str], types: Sequence[str]) -> list[int]:
    """List the channels that are typed as EEG, and not named as something else."""
    return [
        index
        for index, (name, kind) in enumerate(zip(names, types, strict=True))
        if kind == "eeg" and not _NOT_EEG.search(name.upper())
    ]


def check_same_scheme(fitted: Sequence[str], given: Sequence[str]) -> None:
    """Refuse names that match only by accident, as BioSemi's ``C3`` does the 10-20 ``C3``."""
    ours, theirs = ({canonical_name(name) for name in names} for names in (fitted, given))
    if 2 * len(ours & theirs) >= len(ours):
        return

    def is_mostly_unknown(names: set[str], known: set[str]) -> bool:
        return 2 * sum(not _TEN_FIVE.fullmatch(name) for name in names - known) > len(names)

    from_another_cap = is_mostly_unknown(ours, set()) and 2 * len(theirs - ours) > len(theirs)
    if is_mostly_unknown(theirs, ours) or from_another_cap or not ours & theirs:
        raise ValueError(
            f"Most fitted channels ({list_names(fitted)}) are absent, and the input's names "
            f"({list_names(given)}) follow another naming scheme. Give both the same names "
            "with rename_channels()."
        )
