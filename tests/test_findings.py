"""A model's card alone adds a finding: nothing in Foveal knows the names used here."""

import json
import zipfile

import nibabel
import numpy as np
import pytest
from grading import act, grade
from helpers import foveal_command, rows_of
from msgspec import structs
from playwright.sync_api import expect

import foveal
from foveal.core.findings import LabelSet
from foveal.models.file import int8_member, open_model, save_model
from foveal.synthetic.eye import Eye, simulate_scan

SHADOW = LabelSet.single("made_up_shadow", "A made-up shadow", "ascans", "#12ff34")
DARK, DEEPER_ROWS = slice(96, 128), 90
SPACING = ("--axial-um", 3.87, "--lateral-um", 11.72, "--slice-um", 500)


def with_more_outputs(graph, bm):
    """A copy of `BM` further down, and a finding of dark A-scans."""
    onnx = pytest.importorskip("onnx", reason="building a graph needs the [train] extra")
    network = onnx.load_from_string(graph)
    added = onnx.parser.parse_graph(
        f"""added (float image, float own) => (float boundaries, float {SHADOW.name}) {{
            x_bm = Constant <value_ints = [{bm}]> ()
            x_line = Gather <axis = 1> (own, x_bm)
            x_shift = Constant <value_ints = [0, 0, 0, {DEEPER_ROWS}, 0, 0, 0, -{DEEPER_ROWS}]> ()
            x_never = Constant <value_float = -30.0> ()
            x_deeper = Pad (x_line, x_shift, x_never)
            boundaries = Concat <axis = 1> (own, x_deeper)
            x_rows = Constant <value_ints = [3]> ()
            x_pairs = AveragePool <kernel_shape = [2, 1], strides = [2, 1]> (image)
            x_ascans = ReduceMean <keepdims = 0> (x_pairs, x_rows)
            x_all = ReduceMean <keepdims = 0> (image)
            x_share = Constant <value_float = 0.7> ()
            x_dark = Mul (x_all, x_share)
            {SHADOW.name} = Sub (x_dark, x_ascans)
        }}"""
    )
    for node in network.graph.node:
        node.output[:] = ["own" if name == "boundaries" else name for name in node.output]
    network.graph.node.extend(added.node)
    del network.graph.value_info[:]
    for output in (*network.graph.output, added.output[1]):
        output.type.tensor_type.ClearField("shape")
    network.graph.output.append(added.output[1])
    return network.SerializeToString()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The default model, with those outputs in both of its networks."""
    default = open_model("default")
    graph, quick = (
        with_more_outputs(own, default.card.boundaries.index("BM"))
        for own in (default.graph, default.extras[int8_member(default.graph)])
    )
    card = structs.replace(
        default.card,
        boundaries=(*default.card.boundaries, "DEEP"),
        outputs=(*default.card.outputs, SHADOW),
    )
    path = tmp_path_factory.mktemp("model") / "more.foveal"
    save_model(path, card, graph, default.extras | {int8_member(graph): quick})
    return path


def retina_rows(out):
    return [row for row in rows_of(out / "measurements.csv") if row["structure"] == "retina"]


@pytest.fixture
def out(model, tmp_path):
    """Accepted with the default model, and then redone with the one that finds more."""
    pixels = simulate_scan(Eye(), bscans=3)[0].pixels[:, :, :384].copy()
    pixels[:, :, DARK] = pixels[:, :, DARK] * 0.55
    pixels[:, -40:] = np.random.default_rng(0).integers(90, size=(3, 40, 384))  # keeps deep rows
    np.save(tmp_path / "eye.npy", pixels)
    call = ("analyze", tmp_path / "eye.npy", *SPACING, "-o", out := tmp_path / "out")
    assert foveal_command(*call) == 0
    grade(out, "eye")
    before = retina_rows(out)
    assert foveal_command(*call, "--model", model, "--redo-graded") == 0
    assert retina_rows(out) == before
    return out


def shadow_mm2(out):
    table = foveal.open_results(out).measurements
    return table.query(f"structure == '{SHADOW.name}' and region == 'all'").value.item()


def test_they_are_stored_and_measured_and_the_grade_stands(out):
    (row,) = rows_of(out / "scans.csv")
    assert (row["model"], row["grade"]) == ("more", "accepted")
    stored = np.load(out / "eye" / "segmentation.npz")
    expected = np.zeros((3, 384), bool)
    expected[:, DARK] = True
    assert (stored[SHADOW.name] != expected).sum() < 20
    assert shadow_mm2(out) == pytest.approx(stored[SHADOW.name].sum() * 0.01172 * 0.5, rel=1e-3)
    result = foveal.open_results(out)["eye"]
    found = result.segmentation
    assert (found.boundary_names[-1], found.outline) == ("DEEP", ("ILM", "BM"))
    assert np.nanmedian(found["DEEP"] - found["BM"]) == pytest.approx(DEEPER_ROWS, abs=0.5)
    assert f"{found.boundary_names[-2]}_to_DEEP" in set(result.measurements.structure)


def test_they_are_drawn(out, page):
    result = foveal.open_results(out)["eye"]
    assert {"DEEP", SHADOW.title} < set(result.plot().get_legend_handles_labels()[1])
    assert result.maps[SHADOW.name].plot().get_title() == SHADOW.title
    page.goto((out / "eye" / "report.html").as_uri())
    page.wait_for_selector("#bscan[data-drawn]")
    expect(page.locator("#legend")).to_contain_text("DEEP")
    green = """() => {
      const c = document.getElementById("bscan");
      const d = c.getContext("2d").getImageData(0, 0, c.width, c.height).data;
      return d.filter((red, i) => i % 4 == 0 && red == 0x12 && d[i + 1] == 0xff).length;
    }"""
    assert page.evaluate(green) > 50
    page.get_by_label(SHADOW.title).uncheck()
    assert page.evaluate(green) == 0
    page.select_option("#layer", label=SHADOW.title)
    expect(page.locator("#scale-ticks")).to_contain_text(SHADOW.title)


def test_they_are_edited_and_exported(out, tmp_path):
    before = shadow_mm2(out)
    act(
        out, "eye", "edit", {"kind": SHADOW.name, "bscan": 1, "start": 300, "last": 319, "value": 1}
    )
    line = {"kind": "draw", "bscan": 1, "boundary": "DEEP", "points": [[0, 440], [9, 440]]}
    act(out, "eye", "edit", line)
    assert shadow_mm2(out) - before == pytest.approx(20 * 0.01172 * 0.5, abs=1e-4)
    assert rows_of(out / "scans.csv")[0]["grade"] == "lapsed"
    grade(out, "eye")
    for kind in ("boundaries", "nifti", "manifest"):
        assert foveal_command("export", out, "--format", kind, "-o", tmp_path / kind) == 0
    table = rows_of(tmp_path / "boundaries" / "eye.csv")[384:]
    assert (table[5]["DEEP"], table[310][SHADOW.name], table[330][SHADOW.name]) == (
        "440.0",
        "1",
        "0",
    )
    assert "_to_DEEP" in (tmp_path / "nifti" / "eye_layers.txt").read_text()
    assert np.asarray(nibabel.load(tmp_path / "nifti" / "eye_labels.nii.gz").dataobj).max() <= 8
    spans = rows_of(
        tmp_path / "manifest" / rows_of(tmp_path / "manifest" / "manifest.csv")[1][SHADOW.name]
    )
    assert spans[310]["class"] == "1"


@pytest.mark.parametrize(
    "fault", [{"name": "../x"}, {"name": "trusted"}, {"shape": "pixels"}, {"classes": []}]
)
def test_a_bad_card_is_refused_by_name(model, tmp_path, fault):
    with zipfile.ZipFile(model) as sound, zipfile.ZipFile(tmp_path / "bad.foveal", "w") as bad:
        card = json.loads(sound.read("card.json"))
        card["outputs"][-1] |= fault
        bad.writestr("card.json", json.dumps(card))
        bad.writestr("network.onnx", sound.read("network.onnx"))
    with pytest.raises(foveal.InputError, match=r"bad\.foveal: its card is not valid"):
        open_model(tmp_path / "bad.foveal")
