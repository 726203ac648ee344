"""The results folder: its layout and version, and reading and writing what is in it."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from foveal import __version__
from foveal.analysis import Result
from foveal.errors import InputError
from foveal.files import atomic_write, write_text
from foveal.io.images import natural_key
from foveal.io.sources import RESULTS_MARKER
from foveal.measure.values import Measurement
from foveal.results.record import SCAN_COLUMNS, Record
from foveal.results.tables import write_csv
from foveal.segmentation import Segmentation

FORMAT_VERSION = 1
INDEX, SCANS, MEASUREMENTS, RUN = "index.html", "scans.csv", "measurements.csv", "run.json"
REPORT, SEGMENTATION, PROFILE, RECORD = (
    "report.html",
    "segmentation.npz",
    "rnfl_profile.csv",
    "result.json",
)
_OPTIONAL_ARRAYS = ("fluid", "disc")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold a new, empty or earlier results folder for one run. Any other folder is refused."""
    occupied = folder.is_file() or any(folder.glob("[!.]*"))
    if occupied and not (folder / RESULTS_MARKER).exists():
        raise InputError(
            f"{folder} holds files that are not Foveal's; choose a new or empty folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RESULTS_MARKER).touch()
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout:
        raise InputError(f"{folder} is in use by another run") from None


def load_records(folder: Path) -> list[Record]:
    records = []
    for path in folder.glob(f"*/{RECORD}"):
        try:
            stored = json.loads(path.read_bytes())
            version = stored.pop("format_version")
        except (ValueError, KeyError):
            raise InputError(f"{path} is damaged; delete it to analyse that scan again") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer Foveal; upgrade to open it")
        stored["measurements"] = [Measurement(*values) for values in stored["measurements"]]
        stored["row"]["scan"] = path.parent.name
        records.append(Record(**stored))
    return records


def load_segmentation(scan_folder: Path) -> Segmentation:
    with np.load(scan_folder / SEGMENTATION) as stored:
        optional = {name: stored[name] for name in _OPTIONAL_ARRAYS if name in stored}
        names = tuple(stored["boundary_names"].tolist())
        return Segmentation(names, stored["boundaries"], stored["trusted"], **optional)


def _save_arrays(path: Path, result: Result) -> None:
    names = ("boundary_names", "boundaries", "trusted", *_OPTIONAL_ARRAYS)
    arrays = {name: getattr(result.segmentation, name) for name in names}
    if found := result.membranes:
        arrays |= {"erm": found.classes, "erm_probability": found.bscan_probability}
    # `np.savez_compressed` cannot be told to compress lightly, and takes three times as long.
    with (
        atomic_write(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            if array is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def save_scan(folder: Path, record: Record, result: Result | None, report: str | None) -> None:
    """Replace a scan's files. Until the last is written, its record says that it failed."""
    scan_folder = folder / record.name
    scan_folder.mkdir(exist_ok=True)
    unfinished = record.row | {"status": "failed", "reason": "the run was interrupted"}
    _save_record(scan_folder, replace(record, row=unfinished, measurements=[], fingerprint=""))
    for name in (REPORT, SEGMENTATION, PROFILE):
        if (stale := scan_folder / name).exists():
            if result:
                stale.unlink()
            else:  # a failed rerun must not cost the result that there was
                stale.replace(stale.with_name(f"previous_{name}"))
    if result:
        _save_arrays(scan_folder / SEGMENTATION, result)
        if result.rnfl_profile is not None:
            _save_profile(
                scan_folder / PROFILE, result.rnfl_profile, "um" if result.scan.axial_um else "px"
            )
    if report:
        write_text(scan_folder / REPORT, report)
    _save_record(scan_folder, record)


def _save_record(scan_folder: Path, record: Record) -> None:
    write_text(scan_folder / RECORD, json.dumps({"format_version": FORMAT_VERSION, **vars(record)}))


def _save_profile(path: Path, profile: np.ndarray, unit: str) -> None:
    rows = [
        (
            round((k + 0.5) * 360 / len(profile), 2),
            None if np.isnan(value) else round(float(value), 2),
        )
        for k, value in enumerate(profile)
    ]
    write_csv(path, ("degrees", f"thickness_{unit}"), rows)


def in_table_order(records: Sequence[Record]) -> list[Record]:
    return sorted(
        records, key=lambda r: (natural_key(Path(r.row["source"])), r.row["series"], r.name)
    )


def save_tables(folder: Path, records: Sequence[Record], options: dict[str, Any]) -> None:
    write_csv(folder / SCANS, SCAN_COLUMNS, ([*map(r.row.get, SCAN_COLUMNS)] for r in records))
    write_csv(
        folder / MEASUREMENTS,
        ("scan", "status", *Measurement._fields),
        ((r.name, r.status, *value) for r in records for value in r.measurements),
    )
    run = {
        "format_version": FORMAT_VERSION,
        "foveal_version": __version__,
        "options": options,
        "models": list({model["sha256"]: model for r in records for model in r.models}.values()),
    }
    write_text(folder / RUN, json.dumps(run, indent=2) + "\n")
