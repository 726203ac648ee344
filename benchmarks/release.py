"""Whole commands against another release: python benchmarks/release.py ITS_SRC [PART ...]

ITS_SRC is the `src` folder of a checkout. The two take turns, on real scans.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import DATA, measure

import foveal
from foveal.layers.model import load_model
from foveal.longitudinal.motion import Motion
from foveal.store.csv_tables import write_csv
from foveal.synthetic.follow_up import rescan

SOURCES = (sys.argv[1], str(Path(foveal.__file__).parents[1]))
VOLUMES = DATA / "heidelberg_xml"
SUBJECTS, VISITS = 20, 5


def compare(title, *arguments, repeats=7, out=None):
    """With `out`, each release keeps a results folder there from one call to the next."""
    runs = np.empty((repeats, len(SOURCES), 2))
    for repeat, own in np.ndindex(runs.shape[:2]):
        with patch.dict(os.environ, PYTHONPATH=SOURCES[own]):
            runs[repeat, own] = measure(*arguments, out=out and out / str(own), repeats=1)
    (theirs, their_mb), (ours, our_mb) = np.median(runs, 0)
    ratios = runs[:, 1, 0] / runs[:, 0, 0]
    print(
        f"{title}: {ours:.2f} s against {theirs:.2f}, or {np.median(ratios):.2f} times as long "
        f"({ratios.min():.2f} to {ratios.max():.2f}); {our_mb:.0f} MB against {their_mb:.0f}",
        flush=True,
    )


def single(folder):
    bscan = DATA / "miami" / "images" / "miami01_00.png"
    compare("One B-scan", "analyze", bscan)
    compare("A healthy volume", "analyze", VOLUMES / "healthy_od")
    compare("A volume with drusen", "analyze", VOLUMES / "amd_os")
    wet = foveal.read(DATA / "kermany_lesions" / "images" / "CNV-2655276-62.jpg").pixels
    np.save(path := folder / "wet.npy", np.pad(wet, ((0,), (147,), (0,))).repeat(49, 0))
    spacing = ("--axial-um", 3.87, "--lateral-um", 11.5, "--slice-um", 120)
    compare("49 copies of a wet B-scan", "analyze", path, *spacing)
    compare("An angiogram", "octa", DATA / "rossa_octa" / "images" / "rossa001.png", "--fov-mm", 3)
    compare("rnn-gs", "analyze", bscan, "--model", "rnn-gs", "--axial-um", 3.9, repeats=3)


def study(folder):
    """Real volumes with simulated follow-up. A subject's first pixel makes its scans its own."""
    rng, rows = np.random.default_rng(0), []
    for eye, name in enumerate(("healthy_od", "amd_os")):
        scan = foveal.read(VOLUMES / name)
        found = load_model().segment_scan(scan)
        stated = (scan.eye, scan.axial_um, scan.lateral_um, scan.slice_um, scan.slice_order)
        for visit in range(VISITS):
            moved = rescan(scan, found, Motion(*rng.normal(0, (0.1, 0.1, 1.5))), rng, noise=4)[0]
            for subject in range(eye, SUBJECTS, 2):
                moved.pixels[0, 0, 0] = subject
                np.save(path := folder / f"{subject}_{visit}.npy", moved.pixels)
                rows.append((path.name, subject, f"m{visit}", *stated))
    columns = ["image", "subject", "visit", "eye", "axial_um", "lateral_um", "slice_um"]
    for count in (SUBJECTS // 10, SUBJECTS):
        own = [row for row in rows if row[1] < count]
        write_csv(manifest := folder / f"{count}.csv", [*columns, "slice_order"], own)
        (out := folder / f"out{count}").mkdir()
        compare(f"{len(own)} volumes of {count} subjects", "analyze", manifest, repeats=1, out=out)
    compare("The same again, with nothing to do", "analyze", manifest, repeats=3, out=out)


if __name__ == "__main__":
    for part in (single, study):
        if part.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
