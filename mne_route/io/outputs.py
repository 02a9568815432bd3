"""Write files whole or not at all, and never over others unasked."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


def check_outputs(
    paths: Sequence[Path | None], overwrite: bool, inputs: Sequence[Path] = ()
) -> None:
    """Refuse, before any work is done, output that could not or should not be written."""
    wanted = [path for path in paths if path is not None]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise ValueError("Two outputs have the same name.")
    for path in wanted:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {path.parent} to write {path.name} in.")
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(f"The folder {path.parent} is read-only. Write to another.")
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
        if path.exists() and any(item.exists() and path.samefile(item) for item in inputs):
            raise ValueError(f"{path} is also the input. Write to another file.")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists. Pass overwrite=True to replace it.")


@contextmanager
def staged(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Give a place to write ``path`` and any files beside it; move them there on success."""
    with TemporaryDirectory(prefix=".mne-route-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        # The named file goes last, so that it never points to parts that are not there yet.
        parts = sorted(Path(folder).iterdir(), key=lambda part: part.name == path.name)
        check_outputs([path.with_name(part.name) for part in parts], overwrite, inputs)
        # Some writers make private files. A new one shows what is ordinary here.
        (ordinary := Path(folder, ".ordinary")).touch()
        for part in parts:
            target = path.with_name(part.name)
            with suppress(OSError):  # Memory sticks and some network drives have no modes.
                shutil.copymode(target if target.exists() else ordinary, part)
            part.replace(target)
