"""What Heidelberg's `.vol` files and XML exports have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foveal.acquisition import plausible_spacing
from foveal.scan import Scan
from foveal.segmentation import Segmentation, uncross

# The device's name for each line, top to bottom, and ours. Its outer lines follow the middle of
# the bright bands, not the edges that our models use, so they keep names of their own.
LINE_NAMES = {
    "ILM": "ILM",
    "RNFL": "RNFL_GCL",
    "GCL": "GCL_IPL",
    "IPL": "IPL_INL",
    "INL": "INL_OPL",
    "OPL": "OPL_ONL",
    "ELM": "ELM",
    "PR1": "PR1",
    "PR2": "PR2",
    "RPE": "RPE_INNER",
    "BM": "BM",
}
_PARALLEL_WITHIN = np.sin(np.radians(1))


def _device_lines(lines: Mapping[str, np.ndarray], height: int) -> Segmentation | None:
    # Invalid points are marked with float32's maximum.
    valid = {
        name: np.where((lines[label] >= 0) & (lines[label] <= height), lines[label], np.nan)
        for label, name in LINE_NAMES.items()
        if label in lines
    }
    drawn = {name: rows for name, rows in valid.items() if np.isfinite(rows).any()}
    if not drawn:
        return None
    boundaries = uncross(np.stack(list(drawn.values()), 1))
    return Segmentation(tuple(drawn), boundaries, np.isfinite(boundaries))


def _geometry(lines_mm: np.ndarray, width: int) -> dict[str, Any]:
    """Pattern and spacing from where the B-scans lie."""
    along = lines_mm[:, 1] - lines_mm[:, 0]
    length = np.hypot(*along.T)
    facts: dict[str, Any] = {
        "lateral_um": float(length.mean()) / width * 1000,
        "lines_mm": lines_mm,
    }
    across = np.array([-along[0, 1], along[0, 0]]) / length[0]
    if (np.abs(along @ across) / length > _PARALLEL_WITHIN).any():
        return facts | {"pattern": "radial"}
    middles = lines_mm.mean(1)
    if np.ptp(middles @ across) < 1e-3:
        return facts | {"pattern": "line"}
    facts |= {
        "pattern": "raster",
        "slice_um": float(np.ptp(middles @ across)) / (len(middles) - 1) * 1000,
    }
    if abs(across[1]) > abs(across[0]):
        facts["slice_order"] = (
            "inferior-first" if middles[0, 1] > middles[-1, 1] else "superior-first"
        )
    return facts


def build_scan(
    pixels: np.ndarray,
    lines_mm: np.ndarray,
    device_lines: Mapping[str, np.ndarray],
    qualities: np.ndarray,
    **stated: Any,
) -> Scan:
    """`stated` holds the fields of `Scan` that the header gives; B-scan positions refine them."""
    facts = stated.copy()
    doubts = []
    placed = (np.abs(lines_mm) < 100).all() and (lines_mm[:, 0] != lines_mm[:, 1]).any(1).all()
    if facts["pattern"] == "circle":
        facts["site"] = "disc"
    elif placed:
        facts |= {"slice_um": None} | _geometry(lines_mm, pixels.shape[2])
    elif len(pixels) > 1:
        doubts.append("the file does not say where its B-scans lie")
    for name in ("axial_um", "lateral_um", "slice_um"):
        if facts.get(name) is not None and not plausible_spacing(name, facts[name]):
            doubts.append(f"the file's {name} is implausible and was ignored")
            facts[name] = None
    rated = qualities[(qualities > 0) & (qualities < 100)]
    return Scan(
        pixels,
        device="Heidelberg Spectralis",
        quality=round(float(np.median(rated)), 1) if len(rated) else None,
        device_lines=_device_lines(device_lines, pixels.shape[1]),
        doubts=tuple(doubts),
        **facts,
    )
