"""Finding the scans under some paths, and reading each with the right reader."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from foveal.errors import InputError, reading
from foveal.io import heidelberg_xml
from foveal.io.heidelberg_vol import read_vol
from foveal.io.images import PICTURE_SUFFIXES, natural_key, read_array, read_pictures
from foveal.scan import Scan

RESULTS_MARKER = ".foveal-results"
_READERS: dict[str, Callable[[Path], Scan]] = {
    **dict.fromkeys(PICTURE_SUFFIXES, lambda path: read_pictures([path])),
    ".npy": read_array,
    ".vol": read_vol,
}
SCAN_SUFFIXES = (*_READERS, ".xml")


@dataclass(frozen=True)
class Source:
    """One scan, not yet read."""

    path: Path  # the file, or a stack's folder
    label: str
    reader: Callable[[], Scan]
    files: tuple[Path, ...]  # all that the reader depends on
    series: int = 1

    def read(self) -> Scan:
        with reading(self.path):
            return replace(self.reader(), source=self.path)


def _refuse(error: Exception) -> NoReturn:
    raise error


def _walk(folder: Path) -> Iterator[Path]:
    """Files with a scan's extension, and folders that cannot be listed."""
    unlisted: list[OSError] = []
    visited = set()
    for root, folders, files in os.walk(folder, onerror=unlisted.append, followlinks=True):
        real = os.path.realpath(root)
        if RESULTS_MARKER in files or real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in files:
            if name.lower().endswith(SCAN_SUFFIXES) and not name.startswith("."):
                yield Path(root, name)
    yield from (Path(error.filename) for error in unlisted)


def _read_file(path: Path) -> Scan:
    if path.is_dir():
        raise InputError("the folder cannot be listed")
    if not path.is_file():
        raise InputError("no such file or folder")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"not a format that Foveal reads ({', '.join(SCAN_SUFFIXES)})")
    return _READERS[path.suffix.lower()](path)


def _export_sources(path: Path) -> tuple[list[Source], list[Path]]:
    """The scans of an XML export, and the pictures that belong to it."""
    label = f"{path.parent.name}_{path.stem}"  # the device's own file names say nothing
    try:
        with reading(path):
            export = heidelberg_xml.parse_export(path)
    except InputError as error:
        broken = Source(path, label, partial(_refuse, error), (path,))
        return [broken], heidelberg_xml.pictures_of_broken_export(path)
    sources = [
        Source(
            path,
            f"{label}_{number}" if len(export.series) > 1 else label,
            partial(heidelberg_xml.read_series, path, series),
            (path, *export.pictures),
            number,
        )
        for number, series in enumerate(export.series, 1)
    ]
    return sources, export.pictures


def find_sources(paths: Iterable[str | Path], stack: bool = False) -> list[Source]:
    """Each scan under `paths`, in natural order. With `stack`, a folder's pictures are one."""
    # Links are not resolved: a link's own name is the one that the user knows.
    named = [Path(os.path.normpath(Path(path).absolute())) for path in paths]
    found = [file for path in named for file in (_walk(path) if path.is_dir() else [path])]
    files = sorted(set(found), key=lambda path: (natural_key(path), path))
    sources: list[Source] = []
    taken = set()
    for path in files:
        if path.suffix.lower() == ".xml" and path.is_file():
            scans, pictures = _export_sources(path)
            sources += scans
            taken |= {str(file).casefold() for file in (path, *pictures)}
    stacks = defaultdict(list)
    for path in files:
        if str(path).casefold() in taken:
            continue
        if stack and path.suffix.lower() in PICTURE_SUFFIXES:
            stacks[path.parent].append(path)
        else:
            sources.append(Source(path, path.stem, partial(_read_file, path), (path,)))
    sources += [
        Source(folder, folder.name, partial(read_pictures, pages), tuple(pages))
        for folder, pages in stacks.items()
    ]
    return sorted(sources, key=lambda source: natural_key(source.path))


def read_all(path: str | Path) -> list[Scan]:
    """Every scan in a file or under a folder. A folder's pictures are one stack."""
    return [source.read() for source in find_sources([path], stack=Path(path).is_dir())]


def read(path: str | Path) -> Scan:
    """The one scan in a file or folder. Raises `InputError` if there is none, or several."""
    sources = find_sources([path], stack=Path(path).is_dir())
    if len(sources) != 1:
        advice = "; use read_all" if sources else ""
        raise InputError(f"{Path(path).name}: holds {len(sources)} scans{advice}")
    return sources[0].read()
