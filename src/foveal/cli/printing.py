"""Figures as tables on the terminal."""

from collections import defaultdict
from collections.abc import Sequence

from foveal.scoring.summary import Figure

_PRINTED_TABLES = (
    ("absolute_error", "signed_error"),
    ("answered", "trusted", "gross_among_trusted"),
    ("dice", "thickness_error"),
    ("auroc", "sensitivity", "specificity", "accuracy"),
)
_WITH_INTERVAL = ("absolute_error", "dice", *_PRINTED_TABLES[-1])


def figure_text(figure: Figure) -> str:
    digits = 3 if figure.unit == "fraction" else 2
    text = f"{figure.value:.{digits}f}"
    if figure.sd is not None:
        text += f" sd {figure.sd:.2f}"
    if figure.low is not None and figure.metric in _WITH_INTERVAL:
        text += f" ({figure.low:.{digits}f} to {figure.high:.{digits}f})"
    return text


def _print_by_structure(figures: Sequence[Figure]) -> None:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for figure in figures:
        heading = f"{figure.metric} {figure.unit}".removesuffix(" fraction")
        columns[heading][figure.structure] = figure_text(figure)
    structures = dict.fromkeys(figure.structure for figure in figures)
    rows = [[name, *(cells.get(name, "") for cells in columns.values())] for name in structures]
    print_table([["", *columns], *rows])


def print_table(table: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()


def print_figures(title: str, figures: Sequence[Figure]) -> None:
    print(title)
    print("In brackets: 95% interval over subjects. Signed errors are result minus label.\n")
    for metrics in _PRINTED_TABLES:
        if shown := [figure for metric in metrics for figure in figures if figure.metric == metric]:
            _print_by_structure(shown)
