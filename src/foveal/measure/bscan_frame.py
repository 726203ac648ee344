"""What the measures of B-scans share: which A-scans count, and each lesion's height in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foveal.core.anatomy import single_layers
from foveal.core.label_sets import FLUID, IRF, LESIONS, SHRM, SRF
from foveal.core.segmentation import Segmentation, marked_bscans
from foveal.measure import regions as region_makers
from foveal.measure.gaps import Gaps, find_gaps
from foveal.measure.group import Frame
from foveal.measure.regions import Regions
from foveal.measure.runs import paint, runs_of
from foveal.measure.tilt import Tilt, find_tilt
from foveal.measure.values import Measurement, per_region

_WIDEST_HOLE = 0.25  # of a B-scan


def _fluid_by_layer(segmentation: Segmentation, fluid: np.ndarray) -> np.ndarray:
    """Pixels between each two successive boundaries of the retina, as (layers, B-scans, width)."""
    boundaries = segmentation.boundaries[:, segmentation.retina]
    count, lines, width = boundaries.shape
    between = np.zeros((max(lines - 1, 1), count, width), np.float32)
    for index in marked_bscans(fluid):
        y, x = np.divmod(np.flatnonzero(fluid[index]), width)
        # Boundaries above the frame are NaN too, and pixels lie below those.
        rows = np.fmin.accumulate(np.nan_to_num(boundaries[index], nan=np.inf)[::-1])[::-1]
        layer = (y >= rows[1:-1, x]).sum(0)
        counts = np.bincount(layer * width + x, minlength=len(between) * width)
        between[:, index] = counts.reshape(-1, width)
    return between


def _heights(segmentation: Segmentation) -> dict[str, np.ndarray]:
    heights = {}
    if segmentation.fluid is not None:
        names = segmentation.boundary_names[segmentation.retina]
        between = _fluid_by_layer(segmentation, segmentation.fluid)
        heights[FLUID.name] = between.sum(0)
        if "IS_OS" in names and LESIONS.name not in segmentation.labels:
            above, below = np.split(between, [names.index("IS_OS")])
            heights |= {IRF.name: above.sum(0), SRF.name: below.sum(0)}
        for layer, height in zip(single_layers(names), between, strict=False):
            heights[f"fluid_{layer}"] = height
    for labels in segmentation.labels_on("voxels"):
        if labels.kind.name != FLUID.name:
            counts = np.zeros((len(labels.kind.classes), *labels.values.shape[::2]), np.float32)
            for index in marked_bscans(labels.values):
                plane = labels.values[index]
                plane = plane[plane.any(1)]
                counts[:, index] = [(plane == k + 1).sum(0) for k in range(len(counts))]
            heights |= {one.name: own for one, own in zip(labels.kind.classes, counts, strict=True)}
    return heights


@dataclass(frozen=True, eq=False, kw_only=True)
class BScanFrame(Frame):
    """Its masks and heights are (B-scans, width)."""

    segmentation: Segmentation
    _known: dict[Regions, tuple[np.ndarray, np.ndarray]] = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def seen(self) -> np.ndarray:
        """Lesions that a person outlined without any layers are trusted in every A-scan."""
        seen = self.segmentation.has_retina()
        return seen if seen.any() else np.asarray(self.segmentation.trusted.all(1))

    @cached_property
    def disc(self) -> np.ndarray:
        disc = self.segmentation.disc
        return np.zeros_like(self.seen) if disc is None else disc

    @cached_property
    def _excluded(self) -> np.ndarray:
        excluded = self.segmentation.excluded
        return np.zeros_like(self.seen) if excluded is None else excluded

    @cached_property
    def scanned(self) -> np.ndarray:
        """All but what a person excluded, and B-scans that show no retina at all."""
        return np.asarray(~self._excluded & self.seen.any(1, keepdims=True))

    @cached_property
    def expected(self) -> np.ndarray:
        """Where there should be a retina to measure."""
        return np.asarray(self.scanned & (self.seen | ~self.disc))

    @cached_property
    def gaps(self) -> Gaps:
        """A hole in the retina holds no lesion. Of any other blank, nothing is known."""
        blank = self.expected & ~self.seen
        runs, width = runs_of(blank), blank.shape[1]
        is_hole = (runs.start > 0) & (runs.end < width) & (runs.lengths < _WIDEST_HOLE * width)
        missing = ~self.scanned | paint(blank, runs, ~is_hole)
        return find_gaps(missing, self._excluded, self.layout)

    @cached_property
    def heights(self) -> dict[str, np.ndarray]:
        """The rows that each kind of lesion takes up, by structure."""
        return _heights(self.segmentation)

    @property
    def subretinal(self) -> np.ndarray:
        """The rows of fluid and SHRM between the neuroretina and the RPE."""
        none = np.zeros(self.seen.shape, np.float32)
        return np.asarray(self.heights.get(SRF.name, none) + self.heights.get(SHRM.name, none))

    @cached_property
    def tilt(self) -> Tilt | None:
        return find_tilt(self.info, self.segmentation, self.layout)

    @property
    def is_normal(self) -> bool:
        """Whether thickness is measured at right angles to the retina."""
        return self.settings.normal_thickness and self.tilt is not None

    @cached_property
    def center_point(self) -> list[Regions]:
        """Empty unless the scan is of the macula."""
        if self.grid is None or self.grid.kind == "circle":
            return []
        if self.layout and self.grid.center_mm is not None:
            point = region_makers.center_point(self.layout, self.grid.center_mm)
        else:
            shape, column = self.seen.shape, self.grid.center_ascan
            point = region_makers.span_of_line("center_point", shape, column, 1)
        return [self.with_min_coverage(point)]

    @cached_property
    def whole_and_center(self) -> list[Regions]:
        return [self.whole, *(regions.only("center") for regions in self.all_regions[1:2])]

    @cached_property
    def from_fovea_mm(self) -> np.ndarray | None:
        """Each A-scan's distance from the centre of a macular grid."""
        if self.grid is None or self.grid.kind == "circle" or self.grid.center_mm is None:
            return None
        if self.layout:
            return np.asarray(
                np.hypot(*np.moveaxis(self.layout.positions - self.grid.center_mm, 2, 0))
            )
        assert self.info.lateral_um and self.grid.center_ascan is not None
        columns = np.abs(np.arange(self.seen.shape[1]) - self.grid.center_ascan)
        return np.broadcast_to(columns * self.info.lateral_um / 1000, self.seen.shape)

    def trusted_share(self, regions: Regions, trusted: np.ndarray) -> np.ndarray:
        """An A-scan that should show a structure, and does not, counts as a doubtful one."""
        return regions.total(trusted) / np.maximum(self._totals(regions)[1], 1e-12)

    def _totals(self, regions: Regions) -> tuple[np.ndarray, np.ndarray]:
        if regions not in self._known:
            self._known[regions] = regions.coverage(self.scanned), regions.total(self.expected)
        return self._known[regions]

    def values(
        self,
        measure: str,
        structure: str,
        regions: Regions,
        values: np.ndarray,
        unit: str,
        trusted_share: np.ndarray | float,
        doubtful: np.ndarray | bool = False,
    ) -> Iterator[Measurement]:
        coverage = self._totals(regions)[0]
        if self.grid and self.grid.is_beside_fovea and regions is not self.whole:
            doubtful = True
        return per_region(
            measure, structure, regions, values, unit, coverage, trusted_share, doubtful
        )
