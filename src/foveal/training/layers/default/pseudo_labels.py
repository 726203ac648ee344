"""Model-made labels for real B-scans: what holds across several views of each.

A model's own confidence is a poor judge of its labels, so they are also held to a person's
outlines, to the diagnosis, and to what the image shows. Lengths are in working pixels.
"""

import numpy as np
from scipy import ndimage

from foveal.core.anatomy import BM, ILM, IS_OS, OPL_ONL, OS_RPE
from foveal.layers.confidence import stretches
from foveal.layers.lesions import USUAL_RPE, extent
from foveal.layers.smooth import smooth
from foveal.synthetic.labeled_bscan import (
    ANY,
    CLEAR,
    EZ_LOSS,
    FLUID,
    HYPERTRANSMISSION,
    INDISTINCT,
    IRF,
    MIRRORED,
    PED,
    RPE_LOSS,
    SHRM,
    SIGNS,
    SRF,
    LabeledBScan,
    fill_gaps,
)
from foveal.training.layers.default.views import Views

_MOST_SPREAD, _MOST_CHOROID_SPREAD = 3.1, 6
_LEAST_SCLERA_STEP, _SHORTEST_CHOROID = 0.012, 41
_TALL = 6  # a lesion whose base is taken for BM
_WIDEST_BRIDGE = 0.6  # of the width
# The lesions that each diagnosis allows. Any other diagnosis allows fluid.
_POSSIBLE = {"normal": CLEAR, "erm": CLEAR | IRF, "hole": CLEAR | IRF, "amd": ANY, "csr": ANY}
_DEGENERATIVE = ("amd", "cnv", "drusen", "csr", "")


def agreed_lines(views: Views) -> np.ndarray:
    """(K, width), NaN where the views differ, or most are unsure."""
    agreed = (np.ptp(views.rows, axis=0) < _MOST_SPREAD) & (views.trusted.mean(0) >= 0.5)
    return np.where(agreed, views.rows.mean(0), np.nan).astype(np.float32)


def _widened(columns: np.ndarray, reach: int) -> np.ndarray:
    return ndimage.maximum_filter1d(columns, 2 * reach + 1)


def _only(lesions: np.ndarray, classes: int) -> np.ndarray:
    return lesions & (ANY ^ classes) == 0


def fit_to_outlines(rows: np.ndarray, lesions: np.ndarray) -> None:
    """Move or drop the lines that contradict outlined lesions."""
    top, base = extent(_only(lesions, PED | SHRM))
    # BM is at the base of a tall lesion, unless the model sees it deeper still.
    tall = base - top > _TALL
    cut_off = base > len(lesions) - 3
    moved = tall & ~(rows[BM] > base - 2) & ~cut_off
    near = _widened(moved, 8)
    line = np.where(moved, base, rows[BM])
    if moved.any():
        weights = np.where(np.isnan(line) | (near & ~tall), 0.02, 1) * np.isfinite(line)
        smoothed = smooth(np.nan_to_num(line, nan=float(np.nanmean(line))), weights, 3000.0)
        rows[BM] = np.where(near & (np.isfinite(line) | _widened(moved, 3)), smoothed, rows[BM])
    rows[BM, _widened(cut_off, 8)] = np.nan

    # The RPE caps a detachment, and is the floor of subretinal fluid.
    ped_top, _ = extent(_only(lesions, PED))
    astray = (rows[OS_RPE] > ped_top + 3) | (np.isnan(rows[OS_RPE]) & (base - ped_top > _TALL))
    rows[OS_RPE, astray] = ped_top[astray] - 4
    _, floor = extent(_only(lesions, SRF))
    on_rpe = np.isfinite(floor) & ~(np.abs(ped_top - top) > 0) & ~(np.isnan(ped_top) & (top > 0))
    on_rpe &= ~(np.abs(rows[OS_RPE] - floor) < 3)
    rows[OS_RPE, on_rpe] = floor[on_rpe] + 1
    rows[OS_RPE, rows[OS_RPE] < floor - 3] = np.nan

    roof, _ = extent(_only(lesions, SRF | PED | SHRM))
    rows[: IS_OS + 1][_widened(rows[: IS_OS + 1] > roof + 2, 3)] = np.nan
    highest, lowest = extent(_only(lesions, IRF))
    rows[IS_OS:][_widened(rows[IS_OS:] < lowest - 2, 3)] = np.nan
    rows[ILM, rows[ILM] > highest + 1] = np.nan
    rows[:BM][rows[:BM] > rows[BM] + 0.5] = np.nan


def _fit_to_diagnosis(rows: np.ndarray, lesions: np.ndarray, diagnosis: str) -> np.ndarray:
    """Drop the lines that the diagnosis rules out, and return the lesions that it leaves."""
    possible = _POSSIBLE.get(diagnosis, CLEAR | FLUID)
    lesions = np.where(lesions & possible, lesions & possible, possible).astype(np.uint8)
    if not possible & PED and np.isfinite(rows[BM] - rows[OS_RPE]).any():
        # Without drusen, BM lies just under the RPE: put it back where it fell into the choroid.
        thickness = rows[BM] - rows[OS_RPE]
        sound = thickness < 1.3 * USUAL_RPE
        typical = np.median(thickness[sound]) if sound.sum() > 30 else 0.9 * USUAL_RPE
        rows[BM] = np.where(thickness < 1.3 * typical, rows[BM], rows[OS_RPE] + typical)
    # A wide, untyped pocket that rests on the RPE is under the retina, whatever the lines say.
    pockets, _ = ndimage.label(_only(lesions, FLUID))
    bm = fill_gaps(rows)[BM]
    for number, box in enumerate(ndimage.find_objects(pockets), 1):
        pocket = pockets[box] == number
        floor = extent(pocket)[1] + box[0].start
        resting = np.mean(bm[box[1]] - floor < 1.6 * USUAL_RPE) > 0.5
        if resting and possible & SRF and (lesions[box][pocket] == FLUID).all():
            wide = pocket.shape[1] > max(30, pocket.shape[0])
            lesions[box][pocket] = SRF if wide and diagnosis == "csr" else FLUID
            rim = ndimage.binary_dilation(pockets == number, iterations=4)
            lesions[rim & (lesions & FLUID > 0) & (pockets != number)] = CLEAR | FLUID
            rows[OPL_ONL:BM, max(box[1].start - 8, 0) : box[1].stop + 8] = np.nan
    return lesions


def _bridge_bm(rows: np.ndarray, lesions: np.ndarray, disc: np.ndarray) -> None:
    """Under a tall lesion BM may be hidden, and runs smoothly between the places that show it."""
    top, base = extent(lesions & (PED | SHRM) > 0)
    anchors = np.isfinite(rows[BM]) & ~_widened(base - top > 2 * _TALL, 6)
    anchors &= ~(rows[BM] - rows[OS_RPE] > 2 * USUAL_RPE)
    if anchors.mean() < 0.15:
        return
    bridge = smooth(np.where(anchors, rows[BM], rows[BM, anchors].mean()), anchors * 1.0, 2e5)
    spans, _ = ndimage.label(~anchors)
    for (span,) in ndimage.find_objects(spans):
        inner = span.start > 0 and span.stop < len(anchors) and not disc[span].any()
        if not inner or span.stop - span.start > _WIDEST_BRIDGE * len(anchors):
            continue
        # A visible BM is often straighter than the bridge, so only a wide miss counts.
        leeway = 4 + (span.stop - span.start) / 30
        wrong = ~(rows[BM, span] > bridge[span] - leeway)
        if wrong.mean() > 0.25 and np.isfinite(top[span]).mean() > 0.5:
            rows[BM, span] = np.where(rows[OS_RPE, span] > bridge[span], np.nan, bridge[span])
            y = np.arange(len(lesions))[:, None]
            under = (y > np.fmax(top, rows[OS_RPE] + USUAL_RPE)[span]) & (y < bridge[span])
            kinds = np.where(np.isnan(rows[OS_RPE, span]), PED | SHRM, PED)
            lesions[:, span] = np.where(under, kinds, lesions[:, span])
            lesions[:, span][y > bridge[span]] |= CLEAR


def _open_rpe_band(bscan: LabeledBScan) -> None:
    """Graders differ on how much of the RPE belongs to a lesion, so that is left open."""
    rows, solid = bscan.rows, (bscan.lesions & (PED | SHRM) > 0).any(0)
    band = (bscan.between(rows[OS_RPE], rows[BM]) > 0.5) & solid & (bscan.lesions & CLEAR > 0)
    bscan.lesions[band] |= PED | SHRM


def outer_bands(bscan: LabeledBScan) -> np.ndarray:
    """(3, width): the EZ's contrast, and the RPE's and choroid's brightness, against the scan's."""

    def along(row: np.ndarray, offsets: range) -> np.ndarray:
        return np.array([bscan.brightness(row + offset, 9) for offset in offsets])

    rows, dark = bscan.rows, bscan.vitreous_brightness()
    ez = along(rows[IS_OS], range(1, 4)).max(0) - along(rows[IS_OS], range(-9, -2, 2)).min(0)
    rpe = along(rows[OS_RPE], range(2, 8)).max(0) - dark
    # Against the inner retina, since signal varies across a scan.
    inner = np.mean([bscan.brightness(row - 1, 81) for row in rows[2 : OPL_ONL + 1]], 0) - dark
    deep = (along(rows[BM], range(6, 46, 3)).mean(0) - dark) / np.maximum(inner, 0.05)
    measures = np.stack([ez, rpe, deep])
    usual = [np.percentile(ez, 75), np.percentile(rpe, 75), np.percentile(deep, 40)]
    return measures / np.maximum(usual, 0.05)[:, None]


def _label_losses(bscan: LabeledBScan, views: Views, diagnosis: str) -> None:
    """A loss is labelled where every view finds it and the image bears it out."""
    if diagnosis == "normal":
        return
    ez, rpe, deep = outer_bands(bscan)
    losses, drawn = bscan.signs[: HYPERTRANSMISSION + 1], bscan.labeled[BM]
    # Once the lines have met, the band under them is the RPE or BM, and says nothing of the EZ.
    losses[EZ_LOSS, _widened(views.losses[:, EZ_LOSS].min(0), 2)] = np.nan
    bare = (deep > 1.25) & (rpe < 0.95)
    borne_out = [(ez < 0.5) | bare, bare, deep > 1.25]
    found = views.losses.all(0) & np.array(borne_out) & drawn
    if diagnosis not in _DEGENERATIVE:
        found[RPE_LOSS:] = False
    losses[_widened(found, 4)] = np.nan
    losses[found] = 1
    none = ~_widened(views.losses.max(0), 6) & drawn & (deep < 1.15)
    losses[RPE_LOSS:][none[RPE_LOSS:]] = 0


def _label_choroid(bscan: LabeledBScan, views: Views) -> None:
    """The interface counts along stretches where every view finds it, and vessels end at it."""
    if views.rows.shape[1] <= BM + 1:
        return
    depths = views.rows[:, BM + 1] - views.rows[:, BM]
    agreed = (np.ptp(depths, axis=0) < _MOST_CHOROID_SPREAD) & bscan.labeled[BM]
    if not agreed.any():
        return
    depth = np.interp(bscan.x, bscan.x[agreed], depths.mean(0)[agreed])
    above, below = (
        np.mean([bscan.brightness(bscan.rows[BM] + depth + row, 61) for row in rows], 0)
        for rows in ((-8, -5, -2), (2, 5, 8))
    )
    kept = stretches(agreed & (below - above > _LEAST_SCLERA_STEP), _SHORTEST_CHOROID)
    bscan.choroid[kept] = depth[kept]


def label_intact_bands(bscan: LabeledBScan, diagnosis: str) -> None:
    """Say where there is no loss. Where there may be some, the label is left open."""
    signs = bscan.signs
    signs[[MIRRORED, INDISTINCT]] = np.where(bscan.labeled[[ILM, BM]].all(0), 0, np.nan)
    if diagnosis in ("rao", "rvo"):
        signs[INDISTINCT] = np.nan
    if diagnosis == "normal":
        signs[: HYPERTRANSMISSION + 1, ~_widened(bscan.disc, 40)] = 0
        return
    ez, rpe, deep = outer_bands(bscan)
    drawn = bscan.labeled[[IS_OS, BM]].all(0)
    intact = ~_widened(~drawn | (ez < 0.55), 3)
    signs[EZ_LOSS, intact] = 0
    if diagnosis in _DEGENERATIVE:
        signs[RPE_LOSS, intact | ~_widened(~drawn | (rpe < 0.85) | (deep > 1.15), 3)] = 0
        signs[HYPERTRANSMISSION, bscan.labeled[BM] & ~_widened(deep > 1.15, 3)] = 0
    else:
        away = bscan.labeled[BM] & ~_widened(bscan.absent, 40)
        signs[RPE_LOSS : HYPERTRANSMISSION + 1, away] = 0


def pseudo_label(
    image: np.ndarray, views: Views, diagnosis: str, outlines: np.ndarray | None = None
) -> LabeledBScan | None:
    """Label a working image with the standard boundaries. None if no line holds.

    `outlines` are a person's, as sets of classes; the lines are then made to fit them.
    """
    rows = agreed_lines(views)[: BM + 1]
    if np.isfinite(rows).mean() < 0.1:
        return None
    lesions = _fit_to_diagnosis(rows, views.lesions, diagnosis) if outlines is None else outlines
    disc = (views.disc.mean(0) > 0.7) & ~_only(lesions, PED | SHRM).any(0)
    # On macular scans a disc is at an end. One in the middle is a scar.
    from_end = np.minimum(np.arange(len(disc)), np.arange(len(disc))[::-1]) / len(disc)
    disc &= from_end < 0.3
    if outlines is not None:
        fit_to_outlines(rows, lesions)
    elif diagnosis == "amd":
        _bridge_bm(rows, lesions, disc)
    rows[1:, disc] = np.nan
    filled = fill_gaps(rows).astype(np.float32)
    bscan = LabeledBScan(
        image,
        filled,
        lesions.copy(),
        np.isfinite(rows),
        disc,
        disc.copy(),
        np.full((len(SIGNS), len(disc)), np.nan, np.float32),
        np.full(len(disc), np.nan, np.float32),
    )
    if outlines is None:
        _open_rpe_band(bscan)
        # Where the model cannot draw the retina's outer lines, it cannot see its lesions either.
        unsure = _widened(~bscan.labeled[[IS_OS, BM]].all(0) & ~disc, 4)
        inside = bscan.between(filled[ILM], filled[BM] + 20) * unsure > 0.5
        bscan.lesions[inside & (lesions & CLEAR > 0)] = _POSSIBLE.get(diagnosis, CLEAR | FLUID)
    label_intact_bands(bscan, diagnosis)
    _label_losses(bscan, views, diagnosis)
    _label_choroid(bscan, views)
    if outlines is not None:
        bscan.signs[MIRRORED, ~_only(outlines, CLEAR).all(0)] = 0
    return bscan
