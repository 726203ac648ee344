"""From one B-scan's prediction at the working size back to the input's pixel grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foveal.core.findings import LabelMap
from foveal.core.label_sets import DISC, EZ_LOSS, HYPERTRANSMISSION, LESIONS, RPE_LOSS
from foveal.core.resample import rescale_position, resize
from foveal.core.segmentation import Segmentation, uncross
from foveal.layers.boundaries import ASCANS_PER_LINE
from foveal.layers.confidence import (
    near_disc,
    steady_confidence,
    stretches,
    trusted_points,
    valid_points,
    whole_runs,
)
from foveal.layers.lesions import (
    NEEDED_BOUNDARIES,
    Evidence,
    clear_oblique_ez_loss,
    close_lost_layers,
    decode_lesions,
)
from foveal.layers.methods.method import INDISTINCT, MIRRORED, Maps
from foveal.layers.predict import Prediction

_LOSSES = (EZ_LOSS.name, RPE_LOSS.name)
_TIDIED = (*_LOSSES, HYPERTRANSMISSION.name)
_SHORTEST_LOSS = 3  # lines, each two A-scans wide
_WIDEST_CRESCENT = 31
_EDGE_OF_LOSS = -0.7  # a logit
_SHORTEST_CAUTION = 15
_MOSTLY_INDISTINCT = 0.5  # of a B-scan, whose remaining A-scans then cannot be believed either
_MOVED_ROWS = 4  # working rows by which a lesion may move a line, and leave it trusted
_DOUBTFUL = 0.5


@dataclass(frozen=True)
class _Grids:
    """The way from a prediction's lines and rows to the input's `height` and `width`."""

    prediction: Prediction
    height: int
    width: int
    first_ascan: float = 0.5

    @property
    def maps(self) -> Maps:
        return self.prediction.maps or Maps(np.empty(0))

    @property
    def pixel(self) -> tuple[float, float]:
        """An input pixel's height and width, in working pixels."""
        return self.prediction.height / self.height, self.prediction.width / self.width

    @cached_property
    def _between(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of the input's A-scans: the lines on either side, and the second one's share."""
        ascans = rescale_position(np.arange(self.width), self.pixel[1])
        last = self.prediction.traced.rows.shape[1] - 1
        position = np.clip((ascans - self.first_ascan) / ASCANS_PER_LINE, 0, last)
        left, right = position.astype(int), np.ceil(position).astype(int)
        return left, right, (position - left).astype(np.float32)

    def widen(self, lines: np.ndarray) -> np.ndarray:
        left, right, share = self._between
        return np.asarray(lines.take(left, -1) * (1 - share) + lines.take(right, -1) * share)

    def band_of(self, marked: np.ndarray, margin: int = 0) -> tuple[int, int]:
        """The input's rows that hold the `marked` cells of a (lines, cells) map."""
        zoom, seen, step = self.pixel[0], self.prediction.seen, self.maps.rows_per_cell
        cells = np.flatnonzero(marked.any(0))
        first, last = cells[0] * step + seen.start, (cells[-1] + 1) * step + seen.start + margin
        top = max(int(first / zoom) - math.ceil(step / zoom), math.ceil(seen.start / zoom))
        bottom = min(math.ceil((last + step) / zoom) + 1, int(seen.stop / zoom + 1e-6))
        top = min(top, self.height - 1)
        return top, min(max(bottom, top + 1), self.height)

    def resample(self, logits: np.ndarray, band: tuple[int, int]) -> np.ndarray:
        """A (lines, cells) map on a band of the input's rows. The rest is not worth the time."""
        lines, cells = logits.shape
        covered = round(lines * ASCANS_PER_LINE / self.pixel[1])
        rows = np.array(band) * self.pixel[0] - self.prediction.seen.start
        start, stop = np.clip(rows / self.maps.rows_per_cell, 0, cells)
        image = np.ascontiguousarray(logits.T)
        return resize(image, band[1] - band[0], covered, rows=(start, stop))[:, : self.width]


def restore(
    prediction: Prediction, first_ascan: float, result: Segmentation, index: int, height: int
) -> dict[str, float]:
    """Write a prediction into B-scan `index` of `result`.

    Returns the share of A-scans that are `MIRRORED` and `INDISTINCT`, if the model can tell.
    """
    assert prediction.maps and result.confidence is not None
    traced, maps, names = prediction.traced, prediction.maps, result.boundary_names
    grids = _Grids(prediction, height, result.boundaries.shape[2], first_ascan)
    nowhere = np.zeros(traced.rows.shape[1], bool)
    cautions = {
        name: stretches(logits[: len(nowhere)] > 0, _SHORTEST_CAUTION)
        for name, logits in maps.cautions.items()
    }
    disc = maps.labels[DISC.name][0, : len(nowhere)] > 0 if DISC.name in maps.labels else nowhere
    valid = valid_points(traced, prediction.height, result.retina, disc)
    valid &= ~cautions.get(MIRRORED, nowhere)
    rows = rescale_position(grids.widen(np.where(valid, traced.rows, np.nan)), 1 / grids.pixel[0])
    rows = uncross(np.clip(rows, 0, height - 1), names)
    confidence = steady_confidence(traced)
    if (indistinct := cautions.get(INDISTINCT, nowhere)).any():
        inner = confidence[1 : names.index("IS_OS")]
        np.minimum(inner, _DOUBTFUL, out=inner, where=indistinct)
    confidence = grids.widen(confidence)

    # Under a swollen, bright inner retina the outer one is in shadow, and only seems to be ill.
    shaded = indistinct | (indistinct.mean() > _MOSTLY_INDISTINCT)
    clear = grids.widen((shaded | cautions.get(MIRRORED, nowhere))[None])[0] == 0
    retina = rows[result.retina]
    layered = np.isfinite(retina[1:] if len(retina) > 2 else retina).any(0)
    by_anatomy = LESIONS.name in result.labels and set(NEEDED_BOUNDARIES) <= set(names)
    for name, label_map in result.labels.items():
        if label_map.kind.shape == "ascans":
            allowed = layered & clear if label_map.kind.on_retina else ~layered
            label_map.values[index] = _on_ascans(grids, label_map) * allowed
        elif not (by_anatomy and name == LESIONS.name):
            _fill_voxels(grids, maps.labels[name], label_map.values[index], retina)
    if by_anatomy:
        ez_loss, rpe_loss = (_lost(result, index, name) for name in _LOSSES)
        if ez_loss.any():
            clear_oblique_ez_loss(ez_loss, rpe_loss, retina[-1] * grids.pixel[0] / grids.pixel[1])
        if maps.labels[LESIONS.name].max() > 0:
            traced_rows = rows.copy()
            _fill_lesions(grids, result, index, rows, layered & clear)
            moved = ~(np.abs(rows - traced_rows) * grids.pixel[0] < _MOVED_ROWS)
            np.minimum(confidence, _DOUBTFUL, out=confidence, where=moved)
            rows = uncross(rows, names)
        _close_layers(result, index, rows)

    result.boundaries[index] = rows
    result.confidence[index] = np.where(np.isnan(rows), 0, confidence)
    result.trusted[index] = trusted_points(confidence) & ~np.isnan(rows)
    return {name: float(marked.mean()) for name, marked in cautions.items()}


def _likeliest(logits: np.ndarray) -> np.ndarray:
    """The class, from 1, along the first axis; 0 where none beats the fixed logit of nothing."""
    return np.where(logits.max(0) > 0, logits.argmax(0) + 1, 0)


def _on_ascans(grids: _Grids, label_map: LabelMap) -> np.ndarray:
    logits = grids.maps.labels[label_map.kind.name]
    if logits.max() <= 0:
        return np.zeros(grids.width, bool)
    if label_map.kind.name in _TIDIED:
        # A patch that is plain somewhere runs on for as long as it is fairly likely.
        marked = whole_runs(logits.max(0)[None] > 0, logits.max(0)[None] > _EDGE_OF_LOSS)[0]
        kept = stretches(marked, _SHORTEST_LOSS)
        if (disc := grids.maps.labels.get(DISC.name)) is not None and disc.max() > 0:
            # The layers end at every disc, and often a little short of it.
            rim = whole_runs(near_disc(disc[0] > 0)[None], kept[None])[0]
            kept &= ~rim | stretches(marked, _WIDEST_CRESCENT)
        logits = np.where(kept, logits - _EDGE_OF_LOSS, np.minimum(logits, -1))
    return _likeliest(grids.widen(logits))


def _labeled_pixels(
    logits: np.ndarray, prediction: Prediction, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and classes on the input's grid."""
    grids = _Grids(prediction, height, width)
    band = grids.band_of(logits.max(0) > 0)
    resized = np.stack([grids.resample(one, band) for one in logits])
    y, x = np.divmod(np.flatnonzero(resized.max(0) > 0), resized.shape[2])
    return y + band[0], x, _likeliest(resized[:, y, x])


def _fill_voxels(grids: _Grids, logits: np.ndarray, values: np.ndarray, retina: np.ndarray) -> None:
    """Any finding on voxels: each pixel's likeliest class, inside the retina."""
    if logits.max() <= 0:
        return
    y, x, labels = _labeled_pixels(logits, grids.prediction, grids.height, grids.width)
    # Comparisons with NaN are false, so a boundary outside the frame sets no limit.
    beyond = (y < retina[0, x]) | (y > retina[-1, x])
    inside = ~beyond & (np.isnan(retina).mean(0) <= 0.5)[x]
    values[y[inside], x[inside]] = labels[inside]


def _lost(result: Segmentation, index: int, name: str) -> np.ndarray:
    values = result.values_of(name)
    return np.zeros(result.boundaries.shape[2], bool) if values is None else values[index]


def _fill_lesions(
    grids: _Grids, result: Segmentation, index: int, rows: np.ndarray, allowed: np.ndarray
) -> None:
    logits = grids.maps.labels[LESIONS.name]
    # A PED reaches down to BM, which may lie below the last pixel that was seen as one.
    band = grids.band_of(logits.max(0) > 0, margin=60)
    odds = np.exp(np.clip(logits, -20, 20))
    wet, solid = odds[0] + odds[1], odds[2] + odds[3]

    def evidence(own: np.ndarray, other: np.ndarray, second: int) -> list[np.ndarray | None]:
        ratio = own / (1 + other)
        if ratio.max() <= 1:
            return [None, None]
        present = np.where(allowed, grids.resample(np.log(ratio), band), np.float32(-1))
        return [present, grids.resample(logits[second] - logits[second - 1], band)]

    found = Evidence(band[0], *evidence(wet, solid, 1), *evidence(solid, wet, 3))
    if found.fluid is not None or found.solid is not None:
        lines = dict(zip(result.boundary_names, rows, strict=True))
        result.labels[LESIONS.name].values[index, slice(*band)] = decode_lesions(
            found, lines, _lost(result, index, RPE_LOSS.name), grids.pixel
        )


def _close_layers(result: Segmentation, index: int, rows: np.ndarray) -> None:
    ez_loss, rpe_loss = (_lost(result, index, name) for name in _LOSSES)
    if ez_loss.any() or rpe_loss.any():
        lines = dict(zip(result.boundary_names, rows, strict=True))
        close_lost_layers(lines, result.labels[LESIONS.name].values[index], ez_loss, rpe_loss)
