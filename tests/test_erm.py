from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import foveal_command, raster_lines, rows_of, save_picture, values_of

import foveal
from foveal.core.findings import LabelMap, ScanScore
from foveal.core.label_sets import ERM
from foveal.erm.model import load_membrane_model, volume_score
from foveal.io.labels import read_examples
from foveal.measure.bscans import measure_bscans
from foveal.scoring.evaluate import Models, evaluate
from foveal.scoring.membrane import MembraneScore, summarize_membranes
from foveal.synthetic.eye import Eye, simulate_scan


@pytest.fixture(scope="module")
def membrane():
    return simulate_scan(Eye(membrane_radius_mm=2.2, seed=7))[0]


@pytest.mark.parametrize("model", ["default", "features"])
def test_a_simulated_membrane_is_found_where_it_is(membrane, model):
    line = replace(membrane, pixels=membrane.pixels[14:15], pattern="line")
    result = foveal.analyze(line, erm_model=model)
    x = (np.arange(512) - 255.5) * 6 / 512
    found = np.isin(result.erm[0], [1, 2])
    assert (result.summary()["erm"], result.erm.dtype) == ("yes", np.uint8)
    assert found[np.abs(x) < 1.8].mean() > 0.7
    assert found[np.abs(x) > 2.5].mean() < 0.3
    assert (result.erm[0, np.abs(x - 0.9) < 0.25] == 2).mean() > 0.7


@pytest.mark.parametrize("model", ["default", "features"])
def test_a_healthy_simulated_line_has_no_membrane(line, model):
    assert foveal.analyze(line[0], erm_model=model).summary()["erm"] == "no"


def test_volumes(membrane, volume):
    ill, well = foveal.analyze(membrane), foveal.analyze(volume[0])
    assert (ill.summary()["erm"], well.summary()["erm"]) == ("yes", "no")
    assert values_of(ill, "area", "erm")["all"] == pytest.approx(np.pi * 2.2**2, rel=0.3)
    assert values_of(well, "area", "erm")["all"] == 0


def test_many_bscans_do_not_raise_a_volumes_score():
    few, many = (
        np.mean([volume_score(s) for s in np.random.default_rng(0).normal(size=(200, n))])
        for n in (25, 1000)
    )
    assert many == pytest.approx(few, abs=0.12)


def test_no_retina_gives_no_verdict():
    result = foveal.analyze(foveal.Scan(np.zeros((1, 200, 400), np.uint8)))
    assert (result.erm_probability, result.summary()["erm"]) == (None, None)
    assert (result.erm == 3).all()


def test_extent_by_geometry(volume):
    scan, truth = volume
    classes = np.zeros((25, 512), np.uint8)
    classes[:4, :256], classes[:2, 256:] = 1, 2
    found = truth.with_labels(LabelMap(ERM, classes))
    result = measure_bscans(
        replace(scan, lines_mm=raster_lines(25), slice_order=None), found, "scan"
    )
    assert values_of(result, "area", "erm_attached")["all"] == pytest.approx(3)
    assert values_of(result, "area", "erm_floating")["all"] == pytest.approx(1.5)
    assert values_of(result, "area", "erm")["outer_inferior"] > 1
    assert values_of(result, "area", "erm")["outer_superior"] == 0
    unspaced = measure_bscans(foveal.Scan(scan.pixels, pattern="raster"), found, "scan")
    assert values_of(unspaced, "length", "erm") == {"all": 6 * 256}


def test_the_command_writes_membranes_unless_told_not_to(membrane, tmp_path):
    picture = save_picture(tmp_path / "a.png", membrane.pixels[12])
    for model, verdict in (("default", "yes"), ("none", "")):
        assert foveal_command("analyze", picture, "--erm-model", model, "-o", tmp_path / model) == 0
        assert rows_of(tmp_path / model / "scans.csv")[0]["erm"] == verdict
        assert ("erm" in np.load(tmp_path / model / "a" / "segmentation.npz")) == bool(verdict)


def test_scores_of_a_worked_case(tmp_path):
    labels = ["erm", "ERM", "normal", "normal", "amd"]
    (tmp_path / "m.csv").write_text(
        "image,subject,label\n" + "\n".join(f"x,{n},{name}" for n, name in enumerate(labels))
    )
    truth, found = np.array([0, 1, 2, 2, -1]), np.array([[0, 1, 1, 0, 2]])
    scores = [
        MembraneScore(example, LabelMap(ERM, found, ScanScore(p, 0.5, np.array([p]))), truth)
        for example, p in zip(
            read_examples([tmp_path / "m.csv"]), [0.9, 0.4, 0.4, 0.1, 0.95], strict=True
        )
    ]
    assert {metric[:2]: metric.value for metric in summarize_membranes(scores)} == pytest.approx(
        {
            ("auroc", "erm_against_normal"): 3.5 / 4,
            ("auroc", "erm_against_all"): 3.5 / 6,
            ("sensitivity", "erm_scans"): 0.5,
            ("specificity", "normal_scans"): 1,
            ("specificity", "other_scans"): 0,
            ("accuracy", "erm_ascans"): 0.5,
            ("dice", "erm"): 4 / 5,
            ("dice", "erm_attached"): 2 / 3,
            ("dice", "erm_floating"): 0,
        }
    )


@cache
def metrics_on(manifest, model, findings):
    examples = [e for e in read_examples([manifest], "val") if e.finding in findings]
    return {one[:2]: one.value for one in evaluate(examples, Models(erm=model)).metrics()}


def missed(*values, reason):
    mark = pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason)
    return pytest.param(*values, marks=mark)


@pytest.mark.parametrize(
    ("model", "against", "least"),
    [
        ("default", "normal", 0.995),
        ("features", "normal", 0.95),
        missed("default", "all", 0.98, reason="a quarter of other diagnoses are called positive"),
    ],
)
def test_real_scans(data, model, against, least):
    metrics = metrics_on(data / "octdl" / "manifest.csv", model, ("erm", "normal", "other"))
    assert metrics["auroc", f"erm_against_{against}"] >= least


@pytest.mark.parametrize("model", ["default", "features"])
def test_healthy_cirrus_scans_have_no_membrane(data, model):
    metrics = metrics_on(data / "octid" / "manifest.csv", model, ("normal",))
    assert metrics["specificity", "normal_scans"] >= 0.95


def test_a_snake_stranded_in_the_vitreous_finds_no_membrane():
    image = np.zeros((300, 100), np.float32)
    image[40:43], image[200:] = 1, 0.7
    found = load_membrane_model("features").classify(image, np.full(100, 200.0), 1)
    np.testing.assert_allclose(found[:, 3], 1, atol=1e-5)


def test_a_healthy_eye_from_another_device(data):
    found = (
        foveal.analyze(foveal.read(data / "heidelberg_xml" / "healthy_od"))
        .findings.labels["erm"]
        .score
    )
    assert found.verdict == "no"
    assert (found.bscan_probability >= found.threshold).mean() <= 0.05
