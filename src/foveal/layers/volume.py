"""The 3D step: in a raster, each B-scan is checked against its two neighbours."""

import numpy as np

from foveal.core.anatomy import BASE, CSI
from foveal.core.label_sets import LESIONS
from foveal.core.scan_info import ScanInfo
from foveal.core.segmentation import Segmentation, marked_bscans, uncross
from foveal.layers.confidence import whole_runs
from foveal.layers.lesions import IRF, NEEDED_BOUNDARIES, SRF, hold_to_lines

_FARTHEST_FOR_LINES_UM = 300
_FARTHEST_FOR_POOLING_UM = 150  # further apart, a real cyst is often seen only once
_JUMP_UM = 20  # beyond both neighbours, for a doubtful point
_SURE_JUMP_UM = {"ILM": 80, "BM": 30}  # other trusted lines may be going over a small druse
_LONGEST_SURE_JUMP = 0.2  # of the width
_LARGEST_SPECK_UM2 = 5000
_REACH_UM = (50, 150)  # in depth and along the B-scan, within which a neighbour confirms fluid


def use_neighbors(segmentation: Segmentation, info: ScanInfo) -> None:
    """Mend lines that jump in one B-scan, steady the choroid, and drop lone specks of fluid.

    `segmentation` is changed in place. Other patterns than a raster are left as they are, and so
    is a raster that is sparse or has no spacing. A mended point is not trusted.
    """
    axial_um, lateral_um, slice_um = info.axial_um, info.lateral_um, info.slice_um
    if info.pattern != "raster" or min(info.shape) < 3:
        return
    if not (axial_um and lateral_um and slice_um) or slice_um > _FARTHEST_FOR_LINES_UM:
        return
    steps = _steps_between(segmentation)
    _mend_lines(segmentation, steps, axial_um)
    if slice_um > _FARTHEST_FOR_POOLING_UM:
        return
    if "choroid" in segmentation.layers and segmentation.confidence is not None:
        _pool_choroid(segmentation, segmentation.confidence[:, segmentation.index(CSI)])
    if (lesions := segmentation.values_of(LESIONS.name)) is not None:
        _drop_specks(lesions, steps, axial_um, lateral_um)


def _steps_between(segmentation: Segmentation) -> np.ndarray:
    """(B-scans - 1, width): the rows by which the eye moved or tilted from each to the next.

    It is a line through the base's median step in each half, so no local jump bends it.
    """
    steps = np.diff(segmentation[segmentation.outline[1]], axis=0)
    along = (np.arange(steps.shape[1], dtype=np.float32) + 0.5) / steps.shape[1] * 2 - 0.5
    line = np.zeros_like(steps)
    for _ in range(3):  # a jump shifts the median of a slope, but not that of what is left
        left, right = map(_medians, np.array_split(steps - line, 2, 1))
        left, right = np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right)
        line += np.nan_to_num(left + (right - left) * along)
    return line


def _medians(rows: np.ndarray) -> np.ndarray:
    """Of each row's finite values, as a column. NumPy's own is slow, and warns of an empty row."""
    middle = np.isfinite(rows).sum(1, keepdims=True) // 2
    return np.take_along_axis(np.sort(rows), middle, 1)  # NaN sorts last


def _mend_lines(segmentation: Segmentation, steps: np.ndarray, axial_um: float) -> None:
    rows, trusted = segmentation.boundaries, segmentation.trusted
    names, jump = segmentation.boundary_names, _JUMP_UM / axial_um
    before, after = rows[:-2] + steps[:-1, None], rows[2:] - steps[1:, None]
    between, apart = (before + after) / 2, np.abs(before - after)
    beyond = np.abs(rows[1:-1] - between) - apart / 2
    sure_jump = np.array([_SURE_JUMP_UM.get(name, np.inf) for name in names], np.float32) / axial_um
    jumps = beyond > np.where(trusted[1:-1], sure_jump[:, None], np.float32(jump))
    jumps &= trusted[:-2] & trusted[2:] & (apart < beyond)
    lesions = segmentation.values_of(LESIONS.name)
    base = segmentation.index(segmentation.outline[1])
    for inner in np.flatnonzero(jumps.any((1, 2))):
        index = inner + 1
        # All of a jump is mended, or its foot would be left as a step.
        mended = whole_runs(jumps[inner], beyond[inner] > jump / 4)
        # Sure and different over a long way, it is another picture: that is for a person to see.
        if (mended & trusted[index])[segmentation.retina].mean(1).max() > _LONGEST_SURE_JUMP:
            continue
        if lesions is not None:  # a lesion explains why the lines over it stand out
            mended[:base] &= ~lesions[index].any(0)
        rows[index] = uncross(np.where(mended, between[inner], rows[index]), names)
        trusted[index] &= ~mended
        if segmentation.confidence is not None:
            segmentation.confidence[index][mended] = 0.5
        if lesions is not None and set(NEEDED_BOUNDARIES) <= set(names):
            hold_to_lines(lesions[index], dict(zip(names, rows[index], strict=True)))


def _pool_choroid(segmentation: Segmentation, confidence: np.ndarray) -> None:
    """The interface is faint and the choroid changes slowly, so three B-scans tell it better."""
    depth = segmentation.thickness(BASE, CSI)
    weights = np.where(np.isnan(depth), 0, confidence.astype(np.float32) + 0.05)
    # Both neighbours count alike, or a steady slope would pull the middle one aside.
    beside = np.minimum(weights[:-2], weights[2:])
    bend = np.nan_to_num(depth[:-2] + depth[2:] - 2 * depth[1:-1])
    segmentation[CSI][1:-1] += bend * beside / np.maximum(2 * beside + weights[1:-1], 1e-6)


def _drop_specks(
    lesions: np.ndarray, steps: np.ndarray, axial_um: float, lateral_um: float
) -> None:
    def fluid_of(classes: np.ndarray) -> np.ndarray:
        return np.asarray((classes == IRF) | (classes == SRF))

    marked = marked_bscans(lesions)
    fluid = {index: mask for index in marked if (mask := fluid_of(lesions[index])).any()}
    if not fluid:
        return
    from scipy import ndimage  # slow to import, and a healthy volume does not need it

    deep, wide = round(_REACH_UM[0] / axial_um), round(_REACH_UM[1] / lateral_um)
    for index, mask in fluid.items():
        top, *_, bottom = np.flatnonzero(mask.any(1)).repeat(2)
        pockets, _ = ndimage.label(mask[top : bottom + 1])
        for number, (down, across) in enumerate(ndimage.find_objects(pockets), 1):
            pocket = pockets[down, across] == number
            if np.count_nonzero(pocket) * axial_um * lateral_um > _LARGEST_SPECK_UM2:
                continue
            columns = slice(max(across.start - wide, 0), across.stop + wide)
            for other in {index - 1, index + 1} & fluid.keys():
                shift = top + round((other - index) * float(steps[min(index, other), across.start]))
                near = slice(max(down.start + shift - deep, 0), max(down.stop + shift + deep, 0))
                if fluid[other][near, columns].any():
                    break
            else:
                lesions[index, top:][down, across][pocket] = 0
