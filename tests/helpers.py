"""Writers of device files and manifests, made from the formats' descriptions, and small readers."""

import csv
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image

from foveal.cli import main

INVALID = np.finfo(np.float32).max


def foveal_command(*arguments):
    return main([str(argument) for argument in arguments])


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def values_of(result, measure="thickness", structure="retina"):
    return {
        v.region: v.value for v in result.values if (v.measure, v.structure) == (measure, structure)
    }


def save_picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def raster_lines(count, size=6.0):
    """From inferior to superior, as the device scans."""
    return np.array([[[1, y], [1 + size, y]] for y in np.linspace(1 + size, 1, count)])


def write_vol(path, pixels, lines_mm, pattern, slots=None, eye=b"OD", axial_mm=0.00387):
    count, height, width = pixels.shape
    header_size = 256 + 17 * 4 * width
    header = bytearray(2048)
    struct.pack_into(
        "<12s3i3d2i",
        header,
        0,
        b"HSF-OCT-103",
        width,
        count,
        height,
        6 / width,
        0.25,
        axial_mm,
        8,
        8,
    )
    struct.pack_into("<4s", header, 84, eye)
    struct.pack_into("<2i16s", header, 96, pattern, header_size, b"SECRETPATIENT")
    content = header + bytes(64)
    for index in range(count):
        head = struct.pack(
            "<12si4d2if", b"HSF-BS-103", header_size, *np.ravel(lines_mm[index]), 17, 256, 30
        )
        lines = np.full((17, width), INVALID, "<f4")
        for slot, rows in (slots or {}).items():
            lines[slot] = np.broadcast_to(rows, (count, width))[index]
        linear = np.exp(pixels[index] / 255 * 8.285 - 8.3) - 2.44e-4
        content += head.ljust(256, b"\0") + lines.tobytes() + linear.astype("<f4").tobytes()
    path.write_bytes(content)
    return path


def xml_series(folder, pixels, lines_mm, eye="R", prefix="A", seglines=None, circles=()):
    images = []
    for index, (bscan, (start, end)) in enumerate(zip(pixels, lines_mm, strict=True)):
        name = save_picture(folder / f"{prefix}0{index:04X}.tif", bscan).name
        places = {"Start": start, "Center" if index in circles else "End": end}
        where = "".join(
            f"<{k}><Coord><X>{x:.3f}</X><Y>{y:.3f}</Y></Coord></{k}>"
            for k, (x, y) in places.items()
        )
        drawn = "".join(
            f"<SegLine><Name>{label}</Name><Array>{' '.join(map(str, rows))}</Array></SegLine>"
            for label, rows in (seglines or {}).items()
        )
        images.append(
            f"<Image><Laterality>{eye}</Laterality><ImageType><Type>OCT</Type></ImageType>"
            f"<OphthalmicAcquisitionContext><Width>{bscan.shape[1]}</Width><Height>{len(bscan)}</Height>"
            f"<ScaleX>0.0115</ScaleX><ScaleY>0.0039</ScaleY>{where}</OphthalmicAcquisitionContext>"
            f"<Segmentation>{drawn}</Segmentation>"
            f"<ImageData><ExamURL>file:///C:\\export\\{name}</ExamURL></ImageData></Image>"
        )
    return f"<Series>{''.join(images)}</Series>"


def write_xml(folder, *series):
    path = folder / "export.xml"
    patient = f"<LastName>SECRETPATIENT Müller</LastName><Study>{''.join(series)}</Study>"
    path.write_text(f"<HEDX><BODY><Patient>{patient}</Patient></BODY></HEDX>", encoding="utf-8")
    return path


def write_manifest(folder, items):
    """`items` are (subject, split, pixels, {boundary: rows}, fluid mask or None)."""
    lines = ["image,subject,split,boundaries,fluid,axial_um"]
    for number, (subject, split, pixels, boundaries, fluid) in enumerate(items):
        save_picture(folder / f"{number}.png", pixels)
        cells = [
            ",".join([str(x), *("" if np.isnan(row) else f"{row:.2f}" for row in rows)])
            for x, rows in enumerate(zip(*boundaries.values(), strict=True))
        ]
        (folder / f"{number}.csv").write_text("\n".join([",".join(["ascan", *boundaries]), *cells]))
        mask = "" if fluid is None else save_picture(folder / f"{number}_fluid.png", fluid).name
        lines.append(f"{number}.png,{subject},{split},{number}.csv,{mask},3.87")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / "manifest.csv"


@contextmanager
def running(*arguments, stderr=subprocess.PIPE):
    """Python with these arguments, in a process group of its own."""
    call = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        call, stdout=subprocess.PIPE, stderr=stderr, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
