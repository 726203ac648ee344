"""The visits of a results folder: keeping them linked, and what is read from them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from foveal.core.errors import InputError
from foveal.longitudinal import tables
from foveal.longitudinal.change import Pair
from foveal.longitudinal.choice import chosen_scans, is_mismatch, is_rejected, link_of
from foveal.longitudinal.course import Step, steps_of
from foveal.longitudinal.follow import Following, motion_between
from foveal.longitudinal.linking import relink
from foveal.longitudinal.matching import matching_bscans
from foveal.longitudinal.motion import Motion
from foveal.longitudinal.overview import Overview, overview_of
from foveal.longitudinal.series import Series, Subject, Visit, subjects_of
from foveal.longitudinal.state import SUBJECTS, SeriesState, is_current, load_states
from foveal.measure.maps import EnFaceMap
from foveal.results.stored_scan import StoredScan
from foveal.results.tables import Table, summary_of, user_cells, user_columns
from foveal.store.folder import BETWEEN_EYES, CHANGES, STALE_TABLES
from foveal.store.record import Record

Execute = Callable[[Sequence[Any]], Iterator[Any]]


class Previous(NamedTuple):
    scan: str
    visit: str
    is_registered: bool
    bscans: list[int | None]  # for each B-scan of the later scan; None where this one has none


def _from_reference(record: Record) -> Motion | None:
    if (link := link_of(record)) is None:
        return None
    return Motion.of(link.alignment) if link.alignment else Motion()


class Visits:
    def __init__(self, folder: Path, summaries: dict[str, Record]) -> None:
        self.folder, self._summaries = folder, summaries

    @cached_property
    def _grouped(self) -> tuple[list[Subject], list[str]]:
        return subjects_of(list(self._summaries.values()))

    @property
    def subjects(self) -> list[Subject]:
        return self._grouped[0]

    def update(self, execute: Execute | None = None) -> list[str]:
        """Redo the eyes whose scans have changed, and return the scans that this changed.

        The caller holds the folder. Only a run gives `execute`, to share the work out.
        """
        folder, subjects, before = self.folder, self.subjects, dict(self._summaries)
        linked = {r.name for subject in subjects for one in subject.series for r in one.records}
        for name in [n for n, record in before.items() if record.link and n not in linked]:
            if before[name].status != "failed":  # its link waits for it to be mended
                relink(stored := StoredScan(folder / name), None)
                self._summaries[name] = summary_of(stored.record)
        is_run = execute is not None
        stale = [subject for subject in subjects if not is_current(folder, subject, is_run)]
        if tasks := [Following(folder, subject, is_run) for subject in stale]:
            (folder / STALE_TABLES).touch()
            # A worker is slow to start.
            done = execute(tasks) if execute and len(tasks) > 2 else (t.run(1) for t in tasks)
            for records in done:
                self._summaries.update({r.name: r for r in records if r != before[r.name]})
            del self._grouped
        stems = {subject.stem for subject in subjects}
        for path in [*folder.glob(f"{SUBJECTS}/*.json"), *folder.glob(f"{SUBJECTS}/*.html")]:
            if path.stem not in stems:
                path.unlink()
        return [name for name, record in before.items() if self._summaries[name] is not record]

    def states(self, subject: Subject) -> list[SeriesState]:
        """Those of a folder that was never linked are worked out, and not stored."""
        if is_current(self.folder, subject):
            return load_states(self.folder, subject)
        return Following(self.folder, subject, writes=False).states()

    def courses(self) -> Iterator[tuple[Subject, Series, list[Step]]]:
        """One subject's changes are held at a time."""
        for subject in self.subjects:
            for series, state in zip(subject.series, self.states(subject), strict=True):
                yield subject, series, steps_of(series, state)

    def table(self, name: str) -> Table:
        own = user_columns(list(self._summaries.values()))
        taken = {column for columns in tables.COLUMNS.values() for column in columns}
        own = {
            key: f"user_{heading}" if key in taken else heading
            for key, heading in own.items()
            if key not in ("subject", "visit")
        }
        if name == BETWEEN_EYES:
            parts = (tables.between_eye_rows(self.folder, subject) for subject in self.subjects)
        else:
            rows_of = tables.change_rows if name == CHANGES else tables.slope_rows
            parts = (rows_of(*course) for course in self.courses())

        def rows() -> Iterator[Sequence[object]]:
            last, cells = None, []
            for record, row in (pair for part in parts for pair in part):
                if record is not last:
                    last, cells = record, user_cells(record, own)
                yield *row, *cells

        return Table((*tables.COLUMNS[name], *own.values()), rows())

    def tables(self) -> dict[str, Table]:
        """By their files' names. A study without visits has none."""
        return {name: self.table(name) for name in tables.COLUMNS} if self.subjects else {}

    def overview(self) -> Overview:
        return overview_of(self.courses(), self.subjects, self._grouped[1])

    def _place_of(self, name: str) -> tuple[Series, Visit] | None:
        for series in (one for subject in self.subjects for one in subject.series):
            for visit, records in series.scans.items():
                if any(record.name == name for record in records):
                    return series, visit
        return None

    def previous(self, name: str) -> Previous | None:
        """The last visit before this scan's that is not rejected."""
        if (place := self._place_of(name)) is None:
            return None
        chosen = list(chosen_scans(place[0]).items())
        earlier = chosen[: list(place[0].scans).index(place[1])]
        if not (usable := [pair for pair in earlier if not is_rejected(pair[1])]):
            return None
        # One that is another eye's is shown only if there is nothing else.
        visit, record = min(reversed(usable), key=lambda pair: is_mismatch(pair[1]))
        own, other = StoredScan(self.folder / name), StoredScan(self.folder / record.name)
        ours, theirs = _from_reference(own.record), _from_reference(other.record)
        motion = ours.inverse().then(theirs) if ours and theirs else None
        bscans = [match and match[0] for match in matching_bscans(own, other, motion)]
        return Previous(record.name, visit.label, motion is not None, bscans)

    def change_map(self, name: str, structure: str) -> EnFaceMap:
        later = StoredScan(self.folder / name)
        if (link := link_of(later.record)) is None or link.baseline in (None, name):
            raise InputError(f"{name} has no baseline to differ from")
        baseline = StoredScan(self.folder / str(link.baseline))
        if is_rejected(baseline.record) or is_rejected(later.record):
            raise InputError(f"{name} or its baseline is rejected")
        row = baseline.record.row
        center = (row.grid_x_mm or 0, row.grid_y_mm or 0)
        pair = Pair(baseline, later, motion_between(baseline.record, later.record), center)
        return pair.change_map(structure)
