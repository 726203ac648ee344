"""Lesions must agree with the lines, and a B-scan with its neighbours."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from foveal.core.anatomy import BOUNDARIES
from foveal.core.findings import LabelMap
from foveal.core.label_sets import LESIONS
from foveal.core.scan import Scan
from foveal.core.segmentation import Segmentation
from foveal.layers.lesions import (
    IRF,
    PED,
    SHRM,
    SRF,
    Evidence,
    clear_oblique_ez_loss,
    close_lost_layers,
    decode_lesions,
)
from foveal.layers.volume import use_neighbors

ROWS = np.array([20, 28, 44, 52, 59, 98, 104, 114], np.float32) + 0.5
SHAPE = (160, 120)


def flat_lines():
    return {name: np.full(SHAPE[1], row) for name, row in zip(BOUNDARIES, ROWS, strict=True)}


def box(rows, columns):
    logits = np.full(SHAPE, -4, np.float32)
    logits[slice(*rows), slice(*columns)] = 4
    return logits


def decode(lines, fluid=None, subretinal=None, solid=None, above_rpe=None):
    never = np.full(SHAPE, -4, np.float32)
    kinds = (never if logits is None else logits for logits in (subretinal, above_rpe))
    evidence = Evidence(0, fluid, next(kinds), solid, next(kinds))
    return decode_lesions(evidence, lines, np.zeros(SHAPE[1], bool), (1.0, 1.0))


def test_a_pocket_has_one_type_and_no_holes_and_lifts_the_photoreceptors():
    lines, fluid = flat_lines(), box((80, 104), (30, 70))
    fluid[90:94, 45:50] = -4
    classes = decode(lines, fluid, subretinal=box((80, 104), (38, 70)))
    np.testing.assert_array_equal(classes, SRF * (box((80, 104), (30, 70)) > 0))
    assert (lines["IS_OS"][30:70] == 79.5).all()
    assert (lines["IS_OS"][:30] == ROWS[5]).all()


@pytest.mark.parametrize(("cyst", "pool"), [((0, 120), (50, 70)), ((50, 62), (0, 120))])
def test_a_cyst_and_a_pool_that_touch_keep_their_types_whatever_their_sizes(cyst, pool):
    above, below = box((30, 84), cyst), box((84, 104), pool)
    classes = decode(flat_lines(), np.maximum(above, below), subretinal=below)
    assert (classes[below > 0] == SRF).all()
    assert (classes[above > 0] == IRF).mean() > 0.95


def test_a_ped_is_the_lift_beyond_the_rpes_own_thickness():
    lines = flat_lines()
    for name in ("IS_OS", "OS_RPE"):
        lines[name][40:80] -= 25
    solid = box((90, 115), (40, 80))
    solid[:, 55:58] = -4
    np.testing.assert_array_equal(decode(lines, solid=solid) == PED, box((90, 115), (40, 80)) > 0)


def test_nothing_leaks_below_bm():
    lines = flat_lines()
    classes = decode(lines, box((120, 140), (0, 20)), solid=box((108, 155), (20, 60)))
    assert not classes[115:].any()
    assert (lines["BM"] == ROWS[7]).all()


def test_fluid_is_kept_where_the_surface_leaves_the_frame():
    lines = flat_lines()
    lines["ILM"][40:60] = np.nan
    assert (decode(lines, box((0, 50), (40, 60))) == IRF).sum() == 50 * 20


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_any_evidence_gives_lesions_that_agree_with_the_lines(seed):
    rng, lines = np.random.default_rng(seed), flat_lines()
    fields = ndimage.gaussian_filter(rng.normal(0, 60, (4, *SHAPE)), (0, 5, 7)).astype(np.float32)
    classes = decode(lines, fields[0] - 1, fields[1], fields[2] - 1, fields[3])
    compartments = {
        IRF: ("ILM", "IS_OS"),
        SRF: ("IS_OS", "OS_RPE"),
        SHRM: ("IS_OS", "OS_RPE"),
        PED: ("OS_RPE", "BM"),
    }
    for value, (top, bottom) in compartments.items():
        y, x = np.nonzero(classes == value)
        assert ((lines[top][x] <= y) & (y <= lines[bottom][x])).all()
    assert (np.diff(list(lines.values()), axis=0) >= 0).all()
    assert not (ndimage.binary_dilation(classes == SRF) & (classes == IRF)).any()


def test_lost_layers_close_unless_a_lesion_lies_in_them():
    lines, x = flat_lines(), np.arange(SHAPE[1])
    classes = (SRF * (box((100, 104), (0, 10)) > 0)).astype(np.uint8)
    close_lost_layers(lines, classes, x < 60, (x >= 40) & (x < 60))
    outer = np.diff([lines[name] for name in ("IS_OS", "OS_RPE", "BM")], axis=0)
    assert outer[:, [5, 20, 50, 70]].T.tolist() == [[6, 10], [0, 10], [0, 0], [6, 10]]


def test_an_ez_that_fades_on_a_steep_end_is_not_lost():
    x = np.arange(120)
    ez_loss, rpe_loss = (x < 20) | (abs(x - 60) < 5) | (x > 100), x > 110
    clear_oblique_ez_loss(ez_loss, rpe_loss, 0.5 * x)
    np.testing.assert_array_equal(ez_loss, (abs(x - 60) < 5) | (x > 100))


def raster(slice_um=100):
    """Five B-scans of one flat retina, each shifted and tilted by the eye's movement."""
    moved = np.array([0, 14, -9, 5, 20])[:, None] + np.outer(
        [0, 1, -1, 2, 0], np.linspace(-4, 4, 120)
    )
    rows = (ROWS[:, None] + moved[:, None]).astype(np.float32)
    lesions = LabelMap(LESIONS, np.zeros((5, *SHAPE), np.uint8))
    found = Segmentation(BOUNDARIES, rows, np.ones(rows.shape, bool)).with_labels(lesions)
    scan = Scan(
        lesions.values.copy(), axial_um=3.87, lateral_um=11.5, slice_um=slice_um, pattern="raster"
    )
    return found, scan


@pytest.mark.parametrize(("name", "trusted"), [("BM", True), ("RNFL_GCL", False)])
def test_a_line_that_jumps_in_one_bscan_is_mended(name, trusted):
    found, scan = raster()
    true = found.boundaries.copy()
    found[name][2, 40:60] += 12
    found.trusted[2, found.index(name), 40:60] = trusted
    use_neighbors(found, scan)
    np.testing.assert_allclose(found.boundaries, true, atol=1.5)
    assert np.count_nonzero(~found.trusted) == 20


def test_a_druse_in_one_bscan_is_kept():
    found, scan = raster()
    found.boundaries[2, 5:7, 50:58] -= 10
    found.trusted[2, 5:7, 50:58] = False
    found.values_of("lesions")[2, 96:105, 50:58] = PED
    before = found.copy()
    use_neighbors(found, scan)
    np.testing.assert_array_equal(found.boundaries, before.boundaries)
    assert found.mask("ped").sum() == 72


@pytest.mark.parametrize(
    ("slice_um", "left"), [(100, [0, 30, 30, 900, 0]), (250, [30, 30, 30, 900, 0])]
)
def test_only_a_lone_speck_in_a_dense_raster_is_dropped(slice_um, left):
    found, scan = raster(slice_um)
    lesions = found.values_of("lesions")
    lesions[0, 70:76, 5:10] = lesions[1, 84:90, 60:65] = lesions[2, 61:67, 62:67] = IRF
    lesions[3, 60:90, 88:118] = IRF
    use_neighbors(found, scan)
    assert (lesions == IRF).sum((1, 2)).tolist() == left


def test_the_choroid_is_steadied_across_bscans_and_keeps_its_slope():
    retina, scan = raster()
    true = 40 + 3 * np.arange(5, dtype=np.float32)[:, None]
    rows = np.concatenate([retina.boundaries, (retina["BM"] + true)[:, None]], 1)
    confidence = np.full(rows.shape, 0.8, np.float16)
    found = Segmentation((*BOUNDARIES, "CSI"), rows, np.zeros(rows.shape, bool), confidence)
    found["CSI"][2, :30] += 12
    confidence[2, -1, :30] = 0.2
    found["CSI"][1, 100:] = np.nan
    use_neighbors(found, scan)
    error = found.thickness("BM", "CSI") - true
    assert np.abs(error[:, :30]).max() < 2.5
    assert np.nanmax(np.abs(error[:, 30:])) < 1e-3
    assert np.isnan(error).sum() == 20


def test_radial_lines_are_not_neighbors():
    found, scan = raster()
    found["BM"][2, 40:60] += 12
    before = found.boundaries.copy()
    use_neighbors(found, replace(scan, pattern="radial"))
    np.testing.assert_array_equal(found.boundaries, before)
