"""From a network's maps to ordered, sub-pixel boundaries, each point with its confidence.

A map holds logits over each A-scan's rows; a fixed logit of 0 beside them means "not here".
"""

from typing import NamedTuple

import numpy as np

from foveal.core.compiled import compiled
from foveal.layers.search import shortest_path
from foveal.layers.smooth import smooth
from foveal.measure.runs import runs_of

NEAR_ROWS = 4
# Under a tall lesion the base is near enough within a share of the lesion's height.
_SHARE_OF_COVER, _MOST_NEAR_ROWS = 0.25, 8
ASCANS_PER_LINE = 2  # of every method's maps
_MAX_STEP = 15
_STEP_COST = 0.12
_STEP_COST_AMONG_CYSTS = 0.4  # an inner line is tempted to hop from one cyst's wall to the next
# Capping a pixel's cost stops a few confident, wrong A-scans from dragging the path.
_MOST_COST = 9.0
_CROSSING_COST = 30.0
_STIFFNESS = 30.0
_BASE_STIFFNESS = 100.0  # Bruch's membrane runs straight where drusen hide it
_HIGHEST_ARCH = 7  # rows
_CHOROID_STIFFNESS = _WALL_STIFFNESS = 5000.0


class Traced(NamedTuple):
    """Each is float32 (K, A-scans)."""

    rows: np.ndarray
    confidence: np.ndarray  # probability that the boundary lies within NEAR_ROWS of `rows`
    presence: np.ndarray  # probability that it lies anywhere in the A-scan


def trace_boundaries(
    logits: np.ndarray,
    spacing: int = ASCANS_PER_LINE,
    retina: slice = slice(None),
    cover: np.ndarray | None = None,
) -> Traced:
    """Trace (K, lines, rows) maps, each between those done.

    The outline of the `retina` goes first, then its clearest boundaries, then any outside it. The
    lines lie `spacing` A-scans apart. `cover` is the rows of lesion over the base in each line;
    None in a B-scan without any lesion.
    """
    count, width, height = logits.shape
    surface, base = range(count)[retina][0], range(count)[retina][-1]
    sparser = spacing / ASCANS_PER_LINE
    max_step = min(round(_MAX_STEP * sparser), height)
    peaks = logits.max(2)
    traced = Traced(*np.empty((3, count, width), np.float32))
    tops = np.zeros((count, width), np.float32)
    bottoms = np.full((count, width), height - 1, np.float32)
    clarity = np.full(count, -np.inf)
    clarity[retina] = peaks[retina].mean(1)
    clarity[[surface, base]] = np.inf
    near = np.full((count, width), NEAR_ROWS)
    if cover is not None:
        near[base] = np.clip(cover * _SHARE_OF_COVER, NEAR_ROWS, _MOST_NEAR_ROWS)
    for k in np.argsort(-clarity, kind="stable").tolist():
        first, cost = _costs(logits[k], peaks[k], tops[k], bottoms[k])
        among_cysts = cover is not None and surface < k < base - 2
        step_cost = _STEP_COST_AMONG_CYSTS if among_cysts else _STEP_COST
        path = shortest_path(cost, max_step, step_cost / sparser) + first
        total, traced.presence[k] = _totals(logits[k], peaks[k], first, first + cost.shape[1])
        rows, variance, confidence = _around(logits[k], peaks[k], total, path, near[k])
        if k > base:  # the choroid's thickness changes slowly, whatever the eye wall does
            wall = traced.rows[base]
            weights = confidence**2 * traced.presence[base]
            rows = wall + smooth(rows - wall, weights, _CHOROID_STIFFNESS / sparser**4)
        else:
            stiffness = _BASE_STIFFNESS if k == base else _STIFFNESS
            rows = smooth(rows, confidence**2 / variance, stiffness / sparser**4)
        if k == base and cover is not None and cover.any():
            rows = _bridged(rows, confidence ** np.where(cover > 0, 1, 0.5))
            _lower_arches(rows, cover > 0, confidence > 0.5)
        traced.rows[k] = np.clip(rows, tops[k], bottoms[k])
        nearest = np.rint(traced.rows[k]).astype(np.int64)
        traced.confidence[k] = _around(logits[k], peaks[k], total, nearest, near[k])[2]
        present = traced.presence[k] > 0.5
        np.maximum(tops[k + 1 :], traced.rows[k], out=tops[k + 1 :], where=present)
        np.minimum(bottoms[:k], traced.rows[k], out=bottoms[:k], where=present)
    return traced


def _bridged(rows: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """In a lesion's shadow, the eye wall runs on smoothly between the places where it is seen."""
    wall = smooth(rows, confidence**4, _WALL_STIFFNESS)
    return np.asarray(wall + (rows - wall) * np.clip(confidence * 2.5 - 1.25, 0, 1))


def _lower_arches(rows: np.ndarray, covered: np.ndarray, sure: np.ndarray) -> None:
    """The eye wall sags or runs straight. A base that arches up into a lesion has left it."""
    for _, start, stop in zip(*runs_of(covered[None]), strict=True):
        chord = np.linspace(rows[start], rows[stop - 1], stop - start)
        has_feet = start > 0 and stop < len(rows) and sure[start] and sure[stop - 1]
        if has_feet and (chord - rows[start:stop]).max() > _HIGHEST_ARCH:
            np.maximum(rows[start:stop], chord, out=rows[start:stop])


@compiled(fastmath=True)
def _costs(
    logits: np.ndarray, peaks: np.ndarray, top: np.ndarray, bottom: np.ndarray
) -> tuple[int, np.ndarray]:
    """The costs of the rows that any good path could use, and the first of those rows."""
    width, height = logits.shape
    most = np.float32(_MOST_COST)
    cheapest = np.full(height, most, np.float32)
    for x in range(width):
        best, column = max(peaks[x], np.float32(0)), logits[x]
        for y in range(height):
            cheapest[y] = min(cheapest[y], best - column[y])
    first, last = 0, height - 1
    while first < last and cheapest[first] >= most:
        first += 1
    while last > first and cheapest[last] >= most:
        last -= 1
    cost = np.empty((width, last - first + 1), np.float32)
    for x in range(width):
        best, column, out = max(peaks[x], np.float32(0)), logits[x, first:], cost[x]
        lowest, highest = int(top[x]) - first, int(bottom[x]) + 1 - first
        for y in range(last - first + 1):
            allowed = (y >= lowest) & (y <= highest)
            out[y] = min(best - column[y], most) if allowed else np.float32(_CROSSING_COST)
    return first, cost


@compiled(fastmath=True)
def _totals(logits: np.ndarray, peaks: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Per A-scan: the softmax's divisor, and the probability of any row.

    Rows outside `start` to `stop` are known to be negligible.
    """
    result = np.empty((2, len(logits)), np.float32)
    for x in range(len(logits)):
        best, column = max(peaks[x], np.float32(0)), logits[x, start:stop]
        negligible, anywhere = best - np.float32(_MOST_COST), np.float32(0)
        for y in range(len(column)):
            if column[y] > negligible:
                anywhere += np.exp(column[y] - best)
        result[0, x] = anywhere + np.exp(-best)
        result[1, x] = anywhere / result[0, x]
    return result


@compiled(fastmath=True)
def _around(
    logits: np.ndarray, peaks: np.ndarray, total: np.ndarray, path: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Per A-scan: the mean, variance and probability of the rows near the path."""
    width, height = logits.shape
    result = np.empty((3, width), np.float32)
    for x in range(width):
        best, column = max(peaks[x], np.float32(0)), logits[x]
        negligible = best - np.float32(_MOST_COST)
        near, moment, square = 1e-9, 0.0, 0.0
        for y in range(max(path[x] - reach[x], 0), min(path[x] + reach[x] + 1, height)):
            if column[y] > negligible:
                weight = np.exp(column[y] - best)
                near += weight
                moment += weight * (y - path[x])
                square += weight * (y - path[x]) ** 2
        result[0, x] = path[x] + moment / near
        result[1, x] = max(square / near - (moment / near) ** 2, 0.1)
        result[2, x] = near / total[x]
    return result
