from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from foveal.errors import InputError
from foveal.io.labels import read_examples
from foveal.results.tables import write_csv
from foveal.scoring.evaluate import evaluate
from foveal.scoring.summary import Figure, error_profiles, summarise

_COLUMNS = {
    "evaluation.csv": ("manifest", *Figure._fields),
    "subjects.csv": ("manifest", "subject", *Figure._fields[:5]),
    "profiles.csv": (
        "manifest",
        "boundary",
        "position",
        "signed_error_px",
        "absolute_error_px",
        "points",
    ),
}
_MARKER = ".foveal-evaluation"


def _cell(figure: Figure) -> str:
    digits = 3 if figure.unit == "fraction" else 2
    text = f"{figure.value:.{digits}f}"
    if figure.sd is not None:
        text += f" sd {figure.sd:.2f}"
    if figure.low is not None and figure.metric in ("absolute_error", "dice"):
        text += f" ({figure.low:.{digits}f} to {figure.high:.{digits}f})"
    return text


def print_figures(title: str, figures: Sequence[Figure]) -> None:
    print(
        f"{title}\nIn brackets: 95% interval over subjects. Signed errors are result minus label."
    )
    for metrics in (
        ("absolute_error", "signed_error"),
        ("answered", "trusted", "gross_among_trusted"),
        ("dice", "thickness_error"),
    ):
        columns: dict[str, dict[str, str]] = defaultdict(dict)
        for figure in sorted(
            (f for f in figures if f.metric in metrics), key=lambda f: metrics.index(f.metric)
        ):
            columns[f"{figure.metric} {figure.unit}".removesuffix(" fraction")][
                figure.structure
            ] = _cell(figure)
        structures = dict.fromkeys(name for column in columns.values() for name in column)
        table = [
            ["", *columns],
            *([name, *(c.get(name, "") for c in columns.values())] for name in structures),
        ]
        widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
        if structures:
            print()
            for row in table:
                print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()


def _prepare(folder: Path) -> None:
    if not (folder / _MARKER).exists() and any((folder / name).exists() for name in _COLUMNS):
        raise InputError(f"{folder} holds tables that are not Foveal's; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()


def run(arguments: Namespace) -> int:
    sets = {
        str(manifest): read_examples([manifest], arguments.split)
        for manifest in arguments.manifests
    }
    if arguments.output:
        _prepare(arguments.output)
    pooled: list[tuple[object, ...]] = []
    by_subject: list[tuple[object, ...]] = []
    profiles: list[tuple[object, ...]] = []
    for manifest, examples in sets.items():
        scores = evaluate(examples, arguments.model)
        subjects = defaultdict(list)
        for score in scores:
            subjects[score.example.subject].append(score)
        figures = summarise(scores)
        print_figures(f"{manifest}: {len(scores)} B-scans, {len(subjects)} subjects", figures)
        pooled += [(manifest, *figure) for figure in figures]
        by_subject += [
            (manifest, name, *f[:5]) for name, own in subjects.items() for f in summarise(own)
        ]
        profiles += [(manifest, *point) for point in error_profiles(scores)]
    if arguments.output:
        for (name, columns), rows in zip(
            _COLUMNS.items(), (pooled, by_subject, profiles), strict=True
        ):
            write_csv(arguments.output / name, columns, rows)
    return 0
