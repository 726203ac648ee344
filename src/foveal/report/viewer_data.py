"""A result as the JSON that the viewer draws."""

import base64
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from foveal.analysis import Result
from foveal.anatomy import Membrane
from foveal.measure.lesions import fluid_heights, rpe_elevation_um
from foveal.measure.regions import CIRCLE_DIAMETER_MM, ETDRS_RADII_MM, circle_sides, side_names
from foveal.segmentation import Segmentation

_MAP_PIXELS = 160
_MOST_PICTURE_PIXELS = 600_000
_MISSING = -32768
_MEMBRANES = (Membrane.ATTACHED, Membrane.FLOATING)


def _data_url(picture: Image.Image, kind: str, **settings: Any) -> str:
    content = io.BytesIO()
    picture.save(content, kind, **settings)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _bscan_url(pixels: np.ndarray) -> str:
    picture = Image.fromarray(pixels)
    if pixels.size > _MOST_PICTURE_PIXELS:
        picture = picture.resize(
            (min(picture.width, 1024), min(picture.height, 640)), Image.Resampling.BILINEAR
        )
    return _data_url(picture, "jpeg", quality=80)


def _mask_url(mask: np.ndarray) -> str | None:
    if not mask.any():
        return None
    picture = Image.fromarray(mask.view(np.uint8)).convert("P")
    picture.putpalette([0, 0, 0, 40, 150, 255])
    return _data_url(picture, "png", transparency=0, compress_level=1, bits=1)


def _packed(values: np.ndarray, trusted: np.ndarray) -> dict[str, Any]:
    """Values of zero or more as int16 multiples of `step`; doubtful ones are stored as `-1 - n`."""
    step = max(float(np.nan_to_num(values).max()) / 32000, 0.01)
    counts = np.rint(np.nan_to_num(values) / step)
    counts = np.where(np.isnan(values), _MISSING, np.where(trusted, counts, -1 - counts))
    return {"step": step, "data": base64.b64encode(counts.astype("<i2").tobytes()).decode()}


def _lines(segmentation: Segmentation) -> dict[str, Any]:
    return {
        "names": segmentation.boundary_names,
        **_packed(segmentation.boundaries, segmentation.trusted),
    }


def _maps(result: Result, resample: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
    segmentation, scale = result.segmentation, result.scan.axial_um or 1
    answered = np.isfinite(segmentation.boundaries).any(1)
    heights = {
        name: (segmentation.thickness(*layer) * scale, segmentation.both_trusted(*layer))
        for name, layer in segmentation.layers.items()
    }
    if (fluid := fluid_heights(segmentation).get("fluid")) is not None and fluid.any():
        heights["fluid"] = (np.where(answered, fluid * scale, np.nan), answered)
    elevation = rpe_elevation_um(segmentation, result.scan.axial_um)
    if elevation is not None and (elevation > 0).any():
        heights["rpe_elevation"] = (elevation, answered)
    maps = {
        name: _packed(resample(height), resample(trusted) > 0.5)
        for name, (height, trusted) in heights.items()
    }
    if result.erm is not None and np.isin(result.erm, _MEMBRANES).any():
        shares = np.stack([resample(result.erm == kind) for kind in Membrane]).astype(float)
        kinds = np.where(
            shares[: Membrane.OFF_RETINA].sum(0) > 0.5,
            shares[: Membrane.OFF_RETINA].argmax(0),
            np.nan,
        )
        maps["erm"] = _packed(kinds, np.isfinite(kinds))
    return maps


def _en_face(result: Result) -> dict[str, Any] | None:
    layout, (count, _, width) = result.layout, result.scan.pixels.shape
    if layout is None:
        if result.scan.pattern != "raster":
            return None
        # Without spacing the map is the bare array of A-scans.
        lines = [[[-1, y], [1, y]] for y in (2 * np.arange(count) + 1) / count - 1]
        stride = -(-width // _MAP_PIXELS)
        maps = _maps(result, lambda values: values[:, ::stride])
        return {
            "rows": count,
            "columns": -(-width // stride),
            "half": 1,
            "lines": lines,
            "maps": maps,
        }
    half = max(layout.half_extent, ETDRS_RADII_MM[-1]) * 1.04
    axis = ((np.arange(_MAP_PIXELS) + 0.5) / _MAP_PIXELS * 2 - 1) * half
    return {
        "rows": _MAP_PIXELS,
        "columns": _MAP_PIXELS,
        "half": half,
        "lines": layout.lines.round(4).tolist(),
        "maps": _maps(result, layout.stencil(axis, axis[:, None]).sample),
        "sides": side_names(layout, result.scan.eye) if layout.directed else None,
    }


def _grid(result: Result) -> dict[str, Any] | None:
    if (grid := result.grid) is None:
        return None
    standard = {side: side for side in ("temporal", "superior", "nasal", "inferior")}
    return {
        "kind": grid.kind,
        "centre": None if grid.centre_mm is None else grid.centre_mm.tolist(),
        "radii": ETDRS_RADII_MM if grid.kind == "etdrs" else [CIRCLE_DIAMETER_MM / 2],
        "circleSides": circle_sides(result.layout, result.scan.eye) if result.layout else standard,
        "startsRight": result.scan.eye == "OS",
    }


def viewer_data(result: Result, first_bscan: int | None) -> dict[str, Any]:
    scan, segmentation, profile = result.scan, result.segmentation, result.rnfl_profile
    count, height, width = scan.pixels.shape
    device_lines = scan.device_lines
    if device_lines and device_lines.boundaries is segmentation.boundaries:
        device_lines = None
    thickness = {
        f"{value.structure}/{value.region}": value.value
        for value in result.values
        if value.measure == "thickness"
    }
    return {
        "width": width,
        "height": height,
        "scale": scan.axial_um or 1,
        "unit": "µm" if scan.axial_um else "px",
        "lateralUm": scan.lateral_um,
        "first": count // 2 if first_bscan is None else first_bscan,
        "bscans": [_bscan_url(pixels) for pixels in scan.pixels],
        "fluid": None
        if segmentation.fluid is None
        else [_mask_url(mask) for mask in segmentation.fluid],
        "lines": _lines(segmentation),
        "deviceLines": device_lines and _lines(device_lines),
        "erm": None
        if result.erm is None
        else ["".join(map(str, row)) for row in result.erm.tolist()],
        "layers": segmentation.layers,
        "enFace": _en_face(result),
        "grid": _grid(result),
        "thickness": thickness,
        "rnflProfile": None if profile is None else _packed(profile, np.isfinite(profile)),
    }
