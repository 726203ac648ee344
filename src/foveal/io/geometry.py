"""From what a header states about spacing and B-scan positions to a checked `Scan`."""

from typing import Any

import numpy as np

from foveal.acquisition import SPACINGS, plausible
from foveal.scan import Scan

_PARALLEL_WITHIN = np.sin(np.radians(1))
_CONCURRENT_WITHIN = 0.1  # of a line's length


def are_placed(lines: np.ndarray) -> bool:
    return bool(np.isfinite(lines).all() and (lines[:, 0] != lines[:, 1]).any(1).all())


def facts_from_lines(lines_mm: np.ndarray, width: int) -> dict[str, Any]:
    """Pattern and spacing from where the B-scans lie."""
    along = lines_mm[:, 1] - lines_mm[:, 0]
    length = np.hypot(*along.T)
    facts: dict[str, Any] = {
        "lateral_um": float(length.mean()) / width * 1000,
        "slice_um": None,
        "lines_mm": lines_mm,
    }
    across = np.array([-along[0, 1], along[0, 0]]) / length[0]
    middles = lines_mm.mean(1)
    if (np.abs(along @ across) / length > _PARALLEL_WITHIN).any():
        concurrent = np.ptp(middles, axis=0).max() < _CONCURRENT_WITHIN * length.mean()
        return facts | {"pattern": "radial" if concurrent else "line"}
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


def checked_scan(pixels: np.ndarray, **facts: Any) -> Scan:
    """A scan with these fields, less any spacing that no device has."""
    doubts = list(facts.pop("doubts", ()))
    for name in SPACINGS:
        if facts.get(name) is not None and not plausible(name, facts[name]):
            doubts.append(f"the file's {name} is implausible and was ignored")
            facts[name] = None
    if facts.get("pattern") == "circle":
        facts["site"] = "disc"
    if any(facts.get(name) for name in SPACINGS):
        facts.setdefault("spacing_source", "file")
    else:
        facts["spacing_source"] = ""
    return Scan(pixels, doubts=tuple(doubts), **facts)
