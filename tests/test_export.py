import gzip

import highdicom
import nibabel
import numpy as np
import pytest
from device_files import SECRET, write_dicom
from helpers import foveal_command, rows_of

from foveal.synthetic.eye import Eye, simulate_scan

SLICES = {"SpacingBetweenSlices": 0.5, "SliceThickness": 0.5}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    pixels = simulate_scan(Eye(edema_um=200), bscans=3)[0].pixels
    write_dicom(root / "Smith.dcm", pixels, measures=SLICES)
    for number, bscan in enumerate(pixels[:2]):
        path = root / "Smithson" / f"{number}.dcm"
        write_dicom(path, bscan[None], SeriesInstanceUID="1.5", InstanceNumber=number + 1)
    image = nibabel.Nifti1Image(pixels.transpose(2, 0, 1), np.diag([0.0117, -0.5, 0.00387, 1]))
    image.to_filename(root / "Smith_again.nii")
    names = ("Smith.dcm", "Smithson", "Smith_again.nii", "Smith_gone.png")
    (root / "m.csv").write_text("image,subject,visit\n" + "".join(f"{n},Smith,3\n" for n in names))
    assert foveal_command("analyze", root / "m.csv", "-o", root / "out") == 1
    return root


def export(study, kind, out, *options):
    return foveal_command("export", study / "out", "--format", kind, "-o", out, *options)


def test_the_wide_table_holds_every_value_with_its_unit(study, tmp_path):
    assert export(study, "wide", tmp_path / "wide.csv") == 0
    wide = {row["scan"]: row for row in rows_of(tmp_path / "wide.csv")}
    for row in rows_of(study / "out" / "measurements.csv"):
        column = "_".join(row[key] for key in ("measure", "structure", "region", "unit"))
        column = column.removesuffix("_1")  # a pure number has no unit
        assert wide[row["scan"]][column] == row["value"]
        is_listed = column in wide[row["scan"]]["doubtful_values"].split()
        assert is_listed == (row["value_flag"] == "doubtful")
    assert (len(wide), wide["Smith"]["visit"]) == (4, "3")
    assert export(study, "wide", tmp_path / "wide.csv") == 2


@pytest.mark.parametrize("kind", ["wide", "boundaries", "nifti"])
def test_an_anonymous_export_has_no_file_names(study, tmp_path, kind):
    assert export(study, kind, tmp_path, "--anonymous", "--keep", "visit") == 0
    for path in tmp_path.iterdir():
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            assert b"Smith" not in path.name.encode() + file.read()
    if kind == "wide":
        rows = rows_of(tmp_path / "wide.csv")
        assert {(row["subject"], row["visit"]) for row in rows} == {("subject_1", "3")}
        assert {row["duplicate_of"] for row in rows} - {""} < {row["scan"] for row in rows}


def test_boundaries(study, tmp_path):
    assert export(study, "boundaries", tmp_path) == 0
    stored = np.load(study / "out" / "Smith" / "segmentation.npz")["boundaries"]
    rows = np.array([float(row["BM"] or "nan") for row in rows_of(tmp_path / "Smith.csv")])
    assert np.allclose(rows, stored[:, -2].ravel(), atol=0.006, equal_nan=True)


def test_nifti_labels_have_the_measured_size_and_lie_on_their_source(study, tmp_path):
    assert export(study, "nifti", tmp_path) == 0
    labels = nibabel.load(tmp_path / "Smith_labels.nii.gz")
    fluid_mm3 = (np.asarray(labels.dataobj) == 8).sum() * np.prod(labels.header.get_zooms())
    (measured,) = [
        float(row["value"])
        for row in rows_of(study / "out" / "measurements.csv")
        if row | {"scan": "Smith", "measure": "volume", "structure": "fluid", "region": "all"}
        == row
    ]
    assert fluid_mm3 == pytest.approx(measured, rel=1e-3) and measured > 0.01
    assert '"fluid"' in (tmp_path / "Smith_labels.txt").read_text().splitlines()[8]
    source, image = map(
        nibabel.load, (study / "Smith_again.nii", tmp_path / "Smith_again_image.nii.gz")
    )
    assert np.array_equal(source.dataobj, image.dataobj) and np.allclose(
        source.affine, image.affine
    )


def test_a_dicom_segmentation_points_at_its_frames_and_its_patient(study, tmp_path):
    assert export(study, "dicom", tmp_path) == 0
    assert len(list(tmp_path.iterdir())) == 3
    segmentation = highdicom.seg.segread(tmp_path / "Smith.dcm")
    ((_, _, source),) = segmentation.get_source_image_uids()
    fluid = segmentation.get_pixels_by_source_frame(
        source, [1, 2, 3], segment_numbers=[8], assert_missing_frames_are_empty=True
    )
    assert np.array_equal(
        fluid[..., 0], np.load(study / "out" / "Smith" / "segmentation.npz")["fluid"]
    )
    assert (segmentation.PatientID, fluid.any()) == (SECRET, True)
    assert "FrameOfReferenceUID" not in segmentation
    assert export(study, "dicom", tmp_path / "other", "--anonymous") == 2


def test_training_data_needs_accepted_scans(study, tmp_path, capsys):
    assert export(study, "manifest", tmp_path) == 2
    assert "no scan is accepted" in capsys.readouterr().err
