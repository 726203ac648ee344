"""Lesions and lines made to agree, on a B-scan's own pixel grid.

The network gives both, but apart. Here fluid is typed pocket by pocket and moves the lines that cut
it, and what is solid is typed by the lines: SHRM above the RPE, and PED under it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foveal.core import label_sets
from foveal.measure.runs import runs_of

IRF, SRF, PED, SHRM = (
    label_sets.LESIONS.classes.index(kind) + 1
    for kind in (label_sets.IRF, label_sets.SRF, label_sets.PED, label_sets.SHRM)
)
NEEDED_BOUNDARIES = ("ILM", "IS_OS", "OS_RPE", "BM")

# Lengths are in working pixels.
_SMALLEST_POCKET, _WITHOUT_HOLES = 12, 120  # areas
# With this share of each type, fluid is two pockets that touch; but that takes at least the first
# of these areas, and the second is always enough.
_MIXED_POCKET, _POCKET_OF_ITS_OWN = 0.3, (180, 360)
_LEAST_PEAK = 1.0  # a pocket's highest logit
_TALL = 8  # a lift of the RPE that is a PED on the word of the lines alone
_THINNEST_SHRM = 4
_DETACHED = 18  # from IS_OS to OS_RPE
USUAL_RPE = 9.6
_THINNEST_RPE = 0.15  # of its flat thickness, where it is stretched over a lesion
_PLAINLY_THIN = 0.75
_ENDS, _STEEP = 0.3, 0.3  # a share of the width, and rows for each A-scan

Lines = Mapping[str, np.ndarray]  # each boundary's rows, top to bottom; changed in place


class Evidence(NamedTuple):
    """Logits over a band of a B-scan's rows, each (rows, A-scans); None where all are low."""

    top: int  # the band's first row
    fluid: np.ndarray | None
    subretinal: np.ndarray | None  # that fluid is SRF rather than IRF
    solid: np.ndarray | None  # PED or SHRM
    above_rpe: np.ndarray | None  # that it is SHRM rather than PED


def extent(mask: np.ndarray, top: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The upper and lower edge of a (rows, A-scans) mask in each A-scan, or NaN."""
    first = np.where(mask.any(0), mask.argmax(0) + (top - 0.5), np.nan)
    return first, np.where(np.isnan(first), np.nan, len(mask) + top - 0.5 - mask[::-1].argmax(0))


def decode_lesions(
    evidence: Evidence, lines: Lines, rpe_loss: np.ndarray, pixel: tuple[float, float]
) -> np.ndarray:
    """The band's classes. `pixel` is one pixel's height and width in working pixels."""
    shape = next(logits.shape for logits in (evidence.fluid, evidence.solid) if logits is not None)
    top, classes = evidence.top, np.zeros(shape, np.uint8)
    y = np.arange(top, top + shape[0], dtype=np.float32)[:, None]
    if evidence.fluid is not None and evidence.subretinal is not None:
        classes = _fluid_classes(evidence.fluid, evidence.subretinal > 0, lines, y, pixel)
        enclose(lines, *extent(classes == SRF, top))
    if evidence.solid is not None and evidence.above_rpe is not None:
        solid, free = evidence.solid > 0, classes == 0
        shrm = solid & free & (y < lines["OS_RPE"]) & ~(y < lines["ILM"])
        thick = shrm.sum(0) * pixel[0] >= _THINNEST_SHRM
        roof, floor = extent(shrm & (thick | (shrm & (evidence.above_rpe > 0)).any(0)), top)
        classes[(y > roof) & (y < floor) & free] = SHRM
        enclose(lines, roof, floor)
        roof, _ = extent(solid & (y > lines["OS_RPE"]) & (y < lines["BM"]), top)
        rpe = np.where(rpe_loss, 0, rpe_thickness(lines, roof, USUAL_RPE / pixel[0]))
        lifted = np.isfinite(roof) | (lines["BM"] - lines["OS_RPE"] - rpe > _TALL / pixel[0])
        classes[(y > lines["OS_RPE"] + rpe) & (y < lines["BM"]) & lifted] = PED
    hold_to_lines(classes, lines, top)
    return classes


def _fluid_classes(
    logits: np.ndarray,
    subretinal: np.ndarray,
    lines: Lines,
    y: np.ndarray,
    pixel: tuple[float, float],
) -> np.ndarray:
    """IRF and SRF, pocket by pocket. `y` holds each row's number."""
    from scipy import ndimage  # slow to import, and a healthy scan does not need it

    # Comparisons with NaN are false, so a line outside the frame sets no limit.
    fluid = (logits > 0) & ~((y < lines["ILM"]) | (y > lines["BM"]))
    # Where the lines leave room for a detachment, the photoreceptors part it from any cysts.
    room = lines["OS_RPE"] - lines["IS_OS"] > _DETACHED / pixel[0]
    fluid &= ~(room & (np.abs(y - lines["IS_OS"]) < 1.5))
    subretinal = subretinal | (room & (y > lines["IS_OS"]))
    deep = ~(y < lines["IS_OS"] - _DETACHED / pixel[0])
    under_rpe = y > lines["OS_RPE"] + USUAL_RPE / 2 / pixel[0]

    classes = np.zeros(fluid.shape, np.uint8)
    pockets, _ = ndimage.label(fluid)
    for number, box in enumerate(ndimage.find_objects(pockets), 1):
        pocket = pockets[box] == number
        area = np.count_nonzero(pocket) * pixel[0] * pixel[1]
        if area < _SMALLEST_POCKET or logits[box][pocket].max() < _LEAST_PEAK:
            continue
        if under_rpe[box][pocket].mean() > 0.7:  # the inside of a serous PED
            continue
        if area > _WITHOUT_HOLES:
            pocket = ndimage.binary_fill_holes(pocket)
        under = subretinal[box][pocket] & deep[box][pocket].any()
        lesser_part = area * min(under.mean(), 1 - under.mean())
        if lesser_part < np.clip(_MIXED_POCKET * area, *_POCKET_OF_ITS_OWN):
            under = under.mean() > 0.5
        classes[box][pocket] = np.where(under, SRF, IRF)
    if (classes == SRF).any():
        roof, floor = extent(classes == SRF, int(y[0, 0]))
        classes[(y > roof) & (y < floor)] = SRF
        classes[(ndimage.maximum_filter(classes, 3) == SRF) & (classes == IRF)] = 0
    return classes


def enclose(lines: Lines, roof: np.ndarray, floor: np.ndarray) -> None:
    """Move `IS_OS` above a subretinal lesion, with the lines over it, and `OS_RPE` under it."""
    there = np.isfinite(roof)
    lines["OS_RPE"][there] = np.fmin(np.fmax(lines["OS_RPE"], floor), lines["BM"])[there]
    lines["IS_OS"][there] = np.fmin(lines["IS_OS"], roof)[there]
    for name, rows in lines.items():
        if name == "IS_OS":
            break
        np.minimum(rows, lines["IS_OS"], out=rows, where=there)


def rpe_thickness(lines: Lines, roof: np.ndarray, usual: float) -> np.ndarray:
    """The RPE's own thickness over a PED whose top was seen at `roof`."""
    band = lines["BM"] - lines["OS_RPE"]
    flat = band[np.isnan(roof) & (band > usual / 2)]
    own = min(float(np.median(flat)), 1.3 * usual) if len(flat) > len(band) / 10 else usual
    # It thins by no more than it is lifted, so a PED's edge has no step.
    thinnest = np.clip(own - 2 * (band - own), _THINNEST_RPE * own, own)
    seen = np.maximum(roof - lines["OS_RPE"], thinnest)
    # A mask's edge is less exact than the lines, so only a plain thinning counts.
    return np.where(seen < _PLAINLY_THIN * own, seen, own)


def hold_to_lines(classes: np.ndarray, lines: Lines, top: int = 0) -> None:
    """Clear each lesion's pixels outside its own compartment."""
    y, x = np.divmod(np.flatnonzero(classes), classes.shape[1])
    bounds = np.stack([lines[name] for name in NEEDED_BOUNDARIES])
    upper = np.zeros(SHRM + 1, int)
    upper[[SRF, SHRM, PED]] = 1, 1, 2
    first = upper[classes[y, x]]
    # Comparisons with NaN are false, so a line that is missing sets no limit but the retina's own.
    outside = (y + top < np.fmax(bounds[first, x], bounds[0, x])) | (
        y + top > np.fmin(bounds[first + 1, x], bounds[-1, x])
    )
    classes[y[outside], x[outside]] = 0


def clear_oblique_ez_loss(ez_loss: np.ndarray, rpe_loss: np.ndarray, bm: np.ndarray) -> None:
    """The EZ reflects only along the beam, so on the steep ends of a scan it fades and is not lost.

    `bm` is scaled so that its slope is that of the working image.
    """
    for _, start, stop in zip(*runs_of(ez_loss[None]), strict=True):
        at_an_end = min(stop, len(bm) - start) < _ENDS * len(bm)
        steep = abs(bm[stop - 1] - bm[start]) > _STEEP * (stop - start)
        if at_an_end and steep and not rpe_loss[start:stop].any():
            ez_loss[start:stop] = False


def close_lost_layers(
    lines: Lines, classes: np.ndarray, ez_loss: np.ndarray, rpe_loss: np.ndarray
) -> None:
    """A lost layer has no thickness: its lines meet, unless a lesion lies between them."""
    lost = np.flatnonzero(ez_loss | rpe_loss)
    held = classes[:, lost]
    bare = lost[rpe_loss[lost] & ~(held == PED).any(0) & np.isfinite(lines["BM"][lost])]
    lines["OS_RPE"][bare] = lines["BM"][bare]
    attached = ~((held == SRF) | (held == SHRM)).any(0)
    closed = lost[ez_loss[lost] & attached & np.isfinite(lines["OS_RPE"][lost])]
    lines["IS_OS"][closed] = lines["OS_RPE"][closed]
