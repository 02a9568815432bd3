"""List a recording's events, and match the classes that the user names to them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np

from ..gate.names import list_names
from .triggers import find_triggers

type Events = Mapping[str, Any] | Sequence[str | int] | str
_NUMBERED = re.compile(r"(?:Stimulus/|Comment/)?S?\s*(\d+)(?:\.0+)?")


def list_events(recording: mne.io.BaseRaw | mne.BaseEpochs) -> tuple[np.ndarray, np.ndarray]:
    """Give each event's sample and name, in order, from annotations and triggers."""
    if isinstance(recording, mne.BaseEpochs):
        name_of = {code: name for name, code in recording.event_id.items()}
        return recording.events[:, 0], np.array([name_of[code] for code in recording.events[:, 2]])
    samples, names = find_triggers(recording)
    notes = recording.annotations
    samples = np.concatenate([samples, np.rint(notes.onset * recording.info["sfreq"]).astype(int)])
    order = np.argsort(samples, kind="stable")
    return samples[order], np.array([*names, *notes.description.tolist()], str)[order]


def is_bad(description: str) -> bool:
    """Tell whether an annotation rejects a span, even after a passage through BrainVision."""
    return description.lower().removeprefix("comment/").startswith("bad")


def offer_events(present: Sequence[str]) -> str:
    """Say which events there are to choose from."""
    return f"The events present are {list_names(present, 40)}." if present else "There are none."


def match_event(event: str, present: Sequence[str]) -> list[str]:
    """Match a name whole or by MNE's tags, spaces aside: S1 is 'Stimulus/S  1'.

    A number that matches nothing in this way finds the stimulus of that number.
    """

    def tags(name: str) -> set[str]:
        return set("".join(name.split()).split("/"))

    def number(name: str) -> str | None:
        return str(int(match[1])) if (match := _NUMBERED.fullmatch(name)) else None

    matches = [name for name in present if tags(event) <= tags(name)]
    return matches or [name for name in present if number(name) == event]


def pair_events(events: Events, present: Sequence[str]) -> list[tuple[str, str]]:
    """Give pairs of a class and an event that means it. ``"left=1"`` is one such pair."""
    if isinstance(events, Mapping):
        return [
            (str(name), str(code))
            for name, codes in events.items()
            for code in (codes if isinstance(codes, list | tuple | set) else [codes])
        ]
    pairs = []
    for word in map(str, [events] if isinstance(events, str) else events):
        name, _, code = word.partition("=")
        is_pair = name and code and not match_event(word, present)
        pairs.append((name, code) if is_pair else (word, word))
    return pairs


def assign_labels(
    pairs: Sequence[tuple[str, str]], files: Mapping[Any, Mapping[str, int | None]]
) -> list[dict[str, str]]:
    """Map, in each file, the events that are wanted to their classes.

    ``files`` gives each file's event names, with their codes from epochs or BIDS. Those codes
    differ between files, so there an event that is named like a class belongs to it.
    """
    present = sorted({name for names in files.values() for name in names})
    labels: list[dict[str, str]] = [{} for _ in files]
    meanings: dict[str, tuple[str, Any]] = {}
    for name, code in pairs:
        is_found = False
        for label_of, (path, names) in zip(labels, files.items(), strict=True):
            matches = (
                match_event(code, list(names))
                or (not name.isdigit() and match_event(name, list(names)))
                or _match_code(code, names, path, meanings)
            )
            is_found |= bool(matches)
            for event in matches:
                if label_of.setdefault(event, name) != name:
                    raise ValueError(
                        f"Both {label_of[event]!r} and {name!r} mean the event {event!r} of {path}."
                    )
        if not is_found:
            raise ValueError(f"No event is named {code!r}. {offer_events(present)}")
    return labels


def _match_code(
    code: str, names: Mapping[str, int | None], path: Any, meanings: dict[str, tuple[str, Any]]
) -> list[str]:
    """Find events by their code, which must have one name in all files."""
    matches = [name for name, own in names.items() if str(own) == code]
    for name in matches:
        other, where = meanings.setdefault(code, (name, path))
        if other != name:
            raise ValueError(
                f"Code {code} is {other!r} in {where} but {name!r} in {path}. Name the events in "
                "place of their codes."
            )
    return matches
