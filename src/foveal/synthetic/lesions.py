"""Disease of the inner retina, painted with exact labels on the eight standard boundaries.

The `add_` functions take a shape; the `random_` functions draw one.
"""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from foveal.core.anatomy import ILM, INL_OPL, IPL_INL, IS_OS, OPL_ONL, OS_RPE, RNFL_GCL, Membrane
from foveal.synthetic.labeled_bscan import (
    CLEAR,
    HYPERTRANSMISSION,
    INDISTINCT,
    IRF,
    LabeledBScan,
    blotches,
    dome,
    log_uniform,
    plateau,
    wave,
)


def fill_with_fluid(
    bscan: LabeledBScan, rng: Generator, mask: np.ndarray, kind: int, turbidity: float = 0.6
) -> None:
    """`turbidity` is the most brightness that the fluid may have, against the nuclear layer's."""
    vitreous = bscan.vitreous_brightness()
    nuclear = float(np.median(bscan.brightness(bscan.rows[IS_OS] - 9)))
    level = vitreous + rng.uniform(max(turbidity - 0.7, -0.1), turbidity) * max(
        nuclear - vitreous, 0.05
    )
    bscan.blend(mask, level + bscan.texture(rng, 0.0) * rng.uniform(0.3, 1.0))
    bscan.label(mask, kind)


def add_cysts(
    bscan: LabeledBScan,
    rng: Generator,
    layer: int,
    swelling: np.ndarray,
    cyst_width: float,
    turbidity: float = 0.6,
) -> None:
    """Swell a layer, and fill the swelling with cysts divided by walls of tissue."""
    middle = bscan.rows[layer] + (bscan.rows[layer + 1] - bscan.rows[layer]) * rng.uniform(0.2, 0.5)
    inner = float(np.median(bscan.brightness(bscan.rows[IPL_INL] - 4)))
    nuclear = bscan.brightness(middle)
    walls = nuclear + (inner - nuclear) * rng.uniform(0.1, 0.9)
    bscan.blend(bscan.open_gap(layer, middle, swelling), bscan.texture(rng, walls))
    inside = np.full(bscan.image.shape, -9, np.float32)
    left = -rng.uniform(0, cyst_width)
    while left < bscan.width:
        half_width = max(cyst_width * rng.lognormal(0, 0.45) / 2, 1.3)
        center = left + half_width
        left = (
            center + half_width + rng.uniform(-0.5, 3) + (rng.random() < 0.15) * rng.uniform(0, 12)
        )
        column = int(np.clip(center, 0, bscan.width - 1))
        if swelling[column] < 3:
            continue
        near = slice(max(int(center - 2 * half_width), 0), max(int(center + 2 * half_width) + 2, 0))
        half_height = (swelling[near] / 2 + 2) * rng.uniform(0.6, 1.05)
        dy = bscan.y - (middle[near] - swelling[near] * rng.uniform(0.4, 0.6))
        dx = (
            bscan.x[near]
            - center
            + dy * (rng.normal(0, 0.25) * half_width / half_height.max(initial=2))
        )
        power = rng.uniform(2, 3)
        distance = (np.abs(dx / half_width) ** power + np.abs(dy / half_height) ** power) ** (
            1 / power
        )
        depth = (1 - distance) * np.minimum(half_height, half_width * 1.5) - 9 * (
            swelling[near] < 1.5
        )
        np.maximum(inside[:, near], depth, out=inside[:, near])
    inside += blotches(rng, inside.shape, 7, 4) * rng.uniform(0.2, 1.1)
    cysts = np.clip(inside / rng.uniform(1, 3) + 0.5, 0, 1)
    fill_with_fluid(bscan, rng, cysts, IRF, turbidity)


def random_edema(bscan: LabeledBScan, rng: Generator, center: float | None = None) -> None:
    x = bscan.x
    center = rng.uniform(0, bscan.width) if center is None else center
    radius = log_uniform(rng, 12, 150)
    turbidity = 1.2 if rng.random() < 0.25 else 0.6
    if rng.random() < 0.75:
        swelling = dome(x, center + rng.normal(0, 10), radius) * log_uniform(rng, 8, 70)
        add_cysts(bscan, rng, OPL_ONL, swelling, log_uniform(rng, 5, 30), turbidity)
    if rng.random() < 0.7:
        swelling = dome(x, center + rng.normal(0, 10), radius) * log_uniform(rng, 5, 35)
        add_cysts(bscan, rng, IPL_INL, swelling, log_uniform(rng, 3, 14), turbidity)
    if rng.random() < 0.3:
        _add_large_cyst(bscan, rng, center, rng.uniform(10, 50))


def _add_large_cyst(bscan: LabeledBScan, rng: Generator, center: float, radius: float) -> None:
    """One cyst that presses the layers above and below it flat."""
    shape = dome(bscan.x, center, radius, rng.uniform(0.45, 0.7))
    thickness = np.diff(bscan.rows, axis=0)
    pressed = thickness[:IS_OS] * dome(bscan.x, center, radius * 1.3, 0.7) * rng.uniform(0.5, 0.9)
    thickness[:IS_OS] -= pressed
    bscan.set_thickness(thickness)
    rise = min(radius * rng.uniform(0.3, 2), 70)
    room = pressed.sum(0) + dome(bscan.x, center, radius * rng.uniform(1.6, 3)) * rise
    middle = bscan.rows[[IPL_INL, INL_OPL]].mean(0)
    walls = bscan.texture(rng, bscan.brightness(middle, 41) * rng.uniform(1, 1.3))
    bscan.blend(bscan.open_gap(IPL_INL, middle, room), walls)
    height = np.minimum(shape * room.max(), room + 1) * (1 + 0.03 * wave(rng, bscan.width, 5))
    top = middle - (room + height) / 2
    fill_with_fluid(bscan, rng, bscan.between(top, top + height, 2.0), IRF)


def random_turbidity(bscan: LabeledBScan, rng: Generator) -> None:
    """Cloud a scan's own fluid, or clear it, in patches."""
    fluid = gaussian_filter(bscan.fluid.astype(np.float32), 1.2, truncate=2)
    patches = np.clip(1 + 0.5 * blotches(rng, fluid.shape, 60, 40), 0, 2)
    bscan.image += fluid * patches * np.float32(rng.uniform(-0.04, 0.11))


def random_exudates(bscan: LabeledBScan, rng: Generator) -> None:
    span = dome(bscan.x, rng.uniform(0, bscan.width), rng.uniform(15, 120), 0.3)
    field = blotches(rng, bscan.image.shape, rng.uniform(3, 8), rng.uniform(2, 5))
    spots = np.clip((field - rng.uniform(1.0, 2.0)) * 3, 0, 1) * span
    spots *= bscan.between(bscan.rows[IPL_INL], bscan.rows[IS_OS] - 2)
    shadow = np.exp(-np.cumsum(spots, 0) * np.float32(rng.uniform(0, 0.06)))
    bscan.scale_signal(shadow)
    bscan.blend(spots, rng.uniform(0.7, 1.1))
    bscan.label(spots, CLEAR)


def random_ischemia(bscan: LabeledBScan, rng: Generator) -> None:
    """Artery occlusion: the inner layers swell into one bright band, and shade the outer ones."""
    extent = plateau(bscan.x, rng.uniform(0, bscan.width), rng.uniform(60, 400), 30)
    thickness = np.diff(bscan.rows, axis=0)
    thickness[RNFL_GCL:OPL_ONL] *= 1 + extent * rng.uniform(0.1, 0.9)
    bscan.set_thickness(thickness)
    top, bottom = bscan.rows[ILM], bscan.rows[OPL_ONL]
    # The foveal pit has no inner layers to swell.
    extent = extent * np.clip((bottom - top - 12) / 20, 0, 1)
    bright = float(np.median(bscan.brightness(bscan.rows[INL_OPL] + 2))) * rng.uniform(1.2, 1.7)
    fading = 1 - np.clip((bscan.y - top) / (bottom - top + 1), 0, 1) * rng.uniform(0, 0.3)
    band = bscan.between(top + 1, bottom, 3.0) * extent * rng.uniform(0.8, 1)
    bscan.blend(band, bscan.texture(rng, min(bright, 1.0) * fading))
    bscan.scale_signal(1 - bscan.below(bottom, 8.0) * extent * rng.uniform(0.15, 0.6))
    bscan.add_sign(INDISTINCT, extent, 0.3, 0.7)


def add_hole(bscan: LabeledBScan, rng: Generator, center: float, radius: float) -> None:
    """A full-thickness macular hole: bare RPE between rounded lips."""
    top, floor = bscan.rows[ILM], bscan.rows[OS_RPE] + rng.uniform(0, 3)
    depth = np.clip((bscan.y - top) / np.maximum(floor - top, 1), 0, 1)
    waist = rng.uniform(0.3, 0.7)
    flare = np.where(
        depth < waist, rng.uniform(4, 22) / waist**2, rng.uniform(0, 25) / (1 - waist) ** 2
    )
    reach = radius + (flare * (depth - waist) ** 2).astype(np.float32)
    distance = np.abs(bscan.x - center)
    void = np.clip(reach - distance, 0, 1) * bscan.between(top - 4, floor, 2.0)
    bscan.blend(void, bscan.texture(rng, 0.0) * 0.5 + bscan.vitreous_brightness())
    bscan.label(void, CLEAR)
    bscan.labeled &= void.sum(0) < 2
    bscan.remove_retina(distance < radius)
    bscan.signs[: HYPERTRANSMISSION + 1, void.any(0)] = np.nan


def random_hole(bscan: LabeledBScan, rng: Generator) -> None:
    center = rng.uniform(0, bscan.width)
    for layer in (OPL_ONL, IPL_INL):
        swelling = dome(bscan.x, center, rng.uniform(50, 110)) * rng.uniform(2, 35)
        add_cysts(bscan, rng, layer, swelling, rng.uniform(4, 14))
    add_hole(bscan, rng, center, log_uniform(rng, 4, 35))


def random_membrane(bscan: LabeledBScan, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    span = dome(bscan.x, rng.uniform(0, bscan.width), rng.uniform(50, 250), 0.4)
    return add_membrane(
        bscan, rng, span, np.maximum(wave(rng, bscan.width, 70), 0) * log_uniform(rng, 1, 22)
    )


def add_membrane(
    bscan: LabeledBScan, rng: Generator, span: np.ndarray, lift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An epiretinal membrane that bridges a puckered surface. The ILM lies under it.

    Returns each A-scan's `Membrane` class, and the membrane's row (NaN where there is none).
    """
    thickness = np.diff(bscan.rows, axis=0)
    thickness[:IS_OS] *= 1 + span * rng.uniform(0, 0.7, (IS_OS, 1))
    surface = bscan.rows[IS_OS] - thickness[:IS_OS].sum(0)
    folds = np.maximum(wave(rng, bscan.width, rng.uniform(3, 14)), 0) * span * rng.uniform(0, 0.3)
    thickness[:IPL_INL] *= np.maximum(1 - folds, 0.3)
    bscan.set_thickness(thickness)
    line = gaussian_filter1d(surface, 4, mode="nearest") - lift * span + 1
    film = bscan.between(line - rng.uniform(0.5, 3), line + 1.5, 1.5) * np.clip(span * 3, 0, 1)
    bscan.blend(film, bscan.texture(rng, rng.uniform(0.65, 1.1)))
    kind = np.where(bscan.rows[ILM] - line > 3.5, Membrane.FLOATING, Membrane.ATTACHED)
    return np.where(span > 0.2, kind, Membrane.NONE), np.where(span > 0.2, line - 2, np.nan)
