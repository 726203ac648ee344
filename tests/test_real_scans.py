"""The bundled model against graders' labels and the device's own values."""

import io
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache

import numpy as np
import pytest
from helpers import foveal_command, rows_of, values_of

import foveal
from foveal.io.labels import read_examples
from foveal.scoring.evaluate import Models, evaluate

LIMITS = {
    "duke_dme": {("absolute_error", "all"): (0, 1.1), ("dice", "fluid"): (0.69, 1)},
    "miami": {("absolute_error", "all"): (0, 0.76)},
    "cirrus_edema": {("dice", "fluid"): (0.83, 1)},
    "kermany_lesions": {
        ("dice", "intraretinal_fluid"): (0.77, 1),
        ("dice", "subretinal_fluid"): (0.7, 1),
        ("dice", "ped_and_shrm"): (0.78, 1),
        ("lost_under_lesions", "BM"): (0, 0.06),
        ("false_in_dry_scans", "fluid"): (0, 0.08),
    },
    "mgu_choroid": {("absolute_error", "CSI"): (0, 8), ("answered", "CSI"): (0.85, 1)},
    "mgu_topcon": {
        ("absolute_error", "all"): (0, 2.6),
        ("answered", "all"): (0.9, 1),
        ("trusted", "all"): (0.8, 1),
        ("gross_among_trusted", "all"): (0, 0.012),
    },
}


@pytest.mark.parametrize("model", ["cnn-gs", "fcn-gs", "lf-unet", "rnn-gs"])
@pytest.mark.parametrize(("name", "most"), [("duke_dme", 1.6), ("miami", 0.9)])
def test_the_papers_models(data, model, name, most):
    examples = read_examples([data / name / "manifest.csv"], "val")
    few = examples[::17] if model == "rnn-gs" else examples[1::7]
    metrics = {f[:3]: f.value for f in evaluate(few, Models(model, "none")).metrics()}
    assert metrics["absolute_error", "all", "px"] < most
    assert metrics["answered", "all", "fraction"] > 0.99


@cache
def metrics_of(data, name):
    evaluation = evaluate(read_examples([data / name / "manifest.csv"], "val"), Models())
    return {(f.metric, f.structure): f.value for f in evaluation.metrics() if f.unit != "um"}


@pytest.mark.parametrize("name", LIMITS)
def test_labeled_sets(data, name):
    metrics = metrics_of(data, name)
    for key, (low, high) in LIMITS[name].items():
        assert low <= metrics[key] <= high, key


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="see docs/accuracy.md")
@pytest.mark.parametrize(
    ("name", "key", "low", "high"),
    [
        ("miami", ("absolute_error", "all"), 0, 0.75),
        ("kermany_lesions", ("dice", "intraretinal_fluid"), 0.81, 1),
        ("kermany_lesions", ("dice", "subretinal_fluid"), 0.78, 1),
        ("duke_dme", ("dice", "fluid"), 0.7, 1),
        ("cirrus_edema", ("dice", "fluid"), 0.87, 1),
        ("mgu_topcon", ("gross_among_trusted", "all"), 0, 0.005),
    ],
)
def test_aims_not_yet_met(data, name, key, low, high):
    assert low <= metrics_of(data, name)[key] <= high


def test_normal_scans_from_another_device(data):
    examples = read_examples([data / "octdl" / "manifest.csv"], "val")
    results = [
        foveal.analyze(foveal.read(e.row.file("image")))
        for e in examples
        if e.row.text("label") == "normal"
    ]
    assert np.mean([result.fluid.sum() > 50 for result in results]) <= 0.03
    assert np.mean([result.status == "ok" for result in results]) >= 0.85


def optovue(data, name):
    return foveal.analyze(foveal.read(data / "octdl" / "images" / f"{name}.jpg"))


@pytest.mark.parametrize("name", ["amd_3674548_1", "amd_8843677_1"])
def test_fluid_under_the_retina_is_subretinal(data, name):
    found = optovue(data, name).segmentation
    assert found.mask("subretinal_fluid").sum() > max(found.mask("intraretinal_fluid").sum(), 2000)


def test_no_ellipsoid_zone_is_drawn_across_atrophy(data):
    found = optovue(data, "amd_4342416_1").segmentation
    atrophy = slice(545, 620)
    assert found.mask("ez_loss")[0, atrophy].mean() > 0.8
    assert np.median(found.thickness("IS_OS", "OS_RPE")[0, atrophy]) == 0


def test_a_foveal_scar_is_not_the_disc(data):
    found = optovue(data, "amd_3239293_1").segmentation
    assert not found.disc.any()
    assert found.mask("shrm").any() or found.mask("ped").any()


@pytest.mark.parametrize("name", ["rao_6281337_1", "rao_2158319_1"])
def test_artery_occlusion_is_flagged_and_gets_no_fluid(data, name):
    result = optovue(data, name)
    assert "the inner layers cannot be told apart" in result.reasons
    assert result.fluid.sum() < 50


@pytest.fixture(scope="module")
def heidelberg(data, tmp_path_factory):
    """The results folder of every Heidelberg file, and all that was printed on the way."""
    folder = tmp_path_factory.mktemp("heidelberg")
    inputs = (data / "heidelberg_xml", data / "heidelberg_vol")
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        assert foveal_command("analyze", *inputs, "-o", folder, "--grid-center", "scan") == 0
        assert foveal_command("info", *inputs) == 0
    assert len(rows_of(folder / "scans.csv")) == 4
    return folder, printed.getvalue()


SECTORS = {"C0": "center"} | {
    side[0].upper() + number: f"{ring}_{side}"
    for number, ring in (("1", "inner"), ("2", "outer"))
    for side in ("superior", "nasal", "inferior", "temporal")
}


@pytest.mark.parametrize("sector", SECTORS)
@pytest.mark.parametrize(("volume", "tolerance"), [("healthy_od", 12), ("amd_os", 16)])
def test_volumes_agree_with_the_device(data, heidelberg, volume, tolerance, sector, request):
    if (volume, sector) == ("amd_os", "C0"):
        reason = "a known miss: over tall drusen it reads 17 um thicker"
        request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason))
    (ours,) = (
        float(row["value"])
        for row in rows_of(heidelberg[0] / "measurements.csv")
        if row["scan"].startswith(volume)
        and (row["measure"], row["structure"], row["region"])
        == ("thickness", "retina", SECTORS[sector])
    )
    devices = rows_of(data / "heidelberg_xml" / "device_etdrs_um.csv")
    (device,) = (float(row[sector]) for row in devices if row["volume"] == volume)
    assert ours == pytest.approx(device, abs=tolerance)


def test_no_identifier_leaks(heidelberg):
    folder, printed = heidelberg
    assert "healthy_od" in printed
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for path in folder.rglob("*.npz"):
        with zipfile.ZipFile(path) as arrays:
            written += map(arrays.read, arrays.namelist())
    for content in [*written, printed.encode()]:
        assert not any(mark in content for mark in (b"CANARY", b"1911-11-23", b"19111123"))


def test_rnfl_agrees_with_the_devices_lines(data):
    scan = foveal.read(data / "heidelberg_vol" / "disc_circle.vol")
    ours, device = (
        values_of(foveal.analyze(scan, model=m), structure="RNFL") for m in ("default", "device")
    )
    assert ours["global"] == pytest.approx(device["global"], abs=6)
    for quadrant in ("temporal", "superior", "nasal", "inferior"):
        assert ours[quadrant] == pytest.approx(device[quadrant], abs=12)


def test_angiogram_masks(data):
    examples = read_examples([data / "rossa_octa" / "manifest.csv"], "val")
    assert evaluate(examples, Models()).metrics()[0].value >= 0.9


def test_the_zone_in_angiograms_that_training_did_not_see(data):
    """Every real outline was trained on, so a zone of known shape is cut into other images."""
    y, x = np.indices((320, 320))
    rng, scores = np.random.default_rng(0), []
    for example in read_examples([data / "rossa_octa" / "manifest.csv"], "val")[::5]:
        pixels = example.load().pixels
        own = foveal.analyze_angiogram(foveal.Scan(pixels[None])).mask("faz")
        row, column = np.argwhere(own).mean(0)
        reach = np.hypot(y - row, x - column)[own].max() * rng.uniform(1.05, 1.3, 2)
        zone = np.hypot((y - row) / reach[0], (x - column) / reach[1]) < 1
        cut = np.where(zone, rng.choice(pixels[own], pixels.shape), pixels)
        found = foveal.analyze_angiogram(foveal.Scan(cut[None])).mask("faz")
        scores.append(2 * (found & zone).sum() / (found.sum() + zone.sum()))
    assert np.mean(scores) >= 0.88


def test_the_wrong_kind_of_image_is_never_ok(data):
    def pictures(name, step):
        return [e.load().pixels for e in read_examples([data / name / "manifest.csv"])[::step]]

    angiograms = pictures("rossa_octa", 7) + pictures("faz_octa", 3)
    bscans = pictures("duke_dme", 20) + pictures("mgu_topcon", 5) + pictures("cirrus_edema", 9)
    screen = np.hstack([np.resize(angiograms[-1], (496, 512)), bscans[0]])
    for pixels in (*angiograms, screen):
        assert foveal.analyze(foveal.Scan(pixels[None])).status == "review"
    for pixels in bscans:
        assert foveal.analyze_angiogram(foveal.Scan(pixels[None])).status == "review"
