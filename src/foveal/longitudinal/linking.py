"""Linking one eye's scans of one kind: their registration, their one centre, and doubts."""

from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from foveal.core.segmentation import Segmentation
from foveal.longitudinal import checks
from foveal.longitudinal.alignment import Views, align, pair_digest
from foveal.longitudinal.change import layout_in_mm
from foveal.longitudinal.choice import baseline_of, is_rejected, link_of, reference_of
from foveal.longitudinal.embedded import embedded_data
from foveal.longitudinal.fovea import Member, Placement, as_point, place_centers, sight_fovea
from foveal.longitudinal.motion import Motion
from foveal.longitudinal.series import Series, digest
from foveal.pipeline.replay import last_center
from foveal.results.sources import SourceMoved
from foveal.results.stored_scan import Outcome, StoredScan
from foveal.store.folder import REPORT
from foveal.store.link import NO_CELLS, Alignment, Link, Point, Sighting
from foveal.store.record import Record
from foveal.store.scan_files import save_record


class Linked(NamedTuple):
    link: Link
    eye_mm: Point | None  # the eye's centre in this scan
    doubts: tuple[str, ...]  # that it can be compared with the baseline


def _sighting(stored: StoredScan) -> Sighting:
    record, row, link = stored.record, stored.record.row, link_of(stored.record)
    edits = [edit for edit in stored.history.edits if edit is not last_center([edit])]
    spacing = (row.axial_um, row.lateral_um, row.slice_um, row.site)
    inputs = digest(record.models, record.foveal_version, spacing, edits)
    if link and link.sighting and link.sighting.inputs == inputs:
        return link.sighting
    sighting = Sighting()
    if layout := layout_in_mm(stored):
        found = stored.findings
        if isinstance(found, Segmentation) and row.grid == "etdrs":
            sighting = sight_fovea(found, layout, row.axial_um)
        elif row.grid_placement in ("fovea", "disc"):
            sighting = Sighting((row.grid_x_mm or 0, row.grid_y_mm or 0), 1, True)
        elif row.grid:
            grid = stored.modality.measure(stored.info_at_hand(), found, "fovea").grid
            if grid and grid.center_mm is not None and grid.placement != "scan":
                sighting = Sighting(as_point(grid.center_mm), 1, True)
    return structs.replace(sighting, inputs=inputs)


def _member(stored: StoredScan, alignment: Alignment | None) -> Member:
    placed = last_center([e for e in stored.history.edits if e.pixel_digest == stored.pixel_digest])
    place = None
    if placed:
        place = stored.modality.place_mm(stored.info_at_hand(), placed.row, placed.column)
    motion = Motion.of(alignment) or Motion()
    return Member(stored.record, motion, _sighting(stored), placed, place)


def link_series(
    folder: Path, series: Series, may_read_old: bool, may_write: bool
) -> dict[str, Linked]:
    """Holds the reference and one other scan at a time. Only missing shadows are written."""
    baseline, reference = baseline_of(series), reference_of(series)
    fixed = Views(StoredScan(folder / reference.name, reference), may_read_old, may_write)
    alignments: dict[str, Alignment | None] = {}
    together: list[Member] = []
    apart: list[list[Member]] = []
    for record in sorted(series.records, key=lambda record: record is not reference):
        stored, link = StoredScan(folder / record.name, record), link_of(record)
        alignment = link and link.alignment
        if record is reference:
            stored, alignment = fixed.stored, None
        elif not alignment or alignment.inputs != pair_digest(reference, record):
            alignment = align(fixed, Views(stored, may_read_old, may_write))
        alignments[record.name] = alignment
        # A result of an earlier release stays as it is until a run may read its source.
        is_left = record.geometry is None and record.source.header is None and not may_read_old
        if is_left and not (link and link.sighting):
            continue
        if record.row.pattern not in ("raster", "radial", "enface") or not record.row.grid:
            continue
        if alignment is None or alignment.motion:
            together.append(_member(stored, alignment))
        else:
            apart.append([_member(stored, alignment)])
    placed = {
        member.record.name: (member, placement)
        for group in (together, *apart)
        for member, placement in zip(group, place_centers(group), strict=True)
    }

    linked = {}
    for visit, records in series.scans.items():
        for record in records:
            row, alignment = record.row, alignments[record.name]
            member, placement = placed.get(row.scan, (None, Placement(None, None, None, False)))
            doubts = checks.alignment_reasons(alignment, record)
            if visit != series.baseline_visit and not is_rejected(baseline):
                doubts += checks.differences(baseline, record)
            reasons = doubts + (checks.side_reasons(member.sighting, series.eye) if member else [])
            if member and placement.center_mm and placement.eye_mm == placement.found_mm:
                reasons += checks.pit_reasons(member.sighting, placement.found_mm)
            if placement.is_convergence:
                reasons.append(checks.CONVERGENCE)
            if series.lost_baseline:
                reasons.append(checks.LOST_BASELINE)
            link = Link(
                pixels=row.pixel_digest or "",
                slice_order=row.slice_order,
                lateral_um=row.lateral_um,
                baseline=baseline.name,
                reference=reference.name,
                alignment=alignment,
                sighting=member and member.sighting,
                found_mm=placement.found_mm,
                center_mm=placement.center_mm,
                placed=member and member.placed,
                reasons=tuple(reasons),
            )
            linked[row.scan] = Linked(link, placement.eye_mm, tuple(doubts))
    return linked


def with_link(record: Record, link: Link | None) -> Record:
    """The record with the link's cells and reasons. Its measurements stay."""
    earlier = record.link.reasons if record.link else ()
    reasons = (
        *(own for own in record.reasons if own not in earlier),
        *(link.reasons if link else ()),
    )
    cells = {"status": "review" if reasons else "ok", "reason": "; ".join(reasons)}
    cells |= link.cells() if link else NO_CELLS
    return record.changed(link=link, reasons=reasons).with_cells(**cells)


def _grid_of(link: Link | None) -> object:
    return link and link.center_mm and (link.center_mm, link.lateral_um, link.placed)


def relink(stored: StoredScan, link: Link | None) -> None:
    """Store a scan's new link, and what follows from it. Its source is not needed."""
    before = stored.record
    if before.link == link:
        return
    if before.status == "failed":
        stored.record = before.changed(link=link)
        return save_record(stored.folder, stored.record)
    stored.record = with_link(before, link)
    outcome = None
    if _grid_of(link) != _grid_of(link_of(before)):
        try:
            outcome = stored.measure(stored.history)
        except SourceMoved:  # only one of format version 1 needs its source
            stored.record = with_link(before, link and structs.replace(link, center_mm=None))
    elif before.reasons != stored.record.reasons and before.geometry:
        outcome = Outcome(stored.record, stored.result())
    if outcome is None:
        return save_record(stored.folder, stored.record)
    if before.geometry and before.revision == outcome.record.revision:
        return stored.save_numbers(outcome, embedded_data(stored.folder / REPORT))
    return stored.save(outcome)
