"""Smoothing that leaves sure points in place and bridges unsure ones."""

import numpy as np

from foveal.core.compiled import compiled


@compiled()
def _solve(rows: np.ndarray, weights: np.ndarray, stiffness: float) -> np.ndarray:
    """(W + stiffness D'D) z = W rows, where D takes second differences, by banded elimination.

    Importing SciPy's solver would add a fifth to a B-scan's whole run.
    """
    count = len(rows)
    band, result = np.zeros((count + 2, 3)), np.zeros(count + 2)
    for x in range(count):
        band[x, 0] += weights[x]
        result[x] += weights[x] * rows[x]
        if x < count - 2:
            band[x, 0] += stiffness
            band[x, 1] -= 2 * stiffness
            band[x, 2] += stiffness
            band[x + 1, 0] += 4 * stiffness
            band[x + 1, 1] -= 2 * stiffness
            band[x + 2, 0] += stiffness
        near, far = band[x, 1] / band[x, 0], band[x, 2] / band[x, 0]
        band[x + 1, 0] -= near * band[x, 1]
        band[x + 1, 1] -= near * band[x, 2]
        band[x + 2, 0] -= far * band[x, 2]
        result[x + 1] -= near * result[x]
        result[x + 2] -= far * result[x]
    for x in range(count - 1, -1, -1):
        known = band[x, 1] * result[x + 1] + band[x, 2] * result[x + 2]
        result[x] = (result[x] - known) / band[x, 0]
    return result[:count]


def smooth(rows: np.ndarray, weights: np.ndarray, stiffness: float) -> np.ndarray:
    """Whittaker's smoother: least weighted squares, plus `stiffness` times squared curvature."""
    return _solve(rows.astype(float), weights.astype(float) + 1e-6, float(stiffness))
