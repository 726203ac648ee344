"""Random training crops, cut from labelled scans and varied on the fly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from foveal.core.anatomy import BOUNDARIES, ILM, IS_OS
from foveal.synthetic import atrophy, choroid, detachments, device, lesions, variation
from foveal.synthetic.labeled_bscan import (
    CLEAR,
    FLUID,
    MIRRORED,
    PED,
    SHRM,
    SRF,
    LabeledBScan,
    log_uniform,
    wave,
    white_noise,
)

CROP_HEIGHT, CROP_WIDTH = 256, 192
_ROOM_ABOVE, _ROOM_BELOW = 130, 130
_THICKEST_OUTER_BANDS = 32  # rows from IS_OS to BM, with nothing between them

Painter = Callable[[LabeledBScan, Generator], object]
# Each disease's chance, among the crops that can take one.
_DISEASES: dict[Painter, float] = {
    variation.random_disc: 0.09,
    variation.random_nerve_fibres: 0.08,
    detachments.random_drusen: 0.1,
    detachments.random_neovascular: 0.17,
    detachments.random_detachment: 0.1,
    detachments.random_scar: 0.04,
    atrophy.random_atrophy: 0.19,
    lesions.random_edema: 0.075,
    detachments.random_edema_with_detachment: 0.05,
    lesions.random_hole: 0.025,
    lesions.random_membrane: 0.045,
    lesions.random_ischemia: 0.025,
}
# What may be painted before and after a disease, with its chance.
_BEFORE: dict[Painter, tuple[float, Painter]] = {
    detachments.random_drusen: (0.2, atrophy.random_atrophy),
}
_AFTER: dict[Painter, tuple[float, Painter]] = {
    lesions.random_edema: (0.4, lesions.random_exudates),
}


class Crop(NamedTuple):
    """Arrays in the network's layout (see `Logits`): labels hold one value per two A-scans."""

    image: np.ndarray
    rows: np.ndarray  # NaN where not labelled
    absent: np.ndarray  # (K, width / 2): known not to be in the frame
    deepest: np.ndarray  # (K, width / 2): a row that the boundary cannot lie below, or NaN
    lesions: np.ndarray  # (2, width / 2, height / 2): the classes of two pixels in each cell
    disc: np.ndarray  # (width / 4): 1, 0, or NaN where not known
    signs: np.ndarray  # (SIGNS, width / 4), likewise


@dataclass(frozen=True)
class Crops:
    """Each crop depends only on its index and the seed, so a resumed run is the same run."""

    sources: Sequence[LabeledBScan]
    chances: np.ndarray
    paint: bool
    seed: int
    # These crops stay close to their source, so that the labels' own device is learnt well.
    gentle_share: float = 0.33
    width: int = CROP_WIDTH
    with_choroid: bool = False  # whether the choroid's end is a further boundary

    def __getitem__(self, index: int) -> Crop:
        chosen, rng = self.choose(index)
        return _encode(self.vary(self.sources[chosen], rng), self.with_choroid)

    def choose(self, index: int) -> tuple[int, Generator]:
        """The source of this crop, and its random numbers."""
        rng = np.random.default_rng([self.seed, index])
        return int(rng.choice(len(self.sources), p=self.chances)), rng

    def vary(self, source: LabeledBScan, rng: Generator) -> LabeledBScan:
        gentle = rng.random() < self.gentle_share
        bscan, contour = _cut_flat_strip(source, rng, gentle, self.width)
        if self.paint and not gentle:
            _paint(bscan, rng)
        folded = self.paint and not gentle and rng.random() < 0.025
        bscan = _place(bscan, rng, contour, gentle, folded)
        if not gentle:
            if rng.random() < 0.025:
                _spoil(bscan, rng)
            device.random_optics(bscan, rng)
        device.random_contrast(bscan, rng, 0.5 if gentle else 1.0)
        if rng.random() < 0.08:
            device.random_annotations(bscan, rng)
        if rng.random() < 0.12:
            device.random_borders(bscan, rng)
        return bscan


def _cut_flat_strip(
    source: LabeledBScan, rng: Generator, gentle: bool, width: int
) -> tuple[LabeledBScan, np.ndarray]:
    """A strip with its last boundary levelled, and the contour that was taken out."""
    zoom = (
        np.exp(rng.normal(0, 0.12)) if gentle or rng.random() < 0.6 else log_uniform(rng, 0.55, 2.2)
    )
    if source.width > 3 * width:  # such scans are sampled finely, and their lesions span many crops
        zoom *= rng.uniform(0.6, 1)
    span = min(width / zoom, source.width - 1)
    diseased = (source.lesions[::8] & CLEAR == 0).any(0) | (source.signs == 1).any(0)
    interest = source.labeled.any(0) + 0.5 * source.absent + diseased + 1e-9
    center = rng.choice(source.width, p=interest / interest.sum()) + rng.normal(0, span / 6)
    left = np.clip(center - span / 2, 0, source.width - 1 - span)
    columns = np.rint(left + np.linspace(0, span, width)).astype(int)[:: rng.choice([-1, 1])]

    rows = source.rows[:, columns]
    contour = np.rint(gaussian_filter1d(rows[-1], 6, mode="nearest"))
    floor = int((contour - rows[0]).max()) + _ROOM_ABOVE
    y = np.arange(floor + _ROOM_BELOW)[:, None] + (contour - floor).astype(int)
    y, columns = y.astype(np.int32), columns.astype(np.int32)
    last = len(source.y) - 1
    inside = np.clip(last - np.abs(last - y), 0, last) * source.width + columns
    image, classes = source.image.take(inside), source.lesions.take(inside)
    classes[(y < 0) | (y > last)] = CLEAR
    # Beyond the source's frame: its own background above, and a fading mirror image below.
    background = float(np.percentile(source.image[::17, ::17], 15))
    hiss = background + white_noise(rng, image.shape) * rng.uniform(0.005, 0.05)
    kept = np.clip((last + 40 - y).astype(np.float32) / 40, 0, 1) * (y >= 0)
    bscan = LabeledBScan(
        (hiss + kept * (image - hiss)).astype(np.float32),
        (rows - contour + floor).astype(np.float32),
        classes,
        source.labeled[:, columns],
        source.absent[columns],
        source.disc[columns],
        source.signs[:, columns],
        source.choroid[columns],
    )
    return bscan, gaussian_filter1d(contour, 3, mode="nearest")


def _paint(bscan: LabeledBScan, rng: Generator) -> None:
    def sometimes(chance: float, painter: Painter) -> None:
        if rng.random() < chance:
            painter(bscan, rng)

    # Painting follows the boundaries, so it needs most of them to be real.
    if bscan.labeled[[0, -1]].mean() < 0.75 or bscan.absent.any():
        return
    sometimes(0.4, variation.random_thickness)
    sometimes(0.3, variation.random_layer_contrast)
    if bscan.labeled[-1].mean() > 0.95 and not (bscan.signs == 1).any():
        sometimes(0.6 if np.isfinite(bscan.choroid).any() else 0.3, choroid.random_choroid)
    sometimes(0.3, variation.random_vessels)
    healthy = (bscan.lesions[::4, ::4] & CLEAR == 0).sum() < 15 and not (bscan.signs == 1).any()
    if healthy and bscan.labeled[[IS_OS, -1]].mean() > 0.8:
        chances = [*_DISEASES.values(), 1 - sum(_DISEASES.values())]
        if disease := [*_DISEASES, None][rng.choice(len(chances), p=chances)]:
            if disease in _BEFORE:
                sometimes(*_BEFORE[disease])
            disease(bscan, rng)
            if disease in _AFTER:
                sometimes(*_AFTER[disease])
    elif bscan.labeled[IS_OS:].mean() > 0.9 and not bscan.surely(FLUID | SHRM).any():
        # Few real scans have subretinal fluid, so real drusen are given some.
        sometimes(0.2, detachments.random_detachment)
    elif bscan.fluid.any():
        sometimes(0.35, lesions.random_turbidity)
        attached = np.ptp(bscan.rows[IS_OS:], axis=0).max() < _THICKEST_OUTER_BANDS
        if attached and bscan.labeled[[IS_OS, -1]].mean() > 0.8:
            sometimes(0.25, detachments.random_pool_under_edema)
    # Last, since blood shades a swollen retina too, and its shadow there looks like a cyst.
    sometimes(0.25 if bscan.fluid.any() else 0.15, variation.random_shadow)
    sometimes(0.15, variation.random_vitreous_face)


def _place(
    bscan: LabeledBScan, rng: Generator, contour: np.ndarray, gentle: bool, folded: bool
) -> LabeledBScan:
    """Scale, tilt and bend the strip into the crop's frame."""
    zoom = np.exp(rng.normal(0, 0.06 if gentle else 0.14))
    x = bscan.x - bscan.width / 2
    bend = (contour - contour.mean()) * rng.uniform(0.5, 1.2) + x * rng.normal(0, 0.1)
    if not gentle:
        if rng.random() < 0.14:
            zoom = log_uniform(rng, 0.48, 2.0)
        steepness = rng.choice([0.15, 0.5, 1.0], p=[0.5, 0.35, 0.15])
        bend += steepness * (x * rng.normal(0, 0.7) + x**2 * rng.normal(-0.0007, 0.002))
        bend += wave(rng, bscan.width, 50) * rng.uniform(0, 3)
    # The choroid is to be in view too, in most crops.
    top, bottom = np.percentile(bscan.rows[0], 10), np.median(bscan.rows[-1]) + 45
    slack = max(CROP_HEIGHT - zoom * (bottom - top) - np.ptp(bend), 30) / 2
    shift = rng.uniform(-slack, slack) * (1.8 if rng.random() < 0.12 else 0.95)
    offset = CROP_HEIGHT / 2 + shift + bend - np.median(bend) - (top + bottom) / 2 * zoom
    if not gentle and rng.random() < 0.07:
        # A swollen retina is often cut off by the top of the frame, and is no less a retina.
        offset -= (bscan.rows[0] * zoom + offset).min() + rng.uniform(0, 45)
    if folded:
        slope = rng.uniform(0.4, 1.6) * rng.choice([-1, 1])
        crossing = rng.uniform(-0.4, 0.4) * bscan.width
        offset = slope * (x - crossing) - x**2 * rng.uniform(0, 0.002) - top * zoom
    ends = np.array([[0.0], [len(bscan.y) - 1.0]]) + 0 * x
    placed = replace(bscan, rows=(bscan.rows * zoom + offset).astype(np.float32))
    placed.warp(ends, ends * zoom + offset, CROP_HEIGHT)
    placed.choroid = bscan.choroid * np.float32(zoom)
    if folded:
        bscan.warp(ends, ends * zoom + offset + CROP_HEIGHT, CROP_HEIGHT)
        device.add_fold(placed, bscan.image)
    return placed


def _spoil(bscan: LabeledBScan, rng: Generator) -> None:
    """Turn the crop into something that must not be segmented."""
    mirrored = rng.random() < 0.55
    bscan.image = (
        bscan.image[::-1].copy() if mirrored else device.other_picture(rng, bscan.image.shape)
    )
    bscan.remove_retina(np.ones(bscan.width, bool))
    bscan.disc[:] = False
    bscan.signs[MIRRORED] = mirrored


def _encode(bscan: LabeledBScan, with_choroid: bool) -> Crop:
    def paired(values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32)
        return (values[..., ::2] + values[..., 1::2]) / 2

    rows, labeled = bscan.rows, bscan.labeled
    deepest = np.full(rows.shape, np.nan, np.float32)
    if len(rows) == len(BOUNDARIES):
        # Even where nobody drew them, the retina's own lines lie above what lifts it.
        lifting = bscan.surely(SRF | PED | SHRM)
        deepest[: IS_OS + 1] = np.where(lifting.any(0), lifting.argmax(0) + 1, np.nan)
    if with_choroid:
        rows = np.vstack([rows, rows[-1] + bscan.choroid])
        labeled = np.vstack([labeled, labeled[-1] & ~np.isnan(bscan.choroid)])
        deepest = np.vstack([deepest, deepest[-1]])
    missing = np.tile(bscan.absent, (len(rows), 1))
    missing[ILM] &= ~bscan.disc  # the surface runs on across the disc
    rows, labeled, missing = paired(rows), paired(labeled) == 1, paired(missing) == 1
    beyond_frame = np.abs(rows - (CROP_HEIGHT - 1) / 2) - CROP_HEIGHT / 2
    disc = np.where(bscan.absent | bscan.labeled.any(0), bscan.disc, np.nan)
    in_frame = (bscan.rows[-1] > 0) & (bscan.rows[-1] < CROP_HEIGHT - 5)
    signs = np.where(in_frame | bscan.absent | (bscan.signs == 0), bscan.signs, np.nan)
    signs[MIRRORED] = bscan.signs[MIRRORED]
    return Crop(
        np.ascontiguousarray(bscan.image.T, np.float32)[None],
        np.where(labeled & ~missing & (beyond_frame < -1), rows, np.nan).astype(np.float32),
        missing | (labeled & (beyond_frame > 1)),
        paired(deepest),
        np.stack([bscan.lesions[::2, ::2].T, bscan.lesions[1::2, 1::2].T]),
        paired(paired(disc)),
        paired(paired(signs)),
    )
