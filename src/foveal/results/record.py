"""What is stored of each scan, from which the cohort's tables are built."""

from dataclasses import dataclass
from typing import Any

from foveal.analysis import Result
from foveal.measure.values import Measurement
from foveal.scan import Scan

SCAN_COLUMNS = (
    *("scan", "source", "status", "reason", "eye", "site", "pattern", "bscans"),
    *("erm_probability", "erm", "series", "device", "device_quality", "height", "width"),
    *("axial_um", "lateral_um", "slice_um", "slice_order", "spacing_source"),
    *(
        "grid",
        "grid_placement",
        "grid_x_mm",
        "grid_y_mm",
        "grid_bscan",
        "grid_ascan",
        "model",
        "erm_model",
    ),
)


@dataclass(frozen=True)
class Record:
    row: dict[str, Any]  # by `SCAN_COLUMNS`; what is unknown is absent or None
    measurements: list[Measurement]
    models: list[dict[str, Any]]  # each one's task, name, sha256 and terms
    options: dict[str, Any]
    fingerprint: str  # of input, model and options

    @property
    def name(self) -> str:
        return str(self.row["scan"])

    @property
    def status(self) -> str:
        return str(self.row["status"])


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 4) + 0.0


def acquisition_row(scan: Scan) -> dict[str, Any]:
    bscans, height, width = scan.pixels.shape
    return {
        "eye": scan.eye,
        "site": scan.site,
        "pattern": scan.pattern,
        "bscans": bscans,
        "height": height,
        "width": width,
        "axial_um": _rounded(scan.axial_um),
        "lateral_um": _rounded(scan.lateral_um),
        "slice_um": _rounded(scan.slice_um),
        "slice_order": scan.slice_order,
        "spacing_source": scan.spacing_source or "unknown",
        "device": scan.device or None,
        "device_quality": scan.quality,
    }


def result_row(result: Result) -> dict[str, Any]:
    row = acquisition_row(result.scan) | {
        "status": result.status,
        "reason": "; ".join(result.reasons),
    }
    if found := result.membranes:
        row |= {"erm_probability": _rounded(found.probability), "erm": found.verdict}
    if grid := result.grid:
        row |= {"site": grid.site, "grid": grid.kind, "grid_placement": grid.placement}
        if result.layout and grid.centre_mm is not None:
            row["grid_x_mm"], row["grid_y_mm"] = map(_rounded, grid.centre_mm)
            row["grid_bscan"], row["grid_ascan"] = result.layout.nearest_ascan(grid.centre_mm)
    return row
