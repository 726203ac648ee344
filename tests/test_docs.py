import re
import shlex
from pathlib import Path

import pytest
from helpers import save_picture

import foveal
from foveal.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_python_example_runs(line, angiogram, tmp_path, monkeypatch, capsys):
    save_picture(tmp_path / "bscan.png", line[0].pixels[0])
    save_picture(tmp_path / "angiogram.png", angiogram.pixels)
    monkeypatch.chdir(tmp_path)
    for block in blocks("python"):
        exec(block, {})
    assert "(1, 8, 512)" in capsys.readouterr().out


def test_every_command_shown_parses():
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    calls = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("foveal ")]
    commands = {build_parser().parse_args(call).command for call in calls}
    assert commands >= {"demo", "analyze", "octa", "review", "export", "train", "evaluate", "study"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_papers_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "papers.md").read_text(encoding="utf-8"))
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / "src" / "foveal" / path).exists()] == []


def test_the_citation_names_this_version():
    assert f"version: {foveal.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
