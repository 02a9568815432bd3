"""Write a recording through MNE, so that its events survive each format."""

import warnings
from pathlib import Path

import mne
import numpy as np

from ..gate.names import list_names
from .events import TRIGGER_BITS, find_triggers
from .recordings import Recording

_FIF = (".fif", ".fif.gz")
RAW_FORMATS, EPOCHS_FORMATS = (*_FIF, ".edf", ".vhdr", ".set"), (*_FIF, ".set")


def write_recording(recording: Recording, path: Path) -> None:
    """Write in the format that the name's ending says. The recording may be changed."""
    if path.name.endswith(_FIF):
        recording.save(path)
        return
    if bads := recording.info["bads"]:
        warnings.warn(f"Only FIF can mark {list_names(bads)} as bad.", stacklevel=1)
    kinds = zip(recording.ch_names, recording.get_channel_types(), strict=True)
    others = [name for name, kind in kinds if kind not in ("eeg", "stim")]
    if others and path.suffix != ".vhdr":
        warnings.warn(
            f"This format cannot say that {list_names(others)} are not EEG.", stacklevel=1
        )
    if isinstance(recording, mne.BaseEpochs):
        recording.export(path)
        return
    _protect_events(recording, path.suffix)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Encountered (data in|unsupported non-voltage)")
        # With one range for all, a single large offset would take every channel's resolution.
        recording.export(path, physical_range="channelwise")


def _protect_events(raw: mne.io.BaseRaw, suffix: str) -> None:
    notes, sfreq = raw.annotations, raw.info["sfreq"]
    # Only FIF knows a trigger channel when it is read again, so its codes are annotated too.
    samples, codes = find_triggers(raw)
    notes.append(samples / sfreq, 0.0, codes)
    # The next two are truncated on their way to whole numbers; a quarter keeps them from falling.
    if suffix == ".edf" and "stim" in raw:
        picks = mne.pick_types(raw.info, stim=True, exclude=())
        raw.apply_function(lambda code: (code.astype(int) & TRIGGER_BITS) + 0.25, picks)
    if suffix == ".vhdr":
        notes.onset = (np.round(notes.onset * sfreq) + 0.25) / sfreq
        notes.duration = (np.round(notes.duration * sfreq) + 0.25) / sfreq
