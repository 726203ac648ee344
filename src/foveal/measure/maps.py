"""En face maps: a value for each A-scan, with where it lies on the fundus."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from foveal import plot
from foveal.core.errors import InputError
from foveal.core.findings import LabelClass
from foveal.core.scan_info import ScanInfo
from foveal.measure.further_grids import PlacedGrid, further_grid, own_grid
from foveal.measure.grid import Grid
from foveal.measure.layout import Layout
from foveal.measure.regions import side_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESAMPLED_SIDE = 400


@dataclass(frozen=True, eq=False, repr=False)
class EnFaceMap:
    """A thickness, a height or a class, seen from the front.

    Attributes
    ----------
    values : ndarray of float32, (rows, columns)
        In `unit`, oriented as a fundus photograph: superior is up, and a right eye's disc is to
        the right. NaN where there is no value. An even horizontal raster keeps its own A-scans,
        other volumes are resampled, and a line or circle is a single row. If the slice order is
        unknown, the first B-scan is on top.
    valid : ndarray of bool, (rows, columns)
        Where there is a value and it is trusted.
    extent_mm : tuple of float, or None
        The left, right, bottom and top edges from the scan's centre, with y downwards, as
        `matplotlib.pyplot.imshow` takes them. None without spacing.
    ascan_values, ascan_trusted : ndarray, (B-scans, width)
        The same in the input's own order.
    title, quantity, unit : str
        As in "GCIPL", "Thickness" and "um".
    classes : tuple of LabelClass
        If there are any, `values` are their numbers from 1, and 0 for none.

    Examples
    --------
    >>> gcipl = foveal.analyze("volume.vol").thickness_map("GCIPL")
    >>> gcipl
    <EnFaceMap: GCIPL thickness, um, 25 x 512>
    >>> bool(60 < gcipl.mean("inner_ring") < 110)
    True
    """

    name: str
    title: str
    quantity: str
    unit: str
    ascan_values: np.ndarray
    ascan_trusted: np.ndarray
    info: ScanInfo
    layout: Layout | None = None
    grid: Grid | None = None
    classes: tuple[LabelClass, ...] = ()

    @property
    def values(self) -> np.ndarray:
        return self._upright[0]

    @property
    def valid(self) -> np.ndarray:
        return self._upright[1] & np.isfinite(self.values)

    @property
    def extent_mm(self) -> tuple[float, float, float, float] | None:
        if self.layout is None or self.info.lateral_um is None:
            return None
        across = down = self.layout.half_extent
        if self.layout.is_even_horizontal_raster:
            across, reach = np.abs(self.layout.lines).max((0, 1)).tolist()
            down = reach * len(self.values) / (len(self.values) - 1)
        return -across, across, down, -down

    @property
    def sides(self) -> dict[str, str] | None:
        """What its top, right, bottom and left are called; None if directions are unknown."""
        if self.layout is None or not self.layout.directed:
            return None
        return side_names(self.layout, self.info.eye)

    @cached_property
    def _upright(self) -> tuple[np.ndarray, np.ndarray]:
        if self.layout is None:
            down, right = -1 if self.info.slice_order == "inferior-first" else 1, 1
        elif self.layout.is_even_horizontal_raster:
            (start, end), last = self.layout.lines[0], self.layout.lines[-1, 0]
            down, right = (
                1 if step > 0 else -1 for step in (last[1] - start[1], end[0] - start[0])
            )
        else:
            return self.resampled(self.layout.half_extent, _RESAMPLED_SIDE)
        values = self.ascan_values.astype(np.float32)
        return values[::down, ::right], self.ascan_trusted[::down, ::right]

    def resampled(self, half_side_mm: float, pixels: int) -> tuple[np.ndarray, np.ndarray]:
        """Values, and where they are trusted, on a square round the scan's centre."""
        assert self.layout
        stencil = self.layout.square_stencil(half_side_mm, pixels)
        values = (stencil.nearest if self.classes else stencil.sample)(self.ascan_values)
        return values, stencil.sample(self.ascan_trusted) > 0.5

    def mean(self, region: str) -> float:
        """The mean in a region of the scan's grid, such as "center", doubtful points included."""
        if self.grid is None or region not in self.grid.regions.names:
            known = ", ".join(self.grid.regions.names) if self.grid else "none"
            raise KeyError(f"no region {region}; this scan has {known}")
        means = self.grid.regions.mean(self.ascan_values, np.isfinite(self.ascan_values))
        return float(means[self.grid.regions.names.index(region)])

    def placed_grid(self, grid: str | None = None) -> PlacedGrid | None:
        """A grid as `MeasureSettings` names them; by default the scan's own, if it has one."""
        if grid is None:
            return own_grid(self.info, self.layout, self.grid)
        if placed := further_grid(grid, self.info, self.layout, self.grid):
            return placed
        raise InputError(f"the {grid} grid is not for this kind of scan")

    def means(self, grid: str | None = None) -> dict[str, float]:
        """The mean in each region of a grid, doubtful points included.

        Parameters
        ----------
        grid : str, optional
            As in `MeasureSettings.grids`; by default the scan's own.

        Returns
        -------
        dict of str to float
            In `unit`; NaN for a region of which under 80% was scanned.

        Examples
        --------
        >>> gcipl = foveal.analyze("volume.vol").thickness_map("GCIPL")
        >>> list(gcipl.means("ganglion_cell"))[:3]
        ['ellipse', 'ellipse_temporal_superior', 'ellipse_superior']
        """
        if (placed := self.placed_grid(grid) or self.grid) is None:
            return {}
        regions = placed.regions
        means = regions.mean(self.ascan_values, np.isfinite(self.ascan_values))
        means[regions.coverage(np.ones(self.ascan_values.shape)) < regions.min_coverage] = np.nan
        return dict(zip(regions.names, means.tolist(), strict=True))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        vmin: float | None = None,
        vmax: float | None = None,
        grid: str | None = None,
    ) -> "Axes":
        """Draw the map with its colour scale, grid and sides; or a line's profile.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        vmin, vmax : float, optional
            The ends of the scale, in `unit`. Give them to compare several maps.
        grid : str, optional
            A grid to draw with its means, as in `MeasureSettings.grids`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> foveal.analyze("volume.vol").thickness_map("retina").plot().figure.savefig("map.png")
        """
        return plot.draw_map(self, ax, vmin, vmax, grid)

    def __repr__(self) -> str:
        what = ", ".join(filter(None, (f"{self.title} {self.quantity.lower()}", self.unit)))
        return f"<EnFaceMap: {what}, {' x '.join(map(str, self.values.shape))}>"


def map_named(name: str, known: Collection[str]) -> str:
    """The name among `known` that a user means, in any letter case."""
    for own in known:
        if own.lower() == name.lower():
            return own
    raise InputError(f"no map {name}; there are {', '.join(known)}")
