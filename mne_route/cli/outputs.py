"""Write files whole or not at all, and never over others unasked."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from .terminal import printable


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
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
        if path.exists() and any(item.exists() and path.samefile(item) for item in inputs):
            raise ValueError(f"{path} is also the input. Write to another file.")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists. Pass --overwrite to replace it.")


@contextmanager
def staged(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Give a place to write ``path`` and any files beside it; move them there on success."""
    with TemporaryDirectory(prefix=".mne-route-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        # The named file goes last, so that it never points to parts that are not there yet.
        parts = sorted(Path(folder).iterdir(), key=lambda part: part.name == path.name)
        check_outputs([path.with_name(part.name) for part in parts], overwrite, inputs)
        for part in parts:
            part.replace(path.with_name(part.name))


def _as_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run these as formulas.
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def format_csv(table: pd.DataFrame) -> str:
    """Give a table as CSV in which names stay text."""
    table = table.round(6).map(_as_cell).rename(columns=_as_cell)
    return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path, overwrite: bool) -> None:
    """Write a table as UTF-8 CSV."""
    with staged(path, overwrite) as file:
        file.write_text(format_csv(table), encoding="utf-8")
