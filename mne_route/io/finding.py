"""Turn files and folders into a list in which each recording stands once."""

import os
import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import mne
import numpy as np

type Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
FIF = (".fif", ".fif.gz")
_FILES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", *FIF, ".cnt")
_FOLDERS = (".mff", ".ds", ".mefd")
# BIDS keeps other versions of its recordings in these.
_COPIES = ("derivatives", "sourcedata")
_LATER_PART = re.compile(r"-\d+(?=\.fif)|(?<=split-)\d+", re.IGNORECASE)


def list_paths(paths: Paths) -> list[Path]:
    """Take one path for a list."""
    return list(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))


def find_files(paths: Paths) -> list[Path]:
    """List the recordings among files and, at any depth, folders.

    Parameters
    ----------
    paths : path-like | sequence of path-like

    Returns
    -------
    files : list of Path
        Without the later parts of a split FIF file and, from folders, without hidden files, files
        that hold no recording, and BIDS's ``derivatives`` and ``sourcedata``.
    """
    files = []
    for path in list_paths(paths):
        if not path.is_dir() or path.suffix.lower() in _FOLDERS:
            files.append(path)
        elif inside := list(_walk(path, set())):
            files += inside
        else:
            raise ValueError(
                f"The folder {path} holds no recording ({', '.join(_FILES)}), outside "
                f"{' and '.join(_COPIES)}. Pass the files themselves."
            )
    if not files:
        raise ValueError("No file was given.")
    listed, distinct = set(files), dict[str, Path]()
    for file in files:
        distinct.setdefault(os.path.abspath(file), file)
    return [file for file in distinct.values() if not _is_later_part(file, listed)]


def _by_number(path: Path) -> list[str | int]:
    """Put run2 before run10."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name))
    ]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=_by_number):
        name = path.name.lower()
        if name.startswith("."):
            continue
        if not path.is_dir():
            if name.endswith(_FILES) and not _holds_something_else(path):
                yield path
        elif name.endswith(_FOLDERS):
            yield path
        elif name not in _COPIES and path.resolve() not in seen:
            yield from _walk(path, seen)


def holds_only_annotations(path: Path) -> bool:
    """Tell whether an EDF or BDF file has no signal, as a hypnogram has not."""
    with path.open("rb") as file:
        return bool(re.fullmatch(rb"1 +[EB]DF Annotations ", file.read(272)[252:]))


def _holds_something_else(path: Path) -> bool:
    """Tell whether a file is sound, but no recording. A damaged one is refused when read."""
    if path.suffix.lower() in (".edf", ".bdf") and path.exists():
        return holds_only_annotations(path)
    if not path.name.lower().endswith(FIF):
        return False
    try:
        with mne.use_log_level("error"):
            blocks = mne.io.show_fiff(path, output=str, read_limit=0, show_bytes=False)
    except Exception:  # The readers fail on damaged files in many ways.
        return False
    return not re.search(r"FIFFB_(\w*RAW_DATA|CONTINUOUS_DATA|MNE_EPOCHS)", blocks)


def _is_later_part(path: Path, listed: set[Path]) -> bool:
    """Tell whether reading another listed file brings this one's samples with it."""
    if not path.name.lower().endswith(FIF):
        return False
    name = _LATER_PART.sub(
        lambda part: "" if "-" in part[0] else "1".zfill(len(part[0])), path.name
    )
    if name == path.name or (first := path.with_name(name)) not in listed:
        return False
    try:
        with mne.use_log_level("error"):
            if mne.what(first) == "raw":
                parts = mne.io.read_raw_fif(first).filenames
                return any(path.samefile(part) for part in parts)
            whole, own = (mne.read_epochs(file, preload=False).events for file in (first, path))
    except Exception:  # As above.
        return False
    return len(own) < len(whole) and np.array_equal(whole[-len(own) :], own)
