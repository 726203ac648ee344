"""The change between two stored scans, as values and as maps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from foveal.core.errors import InputError
from foveal.longitudinal.common_area import Scanned, shared_layouts
from foveal.longitudinal.motion import Motion
from foveal.measure.grid import CarriedCenter
from foveal.measure.layout import Layout, layout_of
from foveal.measure.maps import EnFaceMap, map_named
from foveal.measure.result import BaseResult
from foveal.measure.values import Measurement
from foveal.octa.regions import cell_layout
from foveal.results.stored_scan import StoredScan
from foveal.store.link import Point


class Change(NamedTuple):
    measure: str
    structure: str
    region: str
    unit: str
    value: float | None
    baseline_value: float | None
    value_flag: str
    baseline_value_flag: str
    coverage: float

    @property
    def flag(self) -> str:
        return max(self.value_flag, self.baseline_value_flag)

    @property
    def difference(self) -> float | None:
        if self.value is None or self.baseline_value is None:
            return None
        return round(self.value - self.baseline_value, 6) + 0.0


def with_square_roots(values: Sequence[Measurement]) -> Iterator[Measurement]:
    """On that scale a lesion's growth hardly depends on its size."""
    for one in values:
        yield one
        if (one.measure, one.unit) == ("area", "mm2"):
            root = None if one.value is None else round(math.sqrt(one.value), 6)
            yield one._replace(measure="sqrt_area", unit="mm", value=root)


def paired(baseline: Sequence[Measurement], later: Sequence[Measurement]) -> list[Change]:
    before = {(*one[:3], one.unit): one for one in with_square_roots(baseline)}
    return [
        Change(
            *key,
            now.value,
            then.value,
            now.value_flag,
            then.value_flag,
            min(now.coverage, then.coverage),
        )
        for now in with_square_roots(later)
        if (then := before.get(key := (now.measure, now.structure, now.region, now.unit)))
    ]


def layout_in_mm(stored: StoredScan) -> Layout | None:
    row = stored.record.row
    if row.pattern == "enface":
        shape = next(iter(stored.findings.labels.values())).values.shape[1:]
        return cell_layout(shape, row.fov_mm) if row.fov_mm else None
    return layout_of(stored.info_at_hand()) if row.pattern in ("raster", "radial") else None


class Pair:
    """A scan and its baseline. With a `motion`, both are measured again on their common area."""

    def __init__(
        self, baseline: StoredScan, later: StoredScan, motion: Motion | None, center: Point | None
    ) -> None:
        """`center` is the grid's in the baseline."""
        self.baseline, self.later, self.motion, self.center = baseline, later, motion, center

    @cached_property
    def results(self) -> list[BaseResult] | None:
        if self.motion is None:
            return None
        scans, motion = (self.baseline, self.later), self.motion
        first, second = map(layout_in_mm, scans)
        if first is None or second is None:
            return None
        layouts = shared_layouts(
            Scanned(first, self.baseline.findings), Scanned(second, self.later.findings), motion
        )
        center = self.center or (0.0, 0.0)
        centers = (center, (motion.apply(center) @ motion.turn.T).tolist())
        return [
            stored.modality.measure(
                # The grid is of the kind that it has in its own tables.
                replace(stored.info_at_hand(), site=stored.record.row.site or "macula"),
                stored.findings,
                CarriedCenter(*own),
                layout,
            )
            for stored, own, layout in zip(scans, centers, layouts, strict=True)
        ]

    @cached_property
    def changes(self) -> list[Change]:
        if self.results:
            return paired(*(result.values for result in self.results))
        return paired(self.baseline.record.measurements, self.later.record.measurements)

    @property
    def map_names(self) -> list[str]:
        before, after = (result.maps for result in self.results) if self.results else ({}, {})
        return [name for name, own in before.items() if name in after and not own.classes]

    def change_map(self, name: str) -> EnFaceMap:
        """On the baseline's A-scans."""
        if not self.results or not self.motion:
            raise InputError(f"{self.later.record.name} is no volume registered to its baseline")
        before, after = (result.maps[map_named(name, self.map_names)] for result in self.results)
        assert before.layout and after.layout
        points = self.motion.apply(before.layout.positions) @ self.motion.turn.T
        stencil = after.layout.stencil(points[..., 0], points[..., 1])
        return replace(
            before,
            quantity=f"{before.quantity} change",
            ascan_values=stencil.sample(after.ascan_values) - before.ascan_values,
            ascan_trusted=before.ascan_trusted & (stencil.sample(after.ascan_trusted) > 0.5),
        )
