"""The HTML pages. Each is one file that needs no network."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape

from foveal import __version__
from foveal.analysis import Result
from foveal.measure.values import LEAST_COVERAGE, Measurement
from foveal.octa.analysis import AngiogramResult
from foveal.report.viewer_data import map_data, picture_data
from foveal.results.cohort import HEADLINES, mixed_protocols
from foveal.results.record import Record

_UNITS = {"um": "µm", "mm2": "mm²", "mm3": "mm³", "px2": "px²", "mm/mm2": "mm/mm²"}
_UNITS |= {"px/px2": "px/px²", "fraction": "", "1": ""}
_DECIMALS = {"um": 1, "px": 1, "px2": 0, "mm/mm2": 1}
_LABELS = {"rpe_elevation": "RPE elevation", "center": "Centre", "all": "Whole scan"}
_LABELS |= {"within_3mm": "Within 3 mm", "within_6mm": "Within 6 mm", "faz": "Avascular zone"}
_LABELS |= {"erm": "Membrane", "erm_attached": "Attached", "erm_floating": "Floating"}
_STATUS_ORDER = ("failed", "review", "ok")
_COHORT_COLUMNS = (
    *("Central thickness", "Mean thickness", "RNFL, global", "Fluid volume", "Fluid area"),
    *("Vessel density", "Avascular zone"),
)
# Each overlay's name and title, and whether it starts switched on.
_OVERLAYS = (
    ("boundaries", "Boundaries", True),
    ("fluid", "Fluid", True),
    ("erm", "Membrane", True),
    ("device", "Device's lines", False),
    ("vessels", "Vessels", False),
    ("large_vessels", "Large vessels", True),
    ("faz", "Avascular zone", True),
    ("heat_map", "Classifier's heat map", False),
)


class Table(NamedTuple):
    title: str
    unit: str
    structures: list[str]
    cells: dict[str, dict[str, Measurement]]  # by region, then structure


def _label(name: str) -> str:
    words = _LABELS.get(name, name.replace("fluid_", "in ").replace("_", " "))
    return words[:1].upper() + words[1:]


def _is_percentage(measurement: Measurement) -> bool:
    return measurement.measure == "density"


def _number(measurement: Measurement) -> str:
    if measurement.value is None:
        return "\N{EN DASH}"
    if _is_percentage(measurement):
        return f"{100 * measurement.value:.1f}"
    return f"{measurement.value:.{_DECIMALS.get(measurement.unit, 3)}f}"


def _unit(measurement: Measurement) -> str:
    return "%" if _is_percentage(measurement) else _UNITS.get(measurement.unit, measurement.unit)


@cache
def _templates(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name, "assets") for name in (package, __package__)]),
        autoescape=select_autoescape(disabled_extensions=["md"], default=True),
        keep_trailing_newline=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "label": _label,
        "number": _number,
        "unit": _unit,
        "file_name": lambda path: PurePath(path).name,
    }
    environment.policies["json.dumps_kwargs"] = {}
    environment.globals |= {"version": __version__, "least_coverage": LEAST_COVERAGE}
    environment.globals["overlays"] = _OVERLAYS
    return environment


def render(name: str, context: dict[str, Any], package: str = "foveal.report") -> str:
    """`package` may hold further templates in its own `assets`."""
    return _templates(package).get_template(name).render(context)


def _headlines(record: Record) -> dict[str, Measurement]:
    by_key = {value[:3]: value for value in record.measurements}
    return {title: by_key[key] for key, title in HEADLINES.items() if key in by_key}


def headline_tiles(record: Record) -> list[dict[str, str]]:
    tiles = [
        (title, _number(figure), _unit(figure), f"coverage {figure.coverage:.0%}")
        for title, figure in list(_headlines(record).items())[:4]
    ]
    row = record.row
    if row.get("erm") and row["erm_probability"] is not None:
        chance = f"model's probability {row['erm_probability']:.2f}"
        tiles.append(("Epiretinal membrane", row["erm"].capitalize(), "", chance))
    if "glaucoma_probability" in row:
        chance = f"{row['glaucoma_probability']:.2f}"
        tiles.append(("Your classifier", chance, "", "probability of its positive class"))
    return [dict(zip(("title", "number", "unit", "note"), tile, strict=True)) for tile in tiles]


def _tables(values: Sequence[Measurement], layers: Collection[str]) -> list[Table]:
    """A table for each measure of a family of structures; the zone's few share one."""
    tables: dict[str, Table] = {}
    for value in values:
        family = next(
            (f for f in ("fluid", "erm", "rpe_elevation") if f in value.structure), "vessel"
        )
        subject = "Layer" if value.structure in layers else _label(family)
        title, unit = f"{subject} {value.measure.replace('_', ' ')}", _unit(value)
        column = value.structure
        if value.structure == "faz":
            title, unit, column = _label("faz"), "", f"{value.measure} {unit}".strip()
        table = tables.setdefault(title, Table(title, unit, [], {}))
        if column not in table.structures:
            table.structures.append(column)
        table.cells.setdefault(value.region, {})[column] = value
    return list(tables.values())


def scan_page(record: Record, result: Result | AngiogramResult) -> str:
    data = map_data(result) | picture_data(result, record.row.get("grid_bscan"))
    present = {"boundaries": data["lines"], "erm": data["erm"], "device": data["deviceLines"]}
    context = {
        "row": record.row,
        "models": record.models,
        "reasons": result.reasons,
        "tiles": headline_tiles(record),
        "tables": _tables(record.measurements, data["layers"]),
        "present": present | data["masks"],
        "data": data,
    }
    return render("scan.html", context)


def _cohort_row(
    record: Record, figures: dict[str, Measurement], columns: list[str]
) -> list[object]:
    row = record.row
    has_report = record.status != "failed" and record.options["report"]
    cells = [row.get(key) or "" for key in ("scan", "status", "reason", "eye", "pattern", "erm")]
    for title in columns:
        figure = figures.get(title)
        unit = _unit(figure) if figure and figure.value is not None else ""
        cells.append(f"{_number(figure)} {unit}" if figure else "")
    checked = ", ".join(filter(None, (row.get("grade"), row.get("corrected") and "corrected")))
    return [has_report, *cells, checked]


def cohort_page(records: Sequence[Record]) -> str:
    ordered = sorted(records, key=lambda record: _STATUS_ORDER.index(record.status))
    figures = list(map(_headlines, ordered))
    columns = [title for title in _COHORT_COLUMNS if any(title in own for own in figures)]
    if "Fluid volume" in columns:
        columns.remove("Fluid area")
    context = {
        "rows": [_cohort_row(*pair, columns) for pair in zip(ordered, figures, strict=True)],
        "columns": columns,
        "counts": Counter(record.status for record in records),
        "warnings": mixed_protocols(records),
    }
    return render("cohort.html", context)
