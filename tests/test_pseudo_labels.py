"""A model's labels are held to people's outlines, to the diagnosis and to the image."""

import numpy as np
import pytest
from helpers import foveal_command
from PIL import Image

from foveal.core.anatomy import BM, IS_OS, OS_RPE
from foveal.io.labels import read_examples
from foveal.layers.prepare import normalize
from foveal.scoring.score import score
from foveal.synthetic.eye import Eye, simulate_scan
from foveal.synthetic.labeled_bscan import CLEAR, EZ_LOSS, IRF, RPE_LOSS

pytest.importorskip("torch", reason="training needs the [train] extra")

from foveal.training.layers.data import TrainingConfig
from foveal.training.layers.default.pseudo_labels import pseudo_label
from foveal.training.layers.default.views import Views
from foveal.training.layers.train import prepare_training


def views_of(rows, lesions, lost=False):
    rows = np.stack([rows[:8]] * 2)
    width = rows.shape[2]
    return Views(
        rows, np.isfinite(rows), lesions, np.zeros((2, width)), np.full((2, 3, width), lost)
    )


@pytest.fixture
def outlined(tmp_path):
    """A manifest with one wet B-scan, whose lesions are outlined and whose lines are not."""
    scan, truth = simulate_scan(Eye(detachment_um=150, drusen_um=150, seed=2), "line")
    Image.fromarray(scan.pixels[0]).save(tmp_path / "image.png")
    Image.fromarray(truth.values_of("lesions")[0]).save(tmp_path / "lesions.png")
    path = tmp_path / "manifest.csv"
    path.write_text("image,subject,split,lesions,axial_um\nimage.png,a,train,lesions.png,3.87\n")
    return path, scan, truth


def test_lines_are_made_to_fit_outlines(outlined):
    _, scan, truth = outlined
    classes, rows = truth.values_of("lesions")[0], truth.boundaries[0].copy()
    tall, wet = (classes == 3).sum(0) > 8, (classes == 2).sum(0) > 8
    rows[BM] -= (classes == 3).sum(0)  # it rides up with the RPE
    rows[IS_OS, wet] = rows[OS_RPE, wet] - 2  # it follows the pocket's floor
    outlines = np.uint8(1) << classes
    bscan = pseudo_label(normalize(scan.pixels[0]), views_of(rows, outlines), "", outlines)
    assert tall.sum() > 20 < wet.sum()
    assert np.abs(bscan.rows[BM] - truth["BM"][0])[tall].max() < 3
    assert bscan.labeled[BM, tall].all()
    assert not bscan.labeled[IS_OS, wet].any()


def test_a_models_word_alone_makes_no_lesion_or_loss(line):
    scan, truth = line
    image, lesions = normalize(scan.pixels[0]), np.full(scan.shape[1:], CLEAR, np.uint8)
    lesions[260:270, 100:120] = IRF
    views = views_of(truth.boundaries[0], lesions, lost=True)
    assert not pseudo_label(image, views, "normal").fluid.any()
    diseased = pseudo_label(image, views, "amd")
    assert diseased.fluid.sum() == 200
    assert (diseased.signs[[EZ_LOSS, RPE_LOSS]] == 1).mean() < 0.03


def test_a_choroid_is_labeled_only_where_views_agree_and_the_sclera_shows(line):
    scan, truth = line
    image, rows = normalize(scan.pixels[0]), np.stack([truth.boundaries[0]] * 2)
    y = np.arange(len(image))[:, None]
    image[y > truth["BM"][0] + 5] = 0.3
    image[(y > truth["CSI"][0]) & (np.arange(512) < 300)] = 0.4
    rows[1, -1, :100] += 15
    views = views_of(rows[0], np.full(image.shape, CLEAR, np.uint8))
    bscan = pseudo_label(image, views._replace(rows=rows, trusted=np.isfinite(rows)), "normal")
    np.testing.assert_allclose(bscan.choroid[100:300], 213 / 3.87, atol=0.5)
    assert np.isnan(bscan.choroid[np.r_[:100, 340:512]]).all()


def test_outlines_without_lines_adapt_a_model_or_are_refused(outlined, tmp_path, capsys):
    path, _, truth = outlined
    settings = TrainingConfig(start_from="default")
    (source,) = prepare_training(read_examples([path]), settings, tmp_path / "c", []).sources
    np.testing.assert_array_equal(source.lesion_classes, truth.values_of("lesions")[0])
    assert np.median(np.abs(source.rows - truth.boundaries[0, :8])) < 1
    assert foveal_command("train", "layers", path, "-o", tmp_path / "m.foveal") == 2
    assert "--from default" in capsys.readouterr().err


def test_lesions_are_scored_by_type_and_against_bm(outlined):
    path, _, truth = outlined
    (example,) = read_examples([path])
    found, classes = truth.copy(), truth.values_of("lesions")[0]
    found.values_of("lesions")[0, classes == 3] = 4
    found["BM"][0, :256] = np.nan
    scored = score(example, example.load(), found)
    dice = {name: shared / sizes for name, (shared, sizes) in scored.overlaps.items() if sizes}
    assert dice == {"subretinal_fluid": 1, "fluid": 1, "ped": 0, "shrm": 0, "ped_and_shrm": 1}
    tall = (classes == 3).sum(0) > 8
    assert scored.faults == {("lost_under_lesions", "BM"): (tall[:256].sum(), tall.sum())}
