"""The recipes of the bundled models, on a few simulated scans and for a few steps."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import save_picture, write_manifest

from foveal.core.anatomy import BM, BOUNDARIES
from foveal.layers.model import LayerModel, load_model
from foveal.models.file import ModelFile
from foveal.synthetic.eye import Eye, simulate_scan
from foveal.synthetic.labeled_bscan import SRF

pytest.importorskip("torch", reason="training needs the [train] extra")

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.fixture
def layers(monkeypatch):
    monkeypatch.syspath_prepend(RECIPES / "layers")


@pytest.fixture
def sets(tmp_path):
    """A healthy eye with lines, and a wet one that has only a diagnosis; and that one's truth."""
    for name in ("miami", "octdl"):
        (tmp_path / name).mkdir()
    scan, truth = simulate_scan(Eye(), "line")
    lines = {name: truth[name][0] for name in BOUNDARIES}
    write_manifest(tmp_path / "miami", [("a", "train", scan.pixels[0], lines, None)])
    scan, truth = simulate_scan(Eye(detachment_um=200, seed=3), "line")
    save_picture(tmp_path / "octdl" / "wet.png", scan.pixels[0])
    rows = "image,subject,split,label\nwet.png,b,train,amd\nwet.png,c,val,amd\n"
    (tmp_path / "octdl" / "manifest.csv").write_text(rows)
    return tmp_path, truth


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*/*.py")), ids=lambda path: path.stem)
def test_a_recipe_finds_all_that_it_imports(layers, path):
    assert runpy.run_path(str(path))["__doc__"]


def test_self_labeling_gives_the_true_lines_and_fluid_of_training_scans_only(layers, sets):
    from sources import read_sources

    folder, truth = sets
    (source,) = read_sources(folder, ["octdl"], load_model())
    bscan, wet = source.bscan, truth.mask("subretinal_fluid")[0]
    assert (source.subject, bscan.image.shape) == ("b", wet.shape)
    assert bscan.labeled.mean() > 0.8
    assert np.abs(bscan.rows - truth.boundaries[0, : BM + 1])[bscan.labeled].mean() < 1.5
    assert 2 * (bscan.surely(SRF) & wet).sum() / (bscan.surely(SRF).sum() + wet.sum()) > 0.8


def test_the_layer_recipe_writes_a_model_whose_two_networks_agree(layers, sets, monkeypatch):
    import default

    folder, truth = sets
    monkeypatch.setattr(default, "DATA", folder)
    monkeypatch.setattr(default, "SETS", ("miami", "octdl"))
    monkeypatch.setattr(default, "LESIONS", [(2, 1e-5, (0.5, 0.5))])
    default.main(folder / "work", "default")
    quick = load_model(folder / "work" / "default.foveal")
    assert "non-commercial" in quick.card.terms
    exact = LayerModel(ModelFile("floats", quick.card, quick.file.graph, ""))
    pixels = simulate_scan(Eye(detachment_um=200, seed=3), "line")[0].pixels
    ours, theirs = (m.segment(pixels, 3.87).boundaries[:, truth.retina] for m in (quick, exact))
    assert 0 < np.abs(ours - theirs).mean() < 0.2
    assert np.abs(ours - truth.boundaries[:, truth.retina]).mean() < 1.5
