"""The band along the retina's surface that the membrane network looks at."""

import numpy as np

STRIP_ROWS = 96
ASCANS_PER_OUTPUT = 4
_ROWS_ABOVE = 44
_SMOOTHING = np.hanning(19) / np.hanning(19).sum()


def cut_strip(image: np.ndarray, surface: np.ndarray, row_step: float = 1.0) -> np.ndarray:
    """(A-scans, STRIP_ROWS), levelled along a smoothed surface so that its wrinkles show."""
    height, width = image.shape
    x, found = np.arange(width), np.isfinite(surface)
    line = np.pad(np.interp(x, x[found], surface[found]), len(_SMOOTHING) // 2, mode="edge")
    line = np.convolve(line, _SMOOTHING, "valid").astype(np.float32)
    y = line[:, None] + (np.arange(STRIP_ROWS, dtype=np.float32) - _ROWS_ABOVE) * np.float32(
        row_step
    )
    upper = np.clip(y, 0, height - 2).astype(np.int32)
    share = np.minimum(y - upper.astype(np.float32), 1)
    index = upper * width + x[:, None]
    above, below = image.take(index), image.take(index + width)
    return (above + share * (below - above)) * (y >= 0)
