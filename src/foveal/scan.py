"""A scan as Foveal knows it: pixels and geometry, and nothing that identifies a person."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foveal.acquisition import Acquisition
from foveal.errors import InputError
from foveal.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Scan:
    """B-scans in the input's order. Whatever the file does not say is None."""

    pixels: np.ndarray  # uint8 (B-scans, height, width)
    axial_um: float | None = None
    lateral_um: float | None = None
    slice_um: float | None = None
    eye: str | None = None
    site: str | None = None
    pattern: str = "line"
    slice_order: str | None = None
    # (B-scans, 2, 2): each B-scan's start and end on the fundus, as x (right), y (down) in mm
    lines_mm: np.ndarray | None = None
    spacing_source: str = ""
    device: str = ""
    quality: float | None = None
    device_lines: Segmentation | None = None
    doubts: tuple[str, ...] = ()  # reasons for review that the reader found
    source: Path | None = None

    def override(self, **facts: str | float | None) -> "Scan":
        """Supply or override fields of `Acquisition`, as in `scan.override(eye="OD")`."""
        given = Acquisition(**facts).known()  # type: ignore[arg-type]
        pattern = given.get("pattern", self.pattern)
        if pattern in ("raster", "radial") and len(self.pixels) == 1:
            raise InputError(f"one B-scan is no {pattern} scan; for a folder of images use --stack")
        if pattern != self.pattern:
            given["lines_mm"] = None
        if pattern == "circle" and not self.site:
            given.setdefault("site", "disc")
        if spacings := [name.removesuffix("_um") for name in given if name.endswith("_um")]:
            sources = [f"user ({', '.join(spacings)})", self.spacing_source]
            given["spacing_source"] = "; otherwise ".join(filter(None, sources))
        return replace(self, **given)
