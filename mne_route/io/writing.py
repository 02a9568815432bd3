"""Write a recording or epochs in the format that a name's ending says."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import mne
import numpy as np

from ..gate.names import list_names
from .finding import FIF
from .lazy import from_first_sample, read_in_pieces
from .losses import CONTROL, EDF, FormatWarning, check_format, list_losses
from .outputs import check_outputs, staged
from .reading import Recording
from .triggers import find_triggers

_RAW_FORMATS, _EPOCHS_FORMATS = (*FIF, *EDF, ".vhdr", ".set"), (*FIF, ".set")


def write_recording(
    recording: Recording, path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a recording whole or not at all, with a :class:`FormatWarning` first for each loss.

    Parameters
    ----------
    recording : Raw | Epochs
    path : path-like
        Ends in ``.fif``, ``.fif.gz`` or ``.set``; for Raw, also ``.edf``, ``.bdf`` or ``.vhdr``.
    overwrite : bool
        Whether to replace files that exist. The recording's own never are.
    """
    path = Path(path)
    ending = check_target(recording, path, overwrite, list_sources(recording))
    warn_of_losses(recording, ending)
    with staged_recording(path, overwrite, list_sources(recording)) as file:
        write_as(ending, recording, [recording], file)


def list_sources(recording: Recording) -> list[Path]:
    """List the files from which samples are still to be read."""
    names = recording.filenames if isinstance(recording, mne.io.BaseRaw) else [recording.filename]
    return [Path(name) for name in names if name]


def check_target(recording: Recording, path: Path, overwrite: bool, inputs: Sequence[Path]) -> str:
    """Refuse an output that cannot or should not be written; otherwise give its format."""
    formats = _RAW_FORMATS if isinstance(recording, mne.io.BaseRaw) else _EPOCHS_FORMATS
    if not path.name.lower().endswith(formats):
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(formats)}.")
    ending = ".fif" if path.name.lower().endswith(FIF) else path.suffix.lower()
    beside = [path.with_suffix(end) for end in (".eeg", ".vmrk") if ending == ".vhdr"]
    check_outputs([path, *beside], overwrite, inputs)
    return ending


def warn_of_losses(recording: Recording, ending: str) -> None:
    """Refuse what the format cannot hold at all, and name what it will lack."""
    check_format(recording, ending)
    for loss in list_losses(recording, ending):
        warnings.warn(loss, FormatWarning, stacklevel=3)


@contextmanager
def staged_recording(path: Path, overwrite: bool, inputs: Sequence[Path]) -> Iterator[Path]:
    """Stage an output under a lower-case ending, which is all that the writers take."""
    size = len(".fif.gz" if path.suffix.lower() == ".gz" else path.suffix)
    with staged(path, overwrite, inputs) as file, mne.use_log_level("error"):
        lower = file.with_name(file.name[:-size] + file.name[-size:].lower())
        try:
            yield lower
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"Cannot write {path}: {error}. Try a .fif file.") from error
        lower.replace(file)


def write_as(ending: str, recording: Recording, parts: Sequence[Recording], path: Path) -> None:
    """Write the samples of ``parts`` with the rest of ``recording``. Only EDF takes several."""
    if ending == ".fif":
        is_double = getattr(recording, "orig_format", None) == "double" and list_sources(recording)
        parts[0].save(path, fmt="double" if is_double else "single")
        return
    from . import edf_writing, exporting

    if isinstance(recording, mne.BaseEpochs):
        exporting.write_eeglab_epochs(parts[0], path)
        return
    notes = from_first_sample(recording)
    # Only FIF is sure to know a trigger channel again, so its codes are annotated too.
    if "stim" in recording:
        samples, codes = find_triggers(recording)
        notes.append((samples - recording.first_samp) / recording.info["sfreq"], 0.0, codes)
    if ending != ".set":
        notes.rename({text: CONTROL.sub(" ", text) for text in set(notes.description.tolist())})
    if ending in EDF:
        _mark_dropouts(recording, notes)
        edf_writing.write_edf(parts, recording, notes, path)
    elif ending == ".vhdr":
        exporting.write_brainvision(parts[0], notes, path)
    else:
        exporting.write_eeglab(parts[0], notes, path)


def _mark_dropouts(raw: mne.io.BaseRaw, notes: mne.Annotations) -> None:
    """Annotate the samples that are not numbers, which EDF cannot hold."""
    is_lost, has_lost = np.zeros(raw.n_times, bool), np.zeros(len(raw.ch_names), bool)
    is_dead, is_eeg = ~has_lost, np.array(raw.get_channel_types()) == "eeg"
    is_eeg &= ~np.isin(raw.ch_names, raw.info["bads"])
    for _, data in read_in_pieces(raw):
        lost = ~np.isfinite(data)
        has_lost, is_dead = has_lost | lost.any(1), is_dead & lost.all(1)
    if not has_lost.any():
        return
    # A channel that never has a number becomes flat, and so stays missing.
    for span, data in read_in_pieces(raw):
        is_lost[span] = ~np.isfinite(data[is_eeg & ~is_dead]).all(0)
    edges = np.flatnonzero(np.diff(is_lost, prepend=False, append=False)) / raw.info["sfreq"]
    notes.append(edges[::2], edges[1::2] - edges[::2], ["BAD_dropout"] * (len(edges) // 2))
    names = list_names(np.array(raw.ch_names)[has_lost].tolist())
    warnings.warn(
        f"EDF and BDF cannot hold the NaN in {names}. They will be zeros or the nearest value in "
        "range, and gaps in the EEG are marked BAD_dropout.",
        FormatWarning,
        stacklevel=2,
    )
