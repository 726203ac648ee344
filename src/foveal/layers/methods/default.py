"""The `default` method, whose network writes the maps itself."""

import numpy as np

from foveal.layers.methods.method import Maps, Method, padded, softmax
from foveal.layers.prepare import SIZE_MULTIPLE


class Default(Method):
    def maps(self, images: np.ndarray, threads: int) -> Maps:
        _, ascans, rows = images.shape
        image = padded(images, SIZE_MULTIPLE)[None]
        boundaries, fluid, disc = self.model.session(threads).run(None, {"image": image})
        used = -(-ascans // 2)
        return Maps(np.ascontiguousarray(boundaries[0, :, :used]), fluid[0, :used, :rows], disc[0])

    def probabilities(self, images: np.ndarray, threads: int) -> np.ndarray:
        _, ascans, rows = images.shape
        logits = np.pad(self.maps(images, threads).boundaries, ((0, 0), (0, 0), (0, 1)))
        return softmax(logits.T).T.repeat(2, 1)[:, :ascans, :rows]
