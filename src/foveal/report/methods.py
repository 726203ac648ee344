"""`methods.md`: the facts that a paper's methods section needs, with blanks for the unknown."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from foveal.report.pages import render
from foveal.results.cohort import mixed_protocols, models_of
from foveal.results.record import Record

BLANK = "[____]"


def _protocol(row: dict[str, Any]) -> str:
    def amount(key: str) -> str:
        return BLANK if row.get(key) is None else f"{row[key]:.3g}"

    what = f"Device: {row['device'] or BLANK}. Site: {row['site'] or BLANK}."
    if row["pattern"] == "enface":
        return (
            f"{what} En face angiogram of {row['width']} x {row['height']} pixels, "
            f"{amount('fov_mm')} mm wide. Plexus: {row['plexus'] or BLANK}"
        )
    size = f"{row['bscans']} x {row['width']} A-scans of {row['height']} rows"
    return f"{what} Pattern: {row['pattern']}; {size}. Axial spacing: {amount('axial_um')} um"


def methods_text(records: Sequence[Record]) -> str:
    rows = [record.row for record in records if record.status != "failed"]

    def count(test: Callable[[dict[str, Any]], object]) -> int:
        return sum(bool(test(row)) for row in rows)

    def span(key: str) -> str:
        values = [row[key] for row in rows if row.get(key) is not None]
        known = f"(known for {len(values)} scans)"
        return f"{min(values):.4g} to {max(values):.4g} {known}" if values else BLANK

    subjects = [
        text
        for r in records
        for key, text in r.columns.items()
        if key.lower() == "subject" and text
    ]
    context = {
        "blank": BLANK,
        "total": len(records),
        "subjects": len(set(subjects)) if len(subjects) == len(records) else BLANK,
        "statuses": Counter(record.status for record in records),
        "protocols": Counter(map(_protocol, rows)).most_common(),
        "mixed": mixed_protocols(records),
        "span": span,
        "tally": lambda key: Counter(row.get(key) for row in rows),
        "duplicates": count(lambda row: row.get("duplicate_of")),
        "corrected": count(lambda row: row.get("corrected")),
        "with_exclusions": count(lambda row: "exclusions" in (row.get("corrected") or "")),
        "length_corrected": count(lambda row: "corrected for axial" in row["spacing_source"]),
        "rejections": Counter(
            row["grade_reason"] or BLANK for row in rows if row.get("grade") == "rejected"
        ),
        "graders": len({row["grader"] for row in rows if row.get("grader")}) or BLANK,
        "models": models_of(records),
        "has_oct": count(lambda row: row["pattern"] != "enface"),
        "has_angiograms": count(lambda row: row["pattern"] == "enface"),
    }
    return render("methods.md", context)
