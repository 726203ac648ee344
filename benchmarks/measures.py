"""The measures against exact geometry and on real scans, and what they cost.

Usage: python benchmarks/measures.py [MODEL [PART ...]]
"""

import csv
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import BONN_SPACING, DATA
from msgspec import structs
from PIL import Image

import foveal
from foveal.core.anatomy import BOUNDARIES
from foveal.layers.model import load_model
from foveal.measure.bscans import measure_bscans
from foveal.measure.choroid import with_choroid_tissue
from foveal.measure.false_disc import without_false_disc
from foveal.synthetic.eye import Eye, simulate_scan

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import exact_geometry as exact
import test_grids

NORMAL = foveal.MeasureSettings(normal_thickness=True)


def values(result, measure, structure):
    return {v.region: v.value for v in result.values if v[:2] == (measure, structure)}


def analyze(scan, model, **options):
    return foveal.analyze(scan, model=model, erm_model="none", threads=1, **options)


def edi_scans():
    with (DATA / "spectralis_edi" / "manifest.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            spacing = {name: float(row[name]) for name in ("axial_um", "lateral_um")}
            yield foveal.read(DATA / "spectralis_edi" / row["image"]).override(**spacing)


def grids(_):
    errors = []
    sites = (("macula", test_grids.MACULAR), ("disc", test_grids.PERIPAPILLARY))
    orders = ("superior-first", "inferior-first")
    for (site, expected), eye, order in product(sites, ("OD", "OS"), orders):
        info, x, y = exact.geometry(count=61, size_mm=8, eye=eye, slice_order=order, site=site)
        um = test_grids.thickness((x - 0.3) * (1 if eye == "OS" else -1), -(y + 0.2))
        found = exact.lines(ILM=500 - um, BM=500)
        result = measure_bscans(info, found, (0.3, -0.2), test_grids.EVERY_GRID)
        own = values(result, "thickness", "retina")
        errors += [abs(own[name] - value) for name, value in expected.items()]
    print(f"Grids, {len(errors)} regions: worst error {max(errors):.2f} um")


def discs(_):
    rng = np.random.default_rng(0)
    for pattern, count in (("radial", 24), ("radial", 12), ("raster", 200), ("raster", 49)):
        errors = []
        for _ in range(8):
            center, radii = rng.uniform(-0.15, 0.15, 2), rng.uniform(0.7, 1.05, 2)
            info, found, truth = exact.nerve_head(
                pattern, count, center, radii, rng.uniform(0, 10), rng.uniform(0, 40), eye="OD"
            )
            result = measure_bscans(info, found)
            errors.append([abs(exact.value_of(result, *key) - true) for key, true in truth.items()])
            errors[-1][0] /= truth["area", "bmo", "global"]
            errors[-1][-1] /= truth["volume", "cup", "global"]
        area, *rims, _, cup = np.max(errors, 0)
        print(
            f"8 exact discs, {pattern} of {count}: worst area {area:.1%}, "
            f"rim width {max(rims):.1f} um, cup volume {cup:.1%}"
        )


def painted_discs(model):
    """Through the network, against the same measures of the true lines."""
    for seed, (pattern, count) in enumerate((("radial", 24), ("radial", 24), ("raster", 49))):
        scan, truth = simulate_scan(Eye(seed=seed), pattern, bscans=count, size_mm=4.5, site="disc")
        both = analyze(scan, model), measure_bscans(scan, truth)
        for key in (("area", "bmo"), ("rim_width", "rim")):
            found, true = (values(result, *key).get("global") for result in both)
            print(f"Painted disc, {pattern} of {count}, {key[0]}: {found} for {true}")


def turned(scan, degrees):
    """Rotated in true proportions, about the image's centre."""
    height, width = scan.shape[1:]
    angle, aspect = np.radians(degrees), scan.lateral_um / scan.axial_um
    taller = height + int(width * aspect * abs(np.sin(angle)))
    cos, sin = np.cos(angle), np.sin(angle)
    matrix = np.array([[cos, sin / aspect], [-sin * aspect, cos]])
    shift = np.array([width, height]) / 2 - matrix @ (width / 2, taller / 2)
    picture = Image.fromarray(scan.pixels[0]).transform(
        (width, taller),
        Image.Transform.AFFINE,
        np.column_stack([matrix, shift]).ravel().tolist(),
        Image.Resampling.BICUBIC,
        fillcolor=int(np.median(scan.pixels[0, :20])),
    )
    return foveal.Scan(np.asarray(picture), axial_um=scan.axial_um, lateral_um=scan.lateral_um)


def tilt(model):
    changes, flagged = [], 0
    for scan in edi_scans():
        level = values(analyze(scan, model, measuring=NORMAL), "thickness", "retina")["center"]
        for degrees in (15, -15):
            plain = analyze(turned(scan, degrees), model)
            normal = measure_bscans(plain.info, plain.segmentation, settings=NORMAL)
            both = [values(result, "thickness", "retina")["center"] for result in (plain, normal)]
            flagged += any("tilt" in reason for reason in plain.reasons)
            if level and all(both):
                changes.append(np.subtract(both, level))
    plain, normal = np.transpose(changes)
    print(
        f"6 real lines turned by 15 degrees each way: {flagged} marked for tilt. Central thickness "
        f"in {len(changes)}: along the A-scan {plain.mean():+.1f} um; normal {normal.mean():+.1f} "
        f"um, within 2 um in {(abs(normal) <= 2).sum()}, worst {abs(normal).max():.1f} um"
    )


def vascularity(model):
    rng, changes = np.random.default_rng(0), []
    for scan in edi_scans():
        noisy = np.clip(scan.pixels + rng.normal(0, 8, scan.shape), 0, 255).astype(np.uint8)
        results = [
            analyze(replace(scan, pixels=pixels), model)
            for pixels in (scan.pixels, noisy, scan.pixels[..., ::-1])
        ]
        own = np.array([values(r, "vascularity", "choroid").get("all") for r in results], float)
        changes += list(abs(own[1:] / own[0] - 1))
    print(
        f"Vascularity of 6 lines under noise and flips: within 5% in "
        f"{np.sum(np.less(changes, 0.05))} of {len(changes)}, "
        f"median {np.nanmedian(changes):.1%}, worst {np.nanmax(changes):.1%}"
    )


def halves(model):
    """Interleaved B-scans of one acquisition, so that the true difference is nil."""
    both = [
        analyze(DATA / "bonn_drusen" / half, model, **BONN_SPACING)
        for half in ("visit_a", "visit_b")
    ]
    keys = (
        product(("count", "volume"), ("drusen",)),
        product(("thickness", "vascularity"), ("choroid",)),
    )
    for key in chain(*keys):
        a, b = (values(result, *key).get("within_3mm") for result in both)
        print(f"Two halves of a volume, {key[1]} {key[0]} within 3 mm: {a} and {b}")


def cpu(work):
    times = []
    for _ in range(7):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@contextmanager
def without_choroid_and_tilt(name):
    model = load_model(name)
    maps = model.method.maps

    def of_retina(*arguments):
        found = maps(*arguments)
        return found._replace(boundaries=found.boundaries[: len(BOUNDARIES)])

    card = structs.replace(model.card, boundaries=BOUNDARIES)
    with (
        patch.object(model, "card", card),
        patch.object(model.method, "card", card),
        patch.object(model.method, "maps", of_retina),
        patch("foveal.measure.bscan_frame.find_tilt", return_value=None),
    ):
        yield


def cost(model):
    scan = foveal.read(next((DATA / "heidelberg_xml" / "healthy_od").glob("*.xml")))
    result = foveal.analyze(scan, model=model, threads=1)
    found = result.segmentation
    whole = cpu(lambda: foveal.analyze(scan, model=model, threads=1))
    parts = {
        "all measuring": lambda: measure_bscans(scan, replace(found)),
        "the choroid's mask": lambda: with_choroid_tissue(scan, without_false_disc(scan, found)),
        "measuring with every grid": lambda: measure_bscans(
            scan, replace(found), settings=test_grids.EVERY_GRID
        ),
    }
    print(f"A healthy volume: {len(result.values)} values; foveal.analyze {whole:.2f} s of CPU")
    for name, work in parts.items():
        print(f"  {name}: {cpu(work) / whole:.1%} of that")
    with without_choroid_and_tilt(model):
        bare = cpu(lambda: foveal.analyze(scan, model=model, threads=1))
    print(f"  the choroid, its line included, and tilt: {1 - bare / whole:.1%} of that")


def main(model="default", *chosen):
    for part in (grids, discs, painted_discs, tilt, vascularity, halves, cost):
        if not chosen or part.__name__ in chosen:
            part(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
