"""The HTML pages. Each is one file that needs no network."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from foveal import __version__
from foveal.analysis import Result
from foveal.measure.values import LEAST_COVERAGE, Measurement
from foveal.report.viewer_data import viewer_data
from foveal.results.record import Record

_UNITS = {"um": "µm", "mm2": "mm²", "mm3": "mm³", "px2": "px²"}
_DECIMALS = {"um": 1, "px": 1, "px2": 0}
_LABELS = {"rpe_elevation": "RPE elevation", "center": "Centre", "all": "Whole scan"}
_LABELS |= {"within_3mm": "Within 3 mm", "within_6mm": "Within 6 mm"}
_LABELS |= {"erm": "Membrane", "erm_attached": "Attached", "erm_floating": "Floating"}
_STATUS_ORDER = ("failed", "review", "ok")
# The figures at the top of a report and in the cohort's table: the first four that a scan has.
_HEADLINES = {
    ("thickness", "retina", "center"): "Central thickness",
    ("volume", "retina", "within_6mm"): "Macular volume",
    ("thickness", "GCIPL", "inner_ring"): "GCIPL, inner ring",
    ("thickness", "RNFL", "global"): "RNFL, global",
    ("thickness", "RNFL", "superior"): "RNFL, superior",
    ("thickness", "RNFL", "inferior"): "RNFL, inferior",
    ("volume", "fluid", "all"): "Fluid volume",
    ("thickness", "retina", "all"): "Mean thickness",
    ("area", "fluid", "all"): "Fluid area",
}


class Table(NamedTuple):
    title: str
    unit: str
    structures: list[str]
    cells: dict[str, dict[str, Measurement]]  # by region, then structure


def _label(name: str) -> str:
    words = _LABELS.get(name, name.replace("fluid_", "in ").replace("_", " "))
    return words[:1].upper() + words[1:]


def _number(measurement: Measurement) -> str:
    if measurement.value is None:
        return "\N{EN DASH}"
    return f"{measurement.value:.{_DECIMALS.get(measurement.unit, 3)}f}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("foveal.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "label": _label,
        "number": _number,
        "unit": lambda unit: _UNITS.get(unit, unit),
        "file_name": lambda path: PurePath(path).name,
    }
    environment.policies["json.dumps_kwargs"] = {}
    environment.globals |= {"version": __version__, "least_coverage": LEAST_COVERAGE}
    return environment


def _headlines(record: Record) -> dict[str, Measurement]:
    by_key = {value[:3]: value for value in record.measurements}
    return {title: by_key[key] for key, title in _HEADLINES.items() if key in by_key}


def _tables(values: Sequence[Measurement], layers: Collection[str]) -> list[Table]:
    tables: dict[str, Table] = {}
    for value in values:
        family = next((f for f in ("fluid", "erm", "rpe_elevation") if f in value.structure), None)
        subject = "Layer" if value.structure in layers else _label(family or "")
        title = f"{subject} {value.measure.replace('_', ' ')}"
        table = tables.setdefault(title, Table(title, value.unit, [], {}))
        if value.structure not in table.structures:
            table.structures.append(value.structure)
        table.cells.setdefault(value.region, {})[value.structure] = value
    return list(tables.values())


def scan_page(record: Record, result: Result) -> str:
    context: dict[str, Any] = {
        "row": record.row,
        "models": record.models,
        "reasons": result.reasons,
        "headlines": list(_headlines(record).items())[:4],
        "tables": _tables(record.measurements, result.segmentation.layers),
        "data": viewer_data(result, record.row.get("grid_bscan")),
    }
    return _templates().get_template("scan.html").render(context)


def cohort_page(records: Sequence[Record]) -> str:
    ordered = sorted(records, key=lambda record: _STATUS_ORDER.index(record.status))
    rows = [(record, _headlines(record)) for record in ordered]
    wanted = ("Central thickness", "Mean thickness", "RNFL, global", "Fluid volume", "Fluid area")
    context = {
        "rows": rows,
        "columns": [title for title in wanted if any(title in figures for _, figures in rows)],
        "counts": Counter(record.status for record in records),
    }
    return _templates().get_template("cohort.html").render(context)
