"""The figures of docs/visits.md. No real follow-up was available, so later visits are made from
real volumes: displaced, turned, thinned out, with noise added and disease painted in.

    python benchmarks/visits.py [registration] [change] [cost] [angiograms]
"""

import argparse
import shutil
import tempfile
import time
import tracemalloc
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import skimage
from common import BONN_SPACING, DATA
from msgspec import structs
from PIL import Image

import foveal
from foveal.cli import main
from foveal.longitudinal.change import paired
from foveal.longitudinal.common_area import Scanned, shared_layouts
from foveal.longitudinal.fovea import sight_fovea
from foveal.longitudinal.motion import Motion
from foveal.longitudinal.registration import register
from foveal.longitudinal.shadows import project_shadows
from foveal.longitudinal.vessel_image import picture_image, vessel_image
from foveal.measure.bscans import measure_bscans
from foveal.measure.grid import CarriedCenter
from foveal.measure.layout import layout_of
from foveal.results.study import Study
from foveal.store.scan_files import load_record, save_record
from foveal.synthetic.follow_up import edema, rescan, thinning

# Each eye's baseline, and the volume that its later visits are made from.
EYES = {"healthy_od": "healthy_od", "amd_os": "amd_os", "visit_a": "visit_b"}
BONN_OFFSET = Motion(0, -0.03, 0)  # of `visit_b`'s B-scans from `visit_a`'s
SIDES = ("superior", "inferior", "nasal", "temporal")
SECTORS = ("center", *(f"{ring}_{side}" for ring in ("inner", "outer") for side in SIDES))
NOISE = 12  # grey levels


@cache
def volume(name):
    if name.startswith("visit"):
        files = sorted((DATA / "bonn_drusen" / name).glob("*.png"))
        pixels = np.stack([np.asarray(Image.open(file).convert("L")) for file in files])
        scan = foveal.Scan(pixels, **BONN_SPACING, eye="OD", slice_order="superior-first")
    else:
        scan = foveal.read(next((DATA / "heidelberg_xml" / name).glob("*.xml")))
    return scan, foveal.analyze(scan, model=ARGUMENTS.model, erm_model="none").segmentation


def fovea_of(scan, found):
    return np.array(sight_fovea(found, layout_of(scan), scan.axial_um).center_mm)


def random_pose(rng):
    angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.2, 1)
    return Motion(distance * np.cos(angle), distance * np.sin(angle), rng.uniform(-8, 8))


def vessels(scan, found, mirrored=False):
    shadows = project_shadows(scan.pixels, found)
    return vessel_image(shadows[..., ::-1] if mirrored else shadows, layout_of(scan))


def errors(found, true):
    return np.hypot(*np.subtract(found[:2], true[:2])), abs(found[2] - true[2])


def print_errors(title, results):
    """`results` are (match, true motion)."""
    mm, degrees = np.array([errors(m.motion, true) for m, true in results if m.holds]).T
    print(
        f"{title}: {len(results) - len(mm)} of {len(results)} refused; median {np.median(mm):.3f} "
        f"mm and {np.median(degrees):.2f} deg; worst {mm.max():.3f} mm and {degrees.max():.2f} deg",
        flush=True,
    )


def print_changes(title, changes):
    size = np.abs([change for change in changes if change is not None and np.isfinite(change)])
    print(
        f"{title}: median {np.median(size):.2f} um, worst {size.max():.2f}; "
        f"{(size >= 2).sum()} of {len(size)} sectors at 2 um or more",
        flush=True,
    )


def sector_changes(first, second, motion):
    scans = [Scanned(layout_of(scan), found) for scan, found in (first, second)]
    center = fovea_of(*first)
    centers = (center, motion.apply(center) @ motion.turn.T)
    before, after = (
        measure_bscans(*own, CarriedCenter(*at), layout=layout).values
        for own, at, layout in zip(
            (first, second), centers, shared_layouts(*scans, motion), strict=True
        )
    )
    wanted = [("thickness", "retina", sector) for sector in SECTORS]
    return [one.difference for one in paired(before, after) if one[:3] in wanted]


def registration(_):
    """With the boundaries carried along, so that the network's own noise plays no part."""
    rng, results, later, changes, misses = np.random.default_rng(1), {}, {}, {}, []
    for eye, source in EYES.items():
        baseline, offset = vessels(*volume(eye)), BONN_OFFSET if eye != source else Motion()
        center = fovea_of(*volume(source))
        for k in range(ARGUMENTS.pairs):
            pose, bscans = random_pose(rng), (None, 25, 19)[k % 3]
            disease = edema(center, rng.uniform(200, 400)) if k % 2 else None
            made = rescan(*volume(source), pose, rng, bscans=bscans, noise=NOISE, change=disease)
            match = register(baseline, own := vessels(*made))
            results.setdefault(eye == source, []).append((match, offset.then(pose)))
            if k < 4:
                later[eye, k] = own, vessels(*made, mirrored=True)
            if disease:
                misses.append(np.hypot(*(fovea_of(*made) - pose.apply(center))))
            elif match.holds:
                found = sector_changes(volume(eye), made, match.motion)
                changes.setdefault(bscans, []).extend(found)
    print_errors("Resampled from the baseline", results[True])
    print_errors("Resampled from other B-scans (bonn_drusen)", results[False])
    print_errors("Both", results[True] + results[False])
    for bscans, found in changes.items():
        print_changes(f"False change from geometry alone, {bscans or 'all'} B-scans", found)
    print(f"Fovea under oedema: median {np.median(misses):.3f} mm, worst {max(misses):.3f} mm")

    for stride in (2, 3):
        interleaved = []
        for name in (*EYES, "visit_b"):
            scan, found = volume(name)
            shadows, layout = project_shadows(scan.pixels, found), layout_of(scan)
            parts = [
                vessel_image(shadows[:, k::stride], replace(layout, lines=layout.lines[k::stride]))
                for k in range(2)
            ]
            interleaved.append((register(*parts), Motion()))
        print_errors(f"One B-scan in {stride} against the next, none shared", interleaved)

    impostors = [
        register(baseline, picture)
        for eye in EYES
        for baseline in [vessels(*volume(eye))]
        for (other, _), pictures in later.items()
        for picture in pictures[other == eye :]
    ]
    print(
        f"Different or mirrored eyes taken for the same: {sum(m.holds for m in impostors)} of "
        f"{len(impostors)}; highest score {max(m.score for m in impostors):.1f}"
    )


def analyzed(folder):
    """A study of each eye with a pit and without, segmented afresh by the network."""
    if (folder / "results").exists():
        return folder / "results"
    rng = np.random.default_rng(2)
    rows = ["image,subject,visit,eye,axial_um,lateral_um,slice_um,slice_order,x,y,degrees"]

    def add(subject, visit, scan, pose=(0, 0, 0)):
        np.save(folder / f"{subject}_{visit}.npy", scan.pixels)
        facts = (scan.eye, scan.axial_um, scan.lateral_um, scan.slice_um, scan.slice_order, *pose)
        rows.append(",".join(map(str, (f"{subject}_{visit}.npy", subject, visit, *facts))))

    for eye, source in EYES.items():
        center, offset = fovea_of(*volume(source)), BONN_OFFSET if eye != source else Motion()

        def inner_superior(points, center=center):
            x, y = (points - center).T
            return (np.abs(np.hypot(x, y) - 1) < 0.5) & (-y > np.abs(x))

        def later(pose, source=source, **how):
            return rescan(*volume(source), pose, np.random.default_rng(3), **how)[0]

        add(eye, "baseline", volume(eye)[0])
        add(eye, "moved", later(pose := random_pose(rng)), offset.then(pose))
        add(eye, "thinned", later(pose, change=thinning(inner_superior, 5)), offset.then(pose))
        add(eye, "noisy", later(pose := random_pose(rng), noise=NOISE), offset.then(pose))
        add(eye, "sparse", later(pose := random_pose(rng), bscans=25), offset.then(pose))
        swelling = edema(center, 300)
        add(f"{eye}_wet", "baseline", later(Motion(), change=swelling))
        add(f"{eye}_wet", "swollen", later(pose := random_pose(rng), change=swelling), pose)
    add("visit_a", "b", volume("visit_b")[0], BONN_OFFSET)
    (folder / "manifest.csv").write_text("\n".join(rows))
    options = ["--model", ARGUMENTS.model, "--erm-model", "none", "--workers", "1"]
    main(["analyze", str(folder / "manifest.csv"), "-o", str(folder / "results"), *options])
    return folder / "results"


def change(folder):
    study = foveal.open_results(analyzed(folder))
    scans = study.scans.query("visit != 'baseline'")
    found, true = scans[["shift_x_mm", "shift_y_mm", "rotation_deg"]], scans[["x", "y", "degrees"]]
    pairs = zip(found.to_numpy(float), true.to_numpy(float), strict=True)
    mm, degrees = np.array([errors(*pair) for pair in pairs]).T
    print(
        f"Registration, segmented afresh: {np.isnan(mm).sum()} of {len(mm)} refused; median "
        f"{np.nanmedian(mm):.3f} mm and {np.nanmedian(degrees):.2f} deg; "
        f"worst {np.nanmax(mm):.3f} mm"
    )
    thickness = study.changes.query("measure == 'thickness' and region in @SECTORS")
    retina = thickness.query("structure == 'retina'")
    for visit in ("moved", "noisy", "sparse", "swollen"):
        print_changes(f"False change, {visit}", retina[retina.visit == visit].change)
    for layer in ("retina", "GCIPL"):
        own = thickness.query("visit == 'thinned' and region == 'inner_superior'")
        print(f"A thinning of 5 um, in {layer}: {own[own.structure == layer].change.tolist()}")
    bonn = study.changes.query("visit == 'b'").set_index(["measure", "structure", "region"])
    print(f"bonn_drusen: central thickness {bonn.change['thickness', 'retina', 'center']:+.2f} um")
    for name in ("drusen", "rpe_elevation"):
        if (key := ("volume", name, "all")) in bonn.index:
            print(f"bonn_drusen: {name} volume {bonn.change[key] / bonn.baseline_value[key]:+.1%}")


def unlinked_copies(results, folder, subjects, visits):
    for subject in range(subjects):
        for visit in range(visits):
            own = folder / f"s{subject}_v{visit}"
            shutil.copytree(results / f"healthy_od_{'noisy' if visit else 'baseline'}", own)
            record, columns = load_record(own), {"subject": f"s{subject}", "visit": f"v{visit}"}
            listing = structs.replace(record.listing, columns=columns)
            # Unlike their sizes, or one comparison would serve for all.
            spacing = record.row.lateral_um + visit / 1000
            record = record.with_cells(lateral_um=spacing)
            save_record(own, record.changed(listing=listing, link=None))
    return Study(folder)


def cost(folder):
    """In CPU time, which other work on the machine disturbs less."""
    results = analyzed(folder)

    def cpu_seconds(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    scan, found = volume("healthy_od")
    whole = cpu_seconds(lambda: foveal.analyze(scan, model=ARGUMENTS.model))
    pictures = [(vessels(scan, found), vessels(scan, found)) for _ in range(2)]
    alone = min(cpu_seconds(lambda pair=pair: register(*pair)) for pair in pictures)
    print(f"Analysing a volume: {whole:.2f} s; registering it: {alone:.2f} s")
    for subjects, visits in ((1, 2), (1, 4), (1, 12), (3, 2), (12, 2)):
        with tempfile.TemporaryDirectory() as scratch:
            study = unlinked_copies(results, Path(scratch), subjects, visits)
            if subjects == 1:
                each = cpu_seconds(study.save_tables) / visits
                print(f"{visits} visits: {each:.2f} s each, {each / whole:.0%} of analysing")
                continue
            tracemalloc.start()
            study.save_tables()
            print(f"{subjects} subjects: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most")
            tracemalloc.stop()


def angiograms(_):
    """Their field is unknown, and taken as 3 mm."""
    rng, size = np.random.default_rng(4), np.full(2, 3.0)
    files = (DATA / "rossa_octa" / "manifest.csv").read_text().splitlines()[1::14]

    def picture(pixels):
        found = foveal.analyze_angiogram(pixels.astype(np.uint8), fov_mm=3).findings
        large, every = (found.labels[name].values[0] for name in ("large_vessels", "vessels"))
        return picture_image(large + 0.5 * every, -size / 2, size)

    baselines, results = [], []
    for row in files:
        pixels = np.asarray(Image.open(DATA / "rossa_octa" / row.split(",")[0]).convert("L"))
        pose, scale = random_pose(rng), len(pixels) / 3
        pose, middle = Motion(pose[0] / 2, pose[1] / 2, pose[2]), (len(pixels) - 1) / 2
        later = skimage.transform.warp(
            pixels.astype(float),
            lambda xy, p=pose, s=scale, m=middle: p.inverse().apply((xy - m) / s) * s + m,
        )
        baselines.append(picture(pixels))
        later = picture(np.clip(later + rng.normal(0, 2 * NOISE, later.shape), 0, 255))
        results.append((register(baselines[-1], later), pose))
    print_errors("Angiograms", results)
    impostors = [register(*pair) for pair in combinations(baselines, 2)]
    print(
        f"Different eyes taken for the same: {sum(m.holds for m in impostors)} of "
        f"{len(impostors)}; highest score {max(m.score for m in impostors):.1f}"
    )


PARTS = {part.__name__: part for part in (registration, change, cost, angiograms)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--pairs", type=int, default=18, help="of each eye, for registration")
    parser.add_argument("--model", default="default")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the study")
    ARGUMENTS = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (kept := ARGUMENTS.keep or Path(temporary)).mkdir(exist_ok=True)
        for name in ARGUMENTS.parts:
            PARTS[name](kept)
