"""Write tables as CSV in which names stay text."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.outputs import staged
from .terminal import printable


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
