"""A study over time: files move, swap, vanish and come back, and people's work stays theirs."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from grading import act, grade, raise_ilm
from helpers import foveal_command, rows_of, save_picture, write_vol

import foveal
from foveal.models import runtime
from foveal.store import folder as layout
from foveal.synthetic.eye import Eye, simulate_scan

pytestmark = pytest.mark.usefixtures("without_workers")
OTHER_MODEL = ("--model", Path(__file__).parent / "stored" / "model_1.foveal")


@pytest.fixture(scope="module")
def bscans():
    eyes = (Eye(), Eye(edema_um=200, seed=1), Eye(detachment_um=90, seed=2))
    return [simulate_scan(eye, "line", width=384, height=320)[0].pixels[0] for eye in eyes]


@pytest.fixture
def root(bscans, tmp_path):
    """A trial's folder with a manifest of `a` and `b`. The first is corrected and accepted."""
    root = tmp_path / "trial"
    for name, pixels in zip("ab", bscans, strict=False):
        os.utime(save_picture(root / "scans" / f"{name}.bmp", pixels), (1e9, 1e9))
    (root / "m.csv").write_text(
        "image,subject,eye,axial_um\nscans/a.bmp,A,OD,3.87\nscans/b.bmp,B,OS,3.87\n"
    )
    assert analyze(root) == 0
    raise_ilm(root / "out", "a")
    grade(root / "out", "a")
    return root


def analyze(root, *options, what="m.csv"):
    return foveal_command("analyze", root / what, "-o", root / "out", *options)


def cells(root, *columns):
    return [tuple(row[c] for c in columns) for row in rows_of(root / "out" / "scans.csv")]


def thickness(root):
    return {
        row["scan"]: (row["value"], row["unit"])
        for row in rows_of(root / "out" / "measurements.csv")
        if (row["measure"], row["structure"], row["region"]) == ("thickness", "retina", "all")
    }


@pytest.mark.parametrize("how", ["rename", "copy", "link"])
def test_a_study_is_the_same_by_any_path(root, how):
    before, other = thickness(root), root.with_name("other")
    {"rename": os.rename, "copy": shutil.copytree, "link": os.symlink}[how](root, other)
    written = (other / "out" / "b" / "segmentation.npz").stat().st_mtime_ns
    assert foveal.open_results(other / "out")["a"].scan.shape == (1, 320, 384)
    assert analyze(other) == 0
    assert cells(other, "scan", "grade", "duplicate_of") == [("a", "accepted", ""), ("b", "", "")]
    assert cells(other, "source")[0] == (str(other / "scans" / "a.bmp"),)
    assert thickness(other) == before
    assert (other / "out" / "b" / "segmentation.npz").stat().st_mtime_ns == written


def test_a_rerun_leaves_current_tables_alone_and_mends_any_others(root):
    table = root / "out" / "measurements.csv"
    assert analyze(root) == 0
    before, whole = table.stat(), table.read_bytes()
    assert analyze(root) == 0
    assert (table.stat().st_ino, table.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    table.write_text("sorted and saved in a spreadsheet")
    os.utime(table, (before.st_mtime + 60,) * 2)
    assert analyze(root) == 0
    assert table.read_bytes() == whole
    table.unlink()
    assert analyze(root) == 0
    assert table.read_bytes() == whole
    shutil.rmtree(root / "out" / "b")
    assert analyze(root, what="scans/a.bmp") == 0
    assert list(thickness(root)) == ["a"]


def test_a_file_that_is_renamed_or_saved_again_keeps_its_grade(root, bscans):
    (root / "scans" / "a.bmp").unlink()
    save_picture(root / "scans" / "deeper" / "z.png", bscans[0])
    assert analyze(root, what="scans") == 0
    assert cells(root, "scan", "grade", "eye") == [("b", "", "OS"), ("a", "accepted", "OD")]


def test_files_of_one_size_and_time_that_swap_names_swap_results(root):
    before, scans = thickness(root), root / "scans"
    for old, new in ("ac", "ba", "cb"):
        (scans / f"{old}.bmp").rename(scans / f"{new}.bmp")
    assert analyze(root) == 0
    assert thickness(root) == {"a": before["b"], "b": before["a"]}
    assert cells(root, "scan", "subject", "grade") == [("a", "A", ""), ("b", "B", "accepted")]


def test_the_same_pixels_under_another_subject_are_a_duplicate(root):
    shutil.copy(root / "scans" / "a.bmp", root / "scans" / "0.bmp")
    (root / "more.csv").write_text("image,subject\nscans/0.bmp,C\n")
    assert analyze(root, what="more.csv") == 0
    assert cells(root, "subject", "duplicate_of") == [("C", "a"), ("A", ""), ("B", "")]


@pytest.mark.parametrize("commands", [("analyze", "octa"), ("octa", "analyze")])
def test_both_commands_on_a_mixed_folder_give_each_image_its_own(
    bscans, angiogram, tmp_path, commands
):
    save_picture(tmp_path / "in" / "bscan.png", bscans[0])
    save_picture(tmp_path / "in" / "flow.png", angiogram.pixels)
    write_vol(tmp_path / "in" / "line.vol", bscans[1][None], [[[0, 0], [6, 0]]], 1)
    for command in commands * 2:
        foveal_command(command, tmp_path / "in", "-o", tmp_path / "out")
    assert cells(tmp_path, "scan", "pattern") == [
        ("bscan", "line"),
        ("flow", "enface"),
        ("line", "line"),
    ]


def test_naming_the_folder_keeps_what_the_manifest_said(root, bscans):
    for number in range(2):
        save_picture(root / "scans" / "stack" / f"{number}.png", np.roll(bscans[2], number, 0))
    (root / "more.csv").write_text("image,eye\nscans/stack,OS\n")
    assert analyze(root, what="more.csv") == 0
    before = (root / "out" / "scans.csv").read_text(), thickness(root)
    assert analyze(root, what="scans") == 0
    assert ((root / "out" / "scans.csv").read_text(), thickness(root)) == before


def test_a_deleted_scan_is_retired_and_comes_back_with_its_work(root, capsys):
    before, content = thickness(root), (root / "scans" / "a.bmp").read_bytes()
    (root / "scans" / "a.bmp").unlink()
    assert analyze(root, what="scans") == 0
    assert cells(root, "scan") == [("b",)]
    assert "retired, as their files are gone" in capsys.readouterr().err
    assert "- Scans: 1." in (root / "out" / "methods.md").read_text()
    (root / "scans" / "a.bmp").write_bytes(content)
    assert analyze(root, what="scans") == 0
    assert (thickness(root), cells(root, "grade")[0]) == (before, ("accepted",))


def test_a_scan_that_was_deleted_as_its_folder_moved_is_retired(root):
    (root / "scans").rename(root / "moved")
    (root / "moved" / "b.bmp").unlink()
    assert analyze(root, what="moved") == 0
    assert cells(root, "scan", "grade") == [("a", "accepted")]


def test_scans_elsewhere_stay_when_their_files_are_out_of_reach(root, bscans):
    shutil.rmtree(root / "scans")
    save_picture(root / "new" / "c.png", bscans[2])
    assert analyze(root, what="new") == 0
    assert set(thickness(root)) == {"a", "b", "c"}


def test_results_that_move_beside_other_scans_keep_their_own(root, bscans):
    other = root.with_name("other")
    shutil.copytree(root / "out", other / "out")
    save_picture(other / "scans" / "c.png", bscans[2])
    assert analyze(other, what="scans") == analyze(other, what="scans") == 0
    assert set(thickness(other)) == {"a", "b", "c"}


def test_a_graded_scan_that_cannot_be_read_fails_the_run_and_keeps_its_result(root):
    before = thickness(root)
    (root / "scans" / "a.bmp").write_bytes(b"BM")
    assert analyze(root) == 1
    assert (thickness(root), cells(root, "grade")[0]) == (before, ("accepted",))


def test_retiring_and_restoring(root, capsys):
    out, before = root / "out", thickness(root)
    assert foveal_command("retire", out, "a", "nobody") == 2
    assert foveal_command("retire", out, "a") == 0
    assert analyze(root) == 0
    assert list(thickness(root)) == ["b"]
    assert foveal_command("retire", out) == 0
    assert capsys.readouterr().out == "a: retired by you\n"
    (root / "scans" / "a.bmp").unlink()
    assert foveal_command("retire", out, "--restore") == 0
    assert analyze(root, what="scans") == 0
    assert thickness(root) == before


def test_a_mended_failure_leaves_no_row(root):
    sound = (root / "m.csv").read_text()
    (root / "m.csv").write_text(sound + "scans/typo.bmp,C,OD,3.87\n")
    assert analyze(root) == 1
    (root / "m.csv").write_text(sound)
    assert analyze(root) == 0
    assert cells(root, "scan") == [("a",), ("b",)]


def test_a_rerun_leaves_graded_scans_and_says_that_models_are_mixed(root, capsys):
    before = thickness(root)
    assert analyze(root, *OTHER_MODEL) == 0
    assert cells(root, "model", "grade") == [("default", "accepted"), ("model_1", "")]
    assert thickness(root)["a"] == before["a"]
    pages = [
        (root / "out" / name).read_text(encoding="utf-8") for name in ("index.html", "methods.md")
    ]
    assert all("mix layer models" in text for text in (*pages, capsys.readouterr().err))
    assert analyze(root, *OTHER_MODEL, "--redo-graded") == 0
    assert cells(root, "model", "grade") == [("model_1", "lapsed"), ("model_1", "")]


def test_another_search_redoes_only_the_ungraded(root):
    assert analyze(root, "--search", "paper") == 0
    rows = {name: np.load(root / "out" / name / "segmentation.npz")["boundaries"] for name in "ab"}
    assert (np.nanmax(rows["a"] % 1) > 0, np.nanmax(rows["b"] % 1) > 0) == (True, False)
    assert "mix graph searches" in (root / "out" / "methods.md").read_text(encoding="utf-8")


def test_a_mended_manifest_reaches_a_graded_scan_and_lapses_nothing(root):
    before = float(thickness(root)["a"][0])
    (root / "m.csv").write_text((root / "m.csv").read_text().replace("OD,3.87", "OS,3.483"))
    assert analyze(root) == 0
    assert cells(root, "eye", "grade")[0] == ("OS", "accepted")
    assert float(thickness(root)["a"][0]) == pytest.approx(0.9 * before, abs=0.01)


def test_a_new_release_and_a_new_measure_lapse_nothing(root, monkeypatch):
    from foveal.measure import bscans

    monkeypatch.setattr(bscans, "MEASURES", (*bscans.MEASURES, bscans.MEASURES[0]))
    for module in ("batch.plan", "batch.job", "results.stored_scan"):
        monkeypatch.setattr(f"foveal.{module}.__version__", "9.0")
    count = len(rows_of(root / "out" / "measurements.csv"))
    assert analyze(root, "--redo-graded") == 0
    assert len(rows_of(root / "out" / "measurements.csv")) > count
    assert cells(root, "grade")[0] == ("accepted",)


def test_an_edit_lapses_an_acceptance_and_other_pixels_a_rejection(root, bscans):
    raise_ilm(root / "out", "a", row=9)
    grade(root / "out", "b", "rejected")
    raise_ilm(root / "out", "b")
    assert cells(root, "grade") == [("lapsed",), ("rejected",)]
    assert {row["grade"] for row in rows_of(root / "out" / "measurements.csv")} == {
        "lapsed",
        "rejected",
    }
    save_picture(root / "scans" / "b.bmp", bscans[2])
    assert analyze(root) == 0
    assert cells(root, "grade", "status")[1] == ("lapsed", "review")


def test_any_run_catches_up_with_a_killed_review(root):
    before = thickness(root)
    raise_ilm(root / "out", "b", killed=True)
    assert analyze(root, what="scans/a.bmp") == 0
    assert float(thickness(root)["b"][0]) > float(before["b"][0]) + 20


def test_a_half_redone_study_is_not_exported(root, monkeypatch, capsys):
    def interrupted(jobs, workers):
        yield from (job.run(1) for job in jobs[:1])
        raise KeyboardInterrupt

    export = ("export", root / "out", "--format", "wide", "-o", root / "wide.csv")
    with monkeypatch.context() as patched:
        patched.setattr("foveal.batch.run.run_locally", interrupted)
        assert analyze(root, *OTHER_MODEL, "--redo-graded") == 130
    assert foveal_command(*export) == 2
    assert "only some of the results" in capsys.readouterr().err
    assert analyze(root, *OTHER_MODEL, "--redo-graded") == foveal_command(*export) == 0


@pytest.mark.parametrize("held", ["scans.csv", "measurements.csv"])
def test_with_a_table_open_in_excel_both_stay_as_they_were(root, bscans, monkeypatch, capsys, held):
    def tables():
        return {path.name: path.read_bytes() for path in (root / "out").glob("[!.]*.*")}

    def as_on_windows(self, target, replace=Path.replace):
        if target.name == held:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(self, target)

    before = tables()
    save_picture(root / "scans" / "c.png", bscans[2])
    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", as_on_windows)
        assert analyze(root, what="scans") == 1
    assert f"{held}: access is denied; if it is open" in capsys.readouterr().err
    assert tables() == before
    assert analyze(root, what="scans") == 0
    assert len(thickness(root)) == 3


def test_signed_numbers_stay_numbers_and_formulas_text(root):
    numbers, formulas = ["-12.4", "+1.50", "-1e-3", "-"], ["-1+1", "+A1", "=1", "@x", "-2 D"]
    headings = ",".join(f"c{k}" for k in range(9))
    (root / "m.csv").write_text(f"image,{headings}\nscans/a.bmp,{','.join(numbers + formulas)}\n")
    assert analyze(root) == 0
    for table in ("scans.csv", "measurements.csv"):
        row = rows_of(root / "out" / table)[0]
        assert [row[f"c{k}"] for k in range(9)] == numbers + [f"'{text}" for text in formulas]


def test_headings_of_separate_runs_share_a_column_and_names_keep_their_script(root, bscans):
    save_picture(root / "scans" / "Иванов Müller.png", bscans[2])
    (root / "more.csv").write_text("image,Subject\nscans/Иванов Müller.png,C\n", encoding="utf-8")
    assert analyze(root, what="more.csv") == 0
    assert cells(root, "scan", "subject") == [("a", "A"), ("b", "B"), ("Иванов_Muller", "C")]


def test_clearing_a_false_membrane_never_makes_one(root):
    path = root / "out" / "b" / "segmentation.npz"
    arrays = dict(np.load(path))
    arrays["erm"][0, 20:40] = arrays["erm"][0, 100:120] = 1
    np.savez(path, **arrays | {"erm_scan_probability": 0.1})
    span = {"kind": "erm", "bscan": 0, "start": 15, "last": 45}
    act(root / "out", "b", "edit", span | {"value": 0})
    assert cells(root, "erm")[1] == ("no",)
    act(root / "out", "b", "edit", span | {"value": 1})
    assert cells(root, "erm")[1] == ("yes",)


def test_methods_say_only_what_was_measured(line, tmp_path):
    scan, truth = line
    slots = {0: truth["ILM"], 1: truth["BM"]}
    write_vol(tmp_path / "a.vol", scan.pixels, [[[0, 0], [1.8, 0]]], 2, slots)
    ring = ("--lateral-um", np.pi * 3600 / 512)
    assert analyze(tmp_path, "--model", "device", *ring, what="a.vol") == 0
    text = (tmp_path / "out" / "methods.md").read_text(encoding="utf-8")
    assert "ILM to BM" in text and "3.60 mm" in text
    assert [
        word for word in ("GCIPL", "Graph search", "3.46", "ETDRS", "Vessel") if word in text
    ] == []


def test_a_file_system_without_locks_is_named(root, monkeypatch, capsys):
    def no_locks(*arguments, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(layout.FileLock, "acquire", no_locks)
    assert analyze(root) == 2
    assert "file system without locks" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_limits_the_workers(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(runtime, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert runtime.usable_cores() == cores
