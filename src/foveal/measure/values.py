"""One measured value, and the rule that withholds it when too little of its region was seen."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foveal.measure.regions import Regions

if TYPE_CHECKING:
    import pandas as pd

LEAST_COVERAGE = 0.8


class Measurement(NamedTuple):
    measure: str
    structure: str
    region: str
    value: float | None
    unit: str
    coverage: float


class Measured:
    """What results of every kind have."""

    values: tuple[Measurement, ...]
    reasons: tuple[str, ...]  # why it is marked `review`

    @property
    def status(self) -> str:
        return "review" if self.reasons else "ok"

    @cached_property
    def measurements(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and the command line does without it

        return pd.DataFrame(self.values, columns=list(Measurement._fields)).astype({"value": float})


def per_region(
    measure: str,
    structure: str,
    regions: Regions,
    values: np.ndarray,
    unit: str,
    coverage: np.ndarray,
) -> Iterator[Measurement]:
    decimals = 2 if unit in ("um", "px", "px2") else 6
    for region, value, covered in zip(regions.names, values, coverage.round(3), strict=True):
        shown = covered >= LEAST_COVERAGE and math.isfinite(value)
        yield Measurement(
            measure,
            structure,
            region,
            round(float(value), decimals) if shown else None,
            unit,
            float(covered),
        )
