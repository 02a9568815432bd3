"""Write BrainVision and EEGLAB files, a piece at a time.

MNE's exporters hold several copies of the recording, and damage annotations.
"""

import re
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pybv
from eeglabio import epochs as eeglab_epochs
from eeglabio import raw as eeglab_raw
from scipy.io import loadmat, savemat

from .events import is_bad
from .lazy import read_in_pieces
from .units import VOLTS, find_units

_MARKER_TYPES = re.compile(
    r"(Stimulus|Response|Comment|New Segment|DC Correction|SyncStatus|SyncOn|Bad Interval|Time 0"
    r"|Optic|Event|Toggle|Scanner|Volume|UDP|Pulse Artifact|Threshold|Voltage|Peak)/(.*)"
)
# Above this, the samples go to a .fdt file. A .set file is written from memory, and ends at 2 GB.
_MOST_IN_SET = 2**24


def write_brainvision(raw: mne.io.BaseRaw, notes: mne.Annotations, path: Path) -> None:
    """Write the header, the markers and the samples."""
    sfreq, start = raw.info["sfreq"], raw.info["meas_date"]
    # Without a unit, EEG would be read again as something else.
    units = [
        unit.replace(",", ".") or (VOLTS if kind == "eeg" else "n/a")
        for unit, kind in zip(find_units(raw), raw.get_channel_types(), strict=True)
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Encountered unsupported non-voltage")
        pybv.write_brainvision(
            data=np.zeros((len(units), 1)),
            sfreq=sfreq,
            ch_names=raw.ch_names,
            fname_base=path.stem,
            folder_out=path.parent,
            resolution=1.0,
            unit=units,
            meas_date=start and start + timedelta(seconds=raw.first_time),
        )
    scales = np.where(np.array(units) == VOLTS, 1e6, 1)
    _write_samples(raw, scales, path.with_suffix(".eeg"))
    lines: list[str] = []
    for note in notes:
        text = note["description"]
        # MNE reads a marker as type/text, and rejects those that start with "bad".
        usual = ("Bad Interval" if is_bad(text) else "Comment", text)
        kind, text = match.groups() if (match := _MARKER_TYPES.fullmatch(text)) else usual
        onset = min(round(note["onset"] * sfreq), raw.n_times - 1)
        fields = [kind, text.replace(",", r"\1"), onset + 1, round(note["duration"] * sfreq), 0]
        lines.append(f"Mk{len(lines) + 1 + bool(start)}={','.join(map(str, fields))}\n")
    with path.with_suffix(".vmrk").open("a", encoding="utf-8") as file:
        file.writelines(lines)


def _write_samples(raw: mne.io.BaseRaw, scales: Any, path: Path) -> None:
    with path.open("wb") as file:
        for _, data in read_in_pieces(raw):
            file.write((data.T * scales).astype("<f4").tobytes())


def _find_eeglab_positions(info: mne.Info) -> np.ndarray | None:
    right, front, up = np.array([channel["loc"][:3] for channel in info["chs"]]).T
    return np.column_stack([front, -right, up]) if np.nan_to_num(right).any() else None


def write_eeglab(raw: mne.io.BaseRaw, notes: mne.Annotations, path: Path) -> None:
    """Write a recording, with a long one's samples in a ``.fdt`` file beside it."""
    is_long = raw.n_times * len(raw.ch_names) > _MOST_IN_SET
    events = [notes.description.tolist(), notes.onset, notes.duration]
    eeglab_raw.export_set(
        str(path),
        raw.get_data(stop=2 if is_long else None),
        raw.info["sfreq"],
        raw.ch_names,
        _find_eeglab_positions(raw.info),
        events if len(notes) else None,
        ch_types=[kind.upper() for kind in raw.get_channel_types()],
    )
    if is_long:
        _write_samples(raw, 1e6, path.with_suffix(".fdt"))
        fields = {key: value for key, value in loadmat(path).items() if key[:2] != "__"}
        sizes = {"pnts": float(raw.n_times), "xmax": raw.duration}
        savemat(path, fields | sizes | {"data": path.with_suffix(".fdt").name}, appendmat=False)


def write_eeglab_epochs(epochs: mne.BaseEpochs, path: Path) -> None:
    """Write trials with their classes. Annotations would be taken for further classes."""
    eeglab_epochs.export_set(
        str(path),
        epochs.get_data(copy=False),
        epochs.info["sfreq"],
        epochs.events,
        epochs.tmin,
        epochs.tmax,
        epochs.ch_names,
        epochs.event_id,
        _find_eeglab_positions(epochs.info),
    )
