"""CSV tables in which users' text stays text when a spreadsheet opens them."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from foveal.errors import InputError
from foveal.files import write_text

_MARKER = ".foveal-tables"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_text(path, csv_text(columns, rows))


def claim_for_tables(folder: Path, names: Iterable[str]) -> None:
    """Make sure that files of these names in `folder` are new, or Foveal's own."""
    if not (folder / _MARKER).exists() and any((folder / name).exists() for name in names):
        raise InputError(f"{folder} holds tables that are not Foveal's; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
