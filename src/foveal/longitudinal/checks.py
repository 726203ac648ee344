"""Reasons to doubt that two visits can be compared. They name no scan, person or date."""

import math

from foveal.longitudinal.motion import Motion
from foveal.report.mixtures import MODEL_TITLES
from foveal.store.link import Alignment, Point, Sighting
from foveal.store.record import Record

MISMATCH = (
    "its vessels do not match the baseline's (another person, the other eye, or too poor a scan)"
)
CONVERGENCE = "no visit shows a pit, so the fovea was put where the inner layers converge"
LOST_BASELINE = "a scan of the baseline visit could not be analysed, so a later visit stands in"
_FARTHEST_LINE_MM = _FARTHEST_PIT_MM = 0.2
_FIELD_TOLERANCE = 0.1  # a device's estimate of the scale changes with its focus


def _is_alike(ours: float | None, theirs: float | None, tolerance: float) -> bool:
    return math.isclose(ours, theirs, rel_tol=tolerance) if ours and theirs else ours == theirs


def _protocol_changes(baseline: Record, record: Record) -> list[str]:
    before, now = baseline.row, record.row
    if before.pattern != now.pattern:
        return [f"{now.pattern}, not {before.pattern}"]
    changes = []
    if before.bscans != now.bscans:
        changes.append(f"{now.bscans} B-scans, not {before.bscans}")
    if before.width != now.width:
        changes.append(f"{now.width} A-scans, not {before.width}")
    fields = [row.lateral_um and row.lateral_um * (row.width or 1) for row in (before, now)]
    if not _is_alike(fields[0], fields[1], _FIELD_TOLERANCE) or (
        before.bscans == now.bscans
        and not _is_alike(before.slice_um, now.slice_um, _FIELD_TOLERANCE)
    ):
        changes.append("another field")
    if not _is_alike(before.axial_um, now.axial_um, 0.01):
        changes.append("another axial spacing")
    return changes


def differences(baseline: Record, record: Record) -> list[str]:
    """In device, protocol or model."""
    reasons = []
    if baseline.row.pixel_digest == record.row.pixel_digest:
        reasons.append("its pixels are those of the baseline")
    if baseline.row.device != record.row.device:
        reasons.append("its device is not the baseline's")
    if changes := _protocol_changes(baseline, record):
        reasons.append(f"its protocol is not the baseline's ({' and '.join(changes)})")
    before = {model.task: model.sha256 or model.name for model in baseline.models}
    for model in record.models:
        if before.get(model.task) not in (None, model.sha256 or model.name):
            title = MODEL_TITLES.get(model.task, model.task).lower()
            reasons.append(f"its {title} is not the baseline's")
    return reasons


def alignment_reasons(alignment: Alignment | None, record: Record) -> list[str]:
    """Lines and circles are compared as the device placed them, which is no cause for review."""
    if alignment is None:
        return []
    is_single = record.row.pattern in ("line", "circle")
    if motion := Motion.of(alignment):
        apart = motion.distance_mm
        is_misplaced = is_single and apart > _FARTHEST_LINE_MM
        return [f"it lies {apart:.2f} mm from the baseline's line"] if is_misplaced else []
    if alignment.verdict == "mismatch":
        return [MISMATCH]
    return [] if is_single else [unregistered(alignment)]


def unregistered(alignment: Alignment) -> str:
    return f"not registered to its baseline: {alignment.cause}"


def pit_reasons(sighting: Sighting, found_mm: Point | None) -> list[str]:
    """A second opinion on both the registration and the eye's centre."""
    if not (sighting.is_landmark and sighting.center_mm and found_mm):
        return []
    apart = math.dist(sighting.center_mm, found_mm)
    reason = f"its own centre lies {apart:.2f} mm from that of the eye's other visits"
    return [reason] if apart > _FARTHEST_PIT_MM else []


def side_reasons(sighting: Sighting, eye: str) -> list[str]:
    seen = {"right": "OD", "left": "OS"}.get(sighting.nasal_side or "", eye)
    return [] if seen == eye else [f"the RNFL lies as in an {seen} eye, not {eye}"]
