"""Shearing a steep B-scan until its retina is level, and its findings back again."""

import numpy as np

from foveal.layers.boundaries import ASCANS_PER_LINE, Traced
from foveal.layers.methods.method import Maps

_STEEP = 0.45  # rows for each A-scan, or about 9 degrees
_EVERY, _LEAST_SEEN = 8, 0.7  # lines that are sampled, and the share that must show the retina
_EDGE_ROWS = 6


def drop_of(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """The rows by which a steep retina lies lower in each A-scan than in the middle one.

    `logits` are of the retina's boundaries. None unless it is steep, and well inside the frame.
    """
    ascans, height = shape
    outline = logits[[0, -1], ::_EVERY]
    rows, seen = outline.argmax(2), (outline.max(2) > 0).all(0)
    if seen.mean() < _LEAST_SEEN or seen.sum() < 4:
        return None
    surface, base = rows[:, seen]
    if surface.min() < _EDGE_ROWS or base.max() >= height - _EDGE_ROWS:
        return None
    slope = np.polyfit(np.flatnonzero(seen) * _EVERY * ASCANS_PER_LINE, base, 1)[0]
    if abs(slope) < _STEEP:
        return None
    return np.asarray(slope * (np.arange(ascans) - (ascans - 1) / 2), np.float32)


def _raised(values: np.ndarray, rows: np.ndarray, beyond: float) -> np.ndarray:
    """Each A-scan of (channels, A-scans, rows) moved up by whole rows, since a part would blur."""
    source = np.arange(values.shape[2]) + np.rint(rows).astype(int)[:, None]
    inside = source.clip(0, values.shape[2] - 1)
    return np.where(source == inside, np.take_along_axis(values, inside[None], 2), beyond)


def leveled(images: np.ndarray, drop: np.ndarray) -> np.ndarray:
    return _raised(images, drop, float(np.percentile(images[:, ::8, ::8], 20)))


def tilted_back(
    traced: Traced, maps: Maps, drop: np.ndarray
) -> tuple[Traced, dict[str, np.ndarray]]:
    """The boundaries and labels that were found in a level B-scan, in the steep one."""
    middles = np.arange(traced.rows.shape[1]) * ASCANS_PER_LINE + 0.5
    of_lines = np.interp(middles, np.arange(len(drop)), drop).astype(np.float32)
    cells = -of_lines / maps.rows_per_cell
    labels = {
        name: _raised(logits, cells, float(logits.min())) if logits.ndim == 3 else logits
        for name, logits in maps.labels.items()
    }
    return traced._replace(rows=traced.rows + of_lines), labels
