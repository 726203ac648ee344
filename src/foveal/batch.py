"""Many scans into one results folder. A scan that fails costs a row, never the batch."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foveal import __version__
from foveal.acquisition import Acquisition
from foveal.analysis import DEVICE_MODEL, NO_MODEL, analyze
from foveal.erm.model import load_membrane_model
from foveal.errors import FileError, InputError
from foveal.files import write_text
from foveal.io.sources import Source
from foveal.layers.model import load_model
from foveal.models.runtime import usable_cores
from foveal.report.pages import cohort_page, scan_page
from foveal.results import folder as results
from foveal.results.names import assign_names
from foveal.results.record import Record, result_row

_MOST_DEFAULT_WORKERS = 8  # each holds a scan in memory
_DEVICE_LINES = {
    "task": "layers",
    "name": DEVICE_MODEL,
    "sha256": None,
    "terms": "The lines stored in each file by its device.",
}


@dataclass(frozen=True)
class Options:
    model: str = "default"
    erm_model: str = "default"
    acquisition: Acquisition = field(default_factory=Acquisition)
    grid_center: str = "fovea"
    stack: bool = False
    report: bool = True

    def as_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "acquisition"}
        return own | self.acquisition.known()


def _describe_models(options: Options) -> list[dict[str, Any]]:
    files = [] if options.model == DEVICE_MODEL else [load_model(options.model).file]
    files += [] if options.erm_model == NO_MODEL else [load_membrane_model(options.erm_model).file]
    models = [
        {
            "task": file.card["task"],
            "name": file.name,
            "sha256": file.sha256,
            "terms": file.card["terms"],
        }
        for file in files
    ]
    return [_DEVICE_LINES, *models] if options.model == DEVICE_MODEL else models


def _fingerprint(source: Source, models: list[dict[str, Any]], options: Options) -> str:
    stats = [(path.name, path.stat()) for path in source.files if path.is_file()]
    files = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    facts = json.dumps([files, models, options.as_json(), __version__])
    return hashlib.sha256(facts.encode()).hexdigest()


def _is_current(record: Record, fingerprint: str, folder: Path) -> bool:
    needed = [results.SEGMENTATION, *([results.REPORT] if record.options["report"] else [])]
    return record.fingerprint == fingerprint and all(
        (folder / record.name / name).exists() for name in needed
    )


def _analyse_one(
    source: Source,
    name: str,
    folder: Path,
    options: Options,
    models: list[dict[str, Any]],
    threads: int,
) -> Record:
    row = {"scan": name, "source": str(source.path), "series": source.series}
    row |= zip(("model", "erm_model"), (model["name"] for model in models), strict=False)
    provenance = (models, options.as_json(), _fingerprint(source, models, options))
    try:
        scan = source.read().override(**options.acquisition.known())
        result = analyze(
            scan,
            model=options.model,
            erm_model=options.erm_model,
            grid_center=options.grid_center,
            threads=threads,
        )
        record = Record(row | result_row(result), list(result.values), *provenance)
        report = scan_page(record, result) if options.report else None
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"unexpected {error!r}"
        reason = cause if isinstance(error, FileError) else f"{source.path.name}: {cause}"
        record = Record(
            row | {"status": "failed", "reason": " ".join(reason.split())}, [], *provenance
        )
        result, report = None, None
    results.save_scan(folder, record, result, report)
    return record


def run_batch(
    sources: Sequence[Source],
    folder: Path,
    options: Options,
    workers: int | None = None,
    on_record: Callable[[Record], None] = lambda record: None,
) -> list[Record]:
    """Analyse `sources` into `folder`, and return their records.

    Scans of earlier runs stay in the tables; those whose input, model and options are unchanged
    are not analysed again.
    """
    models = _describe_models(options)
    with results.claim(folder):
        known = {(r.row["source"], r.row["series"]): r for r in results.load_records(folder)}
        stored = {record.name: record for record in known.values()}
        jobs, new, finished = [], [], []
        for source in sources:
            record = known.get((str(source.path), source.series))
            if record is None:
                new.append(source)
            elif _is_current(record, _fingerprint(source, models, options), folder):
                finished.append(record)
                on_record(record)
            else:
                jobs.append((source, record.name))
        taken = [results.INDEX, results.SCANS, results.MEASUREMENTS, results.RUN]
        jobs += zip(
            new, assign_names(new, taken + [path.name for path in folder.iterdir()]), strict=True
        )

        cores = workers or usable_cores()
        at_once = max(min(workers or _MOST_DEFAULT_WORKERS, cores, len(jobs)), 1)
        # Threads suffice: the networks, the search and the decoders all release the interpreter.
        pool = ThreadPoolExecutor(at_once)
        try:
            futures = [
                pool.submit(_analyse_one, *job, folder, options, models, cores // at_once)
                for job in jobs
            ]
            for future in as_completed(futures):
                finished.append(record := future.result())
                on_record(record)
        finally:
            pool.shutdown(cancel_futures=True)

        records = results.in_table_order(list((stored | {r.name: r for r in finished}).values()))
        results.save_tables(folder, records, options.as_json())
        write_text(folder / results.INDEX, cohort_page(records))
    return results.in_table_order(finished)
