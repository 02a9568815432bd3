"""Read events from the channels that carry codes."""

import re

import mne
import numpy as np

# BioSemi keeps its own status above these.
TRIGGER_BITS = 0xFFFF
_MARKER = re.compile(r"MARK|TRIG|EVENT|STATUS|STIM|(?<![A-Z])(STI|TRG|MRK|MKR|TTL)(?![A-Z])")
# MNE sums the single lines of Neuromag and EGI systems in these.
_SUMS = ("STI101", "STI 014")
# Seconds that a port's lines may take to reach their new levels.
_SETTLING = 0.001


def is_marker(name: str) -> bool:
    """Tell whether a channel is named as one that carries codes."""
    return bool(_MARKER.search(name.upper()))


def find_triggers(raw: mne.io.BaseRaw) -> tuple[np.ndarray, list[str]]:
    """Give the sample and the name of each event on the trigger and marker channels.

    The name is the code. Where several channels have events, those of all but the first trigger
    channel are named ``CHANNEL:code``, since one code may mean different things on them.
    """
    typed = [raw.ch_names[index] for index in mne.pick_types(raw.info, stim=True, exclude=())]
    named = [name for name in raw.ch_names if is_marker(name) and name not in typed]
    found = {}
    for name in ([name for name in _SUMS if name in typed][:1] or typed) + named:
        codes = _as_codes(raw.get_data([raw.ch_names.index(name)])[0], name in typed)
        if codes is not None and codes.any():
            found[name] = _find_onsets(codes, max(1, round(_SETTLING * raw.info["sfreq"])))
    samples, names = [np.empty(0, int)], []
    for number, (name, (onsets, values)) in enumerate(found.items()):
        is_plain = number == 0 and (name in typed or len(found) == 1)
        samples.append(onsets + raw.first_samp)
        names += [str(value) if is_plain else f"{name}:{value}" for value in values]
    return np.concatenate(samples), names


def _as_codes(values: np.ndarray, is_trigger: bool) -> np.ndarray | None:
    """Give whole numbers; None if the channel holds a signal and not codes."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    if abs(values).max() < 0.5:
        values *= 1e6  # The reader took them for microvolts.
    codes = np.rint(values).astype(np.int64)
    if not is_trigger and (np.diff(codes).astype(bool).mean() > 0.25 or codes.min() < 0):
        return None
    # Formats that hold only microvolts give codes back a million times too large.
    return (codes if (codes % 10**6).any() else codes // 10**6) & TRIGGER_BITS


def _find_onsets(codes: np.ndarray, settling: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the start and code of each pulse, passing over what shows while bits are changing."""
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    values = codes[starts]
    is_settled = np.diff(starts, append=len(codes)) > settling
    runs = np.arange(len(starts))
    previous = np.maximum.accumulate(np.where(is_settled, runs, 0))
    following = np.minimum.accumulate(np.where(is_settled, runs, runs[-1])[::-1])[::-1]
    before = values[previous] * is_settled[previous]
    after = values[following] * is_settled[following]
    is_passing = ~is_settled & (values & ~(before | after) == 0) & (before & after & ~values == 0)
    # A pulse starts with its first bit.
    is_rising = is_passing & (values & ~before != 0)
    np.minimum.at(starts, following[is_rising], starts[is_rising])
    is_event = ~is_passing & (values != 0)
    return starts[is_event], values[is_event]
