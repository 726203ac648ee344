"""What lifts the retina or the RPE: drusen, PED, subretinal fluid, SHRM and scars."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from foveal.core.anatomy import BM, ILM, IS_OS, OPL_ONL, OS_RPE
from foveal.synthetic.atrophy import add_atrophy, add_ez_loss, add_hypertransmission
from foveal.synthetic.labeled_bscan import (
    CLEAR,
    EZ_LOSS,
    HYPERTRANSMISSION,
    PED,
    RPE_LOSS,
    SHRM,
    SRF,
    LabeledBScan,
    blotches,
    dome,
    log_uniform,
    wave,
)
from foveal.synthetic.lesions import fill_with_fluid, random_edema, random_exudates


def _sag_over(bscan: LabeledBScan, rng: Generator, lift: np.ndarray) -> None:
    """The outer nuclear layer gives way over a bump, so the surface rises less than it."""
    thickness = np.diff(bscan.rows, axis=0)
    sag = lift - gaussian_filter1d(lift, rng.uniform(6, 20), mode="nearest") * rng.uniform(0.3, 1)
    onl = thickness[OPL_ONL]
    thickness[OPL_ONL] = np.clip(onl - sag, onl * rng.uniform(0.15, 0.5), onl * 1.4 + 0.01)
    bscan.set_thickness(thickness)


def _shade_below(bscan: LabeledBScan, row: np.ndarray, transmission: np.ndarray) -> None:
    bscan.scale_signal(1 + bscan.below(row, 3.0) * (transmission.astype(np.float32) - 1))
    bscan.choroid[transmission < 0.45] = np.nan
    signs = bscan.signs[HYPERTRANSMISSION]
    signs[(transmission < 0.8) & (signs == 1)] = np.nan


def _random_streaks(bscan: LabeledBScan, rng: Generator, under: np.ndarray) -> None:
    """Clumps of pigment on a lesion cast narrow shadows through it."""
    clumps = np.clip(wave(rng, bscan.width, rng.uniform(2, 9)) - rng.uniform(0, 1), 0, 1)
    shadow = clumps * np.clip(under / 15, 0, rng.uniform(0.3, 0.85))
    _shade_below(bscan, bscan.rows[BM] - under, 1 - shadow)


def _mottle(bscan: LabeledBScan, rng: Generator, most: float) -> np.ndarray:
    """Fibrous tissue lies in sheets, and deposits in lumps."""
    shape = bscan.image.shape
    fine = blotches(rng, shape, rng.uniform(2, 7), log_uniform(rng, 3, 30))
    coarse = blotches(rng, shape, rng.uniform(8, 25), rng.uniform(12, 50))
    return 1 + fine * rng.uniform(0, most) + coarse * rng.uniform(0, most)


def add_rpe_elevation(
    bscan: LabeledBScan,
    rng: Generator,
    lift: np.ndarray,
    reflectivity: float,
    damage: float = 0.0,
    opacity: float = 0.0,
) -> None:
    """Drusen or a pigment epithelial detachment: the RPE lifts, Bruch's membrane stays.

    With a `damage` of 1, the ellipsoid zone is lost over its top. With an `opacity` of 1, as of
    blood or pigment, BM and the choroid are hidden under a tall one.
    """
    bm = bscan.rows[BM].copy()
    dark = bscan.vitreous_brightness()
    rpe = bscan.brightness(bm - 4, 41) - dark
    if damage:
        add_ez_loss(bscan, rng, np.clip(lift / rng.uniform(5, 25), 0, damage))
    _sag_over(bscan, rng, lift)
    split = np.maximum(bm + rng.uniform(-1.5, 1.5), bscan.rows[OS_RPE])
    gap = bscan.open_gap(OS_RPE, split, lift)
    depth = np.maximum(bscan.y - (split - lift), 0)
    fading = np.exp(depth * np.float32(-1 / log_uniform(rng, 18, 400)))
    level = dark + rpe * reflectivity * fading * _mottle(bscan, rng, 0.22)
    if reflectivity > 0.3 and lift.max() > 35 and rng.random() < 0.25:
        # Fluid in a cleft between fibrovascular tissue and BM.
        cleft = np.maximum(lift - 20, 0) * rng.uniform(0.15, 0.6)
        level -= (level - dark) * bscan.below(split - cleft, 3.0) * np.clip(cleft, 0, 0.9)
    bscan.blend(gap, bscan.texture(rng, level))
    lifted = np.clip(lift / 4, 0, 1)
    # Bruch's membrane shows as a thin line once the RPE has left it.
    line = bscan.between(bm - rng.uniform(2, 3.2), bm, 1.5) * lifted * (1 - 0.8 * opacity)
    shown = max(reflectivity, 0.4) + rng.uniform(0.0, 0.35) + 0.06 * wave(rng, bscan.width, 10)
    bscan.blend(line, bscan.texture(rng, dark + rpe * shown))
    absorbed = rng.uniform(0, 0.012) + opacity**3 * (0.01 + lift * 8e-4)
    transmission = np.exp(-lift * absorbed) * (1 + lifted * rng.uniform(-0.15, 0.12))
    _shade_below(bscan, bm - 3, transmission)
    bscan.label(bscan.between(bm - lift, bm), PED)


def _random_drusen_lift(bscan: LabeledBScan, rng: Generator) -> np.ndarray:
    lift = np.zeros(bscan.width, np.float32)
    center, spread = rng.uniform(0, bscan.width), rng.uniform(30, 150)
    for _ in range(rng.integers(1, 13)):
        radius = log_uniform(rng, 3.5, 32)
        bump = dome(bscan.x, rng.normal(center, spread), radius, rng.uniform(0.7, 2))
        lift = (lift**3 + (bump * radius * log_uniform(rng, 0.4, 1.8)) ** 3) ** (1 / 3)
    return lift


def _random_mound(
    bscan: LabeledBScan, rng: Generator, center: float, height: float, roughness: float
) -> np.ndarray:
    radius = max(log_uniform(rng, 20, 170), height * rng.uniform(0.4, 1.6))
    bump = dome(bscan.x, center, radius, rng.uniform(0.55, 1.6))
    ripple = np.exp(wave(rng, bscan.width, rng.uniform(8, 35)) * rng.uniform(0, roughness))
    return np.minimum(bump * height * ripple, 125)


def _random_damage(rng: Generator) -> float:
    return rng.uniform(0.3, 1) if rng.random() < 0.6 else 0.0


def random_drusen(bscan: LabeledBScan, rng: Generator) -> None:
    lift = _random_drusen_lift(bscan, rng)
    if rng.random() < 0.3:
        center = rng.uniform(0, bscan.width)
        lift = np.maximum(lift, _random_mound(bscan, rng, center, log_uniform(rng, 5, 60), 0.35))
    add_rpe_elevation(bscan, rng, lift, rng.uniform(0.3, 0.8), _random_damage(rng), rng.random())
    if rng.random() < 0.15:  # the RPE thins over large drusen before it is lost
        patches = np.clip(wave(rng, bscan.width, 8), 0, 1) * np.clip(lift / 12, 0, 1)
        add_hypertransmission(bscan, rng, patches * rng.uniform(0.3, 0.9))


def _detach(bscan: LabeledBScan, rng: Generator, height: np.ndarray) -> np.ndarray:
    """Lift the retina off the RPE, and return the row of the space's floor."""
    rows = bscan.rows
    detached = np.clip(height / 5, 0, 1)
    # Detached outer segments grow long and shaggy.
    shag = np.maximum(rng.uniform(-1, 7) + wave(rng, bscan.width, 3) * rng.uniform(0, 2), 0)
    shag *= detached * np.clip(rows[OS_RPE] - rows[IS_OS], 0, 1)
    segments = bscan.brightness(rows[IS_OS] + 3) * rng.uniform(0.6, 1)
    blurred = bscan.between(rows[IS_OS] - 1, rows[OS_RPE], 2.0) * detached * rng.uniform(0, 0.7)
    bscan.blend(blurred, bscan.brightness(rows[IS_OS] - 7) * 0.5 + segments * 0.5)
    floor = rows[OS_RPE] + detached * np.clip(rows[BM] - rows[OS_RPE] - 7, 0, rng.uniform(0, 4))
    bscan.blend(bscan.open_gap(IS_OS, floor, height + shag), bscan.texture(rng, segments))
    bscan.rows[OS_RPE] = floor
    return floor


def add_subretinal_fluid(
    bscan: LabeledBScan, rng: Generator, height: np.ndarray, turbidity: float = 0.6
) -> None:
    floor = _detach(bscan, rng, height)
    fill_with_fluid(bscan, rng, bscan.between(floor - height, floor, 2.0), SRF, turbidity)


def add_shrm(
    bscan: LabeledBScan, rng: Generator, height: np.ndarray, fluid: np.ndarray | None = None
) -> None:
    """Subretinal hyperreflective material on the RPE, with `fluid` rows of fluid above it."""
    dark = bscan.vitreous_brightness()
    rpe = float(np.percentile(bscan.brightness(bscan.rows[OS_RPE] + 4), 70)) - dark
    space = height if fluid is None else height + fluid
    floor = _detach(bscan, rng, space)
    if fluid is not None:
        fill_with_fluid(bscan, rng, bscan.between(floor - space, floor, 2.0), SRF)
    level = dark + rpe * rng.uniform(0.5, 1.05) * _mottle(bscan, rng, 0.12)
    mass = bscan.between(floor - height, floor, rng.uniform(2, 5))
    bscan.blend(mass, bscan.texture(rng, level))
    _shade_below(bscan, floor, np.exp(-height * rng.uniform(0, 0.014)))
    covered = height > 3
    rpe_band = bscan.between(floor, np.minimum(floor + 10, bscan.rows[BM])) * covered > 0.5
    bscan.lesions[rpe_band & ~bscan.surely(PED)] = CLEAR | PED | SHRM
    bscan.label(bscan.between(floor - height, floor), SHRM)
    bscan.signs[EZ_LOSS, covered & (bscan.signs[EZ_LOSS] == 0)] = np.nan


def random_detachment(bscan: LabeledBScan, rng: Generator) -> None:
    """Subretinal fluid as in central serous disease, or SHRM on a flat RPE."""
    before, radius = bscan.rows[OPL_ONL].copy(), log_uniform(rng, 12, 220)
    center = rng.uniform(0, bscan.width)
    shape = dome(bscan.x, center, radius, rng.uniform(0.8, 2))
    height = shape * min(radius * log_uniform(rng, 0.12, 1.1), 115)
    if rng.random() < 0.25:
        lift = dome(bscan.x, rng.normal(center, radius / 2), rng.uniform(8, 35), 0.8)
        lift *= log_uniform(rng, 4, 35)
        add_rpe_elevation(bscan, rng, lift, rng.uniform(0, 0.5))
        height = np.maximum(height - lift, 0)
    if (kind := rng.random()) < 0.55:
        add_subretinal_fluid(bscan, rng, height, 1.0 if rng.random() < 0.2 else 0.6)
    elif kind < 0.8:
        mass = dome(bscan.x, center, radius * rng.uniform(0.3, 0.9)) * height * rng.uniform(0.4, 1)
        add_shrm(bscan, rng, mass, height - mass)
    else:
        add_shrm(bscan, rng, np.minimum(height * 0.7, 60))
    bscan.drape(OPL_ONL, before, rng.uniform(4, 14))


def _random_pool(bscan: LabeledBScan, rng: Generator, center: float) -> None:
    """A dome or a tent of subretinal fluid, which presses into the retina more than it lifts it."""
    radius = log_uniform(rng, 15, 70)
    shape = dome(bscan.x, center, radius, rng.uniform(1, 2.5))
    if rng.random() < 0.5:
        shape = np.clip(1 - np.hypot((bscan.x - center) / radius, 0.1), 0, 1) ** rng.uniform(1, 1.6)
    height = (shape * radius * rng.uniform(0.3, 1.4)).astype(np.float32)
    _sag_over(bscan, rng, height)
    add_subretinal_fluid(bscan, rng, height, 1.0 if rng.random() < 0.4 else 0.6)


def random_edema_with_detachment(bscan: LabeledBScan, rng: Generator) -> None:
    """Diabetes and vein occlusion: a small pool under the fovea, with cysts close over it."""
    center = rng.uniform(0.2, 0.8) * bscan.width
    _random_pool(bscan, rng, center)
    random_edema(bscan, rng, center)


def random_pool_under_edema(bscan: LabeledBScan, rng: Generator) -> None:
    """The same pool under a scan's own cysts, where its retina is thickest."""
    thickness = gaussian_filter1d(bscan.rows[BM] - bscan.rows[ILM], 10)
    _random_pool(bscan, rng, thickness.argmax() + rng.normal(0, 12))


def random_neovascular(bscan: LabeledBScan, rng: Generator) -> None:
    """Wet AMD: a serous or fibrovascular PED, with fluid and SHRM beside and above it."""
    center, serous = rng.uniform(0.1, 0.9) * bscan.width, rng.random() < 0.3
    before = bscan.rows[OPL_ONL].copy()
    tall = log_uniform(rng, 25, 120) if serous else log_uniform(rng, 7, 80)
    lift = _random_mound(bscan, rng, center, tall, 0.08 if serous else 0.4)
    if rng.random() < 0.5:
        beside = center + rng.normal(0, 60)
        lift = np.maximum(lift, _random_mound(bscan, rng, beside, log_uniform(rng, 5, 30), 0.4))
    if rng.random() < 0.3:
        lift = np.maximum(lift, _random_drusen_lift(bscan, rng))
    reflectivity = rng.uniform(0, 0.3) if serous else rng.uniform(0.3, 0.85)
    add_rpe_elevation(bscan, rng, lift, reflectivity, _random_damage(rng), rng.random())

    shrm = fluid = np.zeros(bscan.width, np.float32)
    if rng.random() < 0.45:
        shrm = _random_mound(bscan, rng, center + rng.normal(0, 40), log_uniform(rng, 8, 50), 0.3)
        shrm = np.maximum(shrm - lift * rng.uniform(0, 0.5), 0)
    if rng.random() < 0.75:
        # The retina is a tent over the lesion, and fluid fills the corners.
        solid = lift + shrm
        tent = gaussian_filter1d(solid, rng.uniform(8, 35), mode="nearest") * rng.uniform(0.9, 1.4)
        pool = dome(bscan.x, center + rng.normal(0, 50), rng.uniform(25, 140), rng.uniform(1, 2))
        tent = np.maximum(tent - 1, 0) * np.clip(pool * 4, 0, 1) + pool * log_uniform(rng, 2, 45)
        fluid = np.clip(tent - solid, 0, 80)
    if shrm.any():
        add_shrm(bscan, rng, shrm, fluid)
    elif fluid.any():
        add_subretinal_fluid(bscan, rng, fluid, 1.0 if rng.random() < 0.2 else 0.6)
    bscan.drape(OPL_ONL, before, rng.uniform(4, 14))
    if rng.random() < 0.5:
        _random_streaks(bscan, rng, lift)
    if rng.random() < 0.25:
        random_edema(bscan, rng, center + rng.normal(0, 30))
    if rng.random() < 0.25:
        random_exudates(bscan, rng)


def random_scar(bscan: LabeledBScan, rng: Generator) -> None:
    """A fibrous scar on bare BM, under a wasted retina. It is easily taken for the optic disc."""
    before, center = bscan.rows[OPL_ONL].copy(), rng.uniform(0, bscan.width)
    height = _random_mound(bscan, rng, center, log_uniform(rng, 10, 90), 0.3)
    lost = np.clip(gaussian_filter1d(height, rng.uniform(2, 15)) / 3, 0, 1)
    add_atrophy(bscan, rng, lost, lost, rng.uniform(0, 0.6))
    add_shrm(bscan, rng, height)
    bscan.drape(OPL_ONL, before, rng.uniform(8, 20))
    _random_streaks(bscan, rng, height * rng.uniform(0.5, 1))
    # Nobody can tell whether any RPE is left inside a scar.
    bscan.signs[RPE_LOSS, height > 4] = np.nan
    if rng.random() < 0.4:
        random_edema(bscan, rng, center)
