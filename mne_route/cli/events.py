"""List a recording's events, and match the names that the user typed to them."""

from collections.abc import Sequence

import mne
import numpy as np

from ..gate.names import list_names

# BioSemi keeps its own status above these.
TRIGGER_BITS = 0xFFFF


def find_triggers(raw: mne.io.BaseRaw) -> tuple[np.ndarray, list[str]]:
    """Give the sample and the code of each event on the trigger channel, if there is one."""
    if "stim" not in raw:
        return np.empty(0, int), []
    found = mne.find_events(
        raw, consecutive=True, shortest_event=1, mask=TRIGGER_BITS, verbose="error"
    )
    return found[:, 0], list(map(str, found[:, 2]))


def list_events(recording: mne.io.BaseRaw | mne.BaseEpochs) -> tuple[np.ndarray, np.ndarray]:
    """Give each event's sample and name, in order, from annotations and triggers."""
    if isinstance(recording, mne.BaseEpochs):
        name_of = {code: name for name, code in recording.event_id.items()}
        return recording.events[:, 0], np.array([name_of[code] for code in recording.events[:, 2]])
    samples, names = find_triggers(recording)
    if kinds := list(dict.fromkeys(recording.annotations.description)):
        codes = {name: code for code, name in enumerate(kinds)}
        found, _ = mne.events_from_annotations(recording, codes, regexp=None)
        samples = np.concatenate([samples, found[:, 0]])
        names += [kinds[code] for code in found[:, 2]]
    order = np.argsort(samples, kind="stable")
    return samples[order], np.array(names, str)[order]


def offer_events(present: Sequence[str]) -> str:
    """Say which events there are to choose from."""
    return f"The events present are {list_names(present, 40)}." if present else "There are none."


def match_event(event: str, present: Sequence[str]) -> list[str]:
    """Match a name whole or by MNE's tags, spaces aside: S1 is 'Stimulus/S  1'."""

    def tags(name: str) -> set[str]:
        return set("".join(name.split()).split("/"))

    return [name for name in present if tags(event) <= tags(name)]


def assign_labels(events: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """Map each event that is wanted to the name that the user gave it."""
    label_of: dict[str, str] = {}
    for event in events:
        if not (matches := match_event(event, present)):
            raise ValueError(f"No event is named {event!r}. {offer_events(present)}")
        for name in matches:
            if label_of.setdefault(name, event) != event:
                raise ValueError(f"Both {label_of[name]!r} and {event!r} mean the event {name!r}.")
    return label_of
