"""How an eye has moved between two scans."""

from typing import NamedTuple

import numpy as np

from foveal.store.link import Alignment


class Motion(NamedTuple):
    """A turn about the first scan's centre, then a shift; in mm, with x to the right and y down."""

    x_mm: float = 0.0
    y_mm: float = 0.0
    degrees: float = 0.0  # clockwise on a fundus photograph

    @classmethod
    def of(cls, alignment: Alignment | None) -> "Motion | None":
        """None unless the scans match."""
        return cls(*alignment.motion) if alignment and alignment.motion else None

    @property
    def turn(self) -> np.ndarray:
        """The matrix that turns rows of (x, y) when they are multiplied by it."""
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
        return np.array([[cos, sin], [-sin, cos]])

    @property
    def distance_mm(self) -> float:
        return float(np.hypot(self.x_mm, self.y_mm))

    def apply(self, points: np.ndarray | tuple[float, float]) -> np.ndarray:
        """Where (..., 2) points of the first scan lie in the second."""
        return np.asarray(np.asarray(points) @ self.turn + (self.x_mm, self.y_mm))

    def inverse(self) -> "Motion":
        x, y = (-self.turn @ (self.x_mm, self.y_mm)).tolist()
        return Motion(x, y, -self.degrees)

    def then(self, other: "Motion") -> "Motion":
        x, y = other.apply((self.x_mm, self.y_mm)).tolist()
        return Motion(x, y, self.degrees + other.degrees)
