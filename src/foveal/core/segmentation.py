"""What is found in B-scans: boundaries and label maps, on the input's own pixel grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foveal.core.anatomy import layers_of, retina_span
from foveal.core.errors import InputError
from foveal.core.findings import Findings
from foveal.core.label_sets import DISC, FLUID, LESIONS, SRF


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Findings):
    """Boundaries and label maps of a stack of B-scans.

    Attributes
    ----------
    boundary_names : tuple of str
        Top to bottom. ``segmentation["BM"]`` is that boundary's rows, as (B-scans, width).
    boundaries : ndarray of float32, (B-scans, boundaries, width)
        Rows; the centre of the top row is 0. NaN where there is no such boundary.
    trusted : ndarray of bool, (B-scans, boundaries, width)
    confidence : ndarray of float16, (B-scans, boundaries, width), or None
        The model's probability that the boundary lies within 15 um of its row.
    labels : mapping of str to LabelMap
        Each has `values`, over voxels or over A-scans, and a `kind` that names them.
    fluid : ndarray of bool, (B-scans, height, width), or None
    disc : ndarray of bool, (B-scans, width), or None
        A-scans through the optic disc.

    Examples
    --------
    >>> segmentation = foveal.segment(foveal.read("bscan.png").pixels, axial_um=3.87)
    >>> segmentation["BM"].shape, segmentation.thickness("ILM", "BM").shape
    ((1, 512), (1, 512))
    """

    boundary_names: tuple[str, ...]
    boundaries: np.ndarray
    trusted: np.ndarray
    confidence: np.ndarray | None = None
    zoom: float = 1.0  # the vertical zoom at which it was found; never a measure of spacing
    corrected: np.ndarray | None = None  # bool, as `trusted`: points that a person placed
    excluded: np.ndarray | None = None  # bool (B-scans, width): A-scans that a person left out

    def index(self, boundary: str) -> int:
        if boundary not in self.boundary_names:
            raise InputError(f"no boundary {boundary}; there are {', '.join(self.boundary_names)}")
        return self.boundary_names.index(boundary)

    def __getitem__(self, boundary: str) -> np.ndarray:
        return self.boundaries[:, self.index(boundary)]

    @cached_property
    def layers(self) -> dict[str, tuple[str, str]]:
        """Each layer's top and bottom boundary."""
        return layers_of(self.boundary_names)

    @property
    def retina(self) -> slice:
        """The boundaries that belong to the retina, along the arrays' second axis."""
        return retina_span(self.boundary_names)

    @property
    def outline(self) -> tuple[str, str]:
        """The boundaries in the roles of the retina's surface and its base."""
        names = self.boundary_names[self.retina]
        return names[0], names[-1]

    @cached_property
    def fluid(self) -> np.ndarray | None:
        if (lesions := self.values_of(LESIONS.name)) is None:
            return self.values_of(FLUID.name)
        fluid = np.zeros(lesions.shape, bool)
        for index in marked_bscans(lesions):
            fluid[index] = (lesions[index] > 0) & (lesions[index] <= LESIONS.classes.index(SRF) + 1)
        return fluid

    @property
    def disc(self) -> np.ndarray | None:
        return self.values_of(DISC.name)

    def thickness(self, top: str, bottom: str) -> np.ndarray:
        """Rows between two boundaries, as (B-scans, width), trusted or not."""
        return self[bottom] - self[top]

    def both_trusted(self, top: str, bottom: str) -> np.ndarray:
        return self.trusted[:, self.index(top)] & self.trusted[:, self.index(bottom)]

    def has_retina(self) -> np.ndarray:
        """(B-scans, width): true where any boundary of the retina was found, outside the disc."""
        found = np.isfinite(self.boundaries[:, self.retina])
        if self.disc is None:
            return np.asarray(found.any(1))
        # The surface alone may run on across the disc.
        return np.asarray(found[:, 1:].any(1) | (found[:, 0] & ~self.disc))

    def doubtful_share(self) -> np.ndarray:
        """Per B-scan, of the retina's points, the disc and exclusions apart."""
        explained = [mask for mask in (self.disc, self.excluded) if mask is not None]
        doubtful = 1 - self.trusted[:, self.retina].mean(1)
        return np.asarray((doubtful * ~np.any(explained, 0)).mean(1))

    def copy(self, bscans: slice = slice(None)) -> "Segmentation":
        """These B-scans, in arrays of their own."""
        arrays: dict[str, Any] = {
            name: array[bscans].copy()
            for name in ("boundaries", "trusted", "confidence", "corrected", "excluded")
            if (array := getattr(self, name)) is not None
        }
        labels = [replace(one, values=one.values[bscans].copy()) for one in self.labels.values()]
        return replace(self, **arrays).with_labels(*labels)

    def __repr__(self) -> str:
        count, boundaries, width = self.boundaries.shape
        found = ", ".join([f"{boundaries} boundaries", *self.labels])
        return f"<Segmentation: {count} x {width} A-scans; {found}>"


def marked_bscans(labels: np.ndarray) -> np.ndarray:
    """The numbers of the B-scans with any label. Most have none, and are not worth a look."""
    return np.flatnonzero(labels.view(np.uint8).max((1, 2), initial=0))


def uncross(boundaries: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Order (..., K, width) rows top to bottom. The others give way to the retina's outline."""
    stop = retina_span(names).stop
    held = boundaries.copy()
    held[..., :stop, :] = np.fmin(held[..., :stop, :], held[..., stop - 1 : stop, :])
    ordered = np.fmax.accumulate(held, axis=-2)
    return np.where(np.isnan(boundaries), np.nan, ordered).astype(np.float32)
