"""Labels that a vision model gave by looking at `train` scans. No grader has checked them.

Positions are shares of a scan's width.

- `model_labelled_choroid.csv`: the choroid's thickness in the image's own rows at a few positions,
  `inf` where the signal dies before the sclera, and `nan` where it cannot be told.
- `model_labelled_loss.csv`: the spans of each kind of loss, and the spans that are left open.
- `model_labelled_detachments.csv`: the rows of BM under a large detachment, and of its top.
- `model_labelled_rejects.csv`: scans whose pseudo-labels were plainly wrong.
"""

import csv
from functools import cache
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from foveal.core.anatomy import BM, IS_OS, OS_RPE
from foveal.layers.search import shortest_path
from foveal.synthetic.labeled_bscan import (
    ANY,
    CLEAR,
    EZ_LOSS,
    HYPERTRANSMISSION,
    PED,
    RPE_LOSS,
    SHRM,
    SIGNS,
    LabeledBScan,
)

_LEEWAY = 5  # rows by which a search may move the interface


@cache
def _table(name: str) -> dict[tuple[str, str], dict[str, str]]:
    with Path(__file__).with_name(f"model_labelled_{name}.csv").open(encoding="utf-8") as file:
        return {(row["set"], row["image"]): row for row in csv.DictReader(file)}


def _pairs(text: str, separator: str) -> np.ndarray:
    return np.array([pair.split(separator) for pair in text.split()], float).reshape(-1, 2)


def is_rejected(key: tuple[str, str]) -> bool:
    return key in _table("rejects")


def has_choroid(key: tuple[str, str]) -> bool:
    return key in _table("choroid")


def label_choroid(bscan: LabeledBScan, key: tuple[str, str], zoom: float) -> None:
    """Join the points, and move the line to the outer edge of the vessels next to it."""
    if not (row := _table("choroid").get(key)):
        return
    bscan.choroid[:] = np.nan
    position, thickness = _pairs(row["points"], ":").T
    x = bscan.x / bscan.width
    drawn = np.interp(x, position, np.where(np.isinf(thickness), np.nan, thickness), np.nan, np.nan)
    if (known := np.isfinite(drawn)).any():
        base = gaussian_filter1d(bscan.rows[BM], 4)
        line = gaussian_filter1d(np.interp(x, x[known], drawn[known]) * zoom, 10) + base
        near = np.rint(line) + np.arange(-_LEEWAY - 6, _LEEWAY + 7)[:, None]
        strip = np.take_along_axis(bscan.image, np.clip(near, 0, len(bscan.y) - 1).astype(int), 0)
        rising = gaussian_filter(strip, (2, 5), order=(1, 0))[6:-6]
        path = shortest_path(np.ascontiguousarray(-rising.T / rising.std(), np.float32), 1, 2.0)
        found = gaussian_filter1d(line + path - _LEEWAY, 16, mode="nearest") - base
        bscan.choroid[known] = np.maximum(found, 3)[known]
    bscan.choroid[np.interp(x, position, np.isinf(thickness), 0, 0) == 1] = np.inf


def label_loss(bscan: LabeledBScan, key: tuple[str, str]) -> None:
    if not (row := _table("loss").get(key)):
        return
    x = bscan.x / bscan.width

    def within(column: str, margin: float) -> np.ndarray:
        spans = _pairs(row[column], "-")
        return ((x > spans[:, :1] - margin) & (x < spans[:, 1:] + margin)).any(0)

    for sign in (EZ_LOSS, RPE_LOSS, HYPERTRANSMISSION):
        name, signs = SIGNS[sign], bscan.signs[sign]
        # Away from the spans an intact EZ is left to the image, since it fades by degrees.
        signs[(signs == 1) if sign == EZ_LOSS else ~bscan.absent] = np.nan if sign == EZ_LOSS else 0
        signs[within(name, 0.01) | within(f"{name}_open", 0.005)] = np.nan
        signs[within(name, -0.002)] = 1
    # A lost layer's lines meet, unless a lesion lies between them.
    rows, bare = bscan.rows, (bscan.lesions & CLEAR > 0).all(0)
    for sign, top in ((RPE_LOSS, OS_RPE), (EZ_LOSS, IS_OS)):
        lost = (bscan.signs[sign] == 1) & bare
        rows[top, lost], bscan.labeled[top, lost] = (
            rows[top + 1, lost],
            bscan.labeled[top + 1, lost],
        )


def label_detachment(bscan: LabeledBScan, key: tuple[str, str], zoom: float) -> None:
    """Where a detachment is wider than the network's view, its own BM rides up with the RPE."""
    if not (row := _table("detachments").get(key)):
        return

    def line(column: str) -> np.ndarray:
        if not row[column]:
            return np.full(bscan.width, np.nan)
        position, rows = _pairs(row[column], ":").T
        return PchipInterpolator(position, rows * zoom, extrapolate=False)(bscan.x / bscan.width)

    bm, top = line("BM"), line("ped_top")
    span, rows, lesions, y = np.isfinite(bm), bscan.rows, bscan.lesions, bscan.y
    moved = span & ~(bscan.labeled[BM] & (np.abs(rows[BM] - bm) < 5))
    rows[BM, span], bscan.labeled[BM, span] = bm[span], True
    astray = (rows[:BM] > np.fmin(top + 3, bm)) & span
    bscan.labeled[:BM] &= ~astray
    rows[:BM] = np.fmin(rows[:BM], np.fmin(np.where(astray, top - 6, np.nan), bm))
    np.minimum.accumulate(rows[::-1], out=rows[::-1])
    lesions[(y > rows[IS_OS]) & moved & (lesions & CLEAR > 0)] = ANY
    lesions[(y > top - 8) & (y < top + 8)] |= CLEAR | PED | SHRM
    lesions[y > top + 8] = PED
    lesions[y > bm] = CLEAR
    bscan.signs[: HYPERTRANSMISSION + 1, moved] = np.nan
    bscan.absent &= ~span
    bscan.disc &= ~span
