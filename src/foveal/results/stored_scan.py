"""One scan of a results folder. Its files, and its source's pixels, are read when needed."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from foveal import __version__
from foveal.core.files import encoded
from foveal.core.findings import Findings
from foveal.core.scan import Scan
from foveal.core.scan_info import ScanInfo
from foveal.measure.result import BaseResult
from foveal.models.runtime import thread_map
from foveal.pipeline.edits import CenterEdit, Edit, describe, fits
from foveal.pipeline.modality import Modality, modality_of
from foveal.report.scan_page import scan_page
from foveal.results.profiles import profile_files
from foveal.results.sources import SourceMoved, reopen
from foveal.store import folder as layout
from foveal.store import scan_files
from foveal.store.arrays import pack
from foveal.store.history import History, Seen, with_grades
from foveal.store.record import Geometry, Record, ScanRow, acquisition_row, rounded

# The cells of a row that measuring again does not make anew.
_KEPT_CELLS = ("scan", "source", "series", "model", "erm_model", "pixel_digest", "exam_date")


class Outcome(NamedTuple):
    record: Record
    result: BaseResult


class StoredScan:
    def __init__(self, folder: Path, record: Record | None = None) -> None:
        self.folder, self.record = folder, record or scan_files.load_record(folder)

    @property
    def modality(self) -> Modality:
        return modality_of(self.record.options)

    @property
    def pixel_digest(self) -> str:
        return self.record.row.pixel_digest or ""

    @cached_property
    def history(self) -> History:
        return scan_files.load_history(self.folder)

    @cached_property
    def automatic(self) -> Findings:
        if (self.folder / layout.AUTOMATIC).exists():
            return scan_files.load_findings(self.folder, self.record, automatic=True)
        return self.findings

    @cached_property
    def findings(self) -> Findings:
        """As they were stored, with their corrections."""
        return scan_files.load_findings(self.folder, self.record)

    @cached_property
    def scan(self) -> Scan:
        """Raises `SourceMoved`."""
        return reopen(self.record, self.folder.parent)[1]

    @cached_property
    def info(self) -> ScanInfo:
        """Version 1 did not store all of it, and so needs the source."""
        return self.record.geometry.info() if self.record.geometry else self.scan

    @property
    def is_stale(self) -> bool:
        return self.record.status != "failed" and self.record.revision != self.history.revision

    def applied(self, history: History) -> list[Edit]:
        return [edit for edit in history.edits if fits(edit, self.pixel_digest, self.automatic)]

    def seen(self, history: History) -> Seen:
        return Seen.of(self.pixel_digest, self.automatic, self.applied(history))

    def _result_of(
        self, info: ScanInfo, found: Findings, edits: tuple[Edit, ...]
    ) -> tuple[BaseResult, list[Edit]]:
        """With the centre and the doubts that its eye's other visits give."""
        link = self.record.link
        if link is None or not link.fits(self.pixel_digest, info.slice_order):
            return self.modality.result_of(info, found, edits, self.pixel_digest)
        result, applied = self.modality.result_of(
            info, found, edits, self.pixel_digest, link.carried(info), link.placed
        )
        return replace(result, reasons=(*result.reasons, *link.reasons)), applied

    def measure(self, history: History) -> Outcome:
        """Its result and record with these edits and grades. Nothing is written."""
        record, info = self.record, self.info
        result, applied = self._result_of(info, self.automatic, history.edits)
        cells = {name: getattr(record.row, name) for name in _KEPT_CELLS}
        if record.link and record.link.fits(self.pixel_digest, info.slice_order):
            cells |= record.link.cells()
        cells |= acquisition_row(info) | rounded(result.summary())
        cells |= {"status": result.status, "reason": "; ".join(result.reasons)}
        cells |= {"axial_length_mm": record.options.acquisition.axial_length_mm}
        cells |= {"corrected": describe(applied, self.automatic)}
        record = record.changed(
            row=ScanRow(**cells),
            foveal_version=__version__,
            geometry=Geometry.of(info),
            doubts=self.automatic.doubts,
            reasons=result.reasons,
            recognized=result.is_recognized,
            measurements=result.values,
            definitions=result.definitions,
        )
        record = with_grades(record, history, self.automatic)
        return Outcome(record, replace(result, read_scan=lambda: self.scan))

    def _array_files(self, outcome: Outcome) -> dict[str, bytes]:
        record, result = outcome
        # The automatic findings go first: they must be safe before their place is taken.
        arrays = {layout.AUTOMATIC: self.automatic} if record.row.corrected else {}
        arrays[self.modality.arrays_file] = result.findings
        return {name: pack(found, result.info.shape) for name, found in arrays.items()}

    def _derived_files(
        self, outcome: Outcome, page_data: dict[str, Any] | None = None
    ) -> dict[str, bytes]:
        files = profile_files(outcome.result)
        if outcome.record.options.report:
            with suppress(SourceMoved):  # no page is better than one with old numbers
                files[layout.REPORT] = encoded(scan_page(*outcome, page_data))
        return files

    def files_of(self, outcome: Outcome, threads: int = 1) -> dict[str, bytes]:
        arrays, derived = thread_map(
            lambda make: make(outcome), (self._array_files, self._derived_files), threads
        )
        return arrays | derived

    def save(self, outcome: Outcome) -> None:
        scan_files.save_scan(self.folder, outcome.record, self.files_of(outcome))
        self.record, self.findings = outcome.record, outcome.result.findings

    def save_numbers(self, outcome: Outcome, page_data: dict[str, Any] | None) -> None:
        """For new numbers from the same findings, whose arrays and pictures stay as they are."""
        names = (layout.AUTOMATIC, self.modality.arrays_file)
        paths = [path for name in names if (path := self.folder / name).exists()]
        files = {path.name: path.read_bytes() for path in paths}
        files |= self._derived_files(outcome, page_data)
        scan_files.save_scan(self.folder, outcome.record, files)
        self.record = outcome.record

    def result(self) -> BaseResult:
        """With the numbers of the tables, even if this release would measure otherwise."""
        if self.is_stale:
            return self.measure(self.history).result
        record, info = self.record, self.info_at_hand()
        moves = tuple(edit for edit in self.history.edits if isinstance(edit, CenterEdit))
        result, _ = self._result_of(info, self.findings, moves)
        stored = {"values": record.measurements, "reasons": record.reasons}
        return replace(result, **stored, read_scan=lambda: self.scan)  # type: ignore[arg-type]

    def info_at_hand(self) -> ScanInfo:
        """Without its source, a scan of version 1 is placed as a bare stack would be."""
        try:
            return self.info
        except SourceMoved:
            row = self.record.row
            known = ("axial_um", "lateral_um", "slice_um", "eye", "site", "pattern", "slice_order")
            shape = (row.bscans or 1, row.height or 1, row.width or 1)
            return ScanInfo(shape=shape, **{name: getattr(row, name) for name in known})
