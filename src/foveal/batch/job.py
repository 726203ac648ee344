"""One scan's work, the same in this process, a local worker or a cluster's."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from msgspec import structs

from foveal import __version__
from foveal.core.errors import FileError, InputError
from foveal.io.sources import Source
from foveal.longitudinal.shadows import shadow_files
from foveal.pipeline.options import METHOD_OPTIONS, MODEL_OPTIONS
from foveal.results.sources import as_analyzed, with_content
from foveal.results.stored_scan import StoredScan
from foveal.results.tables import summary_of
from foveal.store.history import with_grades
from foveal.store.record import Record, StoredSource
from foveal.store.scan_files import load_history, load_record, save_record, save_scan

Done = TypeVar("Done", covariant=True)


class Task(Protocol[Done]):
    def run(self, threads: int) -> Done: ...

    def fail(self, cause: str) -> Done:
        """What is left of it when its worker has died."""


@dataclass(frozen=True)
class Identification:
    """Reading an input to learn which scan it is."""

    number: int
    source: Source
    described: StoredSource

    def run(self, threads: int) -> tuple[int, StoredSource]:
        try:
            return self.number, with_content(self.described, self.source.read())
        except InputError as error:
            return self.fail(str(error))

    def fail(self, cause: str) -> tuple[int, StoredSource]:
        return self.number, self.described  # its analysis will say why


@dataclass(frozen=True)
class Job:
    source: Source
    folder: Path  # the scan's own
    record: Record  # named, with no result yet
    keeps_findings: bool = False  # those that were graded, if the pixels are the same
    is_trial: bool = False  # it replaces the other command's result only if it makes more sense

    def _failed(self, reason: str) -> Record:
        return self.record.with_cells(status="failed", reason=" ".join(reason.split()))

    def fail(self, cause: str, names_file: bool = False) -> Record:
        record = self._failed(cause if names_file else f"{self.source.path.name}: {cause}")
        if self.is_trial:
            return summary_of(load_record(self.folder))
        if not self.keeps_findings:
            with suppress(InputError):  # a damaged history may be why it failed
                record = with_grades(record, load_history(self.folder), None)
            save_scan(self.folder, record, {})
        return record

    def _analyzed(self, threads: int) -> tuple[StoredScan, bool]:
        """The scan with its automatic findings, and whether they are new."""
        stored = StoredScan(self.folder, self.record)
        if stored.modality.models() != self.record.models:
            raise InputError("its worker has other models than this run")
        as_read = self.source.read()
        scan = stored.modality.prepare(as_read)
        record = self.record.changed(source=with_content(self.record.source, as_read))
        graded = StoredScan(self.folder) if self.keeps_findings else None
        seen = graded and as_analyzed(graded.record, self.source, scan)
        if graded and seen:
            scan, record = seen, with_models_of(record, graded.record)
            stored.automatic = graded.automatic
        else:
            stored.automatic = stored.modality.detect(scan, threads)
        digest = (as_read if scan.pixels is as_read.pixels else scan).pixel_digest
        date = scan.exam_date.isoformat() if record.options.exam_dates and scan.exam_date else None
        stored.record = record.with_cells(pixel_digest=digest, exam_date=date)
        stored.scan = stored.info = scan
        return stored, not seen

    def run(self, threads: int) -> Record:
        """Analyse, store, and return the record's summary. Only a failure to write is raised."""
        if __version__ != self.record.foveal_version:
            raise OSError(f"a worker has Foveal {__version__}, not {self.record.foveal_version}")
        if not self.folder.parent.is_dir():
            raise OSError(
                f"a worker cannot see {self.folder.parent}; it must be on a shared file system"
            )
        try:
            stored, is_new = self._analyzed(threads)
            outcome = stored.measure(stored.history)
            files = stored.files_of(outcome, threads)
            files |= shadow_files(stored.record, stored.scan, stored.automatic)
        except InputError as error:
            return self.fail(str(error), isinstance(error, FileError))
        except Exception as error:
            return self.fail(f"unexpected {error!r}")
        if self.is_trial and not outcome.record.recognized:
            return self.fail("")
        if is_new:
            # Until its last file is written, the record must not vouch for any of them.
            interrupted = self._failed("the run was interrupted")
            save_record(self.folder, interrupted.changed(source=stored.record.source))
        save_scan(self.folder, outcome.record, files)
        return summary_of(outcome.record)


def with_models_of(record: Record, other: Record) -> Record:
    """For findings that were made for `other`."""
    chosen = {name: getattr(other.options, name) for name in (*MODEL_OPTIONS, *METHOD_OPTIONS)}
    record = record.changed(options=structs.replace(record.options, **chosen), models=other.models)
    return record.with_cells(model=other.row.model, erm_model=other.row.erm_model)
