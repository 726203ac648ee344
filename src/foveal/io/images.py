"""The pixels of plain pictures and NumPy files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from foveal.core.errors import InputError, reading
from foveal.core.limits import check_size
from foveal.core.pixels import doubts_about_color, to_8_bit, to_gray
from foveal.core.scan import Scan
from foveal.io.decoding import decoding

# Best first, for a B-scan that was saved in several.
PICTURE_SUFFIXES = (
    *(".tif", ".tiff", ".png", ".bmp", ".pgm", ".ppm"),
    *(".jp2", ".webp", ".jpg", ".jpeg", ".gif"),
)
TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DAMAGED_PICTURE = "truncated, damaged or not a picture"


def natural_key(path: Path) -> list[list[str | int]]:
    """Sorts 2 before 10, whatever the letter case."""
    return [
        [int(run) if k % 2 else run for k, run in enumerate(re.split(r"(\d+)", part.casefold()))]
        for part in path.parts
    ]


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        if not (head := file.read(4)):
            raise InputError("the file is empty")
    return head in TIFF_MARKS


def _decoded(series: Any) -> np.ndarray:
    import imagecodecs
    import tifffile

    page = series.keyframe
    is_plain = series.axes in ("YX", "YXS") and page.dtype == np.uint8 and page.bitspersample == 8
    is_plain &= page.photometric <= tifffile.PHOTOMETRIC.PALETTE  # libtiff converts the others
    if is_plain and page.compression == tifffile.COMPRESSION.LZW and len(page.parent.pages) == 1:
        # Spectralis exports have a hundred strips a B-scan, which libtiff takes in one call.
        return np.asarray(imagecodecs.tiff_decode(Path(page.parent.filehandle.path).read_bytes()))
    return np.asarray(series.asarray())


def _tiff_series_pages(series: Any, pages_before: int) -> np.ndarray:
    """(pages, height, width, channels). ImageJ stores a composite's channels as further pages."""
    import tifffile

    with decoding(DAMAGED_PICTURE):
        first, sizes = series.keyframe, dict(zip(series.axes, series.shape, strict=True))
        height, width = first.imagelength, first.imagewidth
        channels = first.samplesperpixel * sizes.get("C", 1)
        check_size(pages_before + series.size // max(height * width * channels, 1), height, width)
        if sizes.get("T", 1) > 1 and sizes.get("Z", 1) > 1:
            raise InputError(f"holds {sizes['T']} time points; save each as a file of its own")
        values = _decoded(series)
    own_axes = [series.axes.index(axis) for axis in "CS" if axis in series.axes]
    values = np.moveaxis(values, own_axes, range(-len(own_axes), 0))
    if values.size % (height * width * channels):
        raise InputError(DAMAGED_PICTURE)
    values = values.reshape(-1, height, width, channels)
    if sizes.get("C", 1) > 1 and (values != values[..., :1]).any():
        if channels != 3:
            raise InputError(f"has {channels} channels; save that of the structural OCT alone")
    elif first.photometric == tifffile.PHOTOMETRIC.PALETTE and first.colormap is not None:
        values = first.colormap.T.take(values[..., 0].astype(np.intp), 0, mode="clip")
    elif first.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        values = -values if values.dtype.kind == "f" else np.invert(values)
    return np.asarray(values)


def _tiff_pages(path: Path) -> list[np.ndarray]:
    import tifffile

    with decoding(DAMAGED_PICTURE):
        tiff = tifffile.TiffFile(path)
    with tiff:
        with decoding(DAMAGED_PICTURE):
            full_size = [series for series in tiff.series if not series.keyframe.is_reduced]
        pages: list[np.ndarray] = []
        for series in full_size:
            pages.extend(_tiff_series_pages(series, len(pages)))
    if not pages:
        raise InputError(DAMAGED_PICTURE)
    return pages


def pages_of(path: Path) -> list[np.ndarray]:
    """Each page of a picture file as (height, width, channels)."""
    if is_tiff(path):
        return _tiff_pages(path)
    pages: list[np.ndarray] = []
    with decoding(DAMAGED_PICTURE), Image.open(path) as picture:
        # The further frames of a camera's JPEG are previews.
        for frame in [picture] if picture.format == "MPO" else ImageSequence.Iterator(picture):
            check_size(len(pages) + 1, frame.height, frame.width)
            ImageOps.exif_transpose(frame, in_place=True)
            plain = frame.mode in ("L", "LA", "RGB", "RGBA", "F") or frame.mode.startswith("I")
            pages.append(np.atleast_3d(np.asarray(frame if plain else frame.convert("RGB"))))
    return pages


def stack_pages(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    """The pages of one file, or the only page of each of several; all of one size."""
    size = None
    for path in paths:
        with reading(path):
            pages = pages_of(path)
            if len(pages) > 1 and len(paths) > 1:
                raise InputError("has several pages, so it cannot be one B-scan of a stack")
            size = size or pages[0].shape[:2]
            if odd := next((page.shape[:2] for page in pages if page.shape[:2] != size), None):
                raise InputError(f"{odd} pixels, but the first image has {size}")
            check_size(len(paths), *size)
        yield from pages


def gray_stack(pages: Iterator[np.ndarray]) -> Scan:
    planes, colored_shares = zip(*map(to_gray, pages), strict=True)
    if len({plane.dtype for plane in planes}) > 1:
        planes = tuple(map(to_8_bit, planes))
    return Scan(to_8_bit(np.stack(planes)), doubts=doubts_about_color(max(colored_shares)))


def read_pictures(paths: Sequence[Path]) -> Scan:
    """One scan from all pages of these files, whole and in the order given."""
    return gray_stack(stack_pages(paths))


def read_picture(path: Path) -> np.ndarray:
    """A file that must hold exactly one image."""
    pixels = read_pictures([path]).pixels
    if len(pixels) != 1:
        raise InputError(f"{path.name} has {len(pixels)} pages, not one")
    return pixels[0]


def load_array(path: Path) -> np.ndarray:
    with decoding("truncated, damaged or not an array of numbers"):
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def read_array(path: Path) -> Scan:
    scan = Scan(load_array(path))
    return replace(scan, pixels=scan.pixels.copy())  # no longer tied to the file
