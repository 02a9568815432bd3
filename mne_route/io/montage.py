"""Give a recording's channels the positions, and if need be the names, of a cap."""

import re
import warnings
from pathlib import Path
from typing import Any

import mne

from ..gate import canonical_name
from ..gate.names import find_eeg, list_names

# BioSemi's banks of 32 sockets; the prefix counts amplifiers.
_SOCKET = re.compile(r"(?:1-)?([A-H])0?([1-9]|[12]\d|3[0-2])")
_NUMBERED = re.compile(r"((EXG|EEG)?[\s_.-]*(CH(AN(NEL)?)?)?[\s_.-]*|E)\d+")


def read_montage(montage: Any) -> mne.channels.DigMontage:
    """Read one of MNE's caps by its name, or a file of positions."""
    if isinstance(montage, mne.channels.DigMontage):
        return montage
    known = {name.lower(): name for name in mne.channels.get_builtin_montages()}
    try:
        if Path(montage).is_file():
            return mne.channels.read_custom_montage(montage)
        # Most people know MNE's colin27 caps by their former names.
        name = str(montage).lower().replace("standard_", "colin27_")
        return mne.channels.make_standard_montage(known.get(name, montage))
    except Exception as error:  # The readers fail on damaged files in many ways.
        raise ValueError(f"Cannot read the montage {montage}: {error}") from error


def place_channels(recording: Any, montage: Any, path: Path) -> None:
    """Set a montage, however the channels are spelled."""
    cap = read_montage(montage)
    eeg = [recording.ch_names[i] for i in mne.pick_types(recording.info, eeg=True, exclude=())]
    is_builtin = cap is not montage and not Path(montage).is_file()
    names = _name_sockets(eeg, cap.ch_names, str(montage).lower() if is_builtin else None, path)
    if names is None and not is_builtin:
        names = _name_numbered(eeg, cap.ch_names)
    recording.rename_channels(names or {})
    eeg = [(names or {}).get(name, name) for name in eeg]
    layout = cap.get_positions()
    exact = layout.pop("ch_pos")
    loose = {canonical_name(name): position for name, position in exact.items()}
    placed = {
        name: exact.get(name, loose[canonical_name(name)])
        for name in eeg
        if canonical_name(name) in loose
    }
    if not placed:
        raise ValueError(
            f"The montage {montage} names none of the channels of {path}, which are "
            f"{list_names(eeg)}."
        )
    recording.set_montage(mne.channels.make_dig_montage(placed, **layout), on_missing="ignore")
    wanted = find_eeg(recording.ch_names, recording.get_channel_types())
    if lacking := [recording.ch_names[i] for i in wanted if recording.ch_names[i] not in placed]:
        warnings.warn(f"The montage {montage} lacks {list_names(lacking)}.", stacklevel=1)


def _name_sockets(
    eeg: list[str], cap: list[str], builtin: str | None, path: Path
) -> dict[str, str] | None:
    """Name BioSemi's sockets after the cap's electrodes, which it lists in their order."""
    matches = {name: _SOCKET.fullmatch(canonical_name(name)) for name in eeg}
    sockets = {name: match for name, match in matches.items() if match}
    # The 10-10 system has a C3, an F4 and an A2 too, but no A3.
    if not any(match[1] in "AB" and int(match[2]) > 2 for match in sockets.values()):
        return None
    if all(_SOCKET.fullmatch(name) for name in cap[:16]):
        return {name: match[1] + match[2] for name, match in sockets.items()}
    numbers = {
        name: 32 * "ABCDEFGH".index(match[1]) + int(match[2]) for name, match in sockets.items()
    }
    # The caps of 128 electrodes and more put the first sockets elsewhere.
    fits = builtin.startswith("biosemi") if builtin else len(cap) in (len(numbers), 16, 32, 64)
    if not fits or max(numbers.values()) > max(len(cap), 32):
        raise ValueError(
            f"{path} names its channels after {len(numbers)} BioSemi sockets, and the montage is "
            "that of another cap. Pass montage= biosemi16, 32, 64, 128, 160 or 256."
        )
    return {name: cap[number - 1] for name, number in numbers.items() if number <= len(cap)}


def _name_numbered(eeg: list[str], cap: list[str]) -> dict[str, str] | None:
    """Give channels that are only numbered a file's names, in order."""
    numbered = [name for name in eeg if _NUMBERED.fullmatch(name.strip().upper())]
    is_named = {canonical_name(name) for name in numbered} & {canonical_name(name) for name in cap}
    return (
        dict(zip(numbered, cap, strict=True))
        if len(numbered) == len(cap) and not is_named
        else None
    )
