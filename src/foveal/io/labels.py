"""Manifests of labelled B-scans, for training and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foveal.acquisition import plausible_spacing
from foveal.anatomy import BOUNDARIES
from foveal.errors import InputError
from foveal.io.images import read_mask, read_picture
from foveal.io.table import Row, read_table

_STANDARD_NAMES = {name.lower(): name for name in BOUNDARIES}


@dataclass(frozen=True)
class Labels:
    """One B-scan with what is known of it."""

    pixels: np.ndarray
    boundaries: dict[str, np.ndarray]  # top to bottom; NaN where not labelled
    fluid: np.ndarray | None
    fluid_known: np.ndarray  # bool, per A-scan
    unlayered: np.ndarray  # bool, per A-scan: known to hold no layered retina
    disc: np.ndarray


@dataclass(frozen=True)
class Example:
    """A manifest's row. Its files are read by `load`."""

    row: Row
    subject: str
    split: str

    @property
    def name(self) -> str:
        return self.row.text("image")

    @property
    def axial_um(self) -> float | None:
        return self._spacing("axial_um")

    @property
    def lateral_um(self) -> float | None:
        return self._spacing("lateral_um")

    def _spacing(self, column: str) -> float | None:
        value = self.row.number(column)
        if value is not None and not plausible_spacing(column, value):
            raise self.row.error(f"{column} is {value:g}; it must be in micrometres")
        return value

    def load(self) -> Labels:
        try:
            return self._load()
        except InputError as error:
            raise self.row.error(str(error)) from error

    def _load(self) -> Labels:
        image = self.row.file("image")
        if image is None:
            raise InputError("no image is named")
        pixels = read_picture(image)
        width = pixels.shape[1]
        boundaries: dict[str, np.ndarray] = {}
        kinds = np.full(width, "")
        if path := self.row.file("boundaries"):
            boundaries, kinds = _read_boundaries(path, pixels.shape)
        fluid = None
        if path := self.row.file("fluid"):
            fluid = read_mask(path)
            if fluid.shape != pixels.shape:
                raise InputError(f"{path.name} is {fluid.shape} pixels, its image {pixels.shape}")
        known = np.full(width, fluid is not None)
        if boundaries:
            known &= np.isfinite(list(boundaries.values())).any(0) | (kinds != "")
        return Labels(pixels, boundaries, fluid, known, kinds != "", kinds == "disc")


def _read_boundaries(
    path: Path, shape: tuple[int, ...]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    table = read_table(path, "ascan")
    height, width = shape
    keys = [key for key in table.headings if key not in ("ascan", "unlayered")]
    rows = np.full((len(keys), width), np.nan, np.float32)
    kinds = np.full(width, "", "U5")
    seen = np.zeros(width, bool)
    for row in table.rows:
        ascan = row.number("ascan")
        if ascan is None or not ascan.is_integer() or not 0 <= ascan < width:
            raise row.error(f"ascan is {row.text('ascan')!r}; the image has 0 to {width - 1}")
        column = int(ascan)
        if seen[column]:
            raise row.error(f"ascan {column} is listed twice")
        seen[column] = True
        values = [row.number(key) for key in keys]
        if any(value is not None and not -height <= value <= 2 * height for value in values):
            raise row.error(f"a boundary lies far outside the image's {height} rows")
        rows[:, column] = [np.nan if value is None else value for value in values]
        if (kind := row.text("unlayered").lower()) not in ("", "disc", "other"):
            raise row.error(f"unlayered is {kind!r}; it must be disc, other or empty")
        kinds[column] = kind
    if not seen.all():
        raise InputError(f"{path.name} has {seen.sum()} A-scans, its image {width}")
    names = [_STANDARD_NAMES.get(key, table.headings[key]) for key in keys]
    return dict(zip(names, rows, strict=True)), kinds


def read_examples(manifests: Sequence[Path], split: str | None = None) -> list[Example]:
    """The rows of one split, or all. A row that names no split belongs to every one."""
    examples = []
    first_split: dict[str, str] = {}
    for manifest in manifests:
        table = read_table(manifest, "image")
        has_splits = any(row.text("split") for row in table.rows)
        for row in table.rows:
            example = Example(row, row.text("subject"), row.text("split").lower())
            if not example.subject:
                raise row.error("no subject is named")
            other = first_split.setdefault(example.subject.casefold(), example.split)
            if other != example.split:
                raise row.error(
                    f"subject {example.subject} is in two splits, {other!r} and {example.split!r}"
                )
            if has_splits and not example.split:
                raise row.error("no split is named, though other rows have one")
            if split is None or example.split in (split.lower(), ""):
                examples.append(example)
    if not examples:
        raise InputError(f"no rows of split {split!r} in {', '.join(map(str, manifests))}")
    return examples
