"""Methods that classify the patch round each pixel, and only the pixels that a path may cross."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from foveal.layers.boundaries import Traced, trace_boundaries
from foveal.layers.methods.method import Maps, Method, as_logits

_SURVEY_STEP = 32  # lines, each of two A-scans
_RESURVEY_STEP = 8  # down to here, a line without a retina beside it is surveyed whole
_BANDS = (1, 8, 24)  # rows either side of a guess; each is tried where the one before found little
_FOUND = 0.25
_WORTH_FOLLOWING = 0.03
_MOST_GROWTH = 6


def centre_of(patch: tuple[int, int]) -> tuple[int, int]:
    """The pixel above and to the left of an even patch's middle."""
    return (patch[0] - 1) // 2, (patch[1] - 1) // 2


class Sheet:
    """Each boundary's probability in every second A-scan of one image, as far as it is known."""

    def __init__(
        self, image: np.ndarray, patch: tuple[int, int], boundary_count: int, threads: int
    ) -> None:
        ascans, rows = image.shape
        margins = [(c, side - 1 - c) for c, side in zip(centre_of(patch), patch, strict=True)]
        # The patch of line x and row y starts at [y, 2 * x].
        self.padded = np.pad(image.T, margins)
        self.known = np.zeros((-(-ascans // 2), rows), bool)
        self.probability = np.zeros((boundary_count, *self.known.shape), np.float32)
        self.threads = threads

    def side_by_side(self, work: Callable[[Any], None], pieces: Iterable[Any]) -> None:
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(work, pieces))


class PatchMethod(Method):
    first_ascan = 0.0

    @property
    def patch(self) -> tuple[int, int]:
        rows, ascans = self.card["design"]["patch"]
        return rows, ascans

    @abstractmethod
    def classify(self, sheet: Sheet, wanted: np.ndarray) -> None:
        """Fill in at least the `wanted` pixels, and mark them as known."""

    def _sheet(self, image: np.ndarray, threads: int) -> Sheet:
        return Sheet(image, self.patch, len(self.card["boundaries"]), threads)

    def probabilities(self, images: np.ndarray, threads: int) -> np.ndarray:
        result = np.empty((len(self.card["boundaries"]), *images.shape[1:]), np.float32)
        for first in range(min(2, images.shape[1])):
            sheet = self._sheet(images[0], threads)
            sheet.padded = sheet.padded[:, first:]
            lines = result[:, first::2].shape[1]
            self.classify(sheet, ~sheet.known[:lines])
            result[:, first::2] = sheet.probability[:, :lines]
        return result

    def glance(self, images: np.ndarray, threads: int) -> tuple[Traced, None]:
        sheet = self._sheet(images[0], threads)
        return self._survey(sheet), None

    def maps(self, images: np.ndarray, threads: int) -> Maps:
        """Survey a few A-scans, then halve the gaps, looking near the paths found so far."""
        sheet = self._sheet(images[0], threads)
        traced, step = self._survey(sheet), _SURVEY_STEP
        while step > 1:
            done, step = _lines(sheet, step), step // 2
            new = np.setdiff1d(_lines(sheet, step), done)
            guess, presence = (
                np.stack([np.interp(new, done, line) for line in values])
                for values in (traced.rows, traced.presence)
            )
            if step >= _RESURVEY_STEP:
                self._fill(
                    sheet, new[presence.mean(0) < 0.6], np.arange(sheet.known.shape[1]) % 2 == 0
                )
            self._look_near(sheet, new, guess, presence.mean(0) > 0.2)
            if step > 1:
                traced = _trace(sheet, step)
        return Maps(as_logits(sheet.probability))

    def _fill(self, sheet: Sheet, lines: np.ndarray, rows: np.ndarray) -> bool:
        wanted = np.zeros_like(sheet.known)
        wanted[lines] = rows
        wanted &= ~sheet.known
        if missing := bool(wanted.any()):
            self.classify(sheet, wanted)
        return missing

    def _survey(self, sheet: Sheet) -> Traced:
        lines = _lines(sheet, _SURVEY_STEP)
        self._fill(sheet, lines, np.arange(sheet.known.shape[1]) % 2 == 0)
        self._grow(sheet, lines)
        return _trace(sheet, _SURVEY_STEP)

    def _look_near(
        self, sheet: Sheet, lines: np.ndarray, guess: np.ndarray, layered: np.ndarray
    ) -> None:
        y = np.arange(sheet.known.shape[1])
        away = np.abs(y - np.rint(guess)[..., None])
        lost = np.broadcast_to(layered, guess.shape)
        for band in _BANDS:
            near = (away <= band) & lost[..., None]
            self._fill(sheet, lines, near.any(0) & ((y % 2 == 0) | (band == _BANDS[0])))
            self._grow(sheet, lines)
            lost = lost & ((sheet.probability[:, lines] * near).sum(2) < _FOUND)

    def _grow(self, sheet: Sheet, lines: np.ndarray) -> None:
        """Follow each peak up and down the A-scan until it has died away."""
        for _ in range(_MOST_GROWTH):
            alive = np.pad(sheet.probability[:, lines].max(0) > _WORTH_FOLLOWING, ((0, 0), (1, 1)))
            if not self._fill(sheet, lines, alive[:, 2:] | alive[:, :-2]):
                break


def _lines(sheet: Sheet, step: int) -> np.ndarray:
    """Every `step`th line, and the last."""
    return np.union1d(np.arange(0, len(sheet.known), step), [len(sheet.known) - 1])


def _trace(sheet: Sheet, step: int) -> Traced:
    return trace_boundaries(as_logits(sheet.probability.take(_lines(sheet, step), 1)), 2 * step)
