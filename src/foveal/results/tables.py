"""The tables of a whole results folder. Measurements are streamed, so studies may be any size."""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from foveal import __version__
from foveal.core.files import encoded, write_text, write_together
from foveal.io.images import natural_key
from foveal.io.table import column_key
from foveal.measure.values import Measurement
from foveal.pipeline.options import ModelRef, Options
from foveal.report.cohort_page import cohort_page
from foveal.report.headlines import HEADLINES
from foveal.report.methods import methods_text
from foveal.report.mixtures import models_of
from foveal.store import folder as layout
from foveal.store.csv_tables import write_rows
from foveal.store.grading import load_grading
from foveal.store.link import NO_CELLS
from foveal.store.record import FORMAT_VERSION, Record, ScanRow
from foveal.store.scan_files import load_record

if TYPE_CHECKING:
    from foveal.longitudinal.overview import Overview

_COLUMNS_ON_REQUEST = ("glaucoma_probability", "exam_date", *NO_CELLS, "grade_calls", "grading")
_MEASUREMENT_COLUMNS = ("scan", "status", *Measurement._fields, "eye", "grade")


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]


class Run(Struct):
    """The schema of `run.json`."""

    format_version: int
    foveal_version: str
    options: dict[str, object]  # of the last run: the fields of `Options` and of its `Acquisition`
    models: list[ModelRef]


def summary_of(record: Record) -> Record:
    """The record with only its headline measurements, small enough to hold for every scan."""
    headlines = tuple(value for value in record.measurements if value[:3] in HEADLINES)
    return record.changed(measurements=headlines, geometry=None)


def in_table_order(records: Iterable[Record]) -> list[Record]:
    """Sorted by source, with each later copy of the same pixels flagged."""

    def place(record: Record) -> tuple[object, ...]:
        row = record.row
        return natural_key(Path(row.source)), row.source, row.series, record.source.repeat, row.scan

    ordered = sorted(records, key=place)
    # A copy that a person has worked on is the one that counts.
    originals: dict[str | None, str] = {}
    for record in sorted(ordered, key=lambda r: not (r.is_graded or r.row.corrected)):
        originals.setdefault(record.row.pixel_digest, record.name)
    for position, record in enumerate(ordered):
        row = record.row
        if row.pixel_digest and (original := originals[row.pixel_digest]) != record.name:
            reason = "; ".join(filter(None, (row.reason, f"duplicate of {original}")))
            ordered[position] = record.with_cells(duplicate_of=original, reason=reason)
    return ordered


def user_columns(records: Sequence[Record]) -> dict[str, str]:
    """What the tables call each of the user's columns, by `column_key`."""
    taken = {*ScanRow.__struct_fields__, *_MEASUREMENT_COLUMNS}
    names: dict[str, str] = {}
    for heading in dict.fromkeys(heading for record in records for heading in record.columns):
        if (key := column_key(name := heading)) not in names:
            while column_key(name) in taken:
                name = f"user_{name}"
            taken.add(column_key(name))
            names[key] = name
    return names


def user_cells(record: Record, keys: Iterable[str]) -> list[str | None]:
    """Manifests may spell one heading in several ways."""
    cells = {column_key(heading): text for heading, text in record.columns.items()}
    return [cells.get(key) for key in keys]


def scans_table(records: Sequence[Record]) -> Table:
    columns = [
        column
        for column in ScanRow.__struct_fields__
        if column not in _COLUMNS_ON_REQUEST
        or (column == "exam_date" and any(record.options.exam_dates for record in records))
        or (column in NO_CELLS and any(record.link for record in records))
        or any(getattr(record.row, column) is not None for record in records)
    ]
    own = user_columns(records)
    rows = ([*(getattr(r.row, column) for column in columns), *user_cells(r, own)] for r in records)
    return Table((*columns, *own.values()), rows)


def measurements_table(folder: Path, records: Sequence[Record]) -> Table:
    own = user_columns(records)

    def rows() -> Iterator[Sequence[object]]:
        for record in records:
            row = record.row
            cells = (row.eye, row.grade, *user_cells(record, own))
            for value in load_record(folder / row.scan).measurements:
                yield row.scan, row.status, *value, *cells

    return Table((*_MEASUREMENT_COLUMNS, *own.values()), rows())


def _table_paths(folder: Path, of_visits: Collection[str]) -> list[Path]:
    names = (layout.METHODS, layout.INDEX, layout.SCANS, *of_visits, layout.MEASUREMENTS)
    return [folder / name for name in names]


def save_tables(
    folder: Path,
    records: Sequence[Record],
    of_visits: Mapping[str, Table],
    overview: "Overview | None" = None,
) -> None:
    """`records` are summaries, in table order. The files always agree with each other."""
    with write_together(_table_paths(folder, of_visits)) as files:
        methods, index, scans, *others, values = files
        for file, table in zip(others, of_visits.values(), strict=True):
            write_rows(file, *table)
        methods.write(encoded(methods_text(records, load_grading(folder).protocol.masked)))
        index.write(encoded(cohort_page(records, overview)))
        write_rows(scans, *scans_table(records))
        write_rows(values, *measurements_table(folder, records))
    for name in set(layout.VISIT_TABLES) - set(of_visits):
        (folder / name).unlink(missing_ok=True)
    (folder / layout.STALE_TABLES).unlink(missing_ok=True)


def are_current(folder: Path, records: Sequence[Record], of_visits: Collection[str]) -> bool:
    """Whether this release's last run wrote the tables, and nothing has touched them since."""
    try:
        run = msgspec.json.decode((path := folder / layout.RUN).read_bytes(), type=Run)
        last_written = max(table.stat().st_mtime_ns for table in _table_paths(folder, of_visits))
    except (FileNotFoundError, msgspec.DecodeError):
        return False
    if (folder / layout.STALE_TABLES).exists() or run.foveal_version != __version__:
        return False
    # A scan's folder may have been deleted or renamed by hand.
    write_rows(scans := io.BytesIO(), *scans_table(records))
    is_same = scans.getvalue() == (folder / layout.SCANS).read_bytes()
    return is_same and last_written <= path.stat().st_mtime_ns


def save_run(folder: Path, records: Sequence[Record], options: Options) -> None:
    given = msgspec.to_builtins(options)
    del given["acquisition"]
    run = Run(FORMAT_VERSION, __version__, given | options.acquisition.known(), models_of(records))
    write_text(folder / layout.RUN, msgspec.json.format(msgspec.json.encode(run)).decode() + "\n")
