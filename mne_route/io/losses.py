"""Say what a format cannot hold of a recording."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import mne
import numpy as np

from ..gate.names import find_eeg, list_names
from .edf import find_rates
from .units import VOLTS, find_units

EDF = (".edf", ".bdf")
CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")


class FormatWarning(UserWarning):
    """The output's format cannot hold a part of the recording."""


def holds_date(raw: mne.io.BaseRaw) -> bool:
    """Tell whether the recording has a date that EDF can hold."""
    return raw.info["meas_date"] is not None and 1985 <= raw.info["meas_date"].year <= 2084


def check_format(recording: Any, ending: str) -> None:
    """Refuse a recording that the format cannot hold at all."""
    unfit = [name for name in recording.ch_names if len(name) > 16 or not name.isascii()]
    if ending in EDF and unfit:
        raise ValueError(
            f"EDF and BDF hold names of up to 16 ASCII characters, which {list_names(unfit)} is "
            "not. Try a .fif file."
        )


def list_losses(recording: Any, ending: str) -> Iterator[str]:
    """Give a sentence for each thing that a new file with this ending will lack or change."""
    is_raw, info = isinstance(recording, mne.io.BaseRaw), recording.info
    names, kinds = np.array(recording.ch_names), recording.get_channel_types()
    texts = sorted(set(recording.annotations.description.tolist())) if recording.annotations else []
    if is_raw and ending not in EDF:
        slower = names[find_rates(recording) < info["sfreq"] * (1 - 1e-9)]
        yield from _about(
            slower,
            f"Only EDF and BDF hold several rates: {{}} will be resampled to {info['sfreq']:g} Hz.",
        )
    if is_raw and ending in (".fif", ".set"):
        units = zip(recording.ch_names, find_units(recording), info["chs"], strict=True)
        odd = [name for name, unit, _ in units if unit not in ("", VOLTS)]
        if recording._orig_units or ending == ".set":
            yield from _about(odd, "This format cannot name the units of {}.")
    if ending == ".fif":
        wide = [text for text in texts if max(text, default="") > "\xff"]
        yield from _about(
            wide, "FIF holds only Latin-1, so MNE will spell {} by character numbers."
        )
        return
    yield from _about(info["bads"], "Only FIF can mark {} as bad.")
    if ending != ".set" or not is_raw:
        # Read again, a channel is EEG unless its name or its unit says otherwise.
        seeming = find_eeg(recording.ch_names, ["eeg"] * len(kinds))
        others = [names[index] for index in seeming if kinds[index] != "eeg"]
        yield from _about(others, "This format cannot say that {} are not EEG.")
    unapplied = [projector["desc"] for projector in info["projs"] if not projector["active"]]
    yield from _about(unapplied, "Only FIF holds projectors: {} will be left out, not applied.")
    lacking = {
        "electrode positions": ending != ".set" and bool(info["dig"]),
        "filter settings": ending not in EDF
        and (info["highpass"] > 0 or info["lowpass"] < 0.499 * info["sfreq"]),
        "date": info["meas_date"] is not None
        and (ending == ".set" or (ending in EDF and not holds_date(recording))),
        "subject's details": ending not in EDF
        and any(value not in ("X", "", 0) for value in (info["subject_info"] or {}).values()),
        "channels of annotations": is_raw
        and ending not in EDF
        and any(recording.annotations.ch_names),
        "further fields of annotations": is_raw and any(recording.annotations.extras),
        "annotations": not is_raw and bool(texts),
        "trials' onsets": not is_raw,
        "metadata": not is_raw and recording.metadata is not None,
    }
    if parts := [part for part, is_lacking in lacking.items() if is_lacking]:
        yield f"This format will not hold the {', '.join(parts)}. FIF would."
    if is_raw and ending != ".set":
        broken = [text for text in texts if CONTROL.search(text)]
        yield from _about(broken, "Line breaks and control characters in {} will become spaces.")


def _about(names: Sequence[Any] | np.ndarray, sentence: str) -> Iterator[str]:
    if len(names):
        yield sentence.format(list_names(list(map(str, names))))
