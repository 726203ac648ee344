"""Each feature on one small image, a usual volume and ten times that, at sizes never tuned to."""

import contextlib
import io
import time
from dataclasses import replace
from functools import cache, partial

import nibabel
import numpy as np
import tifffile
from common import chromium, measure, seconds, show
from device_files import write_bioptigen, write_dicom, write_e2e, write_topcon
from helpers import raster_lines, save_picture, write_manifest, write_vol, write_xml, xml_series
from playwright.sync_api import sync_playwright

import foveal
from foveal.cli import main
from foveal.core.resample import resize
from foveal.erm.model import load_membrane_model
from foveal.layers.methods import METHODS
from foveal.measure.bscans import measure_bscans
from foveal.measure.settings import NAMED_GRIDS
from foveal.store.folder import REPORT
from foveal.synthetic.angiogram import simulate_angiogram
from foveal.synthetic.eye import Eye, simulate_scan

SIZES = ("small", "usual", "tenfold")


@cache
def scans():
    small = simulate_scan(Eye(seed=3), "line", width=389, height=421, size_mm=4.5)[0]
    usual = simulate_scan(Eye(seed=4, edema_um=150), bscans=31, width=557, height=467)[0]
    pixels = usual.pixels.repeat(10, 0)
    return small, usual, replace(usual, pixels=pixels, slice_um=usual.slice_um / 10, lines_mm=None)


def row(name, times, megabytes=()):
    cells = [f"{value:8.3f} s" for value in times]
    memory = "  " + " / ".join(f"{value:.0f}" for value in megabytes) + " MB" * any(megabytes)
    print(f"{name:34}{' '.join(cells)}  x{times[-1] / times[-2]:<5.1f}{memory}", flush=True)


def in_python(name, calls, repeats=3):
    row(name, [seconds(call, repeats) for call in calls])


def as_command(name, calls, outputs=(None,) * 3):
    runs = [measure(*call, out=out, repeats=1) for call, out in zip(calls, outputs, strict=False)]
    row(name, *np.transpose(runs))


def _stack(folder, pixels):
    for index, bscan in enumerate(pixels):
        save_picture(folder / f"{index}.png", bscan)
    return folder


def _saved(name, save):
    def write(folder, pixels):
        save(folder / name, pixels)
        return folder / name

    return write


WRITERS = {
    "PNG": _stack,
    "TIFF": _saved("a.tif", partial(tifffile.imwrite, photometric="minisblack")),
    "NumPy": _saved("a.npy", np.save),
    "vol": _saved(
        "a.vol", lambda f, p: write_vol(f, p, raster_lines(len(p)), 3 - 2 * (len(p) < 2))
    ),
    "XML": lambda folder, p: write_xml(folder, xml_series(folder, p, raster_lines(len(p)))),
    "DICOM": _saved("a.dcm", write_dicom),
    "NIfTI": _saved("a.nii.gz", lambda f, p: nibabel.Nifti1Image(p.T, np.eye(4)).to_filename(f)),
    "Zeiss": lambda folder, p: _saved(
        f"Cube {p.shape[2]}x{len(p)}.img",
        lambda f, p: np.pad(p, ((0, 0), (0, 1024 - p.shape[1]), (0, 0))).tofile(f),
    )(folder, p),
    "E2E": _saved("a.e2e", lambda f, p: write_e2e(f, [(p.astype("u2") * 250, b"R", 0.00387)])),
    "Topcon": _saved("a.fds", write_topcon),
    "Bioptigen": _saved("a.oct", lambda f, p: write_bioptigen(f, p)),
}


def readers(folder):
    for name, write in WRITERS.items():
        paths = []
        for size, scan in zip(SIZES, scans(), strict=True):
            (own := folder / name / size).mkdir(parents=True)
            paths.append(write(own, scan.pixels))
        in_python(f"read {name}", [partial(foveal.read, path) for path in paths])
        as_command(f"foveal info {name}", [("info", path, "--stack") for path in paths])


def _files(folder, given):
    calls = []
    for size, scan in zip(SIZES, given, strict=True):
        spacing = (scan.axial_um / 1000, scan.lateral_um / 1000)
        between = {"SpacingBetweenSlices": round((scan.slice_um or 100) / 1000, 5)}
        path = write_dicom(
            folder / f"{size}.dcm", scan.pixels, np.round(spacing, 5).tolist(), None, None, between
        )
        calls.append(("analyze", path))
    return calls


def models(folder):
    small, usual, _ = scans()
    # Patch classifiers take seconds for a B-scan, so they get one and ten narrow ones.
    few = [
        replace(usual, pixels=usual.pixels[10 : 10 + n, :, :213], lines_mm=None) for n in (1, 10)
    ]
    for name in METHODS:
        given = [small, *few] if name in ("rnn-gs", "cnn-gs") else scans()
        segment = partial(foveal.segment, model=name, axial_um=3.87, lateral_um=usual.lateral_um)
        in_python(f"segment {name}", [partial(segment, scan.pixels) for scan in given], 1)
        options = ("--model", name, "--erm-model", "none", "--no-report")
        as_command(f"foveal analyze {name}", [(*call, *options) for call in _files(folder, given)])
    found = [(scan, foveal.analyze(scan, erm_model="none").findings) for scan in scans()]
    for name in ("default", "features"):
        detect = load_membrane_model(name).detect
        in_python(f"membranes {name}", [partial(detect, *pair) for pair in found])

    pixels = simulate_angiogram(seed=2).pixels
    images = [resize(pixels, side, side, sharp=True) for side in (233, 467, 1477)]
    scanned = [foveal.Scan(image[None]).override(fov_mm=3) for image in images]
    in_python("analyze_angiogram", [partial(foveal.analyze_angiogram, scan) for scan in scanned])
    paths = [save_picture(folder / f"{len(image)}.png", image) for image in images]
    as_command("foveal octa", [("octa", path, "--fov-mm", 3) for path in paths])


def results(folder):
    outputs = [folder / size for size in SIZES]
    as_command("foveal analyze, with report", _files(folder, scans()), outputs)
    stored = [study.stored(name) for study in map(foveal.open_results, outputs) for name in study]
    in_python("measure", [partial(one.measure, one.history) for one in stored])
    in_python("report and arrays", [partial(s.files_of, s.measure(s.history)) for s in stored])
    every_grid = foveal.MeasureSettings(grids=tuple(NAMED_GRIDS), normal_thickness=True)
    results = [(one.info, one.findings) for one in stored]
    in_python("every grid", [partial(measure_bscans, *r, settings=every_grid) for r in results])
    flows = [(one.scan.pixels, one.findings, one.info.axial_um) for one in stored]
    in_python("project_flow", [partial(foveal.project_flow, *flow) for flow in flows[1:]])
    with sync_playwright() as playwright:
        page, reports = chromium(playwright).new_page(), [one.folder / REPORT for one in stored]
        in_python("open the report", [partial(show, page, path) for path in reports])
    print("  of", " / ".join(f"{path.stat().st_size / 1e6:.1f}" for path in reports), "MB")
    for kind in ("wide", "boundaries", "nifti", "dicom"):
        calls = [("export", output, "--format", kind) for output in outputs]
        as_command(f"foveal export {kind}", calls, [folder / f"{kind}_{size}" for size in SIZES])


def training(folder):
    """Whole calls of 3 and of 30 steps, reading and export included."""
    items = []
    for seed in range(3):
        scan, truth = simulate_scan(Eye(seed=seed, edema_um=150), "line", width=557, height=467)
        lines = dict(zip(truth.boundary_names, truth.boundaries[0], strict=True))
        items.append((f"s{seed}", "train", scan.pixels[0], lines, truth.fluid[0]))
    manifest = write_manifest(folder, items)
    for name in METHODS:
        times = []
        for number, steps in enumerate((1, 3, 30)):
            call = ["train", "layers", manifest, "--method", name, "--steps", steps]
            start = time.perf_counter()
            with contextlib.redirect_stderr(io.StringIO()):
                assert main([*map(str, call), "-o", str(folder / f"{name}{number}")]) == 0
            times.append(time.perf_counter() - start)
        row(f"train {name}: {(times[2] - times[1]) / 27:.2f} s a step", times[1:])
