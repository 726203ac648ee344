"""Disease painted on a canvas with the eight standard boundaries, with exact labels.

The `add_` functions take a shape; the `random_` functions draw one.
"""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from foveal.anatomy import BM, ILM, INL_OPL, IPL_INL, IS_OS, OPL_ONL, OS_RPE, Membrane
from foveal.simulate.canvas import Canvas, blotches, dome, log_uniform, plateau, wave


def _fluid_paint(canvas: Canvas, rng: Generator) -> np.ndarray:
    vitreous = canvas.vitreous_brightness()
    nuclear = float(np.median(canvas.brightness(canvas.rows[IS_OS] - 9)))
    level = vitreous + rng.uniform(-0.1, 0.6) * max(nuclear - vitreous, 0.05)
    return level + (canvas.texture(rng, 0.0) * rng.uniform(0.3, 1.0))


def _fill_with_fluid(canvas: Canvas, rng: Generator, mask: np.ndarray) -> None:
    canvas.blend(mask, _fluid_paint(canvas, rng))
    np.maximum(canvas.fluid, mask, out=canvas.fluid)


def _sag_over(canvas: Canvas, rng: Generator, lift: np.ndarray) -> None:
    """The outer nuclear layer gives way over a bump, so the surface rises less than it."""
    thickness = np.diff(canvas.rows, axis=0)
    sag = lift - gaussian_filter1d(lift, rng.uniform(6, 20), mode="nearest") * rng.uniform(0.3, 1)
    onl = thickness[OPL_ONL]
    thickness[OPL_ONL] = np.clip(onl - sag, onl * rng.uniform(0.15, 0.5), onl * 1.4)
    canvas.set_thickness(thickness)


def fade_photoreceptors(canvas: Canvas, strength: np.ndarray) -> None:
    band = canvas.between(canvas.rows[IS_OS] - 1, canvas.rows[OS_RPE] + 1.5, 2.0)
    canvas.blend(band * strength, canvas.brightness(canvas.rows[IS_OS] - 7) + 0.08)


def add_rpe_elevation(
    canvas: Canvas, rng: Generator, lift: np.ndarray, reflectivity: float
) -> None:
    """Drusen or a pigment epithelial detachment: the RPE lifts, Bruch's membrane stays."""
    bm = canvas.rows[BM].copy()
    dark = canvas.vitreous_brightness()
    rpe = canvas.brightness(bm - 4, 41) - dark
    _sag_over(canvas, rng, lift)
    split = bm + rng.uniform(-1.5, 1.5)
    gap = canvas.open_gap(OS_RPE, split, lift)
    fading = np.exp(-np.maximum(canvas.y - (split - lift), 0) / log_uniform(rng, 40, 400))
    mottle = 1 + blotches(rng, gap.shape, rng.uniform(2, 7), rng.uniform(3, 16)) * rng.uniform(
        0, 0.25
    )
    canvas.blend(gap, canvas.texture(rng, dark + rpe * reflectivity * fading * mottle))
    lifted = np.clip(lift / 4, 0, 1)
    # Bruch's membrane shows as a thin line once the RPE has left it.
    line = canvas.between(bm - rng.uniform(2, 3.2), bm, 1.5) * lifted
    shown = max(reflectivity, 0.4) + rng.uniform(0.0, 0.35) + 0.06 * wave(rng, canvas.width, 10)
    canvas.blend(line, canvas.texture(rng, dark + rpe * shown))
    transmission = np.exp(-lift * rng.uniform(0, 0.014)) * (1 + lifted * rng.uniform(-0.1, 0.25))
    canvas.image += canvas.below(bm - 3) * (transmission - 1) * (canvas.image - dark)
    if rng.random() < 0.6:
        fade_photoreceptors(canvas, np.clip(lift / rng.uniform(5, 25), 0, rng.uniform(0.4, 1)))


def random_drusen(canvas: Canvas, rng: Generator) -> None:
    x, width = canvas.x, canvas.width
    lift = np.zeros(width, np.float32)
    kind = rng.random()
    if kind < 0.7:
        for _ in range(rng.integers(1, 9)):
            radius = log_uniform(rng, 4, 40)
            bump = dome(x, rng.uniform(0, width), radius, rng.uniform(0.7, 2))
            lift = (lift**3 + (bump * radius * log_uniform(rng, 0.4, 2.2)) ** 3) ** (1 / 3)
    if kind > 0.5:
        bump = dome(x, rng.uniform(0, width), rng.uniform(30, 130), rng.uniform(0.6, 1.6))
        ripple = np.exp(wave(rng, width, rng.uniform(8, 30)) * rng.uniform(0, 0.35))
        lift = np.maximum(lift, np.minimum(bump * log_uniform(rng, 7, 90) * ripple, 110))
    serous = kind > 0.5 and rng.random() < 0.3
    add_rpe_elevation(canvas, rng, lift, rng.uniform(0, 0.25) if serous else rng.uniform(0.3, 0.8))


def add_subretinal_fluid(canvas: Canvas, rng: Generator, height: np.ndarray) -> None:
    _fill_with_fluid(canvas, rng, _detach(canvas, rng, height))


def _detach(canvas: Canvas, rng: Generator, height: np.ndarray) -> np.ndarray:
    rows = canvas.rows
    detached = np.clip(height / 5, 0, 1)
    # Detached outer segments grow long and shaggy.
    shag = detached * np.maximum(
        rng.uniform(0, 6) + wave(rng, canvas.width, 3) * rng.uniform(0, 1.5), 0
    )
    segments = canvas.brightness(rows[IS_OS] + 3) * rng.uniform(0.6, 1)
    fade_photoreceptors(canvas, detached * rng.uniform(0, 0.6))
    floor = rows[OS_RPE] + detached * np.clip(rows[BM] - rows[OS_RPE] - 7, 0, rng.uniform(0, 4))
    canvas.blend(canvas.open_gap(IS_OS, floor, height + shag), canvas.texture(rng, segments))
    canvas.rows[OS_RPE] = floor
    return canvas.between(floor - height, floor, 2.0)


def random_detachment(canvas: Canvas, rng: Generator) -> None:
    """Subretinal fluid, or now and then bright material in its place."""
    radius = log_uniform(rng, 12, 130)
    shape = dome(canvas.x, rng.uniform(0, canvas.width), radius, rng.uniform(0.9, 2))
    height = shape * min(radius * rng.uniform(0.2, 1.1), 80)
    if rng.random() < 0.75:
        add_subretinal_fluid(canvas, rng, height)
    else:
        level = canvas.brightness(canvas.rows[BM] - 4, 41) * rng.uniform(0.55, 0.95)
        mottle = 1 + 0.12 * blotches(rng, canvas.image.shape, 4, 6)
        canvas.blend(_detach(canvas, rng, height * 0.7), canvas.texture(rng, level * mottle))


def add_cysts(
    canvas: Canvas, rng: Generator, layer: int, swelling: np.ndarray, cyst_width: float
) -> None:
    """Swell a layer, and fill the swelling with cysts divided by walls of tissue."""
    middle = canvas.rows[layer] + (canvas.rows[layer + 1] - canvas.rows[layer]) * rng.uniform(
        0.2, 0.5
    )
    inner = float(np.median(canvas.brightness(canvas.rows[IPL_INL] - 4)))
    nuclear = canvas.brightness(middle)
    walls = nuclear + (inner - nuclear) * rng.uniform(0.1, 0.9)
    canvas.blend(canvas.open_gap(layer, middle, swelling), canvas.texture(rng, walls))
    inside = np.full(canvas.image.shape, -9, np.float32)
    left = -rng.uniform(0, cyst_width)
    while left < canvas.width:
        half_width = max(cyst_width * rng.lognormal(0, 0.45) / 2, 1.3)
        centre = left + half_width
        left = (
            centre + half_width + rng.uniform(-0.5, 3) + (rng.random() < 0.15) * rng.uniform(0, 12)
        )
        column = int(np.clip(centre, 0, canvas.width - 1))
        if swelling[column] < 3:
            continue
        near = slice(max(int(centre - 2 * half_width), 0), max(int(centre + 2 * half_width) + 2, 0))
        half_height = (swelling[near] / 2 + 2) * rng.uniform(0.6, 1.05)
        dy = canvas.y - (middle[near] - swelling[near] * rng.uniform(0.4, 0.6))
        dx = (
            canvas.x[near]
            - centre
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
    _fill_with_fluid(canvas, rng, np.clip(inside / rng.uniform(1, 3) + 0.5, 0, 1))


def random_oedema(canvas: Canvas, rng: Generator, centre: float | None = None) -> None:
    x = canvas.x
    centre = rng.uniform(0, canvas.width) if centre is None else centre
    radius = log_uniform(rng, 15, 130)
    if rng.random() < 0.75:
        swelling = dome(x, centre + rng.normal(0, 10), radius) * log_uniform(rng, 8, 70)
        add_cysts(canvas, rng, OPL_ONL, swelling, log_uniform(rng, 5, 30))
    if rng.random() < 0.7:
        swelling = dome(x, centre + rng.normal(0, 10), radius) * log_uniform(rng, 5, 35)
        add_cysts(canvas, rng, IPL_INL, swelling, log_uniform(rng, 3, 14))
    if rng.random() < 0.4:
        _add_large_cyst(canvas, rng, centre, rng.uniform(10, 50))


def _add_large_cyst(canvas: Canvas, rng: Generator, centre: float, radius: float) -> None:
    """One cyst that presses the layers above and below it flat."""
    shape = dome(canvas.x, centre, radius, rng.uniform(0.45, 0.7))
    thickness = np.diff(canvas.rows, axis=0)
    pressed = thickness[:IS_OS] * dome(canvas.x, centre, radius * 1.3, 0.7) * rng.uniform(0.5, 0.9)
    thickness[:IS_OS] -= pressed
    canvas.set_thickness(thickness)
    rise = min(radius * rng.uniform(0.3, 2), 70)
    room = pressed.sum(0) + dome(canvas.x, centre, radius * rng.uniform(1.6, 3)) * rise
    middle = canvas.rows[[IPL_INL, INL_OPL]].mean(0)
    walls = canvas.texture(rng, canvas.brightness(middle, 41) * rng.uniform(1, 1.3))
    canvas.blend(canvas.open_gap(IPL_INL, middle, room), walls)
    height = np.minimum(shape * room.max(), room + 1) * (1 + 0.03 * wave(rng, canvas.width, 5))
    top = middle - (room + height) / 2
    _fill_with_fluid(canvas, rng, canvas.between(top, top + height, 2.0))


def random_exudates(canvas: Canvas, rng: Generator) -> None:
    span = dome(canvas.x, rng.uniform(0, canvas.width), rng.uniform(15, 120), 0.3)
    field = blotches(rng, canvas.image.shape, rng.uniform(3, 8), rng.uniform(2, 5))
    spots = np.clip((field - rng.uniform(1.0, 2.0)) * 3, 0, 1) * span
    spots *= canvas.between(canvas.rows[IPL_INL], canvas.rows[IS_OS] - 2)
    shadow = np.exp(-np.cumsum(spots, 0) * np.float32(rng.uniform(0, 0.06)))
    dark = canvas.vitreous_brightness()
    canvas.image = dark + (canvas.image - dark) * shadow
    canvas.blend(spots, rng.uniform(0.7, 1.1))
    canvas.fluid *= 1 - spots


def add_atrophy(canvas: Canvas, rng: Generator, extent: np.ndarray) -> None:
    """Photoreceptors and RPE are lost, and more light reaches the choroid."""
    fade_photoreceptors(canvas, extent)
    thickness = np.diff(canvas.rows, axis=0)
    lost = np.array([rng.uniform(0.4, 0.9), rng.uniform(0.7, 0.95), rng.uniform(0.4, 0.75)])
    thickness[OPL_ONL:] *= 1 - lost[:, None] * gaussian_filter1d(extent, 3)
    canvas.set_thickness(thickness)
    dark = canvas.vitreous_brightness()
    gain = extent * np.maximum(rng.uniform(0.2, 1.1) + 0.2 * wave(rng, canvas.width, 4), 0)
    canvas.image += (
        canvas.below(canvas.rows[BM] + 1, 3) * gain * np.clip(canvas.image - dark, 0, 0.4)
    )


def random_atrophy(canvas: Canvas, rng: Generator) -> None:
    extent = plateau(canvas.x, rng.uniform(0, canvas.width), rng.uniform(8, 90), rng.uniform(3, 14))
    if rng.random() < 0.35:
        fade_photoreceptors(canvas, extent * rng.uniform(0.5, 0.95))
    else:
        add_atrophy(canvas, rng, extent)


def add_hole(canvas: Canvas, rng: Generator, centre: float, radius: float) -> None:
    """A full-thickness macular hole: bare RPE between rounded lips."""
    top, floor = canvas.rows[ILM], canvas.rows[OS_RPE] + rng.uniform(0, 3)
    depth = np.clip((canvas.y - top) / np.maximum(floor - top, 1), 0, 1)
    waist = rng.uniform(0.3, 0.7)
    flare = np.where(
        depth < waist, rng.uniform(4, 22) / waist**2, rng.uniform(0, 25) / (1 - waist) ** 2
    )
    reach = radius + (flare * (depth - waist) ** 2).astype(np.float32)
    distance = np.abs(canvas.x - centre)
    void = np.clip(reach - distance, 0, 1) * canvas.between(top - 4, floor, 2.0)
    canvas.blend(void, canvas.texture(rng, 0.0) * 0.5 + canvas.vitreous_brightness())
    canvas.fluid *= 1 - void
    canvas.labelled &= void.sum(0) < 2
    canvas.remove_retina(distance < radius)


def random_hole(canvas: Canvas, rng: Generator) -> None:
    centre = rng.uniform(0, canvas.width)
    for layer in (OPL_ONL, IPL_INL):
        swelling = dome(canvas.x, centre, rng.uniform(50, 110)) * rng.uniform(2, 35)
        add_cysts(canvas, rng, layer, swelling, rng.uniform(4, 14))
    add_hole(canvas, rng, centre, log_uniform(rng, 4, 35))


def random_membrane(canvas: Canvas, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    span = dome(canvas.x, rng.uniform(0, canvas.width), rng.uniform(50, 250), 0.4)
    return add_membrane(
        canvas, rng, span, np.maximum(wave(rng, canvas.width, 70), 0) * log_uniform(rng, 1, 22)
    )


def add_membrane(
    canvas: Canvas, rng: Generator, span: np.ndarray, lift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An epiretinal membrane that bridges a puckered surface. The ILM lies under it.

    Returns each A-scan's `Membrane` class, and the membrane's row (NaN where there is none).
    """
    thickness = np.diff(canvas.rows, axis=0)
    thickness[:IS_OS] *= 1 + span * rng.uniform(0, 0.7, (IS_OS, 1))
    surface = canvas.rows[IS_OS] - thickness[:IS_OS].sum(0)
    folds = np.maximum(wave(rng, canvas.width, rng.uniform(3, 14)), 0) * span * rng.uniform(0, 0.3)
    thickness[:IPL_INL] *= np.maximum(1 - folds, 0.3)
    canvas.set_thickness(thickness)
    line = gaussian_filter1d(surface, 4, mode="nearest") - lift * span + 1
    film = canvas.between(line - rng.uniform(0.5, 3), line + 1.5, 1.5) * np.clip(span * 3, 0, 1)
    canvas.blend(film, canvas.texture(rng, rng.uniform(0.65, 1.1)))
    kind = np.where(canvas.rows[ILM] - line > 3.5, Membrane.FLOATING, Membrane.ATTACHED)
    return np.where(span > 0.2, kind, Membrane.NONE), np.where(span > 0.2, line - 2, np.nan)
