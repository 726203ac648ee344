"""Random training crops, cut from labelled scans and varied on the fly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from foveal.simulate import device, lesions, variation
from foveal.simulate.canvas import Canvas, log_uniform, wave, white_noise

CROP_HEIGHT, CROP_WIDTH = 256, 192
_ROOM_ABOVE, _ROOM_BELOW = 130, 120


class Crop(NamedTuple):
    """Arrays in the network's layout (see `Logits`): labels hold one value per two A-scans."""

    image: np.ndarray
    rows: np.ndarray  # NaN where not labelled
    absent: np.ndarray  # (K, width / 2): known not to be in the frame
    fluid: np.ndarray
    fluid_known: np.ndarray
    disc: np.ndarray  # 1, 0, or NaN where not known


@dataclass(frozen=True)
class Crops:
    """Each crop depends only on its index and the seed, so a resumed run is the same run."""

    sources: Sequence[Canvas]
    chances: np.ndarray
    paint: bool
    seed: int
    # These crops stay close to their source, so that the labels' own device is learnt well.
    gentle_share: float = 0.33

    def __getitem__(self, index: int) -> Crop:
        chosen, rng = self.choose(index)
        return _encode(self.vary(self.sources[chosen], rng))

    def choose(self, index: int) -> tuple[int, Generator]:
        """The source of this crop, and its random numbers."""
        rng = np.random.default_rng([self.seed, index])
        return int(rng.choice(len(self.sources), p=self.chances)), rng

    def vary(self, source: Canvas, rng: Generator) -> Canvas:
        gentle = rng.random() < self.gentle_share
        canvas, contour = _cut_flat_strip(source, rng, gentle)
        if self.paint and not gentle:
            _paint(canvas, rng)
        canvas = _place(canvas, rng, contour, gentle)
        if not gentle:
            if rng.random() < 0.025:
                _spoil(canvas, rng)
            device.random_optics(canvas, rng)
        device.random_contrast(canvas, rng, 0.5 if gentle else 1.0)
        if rng.random() < 0.08:
            device.random_annotations(canvas, rng)
        if rng.random() < 0.12:
            device.random_borders(canvas, rng)
        return canvas


def _cut_flat_strip(source: Canvas, rng: Generator, gentle: bool) -> tuple[Canvas, np.ndarray]:
    """A strip with its last boundary levelled, and the contour that was taken out."""
    zoom = (
        np.exp(rng.normal(0, 0.12)) if gentle or rng.random() < 0.6 else log_uniform(rng, 0.55, 2.2)
    )
    span = min(CROP_WIDTH / zoom, source.width - 1)
    interest = source.labelled.any(0) + 1.5 * source.absent + source.fluid[::8].any(0) + 1e-9
    centre = rng.choice(source.width, p=interest / interest.sum()) + rng.normal(0, span / 6)
    left = np.clip(centre - span / 2, 0, source.width - 1 - span)
    columns = np.rint(left + np.linspace(0, span, CROP_WIDTH)).astype(int)[:: rng.choice([-1, 1])]

    rows = source.rows[:, columns]
    contour = np.rint(gaussian_filter1d(rows[-1], 6, mode="nearest"))
    floor = int((contour - rows[0]).max()) + _ROOM_ABOVE
    y = np.arange(floor + _ROOM_BELOW)[:, None] + (contour - floor).astype(int)
    y, columns = y.astype(np.int32), columns.astype(np.int32)
    last = len(source.y) - 1
    inside = np.clip(last - np.abs(last - y), 0, last) * source.width + columns
    image, fluid = source.image.take(inside), source.fluid.take(inside) * (y <= last)
    # Beyond the source's frame: its own background above, and a fading mirror image below.
    background = float(np.percentile(source.image[::17, ::17], 15))
    hiss = background + white_noise(rng, image.shape) * rng.uniform(0.005, 0.05)
    kept = np.clip((last + 40 - y).astype(np.float32) / 40, 0, 1) * (y >= 0)
    canvas = Canvas(
        (hiss + kept * (image - hiss)).astype(np.float32),
        (rows - contour + floor).astype(np.float32),
        fluid.astype(np.float32),
        source.labelled[:, columns],
        source.fluid_known[columns],
        source.absent[columns],
        source.disc[columns],
    )
    return canvas, gaussian_filter1d(contour, 3, mode="nearest")


def _paint(canvas: Canvas, rng: Generator) -> None:
    def sometimes(chance: float, painter: Callable[[Canvas, Generator], object]) -> None:
        if rng.random() < chance:
            painter(canvas, rng)

    # Painting follows the boundaries, so it needs most of them to be real.
    if canvas.labelled[[0, -1]].mean() < 0.75 or canvas.absent.any():
        return
    sometimes(0.5, variation.random_thickness)
    sometimes(0.35, variation.random_layer_contrast)
    sometimes(0.33, variation.random_choroid)
    sometimes(0.25, variation.random_vessels)
    if canvas.fluid.sum() < 200:
        kind = rng.random()
        if kind < 0.11:
            variation.random_disc(canvas, rng)
        elif kind < 0.24:
            variation.random_nerve_fibres(canvas, rng)
        elif kind < 0.50:
            sometimes(0.15, lesions.random_atrophy)
            sometimes(0.2, lesions.random_detachment)
            lesions.random_drusen(canvas, rng)
            sometimes(0.1, lesions.random_oedema)
        elif kind < 0.56:
            lesions.random_detachment(canvas, rng)
        elif kind < 0.72:
            sometimes(0.2, lesions.random_detachment)
            lesions.random_oedema(canvas, rng)
            sometimes(0.4, lesions.random_exudates)
        elif kind < 0.77:
            lesions.random_atrophy(canvas, rng)
        elif kind < 0.81:
            lesions.random_hole(canvas, rng)
        elif kind < 0.88:
            lesions.random_membrane(canvas, rng)
    sometimes(0.2, variation.random_vitreous_face)


def _place(canvas: Canvas, rng: Generator, contour: np.ndarray, gentle: bool) -> Canvas:
    """Scale, tilt and bend the strip into the crop's frame."""
    zoom = np.exp(rng.normal(0, 0.06 if gentle else 0.14))
    x = canvas.x - canvas.width / 2
    bend = (contour - contour.mean()) * rng.uniform(0.5, 1.2) + x * rng.normal(0, 0.1)
    if not gentle:
        if rng.random() < 0.14:
            zoom = log_uniform(rng, 0.48, 2.0)
        steepness = rng.choice([0.15, 0.5, 1.0], p=[0.5, 0.35, 0.15])
        bend += steepness * (x * rng.normal(0, 0.9) + x**2 * rng.normal(-0.001, 0.003))
        bend += wave(rng, canvas.width, 50) * rng.uniform(0, 3)
    middle = np.median(canvas.rows[[0, -1]].mean(0))
    slack = max(CROP_HEIGHT - zoom * np.ptp(canvas.rows) - np.ptp(bend), 30) / 2
    shift = rng.uniform(-slack, slack) * (1.8 if rng.random() < 0.12 else 0.95)
    offset = CROP_HEIGHT / 2 + shift + bend - np.median(bend) - middle * zoom
    ends = np.array([[0.0], [len(canvas.y) - 1.0]]) + 0 * x
    canvas.warp(ends, ends * zoom + offset)
    return Canvas(
        canvas.image[:CROP_HEIGHT],
        (canvas.rows * zoom + offset).astype(np.float32),
        canvas.fluid[:CROP_HEIGHT],
        canvas.labelled,
        canvas.fluid_known,
        canvas.absent,
        canvas.disc,
    )


def _spoil(canvas: Canvas, rng: Generator) -> None:
    """Turn the crop into something that must not be segmented."""
    mirrored = rng.random() < 0.55
    canvas.image = (
        canvas.image[::-1].copy() if mirrored else device.other_picture(rng, canvas.image.shape)
    )
    canvas.remove_retina(np.ones(canvas.width, bool))
    canvas.disc[:] = False


def _encode(canvas: Canvas) -> Crop:
    def paired(values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32)
        return (values[..., ::2] + values[..., 1::2]) / 2

    rows, labelled = paired(canvas.rows), paired(canvas.labelled) == 1
    no_retina = paired(canvas.absent) == 1
    beyond_frame = np.abs(rows - (CROP_HEIGHT - 1) / 2) - CROP_HEIGHT / 2
    disc = np.where(no_retina | labelled.any(0), paired(canvas.disc), np.nan)
    return Crop(
        np.ascontiguousarray(canvas.image.T, np.float32)[None],
        np.where(labelled & ~no_retina & (beyond_frame < -1), rows, np.nan).astype(np.float32),
        no_retina | (labelled & (beyond_frame > 1)),
        np.ascontiguousarray(paired(canvas.fluid).T),
        paired(canvas.fluid_known) == 1,
        paired(disc),
    )
