"""Where a volume's A-scans lie on the fundus, and interpolation between them.

Positions are in mm from the scan's centre: x to the right, y down. Down is inferior when the
layout is `upright`; otherwise it is towards the last B-scan.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foveal.core.scan_info import ScanInfo

_WIDEST_RASTER_GAP_MM = 1.05
_WIDEST_RADIAL_GAP = np.radians(46)


class Stencil(NamedTuple):
    """For each point, four A-scans and their weights. Points outside the scan weigh nothing."""

    ascans: np.ndarray  # (4, ...) indices into a flattened (B-scans, width) array
    weights: np.ndarray

    def sample(self, values: np.ndarray) -> np.ndarray:
        """Interpolate (B-scans, width) values; NaN where most of a point's weight is missing."""
        near = values.ravel().take(self.ascans).astype(np.float32)
        missing = np.isnan(near)
        weights = self.weights * ~missing
        total = weights.sum(0)
        return (np.where(missing, 0, near) * weights).sum(0) / np.where(total > 0.5, total, np.nan)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The value of the A-scan that weighs most, for classes, which cannot be mixed."""
        ascans = np.take_along_axis(self.ascans, self.weights.argmax(0)[None], 0)[0]
        return np.where(self.weights.sum(0) > 0.5, values.ravel().take(ascans), np.nan)


@dataclass(frozen=True, eq=False)
class Layout:
    lines: np.ndarray  # (B-scans, 2, 2): the outer edges of each B-scan's first and last A-scan
    width: int
    radial: bool
    upright: bool
    # False for radial lines whose angles are assumed: distances hold, directions do not.
    directed: bool = True
    _squares: dict[tuple[float, int], Stencil] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _length(self) -> np.ndarray:
        return np.hypot(*(self.lines[:, 1] - self.lines[:, 0]).T)

    @cached_property
    def _direction(self) -> np.ndarray:
        return (self.lines[:, 1] - self.lines[:, 0]) / self._length[:, None]

    @cached_property
    def positions(self) -> np.ndarray:
        """(B-scans, width, 2)."""
        share = ((np.arange(self.width) + 0.5) / self.width)[:, None]
        return self.lines[:, None, 0] * (1 - share) + self.lines[:, None, 1] * share

    @property
    def half_extent(self) -> float:
        return float(np.abs(self.lines).max())

    @cached_property
    def is_even_horizontal_raster(self) -> bool:
        """Whether its A-scans are the pixels of an image already, to a tenth of a gap."""
        x, y = np.moveaxis(self.lines, -1, 0)
        even = np.linspace(y[0, 0], y[-1, 0], len(y))
        stray = max(np.abs(y - even[:, None]).max(), np.ptp(x, axis=0).max())
        return not self.radial and bool(stray < 0.1 * abs(even[1] - even[0]))

    @cached_property
    def _across(self) -> np.ndarray:
        return np.array([-self._direction[0, 1], self._direction[0, 0]])

    @cached_property
    def offsets(self) -> np.ndarray:
        """Each B-scan's place among the others: in mm across a raster, or an angle from 0 to pi."""
        if self.radial:
            return np.asarray(np.arctan2(*self._direction.T[::-1]) % np.pi)
        return np.asarray(self.lines.mean(1) @ self._across)

    @property
    def is_reversed(self) -> np.ndarray:
        """Of each radial line: whether it runs against the direction of its `offsets`."""
        forward = np.stack([np.cos(self.offsets), np.sin(self.offsets)], 1)
        return np.asarray((forward * self._direction).sum(1) < 0)

    @cached_property
    def areas(self) -> np.ndarray:
        """The mm2 that each A-scan stands for, as (B-scans, width)."""
        step = (self._length / self.width)[:, None]
        if self.radial:
            radius = np.hypot(*np.moveaxis(self.positions, -1, 0))
            return radius * step * _shares(self.offsets, np.pi)[:, None]
        return np.repeat(step * _shares(self.offsets)[:, None], self.width, 1)

    def nearest_ascan(self, point: np.ndarray) -> tuple[int, int]:
        distance = ((self.positions - point) ** 2).sum(-1)
        bscan, ascan = np.unravel_index(distance.argmin(), distance.shape)
        return int(bscan), int(ascan)

    def stencil(self, x: np.ndarray, y: np.ndarray) -> Stencil:
        x, y = np.broadcast_arrays(x, y)
        bscans, shares, along = (
            self._between_spokes(x, y) if self.radial else self._between_rows(x, y)
        )
        column = along * (self.width / self._length).take(bscans) - 0.5
        shares = shares * ((column >= -0.5) & (column <= self.width - 0.5))
        left = np.clip(np.floor(column), 0, self.width - 2).astype(int)
        right_share = np.clip(column - left, 0, 1)
        first = bscans * self.width + left
        weights = np.concatenate([shares * (1 - right_share), shares * right_share])
        return Stencil(np.concatenate([first, first + 1]), weights.astype(np.float32))

    def square_stencil(self, half_side_mm: float, pixels: int) -> Stencil:
        """For the pixels of a square round the scan's centre. All of a scan's maps share it."""
        if (key := (half_side_mm, pixels)) not in self._squares:
            axis = ((np.arange(pixels) + 0.5) / pixels * 2 - 1) * half_side_mm
            self._squares[key] = self.stencil(axis, axis[:, None])
        return self._squares[key]

    def _between_rows(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """The B-scan on each side of a point, their shares, and the distance along each."""
        order = np.argsort(self.offsets)
        offsets = self.offsets[order]
        offset = x * self._across[0] + y * self._across[1]
        before = np.clip(np.searchsorted(offsets, offset) - 1, 0, len(order) - 2)
        gap = np.maximum(np.diff(offsets)[before], 1e-9)
        share = (offset - offsets[before]) / gap
        # The outermost B-scans stand for half a gap beyond themselves, as all others do.
        scanned = (share >= -0.5) & (share <= 1.5)
        scanned &= np.minimum(np.abs(share), np.abs(1 - share)) * gap <= _WIDEST_RASTER_GAP_MM / 2
        share = np.clip(share, 0, 1)
        bscans = order.take(np.stack([before, before + 1]))
        right, down = self._direction.T
        start = (self.lines[:, 0] * self._direction).sum(1)
        along = x * right.take(bscans) + y * down.take(bscans) - start.take(bscans)
        return bscans, np.stack([1 - share, share]) * scanned, along

    def _between_spokes(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        count = len(self.lines)
        spokes = np.concatenate([self._direction, -self._direction])
        angles = np.arctan2(spokes[:, 1], spokes[:, 0])
        order = np.argsort(angles)
        angles = np.append(angles[order], angles[order[0]] + 2 * np.pi)
        angle = (np.arctan2(y, x) - angles[0]) % (2 * np.pi) + angles[0]
        before = np.clip(np.searchsorted(angles, angle, "right") - 1, 0, 2 * count - 1)
        gap = np.maximum(np.diff(angles)[before], 1e-9)
        share = (angle - angles[before]) / gap
        scanned = np.minimum(share, 1 - share) * gap <= _WIDEST_RADIAL_GAP / 2
        spoke = order[np.stack([before, (before + 1) % (2 * count)])]
        bscans = spoke % count
        to_center = -(self.lines[:, 0] * self._direction).sum(1)
        along = to_center[bscans] + np.where(spoke < count, 1, -1) * np.hypot(x, y)
        return bscans, np.stack([1 - share, share]) * scanned, along


def _shares(offsets: np.ndarray, period: float | None = None) -> np.ndarray:
    """Half the way to the neighbour on each side."""
    order = np.argsort(offsets)
    gaps = np.diff(offsets[order])
    ends = [period - gaps.sum()] * 2 if period else gaps[[0, -1]]
    gaps = np.concatenate([ends[:1], gaps, ends[1:]])
    shares = np.empty(len(offsets))
    shares[order] = (gaps[:-1] + gaps[1:]) / 2
    return shares


def layout_of(info: ScanInfo) -> Layout | None:
    """None unless the scan is a raster or radial one whose spacing is known."""
    count, _, width = info.shape
    if info.lateral_um is None or count < 2:
        return None
    half_length = info.lateral_um * width / 2000
    if info.pattern == "radial":
        if info.lines_mm is None:
            angle = np.arange(count) * np.pi / count
            ends = half_length * np.stack([np.cos(angle), np.sin(angle)], 1)
            return Layout(np.stack([-ends, ends], 1), width, True, upright=False, directed=False)
        lines = info.lines_mm - info.lines_mm.mean((0, 1))
        return Layout(lines * half_length / np.hypot(*lines.T).mean(), width, True, upright=True)
    if info.pattern != "raster" or info.slice_um is None:
        return None

    lines = info.lines_mm
    if lines is None:
        lines = np.array([[[0.0, index], [1.0, index]] for index in range(count)])
    along = lines[0, 1] - lines[0, 0]
    along = along / np.hypot(*along)
    axes = np.array([along, [-along[1], along[0]]])
    # The file gives the arrangement, and the scan's spacing (perhaps the user's) the size.
    local = (lines - (lines.max((0, 1)) + lines.min((0, 1))) / 2) @ axes.T
    local[..., 0] *= 2 * half_length / np.diff(local[..., 0]).mean()
    local[..., 1] *= info.slice_um / 1000 * (count - 1) / np.ptp(local[..., 1].mean(1))
    lines = local @ axes
    descends = lines[-1, :, 1].mean() > lines[0, :, 1].mean()
    horizontal = abs(along[0]) > abs(along[1])
    if horizontal and info.slice_order and descends != (info.slice_order == "superior-first"):
        lines[..., 1] *= -1
    return Layout(lines, width, False, upright=bool(info.slice_order) or info.lines_mm is not None)
