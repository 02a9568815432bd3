"""Take from a BIDS data set's sidecars what its recordings' own files do not say."""

import os
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne

from ..gate.splices import find_stretches, is_splice
from . import edf
from .events import is_bad
from .lazy import from_first_sample

_NAME = re.compile(r"(sub-[^\W_]+)_(?:(ses-[^\W_]+)_)?(?:.*_)?(eeg|meg|ieeg)\.\w+")


def find_subject(path: Path) -> str | None:
    """Give the subject, such as ``"sub-01"``, of a file that is named as BIDS names them."""
    return match[1] if (match := re.match(r"(sub-[^\W_]+)_", path.name)) else None


def add_sidecars(recording: Any, path: Path, encoding: str) -> None:
    """Set the channels' types and positions, the bad ones and the events, if this is BIDS."""
    if not (match := _NAME.fullmatch(path.name)):
        return
    path = Path(os.path.abspath(path))  # Not resolve(): DataLad's files are links.
    folders = [name for name in match.groups() if name]
    if list(path.parts[-1 - len(folders) : -1]) == folders:
        _read_sidecars(recording, path, encoding)
    elif any(path.parent.glob(f"{match[1]}_*.tsv")):
        # The files were taken out of their data set, and mne-bids looks only in its folders.
        with TemporaryDirectory() as root:
            (folder := Path(root, *folders)).mkdir(parents=True)
            for file in path.parent.glob(f"{match[1]}_*"):
                (folder / file.name).symlink_to(file)
            _read_sidecars(recording, folder / path.name, encoding)


def _read_sidecars(recording: Any, path: Path, encoding: str) -> None:
    import mne_bids

    place = mne_bids.get_bids_path_from_fname(path, check=False)
    with warnings.catch_warnings():
        # The recording has been read once already, and what is absent is not needed.
        warnings.filterwarnings("ignore", "(?s).*(Did not find|not found|Unable to map|filters)")
        if isinstance(recording, mne.BaseEpochs):
            described = mne_bids.read_epochs_bids(place)
        else:
            options = {"encoding": encoding} if path.suffix.lower() in edf.ENDINGS else {}
            described = mne_bids.read_raw_bids(place, options)
            if table := place.find_matching_sidecar("events", ".tsv", on_error="ignore"):
                _add_events(recording, described, path)
                # Without this column, mne-bids makes codes up.
                if b"value" in Path(table).read_bytes().splitlines()[0].split():
                    recording.event_id = mne_bids.events_file_to_annotation_kwargs(table)[
                        "event_id"
                    ]
    kinds = zip(described.ch_names, described.get_channel_types(), strict=True)
    others = {name: kind for name, kind in kinds if kind != "eeg"}
    recording.set_channel_types(others, on_unit_change="ignore")
    recording.info["bads"] = list(described.info["bads"])
    if (montage := described.get_montage()) is not None:
        recording.set_montage(montage, on_missing="ignore", verbose="error")


def _add_events(raw: mne.io.BaseRaw, described: mne.io.BaseRaw, path: Path) -> None:
    if path.suffix.lower() in edf.ENDINGS and edf.may_pause(path) and len(find_stretches(raw)) > 1:
        warnings.warn("It has pauses, so its own events are used, not events.tsv.", stacklevel=1)
        return
    events, own = from_first_sample(described), from_first_sample(raw)
    listed = set(events.description)
    # A table of events seldom repeats the file's breaks and bad spans.
    kept = [
        index
        for index, text in enumerate(own.description)
        if text not in listed and (is_splice(text) or is_bad(text))
    ]
    raw.set_annotations(events + own[kept] if kept else events, emit_warning=False)
