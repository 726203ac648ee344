"""The bundled model on simulated scans, and what it says when it should be unsure."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import values_of
from PIL import Image
from scipy.ndimage import gaussian_filter

import foveal
from foveal.measure.bscans import measure_bscans
from foveal.synthetic.eye import Eye, simulate_scan


def error_px(found, truth):
    return np.nanmean(np.abs(found.boundaries[:, truth.retina] - truth.boundaries[:, truth.retina]))


def reasons(scan, pixels):
    return "; ".join(foveal.analyze(replace(scan, pixels=pixels.astype(np.uint8))).reasons)


def test_a_healthy_volume(volume):
    scan, truth = volume
    result = foveal.analyze(scan)
    assert (result.status, result.boundaries.dtype, result.fluid.shape) == (
        "ok",
        np.float32,
        scan.pixels.shape,
    )
    assert error_px(result, truth) < 1
    assert not (np.diff(result.boundaries, axis=1) < 0).any()
    assert np.hypot(*(result.grid.center_mm - (0.2, -0.15))) < 0.1
    assert values_of(result) == pytest.approx(values_of(measure_bscans(scan, truth)), abs=8)
    assert list(result.measurements) == [
        "measure",
        "structure",
        "region",
        "value",
        "unit",
        "coverage",
        "trusted_share",
        "value_flag",
    ]


def test_threads_and_neighbors_do_not_change_a_result(volume):
    scan = replace(volume[0], pixels=volume[0].pixels[11:14], lines_mm=None)
    alone = foveal.segment(scan.pixels[1], axial_um=scan.axial_um, lateral_um=scan.lateral_um)
    np.testing.assert_array_equal(
        foveal.analyze(scan, threads=1).boundaries[1], alone.boundaries[0]
    )


@pytest.mark.parametrize(("um_per_row", "width"), [(2, 1023), (3, 300), (5.5, 777), (8, 512)])
def test_any_scale_without_spacing(line, um_per_row, width):
    scan, truth = line
    height = round(496 * 3.87 / um_per_row)
    found = foveal.segment(np.asarray(Image.fromarray(scan.pixels[0]).resize((width, height))))
    rows = (np.nanmean(found.boundaries[:, :8], 2) + 0.5) * 496 / height - 0.5
    assert found.trusted.mean() > 0.9
    np.testing.assert_allclose(rows, truth.boundaries[:, :8].mean(2), atol=1.5)


@pytest.mark.parametrize(
    ("eye", "measure_name", "structure"),
    [
        (Eye(edema_um=250), "area", "intraretinal_fluid"),
        (Eye(detachment_um=150), "area", "subretinal_fluid"),
        (Eye(drusen_um=110, seed=2), "cross_section", "rpe_elevation"),
        (Eye(detachment_um=220, shrm_um=130), "area", "shrm"),
    ],
)
def test_lesions_are_measured(eye, measure_name, structure):
    scan, truth = simulate_scan(eye, "line")
    found, true = (
        values_of(r, measure_name, structure)["all"]
        for r in (foveal.analyze(scan), measure_bscans(scan, truth))
    )
    assert true > 0.02
    assert found == pytest.approx(true, rel=0.25)


def test_only_the_surface_crosses_the_disc():
    scan, truth = simulate_scan(Eye(), "line", site="disc")
    found, disc = foveal.analyze(scan).segmentation, truth.disc[0]
    assert np.isnan(found.boundaries[0, 1:][:, disc]).mean() > 0.9
    assert np.abs(found["ILM"] - truth["ILM"])[0, disc].mean() < 2
    assert (found.disc == truth.disc).mean() > 0.93


def test_lost_layers_are_found_and_have_no_thickness():
    scan, truth = simulate_scan(Eye(atrophy_radius_mm=0.6, atrophy_mm=(0.9, 0)), "line")
    found = foveal.analyze(scan).segmentation
    for name in ("ez_loss", "rpe_loss", "hypertransmission"):
        ours, true = found.mask(name), truth.mask(name)
        assert 2 * (ours & true).sum() / (ours.sum() + true.sum()) > 0.85, name
    assert not found.thickness("IS_OS", "OS_RPE")[found.mask("ez_loss")].any()
    assert not found.thickness("OS_RPE", "BM")[found.mask("rpe_loss")].any()


def test_a_vessels_shadow_is_not_loss(line):
    scan, truth = line
    pixels, shadow = scan.pixels.copy(), np.s_[0, int(truth["IPL_INL"][0, 400]) :, 394:406]
    pixels[shadow] = 15 + pixels[shadow] // 6
    found = foveal.analyze(replace(scan, pixels=pixels)).segmentation
    assert not any(found.mask(name).any() for name in ("ez_loss", "rpe_loss", "lesions"))


@pytest.mark.parametrize("choroid_um", [120, 300])
def test_the_choroid_is_measured_only_where_its_end_is_seen(choroid_um):
    scan, truth = simulate_scan(Eye(choroid_um=choroid_um), "line")
    assert np.abs(foveal.analyze(scan).segmentation["CSI"] - truth["CSI"]).mean() < 4
    cut = replace(scan, pixels=scan.pixels[:, : int(truth["CSI"].min()) - 8])
    assert np.isnan(foveal.analyze(cut).segmentation["CSI"]).mean() > 0.9


def test_a_mirrored_retina_is_flagged_and_gets_no_lesions(line):
    scan, x = line[0], np.arange(512)
    rows = np.arange(-300, 300)[:, None] + np.rint(330 - 0.75 * x).astype(int)
    steep = scan.pixels[0, np.clip(rows, 0, 495), x]
    result = foveal.analyze(replace(scan, pixels=np.maximum(steep[300:], steep[299::-1])[None]))
    assert "mirrored" in "".join(result.reasons)
    assert np.isnan(result.boundaries[..., :30]).all()
    assert not result.segmentation.mask("lesions").any()


def test_padding_has_no_boundaries(line):
    found = foveal.segment(np.pad(line[0].pixels[0], ((0, 0), (100, 0))))
    assert np.isnan(found.boundaries[..., :95]).all()
    assert np.isfinite(found.boundaries[:, found.retina, 110:]).all()


def test_what_is_no_bscan_is_never_ok(line):
    scan, rng = line[0], np.random.default_rng(0)
    clouds = gaussian_filter(rng.normal(size=scan.pixels.shape), 12)
    pictures = [
        np.zeros_like(scan.pixels),
        np.full_like(scan.pixels, 255),
        rng.integers(0, 256, scan.pixels.shape),
        np.clip(128 + clouds * 50 / clouds.std(), 0, 255),
        scan.pixels[:, ::-1],
        scan.pixels.transpose(0, 2, 1),
    ]
    assert all(reasons(scan, picture) for picture in pictures)


def test_each_reason_for_review(line):
    scan, rng = line[0], np.random.default_rng(0)
    panel = np.clip(120 + gaussian_filter(rng.normal(0, 700, scan.pixels.shape), 8), 0, 255)
    assert reasons(scan, scan.pixels) == ""
    assert "cut off" in reasons(scan, scan.pixels[:, 215:])
    assert "low signal" in reasons(
        scan, np.clip(scan.pixels * 0.3 + rng.normal(60, 28, scan.pixels.shape), 0, 255)
    )
    assert "another panel" in reasons(scan, np.concatenate([panel, scan.pixels], 2))
    assert "implausible thickness" in reasons(scan.override(axial_um=7), scan.pixels)


def test_a_bscan_unlike_its_neighbors_is_named(volume):
    scan, pixels = volume[0], volume[0].pixels.copy()
    pixels[3] = simulate_scan(Eye(edema_um=250), "line")[0].pixels[0]
    assert "disagreement with neighbours in B-scan 4" in reasons(scan, pixels)


@pytest.mark.parametrize("slope", [-0.8, 0.55])
def test_a_steep_bscan_gives_what_a_level_one_does(slope):
    scan, truth = simulate_scan(Eye(detachment_um=150, seed=4), "line", height=800)
    drop = np.rint(slope * (np.arange(512) - 255.5)).astype(int)
    source = np.clip(np.arange(800)[:, None] - drop, 0, 799)
    level, steep = (
        foveal.segment(pixels, axial_um=3.87, lateral_um=scan.lateral_um)
        for pixels in (scan.pixels[0], np.take_along_axis(scan.pixels[0], source, 0))
    )
    moved = (steep.boundaries - drop - level.boundaries)[0, truth.retina]
    assert np.abs(moved).mean() < 0.6
    assert abs(np.mean(steep.thickness("ILM", "BM") - level.thickness("ILM", "BM"))) < 0.25
    wet = np.take_along_axis(level.mask("subretinal_fluid")[0], source, 0)
    found = steep.mask("subretinal_fluid")[0]
    assert 2 * (wet & found).sum() / (wet.sum() + found.sum()) > 0.93
