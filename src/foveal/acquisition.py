"""What a user may state about how a scan was taken."""

from dataclasses import asdict, dataclass
from typing import Any

from foveal.errors import InputError

CHOICES = {
    "eye": ("OD", "OS"),
    "site": ("macula", "disc"),
    "pattern": ("line", "raster", "radial", "circle"),
    "slice_order": ("superior-first", "inferior-first"),
}
# Wide enough for any device, and narrow enough to catch millimetres.
SPACING_LIMITS_UM = {"axial_um": (0.3, 50), "lateral_um": (0.3, 200), "slice_um": (0.5, 3000)}


def plausible_spacing(name: str, value: float) -> bool:
    low, high = SPACING_LIMITS_UM[name]
    return low <= value <= high


@dataclass(frozen=True)
class Acquisition:
    axial_um: float | None = None
    lateral_um: float | None = None
    slice_um: float | None = None
    eye: str | None = None
    site: str | None = None
    pattern: str | None = None
    slice_order: str | None = None

    def __post_init__(self) -> None:
        for name, value in self.known().items():
            if name in CHOICES and value not in CHOICES[name]:
                raise InputError(f"{name} is {value!r}; it must be {' or '.join(CHOICES[name])}")
            if name in SPACING_LIMITS_UM and not plausible_spacing(name, value):
                low, high = SPACING_LIMITS_UM[name]
                raise InputError(f"{name} is {value:g}; it must be {low} to {high} micrometres")

    def known(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}
