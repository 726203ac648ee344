"""A simulated trial of 6 volumes and one of 60, through the commands, Python and the browser."""

import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
from common import chromium, measure_call, seconds, show
from playwright.sync_api import sync_playwright
from scaling import in_python, row

import foveal
from foveal.review.session import ReviewSession
from foveal.store.csv_tables import write_csv
from foveal.store.folder import lock
from foveal.store.history import FIRST, SECOND
from foveal.synthetic.eye import Eye
from foveal.synthetic.follow_up import simulate_visit

SUBJECTS, GRADERS = (2, 20), ("Ann", "Ben")
POSES = ((0, 0, 0), (0.15, -0.1, 2), (-0.1, 0.2, -3))
COLUMNS = ("image", "subject", "visit", "eye", "axial_um", "lateral_um", "slice_um", "slice_order")


def manifests(folder):
    rows = []
    for visit, pose in enumerate(POSES):
        eye = Eye(edema_um=200 - 90 * visit, drusen_um=70, seed=11)
        scan = simulate_visit(eye, pose, bscans=31, width=421, height=389, seed=visit)[0]
        for subject in range(max(SUBJECTS)):
            scan.pixels[0, 0, 0] = subject  # or they would be duplicates
            np.save(path := folder / f"{subject}_{visit}.npy", scan.pixels)
            rows.append((path.name, subject, f"m{visit}", *(getattr(scan, c) for c in COLUMNS[3:])))
    for count in SUBJECTS:
        write_csv(path := folder / f"{count}.csv", COLUMNS, [r for r in rows if r[1] < count])
        yield path


def timed(name, calls):
    row(name, *np.transpose([measure_call(*call) for call in calls]))


def until_drawn(page, *arguments):
    """From the command's start to the first B-scan on the screen."""
    call = [sys.executable, "-m", "foveal", "review", *arguments, "--no-browser"]
    with subprocess.Popen(
        call, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            page.goto(server.stdout.readline().split()[0])
            page.wait_for_selector("#bscan[data-drawn]")
        finally:
            server.terminate()


def grade_all(results):
    with lock(results), closing(ReviewSession(results)) as session:
        for name in session.study:
            for grader, reading in zip(GRADERS, (FIRST, SECOND), strict=True):
                scan = session.open(name, reading)
                request = {"grade": "accepted", "grader": grader}
                scan.grade(request | {"revision": scan.history.revision})
        session.save()


def pages(folders):
    with sync_playwright() as playwright:
        page = chromium(playwright).new_page()
        for title, pattern in (("cohort", "index.html"), ("subject", "_subjects/*.html")):
            in_python(f"{title} page", [partial(show, page, min(f.glob(pattern))) for f in folders])
        starts = [partial(until_drawn, page, own, "--graders", *GRADERS) for own in folders]
        in_python("foveal review, until drawn", starts, 1)


def run(folder):
    listed = list(manifests(folder))
    folders = [path.with_suffix("") for path in listed]
    analyses = [("analyze", path, "-o", out) for path, out in zip(listed, folders, strict=True)]
    timed("foveal analyze", analyses)
    timed("the same again", analyses)
    timed("foveal info --summary", [("info", path, "--summary") for path in listed])
    pages(folders)
    row("two decisions on each scan", [seconds(partial(grade_all, f), 1) for f in folders])
    for title, work in (
        ("study.measurements", lambda study: study.measurements),
        ("study.changes", lambda study: study.changes),
        ("a stored scan's map", lambda study: study["0_1"].thickness_map()),
        ("study.change_map", lambda study: study.change_map("0_1")),
    ):
        in_python(title, [lambda f=f, work=work: work(foveal.open_results(f)) for f in folders])
    for name, *options in (
        ("export", "--format", "wide"),
        ("export", "--format", "visits"),
        ("agreement",),
        ("history",),
    ):
        title = " ".join(["foveal", name, *options])
        timed(title, [(name, f, *options, "-o", f"{f} {title}.csv") for f in folders])
    for name, *options in (
        ("retire", "0_2"),
        ("lock", "--by", "Ann"),
        ("lock", "--check"),
        ("unlock", "--by", "Ann", "--reason", "timing"),
    ):
        timed(f"foveal {name} {options[0]}", [(name, own, *options) for own in folders])
