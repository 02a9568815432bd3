"""Open a recording, or a file of epochs, in any format."""

import codecs
import gzip
import re
import shutil
import struct
import warnings
from contextlib import redirect_stdout
from io import BytesIO, StringIO
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import numpy as np

from . import edf
from .bids import add_sidecars
from .finding import FIF, holds_only_annotations
from .montage import place_channels

type Recording = mne.io.BaseRaw | mne.BaseEpochs
# What MNE says of things that are put right here, or that do not matter.
_HARMLESS = (
    r"(?s).*(does not conform to MNE|Channels contain different|mixed sampling frequencies"
    r"|Highpass cutoff frequency|'boundary' events|has multiple events|measurement date|meas date)"
)


def read_recording(
    path: str | PathLike[str], *, montage: Any = None, encoding: str = "utf-8"
) -> Recording:
    """Open continuous data or epochs, leaving the samples on disk where the format allows.

    Unlike MNE's readers alone, this gives the right samples from any part of an EDF file whose
    channels differ in rate, marks the pauses of EDF+D, takes the band from the EEG's own filters,
    and reads BIDS sidecars.

    Parameters
    ----------
    path : path-like
        Anything that ``mne.io.read_raw`` or ``mne.read_epochs`` reads, or EEGLAB epochs.
    montage : str | path-like | mne.channels.DigMontage | None
        MNE's name for the cap, or its positions. BioSemi's sockets take the cap's names, and
        channels that are only numbered take those of a file, in order.
    encoding : str
        That of the annotations in an EDF or BDF file.

    Returns
    -------
    recording : Raw | Epochs
        Projectors that were not applied are still not.
    """
    recording = open_as_stored(Path(path), encoding)
    if Path(path).suffix.lower() in edf.ENDINGS:
        recording = edf.at_one_rate(recording)
    if montage is not None:
        place_channels(recording, montage, Path(path))
    return recording


def open_as_stored(path: Path, encoding: str) -> Recording:
    """Open a file with its sidecars, naming it in every error and warning."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    endings = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".dat": ".vhdr", ".fdt": ".set"}
    if (ending := endings.get(path.suffix.lower())) and path.with_suffix(ending).exists():
        raise ValueError(
            f"{path} holds only a part of the recording. Pass {path.with_suffix(ending)} instead."
        )
    try:
        codecs.lookup(encoding)
        with (
            warnings.catch_warnings(record=True) as caught,
            mne.use_log_level("warning"),
            redirect_stdout(StringIO()),  # MNE's log would end up in a printed table.
        ):
            warnings.simplefilter("always")
            warnings.filterwarnings("ignore", _HARMLESS)
            recording = _read(path, encoding)
            add_sidecars(recording, path, encoding)
    except MemoryError:
        raise
    except Exception as error:  # The readers fail on damaged files in many ways.
        raise ValueError(f"Cannot read {path}: {_explain(error, path, encoding)}") from error
    for message in dict.fromkeys(str(item.message) for item in caught):
        warnings.warn(f"{path}: {message}", RuntimeWarning, stacklevel=3)
    return recording


def _explain(error: BaseException, path: Path, encoding: str) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, UnicodeDecodeError) and path.suffix.lower() in edf.ENDINGS:
        return f"its annotations are not {encoding}. Pass encoding= with theirs, such as latin-1."
    if isinstance(cause, IndexError | AssertionError | KeyError | struct.error):
        return f"it is empty, damaged or not what its ending says ({cause!r})."
    if isinstance(cause, ModuleNotFoundError) and cause.name:
        return f"its format needs another package. Install it with: pip install {cause.name}"
    return str(error) or type(error).__name__


def _read(path: Path, encoding: str) -> Recording:
    try:
        raw = _read_raw(path, encoding)
    except (ValueError, TypeError) as error:
        # MNE's two ways to say that the file holds trials.
        if "No raw data in" in str(error):
            return mne.read_epochs(_unzip(path), proj=False)
        if "read_epochs_eeglab" in str(error):
            return _read_eeglab_epochs(path)
        raise
    try:
        raw.get_data(start=raw.n_times - 1)
    except (ValueError, RuntimeError) as error:
        raise ValueError("its samples end early. Was it copied in full?") from error
    return raw


def _read_raw(path: Path, encoding: str) -> mne.io.BaseRaw:
    ending = path.suffix.lower()
    if ending in edf.ENDINGS:
        if holds_only_annotations(path):
            raise ValueError("it holds only annotations. Pass the recording that it describes.")
        return edf.read_edf(path, encoding)
    if ending == ".cnt":
        return _read_cnt(path)
    if ending == ".vhdr" != path.suffix:
        return _read_upper_case_brainvision(path)
    if ending == ".dat" and path.with_suffix(".dap").exists():
        return mne.io.read_raw_curry(path)
    if path.name.lower().endswith(FIF):
        return _read_fif(path)
    # MNE would take the whole of a .SET file for samples when it came back to it.
    return mne.io.read_raw(path, preload=ending == ".set" != path.suffix)


def _unzip(path: Path) -> Path | BytesIO:
    """Unpack what MNE would not, for its upper-case ending."""
    return BytesIO(gzip.decompress(path.read_bytes())) if path.suffix == ".GZ" else path


def _read_fif(path: Path) -> mne.io.BaseRaw:
    raw = mne.io.read_raw_fif(_unzip(path), preload=path.suffix == ".GZ")
    # FIF holds Latin-1, and MNE writes other characters by their numbers.
    raw.annotations.rename(
        {
            text: re.sub(r"&#(\d{3,6});", lambda code: chr(int(code[1])), text)
            for text in set(raw.annotations.description)
        }
    )
    return raw


def _read_upper_case_brainvision(path: Path) -> mne.io.BaseRaw:
    beside = {file.suffix.lower(): file for file in path.parent.iterdir() if file.stem == path.stem}
    parts = {
        "data_fname": beside.get(".eeg", beside.get(".dat")),
        "marker_fname": beside.get(".vmrk"),
    }
    with TemporaryDirectory() as folder:
        header = shutil.copy(path, Path(folder, f"{path.stem}.vhdr"))
        overrides = {key: file.absolute() for key, file in parts.items() if file}
        return mne.io.read_raw_brainvision(header, overrides=overrides)


def _read_cnt(path: Path) -> mne.io.BaseRaw:
    """Read either maker's CNT. A Neuroscan header does not say how wide the samples are."""
    with path.open("rb") as file:
        head = file.read(900)
        if head[:4] in (b"RIFF", b"RF64"):
            return mne.io.read_raw_ant(path)
        n_channels = max(int.from_bytes(head[370:372], "little"), 1)
        file.seek(900 + 75 * n_channels)
        words = np.fromfile(file, "<i2", 500 * 2 * n_channels)
    try:
        raw = mne.io.read_raw_cnt(path)
    except RuntimeError:
        # In 32 bits, every other word is an upper half, which hardly moves.
        frames = words[: len(words) - len(words) % (2 * n_channels)].reshape(-1, n_channels, 2)
        lower, upper = np.median(abs(np.diff(frames.astype(int), axis=0)).mean(0), axis=0)
        width = "int32" if upper < lower / 10 else "int16"
        recount = path.stat().st_size < 2e9
        raw = mne.io.read_raw_cnt(path, data_format=width, recompute_n_samples=recount)
    # These are places on the recording program's screen.
    return raw.set_montage(None)


def _read_eeglab_epochs(path: Path) -> mne.BaseEpochs:
    """Name each trial by its event at time zero. MNE joins the names of all that fall in it."""
    epochs = mne.read_epochs_eeglab(path)
    if not any("/" in name for name in epochs.event_id):
        return epochs
    notes, length = mne.read_annotations(path), len(epochs.times)
    samples = np.rint(notes.onset * epochs.info["sfreq"])
    zeros = length * np.arange(len(epochs)) + abs(epochs.times).argmin()
    first, last = np.searchsorted(samples, zeros - 1), np.searchsorted(samples, zeros + 1, "right")
    joined = {code: name for name, code in epochs.event_id.items()}
    names = [
        "/".join(dict.fromkeys(notes.description[start:stop])) or joined[code]
        for start, stop, code in zip(first, last, epochs.events[:, 2], strict=True)
    ]
    epochs.event_id = {name: code for code, name in enumerate(dict.fromkeys(names), 1)}
    epochs.events[:, 0], epochs.events[:, 2] = zeros, [epochs.event_id[name] for name in names]
    return epochs
