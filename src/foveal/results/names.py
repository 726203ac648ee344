"""Folder names for scans: safe on every file system, and never shared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from foveal.io.sources import Source

_LONGEST = 80
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def _safe(label: str) -> str:
    unaccented = "".join(
        c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c)
    )
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", unaccented)[-_LONGEST:].strip("._-") or "scan"
    return f"scan_{name}" if _WINDOWS_DEVICES.fullmatch(name) else name


def assign_names(
    sources: Sequence[Source], everyone: Sequence[Source], taken: Iterable[str]
) -> list[str]:
    """Namesakes are told apart by their folders' names, and then by a number.

    They are sought among `everyone`, so that a resumed run gives the names of an unbroken one.
    """
    used = {name.casefold() for name in taken}
    namesakes = Counter(_safe(source.label).casefold() for source in everyone)
    last_number: Counter[str] = Counter()
    names = []
    for source in sources:
        base = _safe(source.label)
        if namesakes[base.casefold()] > 1 or base.casefold() in used:
            base = _safe(f"{source.path.parent.name}_{source.label}")
        name = base
        while name.casefold() in used:
            last_number[base] += 1
            name = f"{base}_{last_number[base] + 1}"
        used.add(name.casefold())
        names.append(name)
    return names
