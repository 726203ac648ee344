"""A classifier's heat map as a picture."""

import numpy as np
from PIL import Image

from foveal.layers.prepare import resize


def heat_overlay(heat_map: np.ndarray, size: int, peak: float | None = None) -> Image.Image:
    """Clear where there is no evidence, then red, then yellow at `peak` or the map's own."""
    share = resize(heat_map.astype(np.float32), size, size) / max(
        peak or float(heat_map.max()), 1e-9
    )
    channels = [np.ones_like(share), share**2, np.zeros_like(share), np.minimum(1.6 * share, 1)]
    return Image.fromarray((np.dstack(channels).clip(0, 1) * 255).astype(np.uint8))
