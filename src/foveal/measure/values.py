"""One measured value, with how much of its region was scanned and how far it can be trusted."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foveal.measure.regions import Regions

LEAST_TRUSTED_SHARE = 0.8
DOUBTFUL, NOT_SCANNED = "doubtful", "not_scanned"


class Measurement(NamedTuple):
    measure: str
    structure: str
    region: str
    value: float | None
    unit: str
    coverage: float  # the share of the region that was scanned and not excluded
    trusted_share: float | None = None  # of the points that the value rests on
    value_flag: str = ""


def per_region(
    measure: str,
    structure: str,
    regions: Regions,
    values: np.ndarray,
    unit: str,
    coverage: np.ndarray,
    trusted_share: np.ndarray | float = 1.0,
    doubtful: np.ndarray | bool = False,
) -> Iterator[Measurement]:
    """A value is NaN where its structure cannot be seen. `doubtful` flags it for other reasons."""
    decimals = 2 if unit in ("um", "px", "px2") else 6
    columns = np.empty((4, len(regions.names)))
    columns[0], columns[1], columns[2], columns[3] = values, coverage, trusted_share, doubtful
    columns[1:3] = np.minimum(np.fmax(columns[1:3], 0), 1).round(3)
    for region, value, covered, share, doubted in zip(
        regions.names, *columns.tolist(), strict=True
    ):
        if covered and covered >= regions.min_coverage and math.isfinite(value):
            flag = DOUBTFUL if doubted or share < LEAST_TRUSTED_SHARE else ""
            value = round(float(value), decimals) + 0.0
        else:
            value, share, flag = None, None, NOT_SCANNED
        yield Measurement(measure, structure, region, value, unit, covered, share, flag)


def combined(
    measure: str, region: str, unit: str, value: float | None, *parts: Measurement
) -> Measurement:
    """A value worked out from others is no better founded than the worst of them."""
    coverage, structure = min(part.coverage for part in parts), parts[0].structure
    if value is None:
        return Measurement(measure, structure, region, None, unit, coverage, None, NOT_SCANNED)
    share = min(part.trusted_share or 0 for part in parts)
    flag = max(part.value_flag for part in parts)
    return Measurement(measure, structure, region, round(value, 3), unit, coverage, share, flag)
