"""Bruch's membrane opening (BMO): where the membrane ends round the optic nerve, in three axes."""

from dataclasses import dataclass

import numpy as np

from foveal.core.segmentation import Segmentation
from foveal.measure.layout import Layout
from foveal.measure.regions import even_degrees
from foveal.measure.runs import runs_of
from foveal.measure.tilt import fit_rows

_LEAST_ENDS = 6
_WIDEST_GAP = np.radians(90)  # a sparse raster grazes the opening at top and bottom
_MOST_HARMONICS = 4
_WIDEST_RADIUS_MM = 3
_STRAY_MM = 0.05  # an end that lies this far from the outline counts half


@dataclass(frozen=True, eq=False)
class Ends:
    """The two ends of BM in each B-scan that crosses the disc."""

    bscan: np.ndarray
    column: np.ndarray  # halfway between the last A-scan with BM and the first without
    row: np.ndarray
    trusted: np.ndarray


def find_ends(segmentation: Segmentation, disc: np.ndarray) -> Ends:
    """A gap in BM counts if it is mostly disc. It has no end where it leaves the scan."""
    base, k = segmentation["BM"], segmentation.index("BM")
    found = [
        (bscan, last, last + inwards)
        for bscan, start, stop in zip(*runs_of(np.isnan(base)), strict=True)
        if disc[bscan, start:stop].mean() > 0.5
        for last, inwards in ((start - 1, 0.5), (stop, -0.5))
        if 0 <= last < base.shape[1]
    ]
    bscan, last = np.array([one[:2] for one in found], int).reshape(-1, 2).T
    columns = np.array([one[2] for one in found])
    return Ends(bscan, columns, base[bscan, last], segmentation.trusted[bscan, k, last])


def axial_motion(base: np.ndarray, layout: Layout) -> np.ndarray:
    """Rows by which each B-scan stands off a smooth surface, away from the disc."""
    seen = np.isfinite(base)
    usable = seen.mean(1) > 0.2
    shared = seen[usable].all(0)
    if layout.radial:
        shared &= shared[::-1]  # so that a tilt cancels
    if usable.sum() < 4 or not shared.any():
        return np.zeros(len(base))
    depth = base[:, shared].mean(1)
    terms = np.vander(layout.offsets, 1 if layout.radial else 3).T
    used = np.isfinite(depth)
    return np.nan_to_num(depth - fit_rows(depth[None], terms, used[None])[0] @ terms)


def _harmonics(angles: np.ndarray, count: int) -> np.ndarray:
    turns = np.arange(1, count + 1)[:, None] * angles
    return np.concatenate([np.ones((1, len(angles))), np.cos(turns), np.sin(turns)])


@dataclass(frozen=True, eq=False)
class Opening:
    """A smooth closed line through the ends. Lengths are in mm, and depth grows downwards."""

    center: np.ndarray
    # (2, terms): the Fourier series of 1 / radius**2, which is short for an ellipse, and of depth.
    series: np.ndarray

    def at(self, angles: np.ndarray) -> np.ndarray:
        """(angles, 3): x, y and depth."""
        nearness, depth = self.series @ _harmonics(angles, self.series.shape[1] // 2)
        radius = np.maximum(nearness, _WIDEST_RADIUS_MM**-2) ** -0.5
        x, y = self.center[:, None] + radius * np.stack([np.cos(angles), np.sin(angles)])
        return np.stack([x, y, depth], 1)


def fit_opening(points: np.ndarray) -> Opening | None:
    """Through (ends, 3) points. None unless they lie all round it."""
    if len(points) < _LEAST_ENDS:
        return None
    center = np.median(points[:, :2], 0)
    weights = np.ones(len(points))
    for _ in range(4):
        right, down = (points[:, :2] - center).T
        angles, radii = np.arctan2(down, right), np.hypot(right, down)
        widest = np.diff(np.sort(angles), append=angles.min() + 2 * np.pi).max()
        # Few ends, or a wide gap between them, bear out only a simple shape.
        count = int(np.clip(min(len(points) / 4, np.pi / widest - 1), 2, _MOST_HARMONICS))
        terms = _harmonics(angles, count)
        known = np.stack([np.maximum(radii, np.median(radii) / 2) ** -2, points[:, 2]], 1)
        series = np.linalg.lstsq((terms * weights).T, known * weights[:, None], rcond=None)[0].T
        opening = Opening(center, series)
        stray = np.linalg.norm(opening.at(angles) - points, axis=1)
        weights = 1 / (1 + (stray / _STRAY_MM) ** 2)
        center = opening.at(np.radians(even_degrees(36)))[:, :2].mean(0) * 2 - center
    return opening if widest < _WIDEST_GAP else None
