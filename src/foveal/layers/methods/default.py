"""The `default` method, whose network writes the maps itself."""

import numpy as np

from foveal.core.anatomy import retina_span
from foveal.core.label_sets import LESIONS
from foveal.layers.boundaries import Traced, trace_boundaries
from foveal.layers.leveling import drop_of, leveled, tilted_back
from foveal.layers.methods.method import CAUTIONS, Maps, Method, padded, softmax
from foveal.layers.prepare import SIZE_MULTIPLE

_LEAST_FLUID, _TALLEST_DRUSE = 25, 24  # in pairs of working pixels, and in rows


def _on_lines(logits: np.ndarray, classes: int, lines: int) -> np.ndarray:
    coarse = logits.reshape(classes, -1)
    return coarse.repeat(lines // coarse.shape[1], 1)


def _lesion_rows(maps: Maps) -> np.ndarray | None:
    """(2, lines): the rows of fluid, and of PED or SHRM. None if there is neither."""
    logits = maps.labels.get(LESIONS.name)
    if logits is None or logits.max() <= 0:
        return None
    marked = np.maximum(logits[::2], logits[1::2]) > 0
    return np.asarray(marked.sum(2) * maps.rows_per_cell)


def _with_mirror_image(maps: Maps, mirrored: Maps) -> Maps:
    """The mean of two looks. A boundary that they see in two places is no less there."""
    lines, first, second = maps.boundaries.shape[1], maps.boundaries, mirrored.boundaries[:, ::-1]
    both = first + second
    both += (first.max(2) + second.max(2) - both.max(2))[..., None]
    both /= 2
    labels = {
        name: (logits[:, :lines] + mirrored.labels[name][:, :lines][:, ::-1]) / 2
        for name, logits in maps.labels.items()
    }
    return maps._replace(boundaries=both, labels=labels)


class Default(Method):
    def trace(self, images: np.ndarray, threads: int) -> tuple[Traced, Maps]:
        """A steep B-scan is looked at again once it is level, or its BM would lie too deep."""
        maps = self.maps(images, threads)
        drop = drop_of(maps.boundaries[retina_span(self.card.boundaries)], images.shape[1:])
        if drop is None:
            return self._trace(images, maps, threads)
        level = leveled(images, drop)
        traced, seen = self._trace(level, self.maps(level, threads), threads)
        traced, labels = tilted_back(traced, seen, drop)
        return traced, maps._replace(labels=labels)

    def _trace(self, images: np.ndarray, maps: Maps, threads: int) -> tuple[Traced, Maps]:
        """A diseased B-scan is worth a second look, from the other side."""
        if (rows := _lesion_rows(maps)) is not None and (
            rows[0].sum() > _LEAST_FLUID or rows[1].max() > _TALLEST_DRUSE
        ):
            even = np.pad(images, ((0, 0), (0, images.shape[1] % 2), (0, 0)), mode="edge")
            maps = _with_mirror_image(maps, self.maps(even[:, ::-1], threads))
        cover, retina = None if rows is None else rows[1], retina_span(self.card.boundaries)
        return trace_boundaries(maps.boundaries, retina=retina, cover=cover), maps

    def maps(self, images: np.ndarray, threads: int) -> Maps:
        _, ascans, rows = images.shape
        image = padded(images, SIZE_MULTIPLE)[None]
        session = self.model.session(threads)
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(names, {"image": image}), strict=True))
        boundaries = outputs["boundaries"][0]
        _, lines, height = boundaries.shape
        used, step, labels = -(-ascans // 2), 1, {}
        for kind in self.card.outputs:
            # A single class needs no axis of its own, and labels may be coarser than boundaries.
            if kind.shape == "voxels":
                logits = outputs[kind.name].reshape(len(kind.classes), lines, -1)
                step = height // logits.shape[2]
                labels[kind.name] = logits[:, :used, : -(-rows // step)]
            else:
                labels[kind.name] = _on_lines(outputs[kind.name], len(kind.classes), lines)
        cautions = {
            name: _on_lines(outputs[name], 1, lines)[0] for name in CAUTIONS if name in names
        }
        return Maps(np.ascontiguousarray(boundaries[:, :used]), labels, step, cautions)

    def probabilities(self, images: np.ndarray, threads: int) -> np.ndarray:
        _, ascans, rows = images.shape
        logits = np.pad(self.maps(images, threads).boundaries, ((0, 0), (0, 0), (0, 1)))
        return softmax(logits.T).T.repeat(2, 1)[:, :ascans, :rows]
