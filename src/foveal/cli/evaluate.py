from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence

from foveal.io.labels import read_examples
from foveal.results.tables import claim_for_tables, write_csv
from foveal.scoring.evaluate import Models, evaluate
from foveal.scoring.summary import Figure, error_profiles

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
_PRINTED_TABLES = (
    ("absolute_error", "signed_error"),
    ("answered", "trusted", "gross_among_trusted"),
    ("dice", "thickness_error"),
    ("auroc", "sensitivity", "specificity", "accuracy"),
)
_WITH_INTERVAL = ("absolute_error", "dice", *_PRINTED_TABLES[-1])


def _cell(figure: Figure) -> str:
    digits = 3 if figure.unit == "fraction" else 2
    text = f"{figure.value:.{digits}f}"
    if figure.sd is not None:
        text += f" sd {figure.sd:.2f}"
    if figure.low is not None and figure.metric in _WITH_INTERVAL:
        text += f" ({figure.low:.{digits}f} to {figure.high:.{digits}f})"
    return text


def _print_table(figures: Sequence[Figure]) -> None:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for figure in figures:
        heading = f"{figure.metric} {figure.unit}".removesuffix(" fraction")
        columns[heading][figure.structure] = _cell(figure)
    structures = dict.fromkeys(figure.structure for figure in figures)
    table = [["", *columns]]
    table += [[name, *(cells.get(name, "") for cells in columns.values())] for name in structures]
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()


def print_figures(title: str, figures: Sequence[Figure]) -> None:
    print(title)
    print("In brackets: 95% interval over subjects. Signed errors are result minus label.\n")
    for metrics in _PRINTED_TABLES:
        if shown := [figure for metric in metrics for figure in figures if figure.metric == metric]:
            _print_table(shown)


def run(arguments: Namespace) -> int:
    sets = {str(path): read_examples([path], arguments.split) for path in arguments.manifests}
    if arguments.output:
        claim_for_tables(arguments.output, _COLUMNS)
    models = Models(
        arguments.model, arguments.erm_model, arguments.vessel_model, arguments.faz_model
    )
    pooled: list[tuple[object, ...]] = []
    by_subject: list[tuple[object, ...]] = []
    profiles: list[tuple[object, ...]] = []
    for manifest, examples in sets.items():
        evaluation = evaluate(examples, models)
        figures, subjects = evaluation.figures(), evaluation.by_subject()
        print_figures(f"{manifest}: {len(examples)} images, {len(subjects)} subjects", figures)
        pooled += [(manifest, *figure) for figure in figures]
        for name, own in subjects.items():
            by_subject += [(manifest, name, *figure[:5]) for figure in own.figures()]
        profiles += [(manifest, *point) for point in error_profiles(evaluation.layers)]
    if arguments.output:
        for (name, columns), rows in zip(
            _COLUMNS.items(), (pooled, by_subject, profiles), strict=True
        ):
            write_csv(arguments.output / name, columns, rows)
    return 0
