"""From the segmentation of B-scans to their result."""

from functools import cached_property
from typing import Any

import numpy as np

from foveal.core.acquisition import GridCenter
from foveal.core.label_sets import ERM
from foveal.core.scan_info import ScanInfo
from foveal.core.segmentation import Segmentation
from foveal.measure.ascan_labels import measure_ascan_labels
from foveal.measure.atrophy import measure_atrophy
from foveal.measure.bscan_frame import BScanFrame
from foveal.measure.choroid import measure_choroid
from foveal.measure.grid import place_grid
from foveal.measure.layout import Layout, layout_of
from foveal.measure.lesions import measure_lesions
from foveal.measure.maps import EnFaceMap, map_named
from foveal.measure.nerve_head import measure_nerve_head
from foveal.measure.opening import find_ends
from foveal.measure.profile import line_profile, rnfl_profile
from foveal.measure.quality import reasons_for_review
from foveal.measure.result import BaseResult
from foveal.measure.rpe_elevation import measure_rpe_elevation
from foveal.measure.settings import DEFAULT_SETTINGS, MeasureSettings
from foveal.measure.thickness import measure_layers

MEASURES = (
    measure_layers,
    measure_lesions,
    measure_rpe_elevation,
    measure_atrophy,
    measure_ascan_labels,
    measure_choroid,
    measure_nerve_head,
)


class Result(BaseResult[Segmentation]):
    """What was found and measured in B-scans.

    Attributes
    ----------
    status : {"ok", "review"}
    reasons : tuple of str
        Why it is marked `review`.
    measurements : pandas.DataFrame
        A row for each value, as in `measurements.csv`.
    maps : dict of str to EnFaceMap
        Of each layer and each finding.
    segmentation : Segmentation
        Its `boundary_names`, `boundaries`, `trusted` and `fluid` are attributes here too.
    erm : ndarray of uint8, (B-scans, width), or None
        0 no membrane, 1 attached, 2 floating, 3 not on the retina.
    erm_probability : float or None
    rnfl_profile : ndarray, (points,), or None
        Thickness round the disc, evenly spaced from mid-temporal towards superior.
    profile : dict of str to ndarray, or None
        Of a line scan: each A-scan's place, from the fovea if it has one, and each thickness.
    bm_ends : ndarray, (ends, 3)
        The B-scan, row and column of each end of Bruch's membrane at the disc.
    tilt_deg : float or None
        How far the retina is from lying at right angles to the A-scans. None without spacing.
    scan : Scan

    Examples
    --------
    >>> result = foveal.analyze("bscan.png", axial_um=3.87)
    >>> result.status, result.boundaries.shape[::2]
    ('ok', (1, 512))
    """

    frame: BScanFrame

    @property
    def segmentation(self) -> Segmentation:
        return self.findings

    @property
    def boundary_names(self) -> tuple[str, ...]:
        return self.findings.boundary_names

    @property
    def boundaries(self) -> np.ndarray:
        return self.findings.boundaries

    @property
    def trusted(self) -> np.ndarray:
        return self.findings.trusted

    @property
    def fluid(self) -> np.ndarray | None:
        return self.findings.fluid

    @property
    def erm(self) -> np.ndarray | None:
        return self.findings.values_of(ERM.name)

    @property
    def erm_probability(self) -> float | None:
        membrane = self.findings.labels.get(ERM.name)
        return membrane.score.probability if membrane and membrane.score else None

    @cached_property
    def rnfl_profile(self) -> np.ndarray | None:
        profile = rnfl_profile(self.maps["RNFL"]) if "RNFL" in self.maps else None
        return None if profile is None else profile[0]

    @property
    def bm_ends(self) -> np.ndarray:
        if "BM" not in self.boundary_names:
            return np.zeros((0, 3))
        ends = find_ends(self.findings, self.frame.disc)
        return np.column_stack([ends.bscan, ends.row, ends.column])

    @property
    def profile(self) -> dict[str, np.ndarray] | None:
        return line_profile(self.frame, self.maps.values())

    @property
    def tilt_deg(self) -> float | None:
        return self.frame.tilt.degrees if self.frame.tilt else None

    @property
    def is_recognized(self) -> bool:
        return bool(self.findings.has_retina().mean() > 0.5)

    def thickness_map(self, layer: str = "retina") -> EnFaceMap:
        """A layer's thickness at every A-scan.

        Parameters
        ----------
        layer : str
            A `structure` of the measurements, such as "retina", "RNFL" or "GCIPL".

        Returns
        -------
        EnFaceMap
            In micrometres, or in pixels if the axial spacing is unknown.

        Examples
        --------
        >>> foveal.analyze("volume.vol").thickness_map("RNFL").values.shape
        (25, 512)
        """
        layers = [name for name, one in self.maps.items() if not one.classes]
        return self.maps[map_named(layer, layers)]

    def summary(self) -> dict[str, Any]:
        cells = super().summary() | {"doubt": np.mean(self.findings.doubtful_share())}
        if (membrane := self.findings.labels.get(ERM.name)) and membrane.score:
            cells |= {"erm_probability": membrane.score.probability, "erm": membrane.score.verdict}
        if self.tilt_deg is not None:
            cells["tilt_deg"] = round(self.tilt_deg, 1)
        cells["thickness_along"] = "normal" if self.frame.is_normal else "ascan"
        if self.grid:
            cells["grid_rotation_deg"] = self.grid.rotation_deg
            cells["circle_diameter_mm"] = self.grid.circle_diameter_mm(self.info)
        if self.layout and self.grid and self.grid.center_mm is not None:
            cells["grid_bscan"], cells["grid_ascan"] = self.layout.nearest_ascan(
                self.grid.center_mm
            )
        elif self.grid and self.grid.center_ascan is not None:
            cells["grid_bscan"], cells["grid_ascan"] = 0, round(self.grid.center_ascan)
        return cells


def measure_bscans(
    info: ScanInfo,
    segmentation: Segmentation,
    grid_center: GridCenter = "fovea",
    settings: MeasureSettings = DEFAULT_SETTINGS,
    layout: Layout | None = None,
) -> Result:
    """`layout` replaces the scan's own, as when it is measured in another visit's axes."""
    layout = layout or layout_of(info)
    grid = place_grid(info, segmentation, layout, grid_center, settings)
    frame = BScanFrame(info, layout, grid, settings, segmentation=segmentation)
    groups = tuple(group for measure in MEASURES for group in measure(segmentation, frame))
    reasons = [*info.doubts, *reasons_for_review(info, segmentation), *frame.doubts]
    reasons += [reason for group in groups for reason in group.reasons]
    values = tuple(value for group in groups for value in group.values)
    return Result(frame, segmentation, groups, values, tuple(reasons))
