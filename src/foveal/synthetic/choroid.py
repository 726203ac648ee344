"""The choroid and the sclera behind it."""

import numpy as np
from numpy.random import Generator

from foveal.core.anatomy import BM
from foveal.synthetic.labeled_bscan import LabeledBScan, blotches, log_uniform, wave

# The sclera's signal against the RPE's, below which the interface is doubtful, and out of sight.
_FAINT, _DEAD = 0.085, 0.04


def _large_vessels(bscan: LabeledBScan, rng: Generator, depth: np.ndarray) -> np.ndarray:
    """Haller's layer: a row of lumina, from 0 to 1, most of which rest on the sclera."""
    lumina = np.zeros(bscan.image.shape, np.float32)
    floor, stretch = bscan.rows[BM] + depth, log_uniform(rng, 0.4, 1.3)
    left = -rng.uniform(0, 20)
    while left < bscan.width:
        column = int(np.clip(left, 0, bscan.width - 1))
        half_height = max(float(depth[column]) * rng.uniform(0.13, 0.4), 1.5)
        half_width = max(half_height * stretch * rng.lognormal(0, 0.5), 2)
        center = left + half_width
        left = center + half_width * rng.uniform(0.7, 1.4) + rng.exponential(3)
        near = slice(max(int(center - half_width), 0), max(int(center + half_width) + 2, 0))
        middle = floor[near] - half_height * (1 + rng.exponential(0.15))
        dx, dy = (bscan.x[near] - center) / half_width, (bscan.y - middle) / half_height
        lumen = np.clip((1 - dx**2 - dy**2) * 3, 0, 1) * rng.uniform(0.6, 1)
        np.maximum(lumina[:, near], lumen, out=lumina[:, near])
    return lumina


def add_choroid(
    bscan: LabeledBScan,
    rng: Generator,
    depth: np.ndarray,
    stroma: float,
    sclera: float,
    reach: float = 200,
) -> None:
    """Repaint all below the RPE, with a choroid `depth` rows thick.

    `stroma` and `sclera` are brightnesses against the RPE's, and fall by e over `reach` rows.
    """
    bm, shape = bscan.rows[BM], bscan.image.shape
    depth = depth.astype(np.float32)
    dark = bscan.vitreous_brightness()
    rpe = np.maximum(bscan.brightness(bm - 4, 5) - dark, 0.05)
    down = np.maximum(bscan.y - bm, 0)
    size = float(np.clip(depth.mean() / 6, 2.5, 9)) * rng.uniform(0.7, 1.3)
    # Vessels grow with depth. With a bright sclera under them they mimic a shallow detachment.
    medium = blotches(rng, shape, size, size * rng.uniform(0.5, 1.3)) + rng.uniform(-0.3, 0.5)
    medium = np.clip(medium, 0, 1) * np.clip(down / depth * 3 - 0.2, 0, rng.uniform(0.5, 1))
    large = _large_vessels(bscan, rng, depth) * (1 + 0.15 * blotches(rng, shape, 5, 4))
    tissue = stroma * (1 - np.maximum(medium, large) * rng.uniform(0.3, 0.8))
    tissue *= 1 + blotches(rng, shape, 2.5, 2) * rng.uniform(0.02, 0.12)
    behind = np.maximum(down - depth, 0) * np.float32(-1 / log_uniform(rng, 25, 200))
    wall = sclera * np.exp(behind) * (1 + rng.uniform(0, 0.06) * wave(rng, bscan.width, 10))
    tissue += bscan.below(bm + depth, log_uniform(rng, 2, 9)) * (wall - tissue)
    tissue *= np.exp(down * np.float32(-1 / reach))
    bscan.blend(bscan.below(bm + 1.5, 4.0), bscan.texture(rng, dark + rpe * tissue))
    _label(bscan, depth, sclera * np.exp(-depth / reach))


def _label(bscan: LabeledBScan, depth: np.ndarray, signal: np.ndarray) -> None:
    bscan.choroid[:] = np.where(signal > _FAINT, depth, np.where(signal < _DEAD, np.inf, np.nan))


def random_choroid(bscan: LabeledBScan, rng: Generator) -> None:
    """Stretch a real choroid whose interface is known, or else paint one."""
    known = np.isfinite(bscan.choroid)
    if known.mean() > 0.7 and rng.random() < 0.8:
        bm, depth = bscan.rows[BM], np.interp(bscan.x, bscan.x[known], bscan.choroid[known])
        gain = min(log_uniform(rng, 0.6, 2), 125 / depth.max()) * np.exp(
            0.15 * wave(rng, bscan.width, 90)
        )
        bscan.warp(np.stack([bm, bm + depth]), np.stack([bm, bm + depth * gain]))
        bscan.choroid *= gain
        # Devices differ in how bright they show the choroid.
        down = np.maximum(bscan.y - bm, 0)
        dimmed = np.exp(down * np.float32(-rng.uniform(0, 0.007))) * rng.uniform(0.55, 1.05)
        bscan.scale_signal(1 + bscan.below(bm + 2, 4.0) * (dimmed - 1))
        return
    depth = min(rng.lognormal(3.95, 0.6), 125) * np.exp(0.2 * wave(rng, bscan.width, 110))
    stroma = rng.uniform(0.35, 1)
    sclera, reach = stroma * rng.uniform(0.65, 1.25), log_uniform(rng, 22, 250)
    add_choroid(bscan, rng, np.maximum(depth, 5), stroma, sclera, reach)
