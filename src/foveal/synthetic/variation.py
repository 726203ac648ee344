"""How eyes without macular disease differ: layers, vessels, vitreous and optic disc."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from foveal.core.anatomy import BM, ILM, IPL_INL, IS_OS, OPL_ONL, OS_RPE, RNFL_GCL
from foveal.synthetic.atrophy import add_atrophy
from foveal.synthetic.labeled_bscan import LabeledBScan, blotches, dome, log_uniform, plateau, wave


def random_thickness(bscan: LabeledBScan, rng: Generator) -> None:
    thickness = np.diff(bscan.rows, axis=0)
    for layer in range(len(thickness)):
        spread = 0.2 if layer < IS_OS else 0.1
        thickness[layer] *= np.exp(spread * wave(rng, bscan.width, 150))
    if rng.random() < 0.3:  # glaucoma, optic neuritis, or just the periphery
        thickness[:IPL_INL] *= rng.uniform([[0.3], [0.45]], 1)
    if rng.random() < 0.2:  # myopia
        thickness[RNFL_GCL:IS_OS] *= rng.uniform(0.55, 0.9)
        thickness[IS_OS:] *= rng.uniform(0.75, 1)
    bscan.set_thickness(thickness)


def random_layer_contrast(bscan: LabeledBScan, rng: Generator) -> None:
    """Brighten or dim a run of layers, as beam angle, ischaemia and wavelength do."""
    dark = bscan.vitreous_brightness()
    top = int(rng.integers(0, BM))
    bottom = int(rng.integers(top + 1, BM + 1))
    gain = 0.16 * wave(rng, bscan.width, 120)
    band = bscan.between(bscan.rows[top], bscan.rows[bottom], 3.0)
    bscan.image += band * gain * (bscan.image - dark)


def add_nerve_fibres(bscan: LabeledBScan, rng: Generator, extra: np.ndarray) -> None:
    """Thicken the nerve fibre layer, as it does towards the disc."""
    rows = bscan.rows
    middle = rows[[ILM, RNFL_GCL]].mean(0)
    ganglion = bscan.brightness(rows[[RNFL_GCL, IPL_INL]].mean(0), 41)
    level = np.maximum(
        bscan.brightness(middle, 41) * rng.uniform(0.85, 1.1), ganglion * rng.uniform(1.15, 1.5)
    )
    bscan.open_gap(ILM, middle, extra)
    layer = bscan.between(bscan.rows[ILM] + 1, bscan.rows[RNFL_GCL], 3.0) * np.clip(extra / 4, 0, 1)
    fading = 1 - np.clip((bscan.y - bscan.rows[ILM]) / 60, 0, 1) * rng.uniform(0, 0.25)
    bundles = 1 + blotches(rng, layer.shape, rng.uniform(2, 6), rng.uniform(1.5, 5)) * rng.uniform(
        0.03, 0.12
    )
    bscan.blend(layer, bscan.texture(rng, level * fading * bundles))
    dark = bscan.vitreous_brightness()
    shade = 1 - np.exp(-extra * rng.uniform(0, 0.009))
    bscan.image -= bscan.below(bscan.rows[RNFL_GCL], 3.0) * shade * (bscan.image - dark)


def random_nerve_fibres(bscan: LabeledBScan, rng: Generator) -> None:
    thickness = np.diff(bscan.rows, axis=0)
    thickness[RNFL_GCL:IS_OS] *= rng.uniform([[0.5], [0.7], [0.7], [0.7]], 1)
    bscan.set_thickness(thickness)
    profile = np.exp(0.5 * wave(rng, bscan.width, rng.uniform(40, 140)))
    profile *= 1 + rng.uniform(0, 0.08) * wave(rng, bscan.width, 8)
    add_nerve_fibres(bscan, rng, np.minimum(profile * rng.uniform(5, 28), 60))
    random_vessels(bscan, rng, largest=7)


def add_vessel(bscan: LabeledBScan, center: float, radius: float, shadow: float) -> None:
    near = slice(max(int(center - radius) - 2, 0), int(center + radius) + 3)
    x, image = bscan.x[near], bscan.image[:, near]
    row = np.maximum(bscan.rows[RNFL_GCL, near] - radius, bscan.rows[ILM, near] + 2 * radius)
    dark = bscan.vitreous_brightness()
    behind = np.clip((bscan.y - row - radius) / (3 * radius + 4), 0, 1)
    image -= behind * dome(x, center, radius + 1.5, 0.7) * shadow * (image - dark)
    body = np.clip(
        2 - 2 * (((x - center) / radius) ** 2 + ((bscan.y - row) / (2 * radius)) ** 2), 0, 1
    )
    image += body * 0.6 * (1.05 - 0.5 * shadow - image)


def random_vessels(bscan: LabeledBScan, rng: Generator, largest: float = 4) -> None:
    for _ in range(rng.integers(1, 5)):
        add_vessel(
            bscan, rng.uniform(0, bscan.width), rng.uniform(1.2, largest), rng.uniform(0.3, 0.9)
        )


def random_shadow(bscan: LabeledBScan, rng: Generator) -> None:
    """A deep, sharp shadow from somewhere in the inner retina, as of blood. It is no lesion."""
    shade = plateau(
        bscan.x, rng.uniform(0, bscan.width), log_uniform(rng, 2, 22), rng.uniform(1, 6)
    )
    start = bscan.rows[rng.integers(ILM, OPL_ONL)] + rng.uniform(0, 6)
    behind = bscan.below(start, log_uniform(rng, 1, 15))
    bscan.scale_signal(1 - behind * shade * rng.uniform(0.5, 0.95))


def random_vitreous_face(bscan: LabeledBScan, rng: Generator) -> None:
    surface = gaussian_filter1d(bscan.rows[ILM], 15, mode="nearest")
    lift = log_uniform(rng, 6, 70) * np.maximum(1 + 0.7 * wave(rng, bscan.width, 90), 0)
    line = np.minimum(surface - lift, bscan.rows[ILM])
    strength = np.maximum(log_uniform(rng, 0.1, 0.7) * (1 + 0.35 * wave(rng, bscan.width, 25)), 0)
    face = bscan.between(line - rng.uniform(1.5, 5), line, 2.0) * strength
    haze = (1 - bscan.below(line, 2.0)) * rng.uniform(0, 0.1)
    bscan.image += (face + haze) * (1 + 0.25 * blotches(rng, face.shape, 2, 2))


def add_disc(bscan: LabeledBScan, rng: Generator, center: float, radius: float, cup: float) -> None:
    """An optic disc, with the layers tapering and the nerve fibres thickening towards it."""
    x = bscan.x
    distance = np.abs(x - center)
    thickness = np.diff(bscan.rows, axis=0)
    taper = plateau(x, center, radius - 3, rng.uniform(10, 35)) ** 2
    thickness[RNFL_GCL:OS_RPE] *= 1 - 0.85 * taper
    lost = bscan.rows[OS_RPE] - bscan.rows[RNFL_GCL] - thickness[RNFL_GCL:OS_RPE].sum(0)
    bscan.set_thickness(thickness)
    rim = np.exp(-np.maximum(distance - radius, 0) / rng.uniform(30, 110))
    rim *= np.where(x < center, rng.uniform(3, 45), rng.uniform(3, 45))
    add_nerve_fibres(bscan, rng, gaussian_filter1d(rim, 12) + lost * rng.uniform(0.4, 1))
    add_nerve_head(bscan, rng, center, radius, cup)


def add_nerve_head(
    bscan: LabeledBScan, rng: Generator, center: float, radius: float, cup: float
) -> None:
    """Layers end at `radius`, and fibres dive into a cup `cup` rows deep."""
    x, shape = bscan.x, bscan.image.shape
    distance = np.abs(x - center)
    dark = bscan.vitreous_brightness()
    fibres = float(np.median(bscan.brightness(bscan.rows[ILM] + 5))) - dark
    offset = float(np.clip(rng.normal(0, 0.1), -0.3, 0.3)) * radius
    reach = (radius - abs(offset)) * rng.uniform(0.55, 1)
    hollow = dome(x, center + offset, reach, rng.uniform(0.8, 2.5))
    surface = bscan.rows[ILM] + cup * hollow + 2 * wave(rng, bscan.width, 8) * hollow
    tissue = np.exp(-np.maximum(bscan.y - surface, 0) / rng.uniform(50, 200)) * rng.uniform(
        0.7, 1.05
    )
    lamina = np.maximum(surface + 15, bscan.rows[BM] + rng.uniform(10, 80))
    tissue += bscan.between(lamina, lamina + rng.uniform(30, 90), 25.0) * rng.uniform(0, 0.5)
    tissue *= 1 + 0.13 * blotches(rng, shape, rng.uniform(10, 50), rng.uniform(2, 6))
    shadows = np.clip(wave(rng, bscan.width, rng.uniform(4, 12)) - 0.3, 0, 0.85)
    tissue *= 1 - bscan.below(surface + rng.uniform(15, 40), 20.0) * shadows
    nerve = bscan.texture(rng, dark + fibres * tissue * bscan.below(surface, 2.0))
    # The canal's wall may slant under the RPE.
    slant = np.clip(bscan.y - bscan.rows[BM], 0, None) * rng.normal(0, 0.15)
    canal = np.clip((radius - np.abs(x - center + slant)) / 4 + 0.5, 0, 1)
    bscan.blend(np.maximum(canal, (1 - bscan.below(surface + 6, 6.0)) * (hollow > 0)), nerve)
    bscan.choroid[distance < radius + 10] = np.nan
    inside, surface_known = distance < radius, bscan.labeled[ILM].copy()
    bscan.remove_retina(inside)
    bscan.disc |= inside
    bscan.rows[ILM], bscan.labeled[ILM] = surface, surface_known
    np.maximum.accumulate(bscan.rows, out=bscan.rows)


def random_disc(bscan: LabeledBScan, rng: Generator) -> None:
    radius = rng.uniform(35, 100)
    center = rng.uniform(-0.7 * radius, bscan.width + 0.7 * radius)
    if rng.random() < 0.35:
        crescent = plateau(bscan.x, center + rng.uniform(-20, 20), radius + rng.uniform(5, 30), 5)
        add_atrophy(bscan, rng, crescent, crescent)
        bscan.labeled[OPL_ONL:BM] &= crescent < 0.5
    add_disc(bscan, rng, center, radius, rng.uniform(-10, 190))
