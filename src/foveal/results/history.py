"""A scan's `edits.json`: every correction made, those undone, and graders' decisions."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from foveal.measure.values import Measurement
from foveal.results.folder import EDITS, read_versioned, write_versioned

Edit = dict[str, Any]
_CORRECTED = {"fluid": "fluid", "erm": "membrane", "exclude": "exclusions"}
_CORRECTED |= {"centre": "grid centre", "faz": "avascular zone"}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def numbers_digest(measurements: Sequence[Measurement], row: dict[str, Any]) -> str:
    numbers = json.dumps([measurements, row.get("erm"), row.get("pixel_digest")])
    return hashlib.sha256(numbers.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class History:
    revision: int = 0  # rises with every change
    edits: list[Edit] = field(default_factory=list)
    undone: list[Edit] = field(default_factory=list)
    grades: list[dict[str, Any]] = field(default_factory=list)  # the last one counts

    def changed(self, **parts: Any) -> "History":
        return replace(self, revision=self.revision + 1, **parts)

    def grade_row(self, numbers: str) -> dict[str, Any]:
        """Acceptance holds only for the numbers that were accepted."""
        if not self.grades or not (last := self.grades[-1])["grade"]:
            return {}
        lapsed = last["grade"] == "accepted" and last["numbers"] != numbers
        row = {key: last[key] for key in ("grader", "graded_at", "grade_reason", "grade_note")}
        return row | {"grade": "lapsed" if lapsed else last["grade"]}


def describe(edits: Sequence[Edit]) -> str:
    """What was corrected, as in `BM (2 B-scans); grid centre`."""
    bscans: dict[str, set[int]] = {}
    for edit in edits:
        name = edit.get("boundary") or _CORRECTED[edit["kind"]]
        bscans.setdefault(name, set()).update([edit["bscan"]] if "bscan" in edit else [])
    return "; ".join(
        f"{name} ({len(own)} B-scan{'s' * (len(own) > 1)})" if own else name
        for name, own in bscans.items()
    )


def load_history(scan_folder: Path) -> History:
    if not (path := scan_folder / EDITS).exists():
        return History()
    return History(**read_versioned(path, "restore it, or delete it to give up its corrections"))


def save_history(scan_folder: Path, history: History) -> None:
    write_versioned(scan_folder / EDITS, vars(history))
