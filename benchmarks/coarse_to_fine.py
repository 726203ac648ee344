"""How far the patch methods' boundaries lie from those of every pixel.

python benchmarks/coarse_to_fine.py
"""

import numpy as np
from common import validation, with_interval

from foveal.layers.boundaries import trace_boundaries
from foveal.layers.methods.method import as_logits
from foveal.layers.model import load_model
from foveal.models.runtime import usable_cores

MIDDLE = slice(220, 476)

if __name__ == "__main__":
    for name in ("rnn-gs", "cnn-gs"):
        model, gaps = load_model(name), []
        for example in validation("duke_dme", "miami")[5::10]:
            labels = example.load()
            rows = np.array(list(labels.boundaries.values()))[:, MIDDLE]
            retina = slice(max(int(np.nanmin(rows)) - 30, 0), int(np.nanmax(rows)) + 30)
            images = model.images(labels.pixels[None], 0, 1.0, example.lateral_um)
            images = images[:, MIDDLE, retina]
            every_pixel = as_logits(model.method.probabilities(images, usable_cores()))
            fast = model.method.trace(images, usable_cores())[0].rows
            gap = np.abs(trace_boundaries(every_pixel, 1).rows[:, ::2] - fast).mean()
            gaps.append((example.subject, gap))
        print(f"{name}: {with_interval(gaps)} px, in {len(gaps)} B-scans", flush=True)
