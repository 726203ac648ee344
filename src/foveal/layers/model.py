"""A layer model at work: B-scans of any size and scale in, a `Segmentation` out."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foveal.anatomy import WORKING_AXIAL_UM
from foveal.layers.boundaries import Traced, trace_boundaries
from foveal.layers.prepare import (
    SIZE_MULTIPLE,
    rescale_position,
    resize,
    working_image,
    working_width,
)
from foveal.layers.trust import judge
from foveal.models.runtime import RunnableModel, load_cached, share_threads, usable_cores
from foveal.segmentation import Segmentation, uncross

_ASCANS_PER_OUTPUT = 2
_USUAL_MOST_ROWS = 640
_ZOOM_TOLERANCE = 1.18


class Prediction(NamedTuple):
    """One B-scan's result at the working size."""

    height: int
    width: int
    traced: Traced
    fluid_logits: np.ndarray  # (A-scans / 2, rows)
    disc_logits: np.ndarray  # (A-scans / 4)


class LayerModel(RunnableModel):
    task = "layers"

    @property
    def boundary_names(self) -> tuple[str, ...]:
        return tuple(self.file.card["boundaries"])

    def segment(
        self,
        pixels: np.ndarray,
        axial_um: float | None = None,
        lateral_um: float | None = None,
        threads: int | None = None,
    ) -> Segmentation:
        """Segment uint8 (B-scans, height, width). Unknown spacing is worked round, not reported."""
        count, _, width = pixels.shape
        columns = working_width(width, lateral_um)
        at_once, inner_threads = share_threads(threads, count)
        ready: dict[int, Prediction] = {}
        if axial_um is None:
            zoom, ready = self.find_zoom(pixels, columns, inner_threads)
        else:
            zoom = axial_um / WORKING_AXIAL_UM
        shape = (count, len(self.boundary_names), width)
        result = Segmentation(
            self.boundary_names,
            np.empty(shape, np.float32),
            np.empty(shape, bool),
            np.zeros(pixels.shape, bool) if self.file.card["fluid"] else None,
            np.zeros((count, width), bool)
            if self.file.card["training"]["painted_disease"]
            else None,
            zoom,
        )

        def fill(index: int) -> None:
            found = ready.get(index) or self.predict(pixels[index], zoom, columns, inner_threads)
            _restore(found, result, index, pixels.shape[1])

        with ThreadPoolExecutor(at_once) as pool:
            list((pool.map if count > 1 else map)(fill, range(count)))
        return result

    def _run(
        self, bscan: np.ndarray, zoom: float, columns: int, threads: int
    ) -> tuple[int, list[np.ndarray]]:
        """The working height, and the network's outputs without the padded A-scans."""
        image = working_image(bscan, zoom, columns).T
        rows = image.shape[1]
        # Black beside the last A-scan would read as the retina's end; below it does no harm.
        image = np.pad(image, ((0, -columns % SIZE_MULTIPLE), (0, 0)), mode="edge")
        image = np.pad(image, ((0, 0), (0, -rows % SIZE_MULTIPLE)))
        boundaries, fluid, disc = self.session(threads).run(None, {"image": image[None, None]})
        used = -(-columns // _ASCANS_PER_OUTPUT)
        return rows, [boundaries[0, :, :used], fluid[0, :used, :rows], disc[0]]

    def predict(self, bscan: np.ndarray, zoom: float, columns: int, threads: int) -> Prediction:
        rows, (boundaries, fluid, disc) = self._run(bscan, zoom, columns, threads)
        traced = trace_boundaries(np.ascontiguousarray(boundaries))
        return Prediction(rows, columns, traced, fluid, disc)

    def maps(self, bscan: np.ndarray, zoom: float, lateral_um: float | None) -> np.ndarray:
        """Each boundary's logits as (A-scans, rows), at a size of their own."""
        columns = working_width(bscan.shape[1], lateral_um)
        rows, (boundaries, _, _) = self._run(bscan, zoom, columns, usable_cores())
        return boundaries[..., :rows]

    def find_zoom(
        self, pixels: np.ndarray, columns: int, threads: int
    ) -> tuple[float, dict[int, Prediction]]:
        """The vertical zoom that gives layers their usual thickness, and predictions made at it."""
        count, height, _ = pixels.shape
        probes = sorted({count // 4, count // 2, count * 3 // 4})

        @cache
        def attempt(zoom: float) -> dict[int, Prediction]:
            return {index: self.predict(pixels[index], zoom, columns, threads) for index in probes}

        def confidence(zoom: float) -> float:
            return float(np.mean([p.traced.confidence for p in attempt(zoom).values()]))

        zoom = min(1.0, _USUAL_MOST_ROWS / height)
        if confidence(zoom) < 0.5:
            zoom = max((zoom, zoom * 0.55, zoom * 1.8), key=confidence)
        for _ in range(2):
            excess = self._size_against_usual(list(attempt(zoom).values()))
            better = float(np.clip(zoom / excess, 0.2, 3.0))
            fits = 1 / _ZOOM_TOLERANCE < excess < _ZOOM_TOLERANCE
            if fits or confidence(better) < 0.8 * confidence(zoom):
                break
            zoom = better
        return zoom, attempt(zoom)

    def _size_against_usual(self, predictions: list[Prediction]) -> float:
        """The median over layers, so that one swollen or wasted layer does not set the scale."""
        rows = np.concatenate([p.traced.rows for p in predictions], 1)
        sure = np.concatenate([p.traced.confidence for p in predictions], 1).mean(0) > 0.5
        usual = np.array(self.file.card["usual_thickness_px"])
        if sure.sum() < 10 or not len(usual):
            return 1.0
        thickness = np.median(np.diff(rows[:, sure], axis=0), 1)
        return max(float(np.median(thickness / np.maximum(usual, 0.1))), 0.1)


def _restore(prediction: Prediction, result: Segmentation, index: int, height: int) -> None:
    """Write a prediction into `result`, on the input's own pixel grid."""
    width = result.boundaries.shape[2]
    position = rescale_position(np.arange(width), prediction.width / width / _ASCANS_PER_OUTPUT)

    def widen(lines: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(position, np.arange(len(line)), line) for line in lines])

    answered, trusted = judge(prediction.traced, prediction.height)
    rows = widen(np.where(answered, prediction.traced.rows, np.nan))
    rows = uncross(np.clip(rescale_position(rows, height / prediction.height), 0, height - 1))
    result.boundaries[index] = rows
    result.trusted[index] = (widen(trusted) >= 0.5) & ~np.isnan(rows)
    unlayered = np.isnan(rows).all(0)
    if result.disc is not None:
        result.disc[index] = (widen(prediction.disc_logits.repeat(2)[None])[0] > 0) & unlayered
    if result.fluid is not None and prediction.fluid_logits.max() > 0:
        logits = prediction.fluid_logits.T
        covered = round(logits.shape[1] * _ASCANS_PER_OUTPUT * width / prediction.width)
        fluid = resize(np.ascontiguousarray(logits), height, covered)[:, :width] > 0
        y = np.arange(height, dtype=np.float32)[:, None]
        # Comparisons with NaN are false, so a boundary outside the frame sets no limit.
        outside = (y < rows[0]) | (y > rows[-1]) | (np.isnan(rows).mean(0) > 0.5)
        result.fluid[index] = fluid & ~outside


def load_model(name_or_path: str | Path = "default") -> LayerModel:
    return load_cached(LayerModel, name_or_path)
