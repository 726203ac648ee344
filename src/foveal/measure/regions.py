"""Regions as weights on A-scans, so that every measure is one weighted sum."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foveal.core.scan_info import ScanInfo
from foveal.measure import grid_shapes
from foveal.measure.cells import Cell, GridShape, Pose, Sector
from foveal.measure.grid_shapes import CIRCLE_DIAMETER_MM, Sides
from foveal.measure.layout import Layout, Stencil
from foveal.measure.settings import MIN_COVERAGE

_CIRCLE_POINTS = 720
_TITLES = {"all": "Whole scan", "center": "Centre", "center_point": "Centre point"}


def region_title(name: str) -> str:
    """Regions without a title of their own are named in plain words."""
    words = re.sub(r"(\d)mm", r"\1 mm", name).replace("_", " ").capitalize()
    return _TITLES.get(name, words)


@dataclass(frozen=True, eq=False)
class Regions:
    names: tuple[str, ...]
    weights: np.ndarray  # float32 (regions, B-scans * width): the part of a region's size at each
    sizes: np.ndarray  # of the whole regions, scanned or not
    in_mm2: bool = False
    min_coverage: float = MIN_COVERAGE

    def total(self, values: np.ndarray) -> np.ndarray:
        if not values.any():  # as most findings are in most scans
            return np.zeros(len(self.names))
        if values.dtype == bool and values.all():  # and as most masks of valid points are
            return self._of_all.copy()
        return np.asarray(self._doubles @ values.ravel().astype(float))

    @cached_property
    def _doubles(self) -> np.ndarray:
        return self.weights.astype(float)

    @cached_property
    def _of_all(self) -> np.ndarray:
        return np.asarray(self._doubles @ np.ones(self.weights.shape[1]))

    def coverage(self, used: np.ndarray) -> np.ndarray:
        return np.clip(self.total(used) / np.maximum(self.sizes, 1e-12), 0, 1)

    def ratio(self, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """NaN where a region holds none of `whole`."""
        weight = self.total(whole)
        return self.total(part) / np.where(weight > 0, weight, np.nan)

    def mean(self, values: np.ndarray, used: np.ndarray) -> np.ndarray:
        return self.ratio(np.where(used, values, 0), used)

    def greatest(self, values: np.ndarray) -> np.ndarray:
        return np.array([values.ravel()[weights > 0].max(initial=0) for weights in self.weights])

    def only(self, *names: str) -> "Regions":
        """Those of these regions that it has."""
        kept = [k for k, name in enumerate(self.names) if name in names]
        own = tuple(self.names[k] for k in kept)
        return Regions(own, self.weights[kept], self.sizes[kept], self.in_mm2, self.min_coverage)


def whole_scan(shape: tuple[int, int], layout: Layout | None) -> Regions:
    weights = layout.areas if layout else np.ones(shape)
    return Regions(
        ("all",), weights.reshape(1, -1).astype(np.float32), weights.sum()[None], bool(layout)
    )


def side_names(layout: Layout, eye: str | None) -> dict[str, str]:
    """What each side of the map is called. The disc, which is nasal, is on a right eye's right."""
    left, right = {"OD": ("temporal", "nasal"), "OS": ("nasal", "temporal")}.get(
        eye or "", ("left", "right")
    )
    top, bottom = ("superior", "inferior") if layout.upright else ("first", "last")
    return {"top": top, "right": right, "bottom": bottom, "left": left}


def grid_sides(layout: Layout, eye: str | None) -> Sides:
    angles = (90, 0, 270, 180) if eye == "OS" else (90, 180, 270, 0)
    names = side_names(layout, eye).values()
    return dict(zip(names, angles, strict=True)) if layout.directed else {}


def _spread(stencil: Stencil, chosen: np.ndarray, layout: Layout) -> np.ndarray:
    """How much of the chosen points falls on each A-scan."""
    ascans, weights = stencil.ascans[:, chosen], stencil.weights[:, chosen]
    return np.bincount(ascans.ravel(), weights.ravel(), layout.areas.size)


def _areas(shape: GridShape, layout: Layout, pose: Pose) -> Regions:
    steps = int(np.ceil(shape.reach / shape.pitch_mm))
    # Unequal offsets keep points off the diagonals, where they would all fall to one side.
    offsets = (0.25, 0.5) if any(isinstance(c, Sector) for c in _cells(shape)) else (0.5, 0.5)
    x, y = np.meshgrid(*((np.arange(-steps, steps) + one) * shape.pitch_mm for one in offsets))
    near = x**2 + y**2 < shape.reach**2
    x, y = x[near], y[near]
    points = pose.in_grid(x, y)
    stencil = layout.stencil(*(pose.center[:, None] + pose.foreshortening @ np.stack([x, y])))
    shadow = np.linalg.det(pose.foreshortening)  # en face, of each mm2 of a tilted retina
    weights = np.zeros((len(shape.regions), layout.areas.size), np.float32)
    for cell in _cells(shape):
        inside = np.flatnonzero(cell.contains(points))
        own = _spread(stencil, inside, layout) * (shadow * cell.area / max(len(inside), 1))
        weights[[cell in cells for cells in shape.regions.values()]] += own
    sizes = np.array([sum(cell.area for cell in cells) for cells in shape.regions.values()])
    return Regions(tuple(shape.regions), weights, sizes * shadow, in_mm2=True)


def _cells(shape: GridShape) -> list[Cell]:
    return list(dict.fromkeys(cell for cells in shape.regions.values() for cell in cells))


def even_degrees(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) * 360 / count


def circle_degrees(info: ScanInfo) -> np.ndarray:
    """Of each A-scan of a circle scan."""
    return even_degrees(info.shape[2]) if info.circle_degrees is None else info.circle_degrees


def circle_stencil(layout: Layout, pose: Pose) -> Stencil:
    """Round the disc, in a circle scan's order."""
    angle = np.radians(even_degrees(_CIRCLE_POINTS))
    circle = np.stack([np.cos(angle), np.sin(angle)], 1) * CIRCLE_DIAMETER_MM / 2
    return layout.stencil(*pose.on_fundus(circle).T)


def _facing(shape: GridShape, degrees: np.ndarray) -> np.ndarray:
    sectors = [cell for (cell,) in shape.regions.values() if isinstance(cell, Sector)]
    return np.array([sector.faces(degrees) for sector in sectors])


def on_circle_scan(shape: GridShape, count: int, degrees: np.ndarray) -> Regions:
    """`degrees` is each A-scan's angle."""
    weights = np.tile(_facing(shape, degrees).astype(np.float32), count)
    return Regions(tuple(shape.regions), weights, weights.sum(1))


def in_volume(shape: GridShape, layout: Layout, pose: Pose) -> Regions:
    if not shape.on_circle:
        return _areas(shape, layout, pose)
    stencil, facing = circle_stencil(layout, pose), _facing(shape, even_degrees(_CIRCLE_POINTS))
    weights = np.array([_spread(stencil, inside, layout) for inside in facing], np.float32)
    return Regions(tuple(shape.regions), weights, facing.sum(1))


def etdrs(layout: Layout, center: np.ndarray, eye: str | None, rotation_deg: float = 0) -> Regions:
    shape = grid_shapes.etdrs(grid_sides(layout, eye))
    return in_volume(shape, layout, Pose(center, eye, rotation_deg))


def center_point(layout: Layout, center: np.ndarray) -> Regions:
    weights = _spread(layout.stencil(center[:1], center[1:]), np.arange(1), layout)
    return Regions(("center_point",), weights[None].astype(np.float32), np.ones(1))


def span_of_line(name: str, shape: tuple[int, int], middle: float | None, length: float) -> Regions:
    """`length` A-scans round the column `middle`. Without that, the region was not scanned."""
    count, width = shape
    shares = np.zeros(width)
    if middle is not None:
        shares = np.clip(length / 2 + 0.5 - np.abs(np.arange(width) - middle), 0, 1)
    weights = np.tile(shares, count)[None].astype(np.float32)
    return Regions((name,), weights, np.array([length * count]))
