import re

import numpy as np
import pytest
import tifffile
from helpers import save_picture
from PIL import Image

import foveal
from foveal.core.appearance import doubts_about_appearance
from foveal.io.manifest import survey
from foveal.io.sources import find_sources, search

PIXELS = np.random.default_rng(0).integers(0, 240, (40, 60), np.uint8)
RGB = np.dstack([PIXELS] * 3)
WIDE = PIXELS.astype(np.uint16)
WRITERS = {
    "plain.png": lambda path: save_picture(path, PIXELS),
    "UPPER.PNG": lambda path: save_picture(path, PIXELS),
    "plain.bmp": lambda path: save_picture(path, PIXELS),
    "rgb.png": lambda path: save_picture(path, RGB),
    "rgba.png": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "palette.png": lambda path: Image.fromarray(PIXELS).convert("P").save(path),
    "16bit.png": lambda path: save_picture(path, WIDE * 257),
    "16bit.tif": lambda path: tifffile.imwrite(path, WIDE * 256, byteorder=">"),
    "12bit.tif": lambda path: tifffile.imwrite(path, WIDE * 16),
    "8in16.tif": lambda path: tifffile.imwrite(path, WIDE),
    "rgb16.tif": lambda path: tifffile.imwrite(path, RGB.astype(np.uint16) * 257),
    "planar.tif": lambda path: tifffile.imwrite(path, np.stack([PIXELS] * 3), photometric="rgb"),
    "white.tif": lambda path: tifffile.imwrite(path, 255 - PIXELS, photometric="miniswhite"),
    "lzw.tiff": lambda path: Image.fromarray(PIXELS).save(path, compression="tiff_lzw"),
    "float.tif": lambda path: tifffile.imwrite(path, (PIXELS / 255).astype(np.float32)),
    "float.npy": lambda path: np.save(path, PIXELS / 255),
    "rgb.npy": lambda path: np.save(path, RGB),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_of_saving_gives_the_same_pixels(tmp_path, name):
    WRITERS[name](tmp_path / name)
    scan = foveal.read(tmp_path / name)
    np.testing.assert_array_equal(scan.pixels, PIXELS[None])
    assert (scan.axial_um, scan.lateral_um, scan.eye, scan.doubts) == (None, None, None, ())


def test_pages_are_bscans_in_order(tmp_path):
    stack = np.stack([PIXELS + n for n in range(3)])
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack")
    np.testing.assert_array_equal(foveal.read(tmp_path / "stack.tif").pixels, stack)


def test_a_folder_is_a_stack_in_natural_order(tmp_path):
    for number, name in ((10, "b10.png"), (2, "B2.png"), (1, "b1.png")):
        save_picture(tmp_path / name, np.full((20, 20), number, np.uint8))
    (tmp_path / "._b1.png").write_bytes(b"resource fork")
    (tmp_path / "notes.txt").write_text("notes")
    assert foveal.read(tmp_path).pixels[:, 0, 0].tolist() == [1, 2, 10]
    assert len(find_sources([tmp_path, tmp_path / "b1.png"])) == 3


def test_a_stack_of_mixed_sizes_names_the_odd_image(tmp_path):
    save_picture(tmp_path / "1.png", PIXELS)
    save_picture(tmp_path / "2.png", PIXELS[:30])
    with pytest.raises(foveal.InputError, match=r"2\.png.*first image"):
        foveal.read(tmp_path)


def test_colored_lines_are_noticed(tmp_path):
    marked = RGB.copy()
    marked[10] = (255, 0, 0)
    assert "coloured" in foveal.read(save_picture(tmp_path / "a.png", marked)).doubts[0]


@pytest.mark.parametrize("name", ["plain.png", "plain.bmp", "16bit.tif", "float.npy"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_truncated_file_gives_one_line_that_names_it(tmp_path, name, kept):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(
        foveal.InputError, match=rf"^{name}: .*{'truncated' if kept else 'empty'}.*$"
    ):
        foveal.read(path)


@pytest.mark.parametrize(
    "array",
    [
        np.zeros(99),
        np.zeros((2, 2)),
        np.zeros((20, 9000), np.uint8),
        np.full((20, 20), "a"),
        np.full((20, 20), None),
    ],
)
def test_arrays_that_are_no_scan_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(foveal.InputError, match=r"a\.npy"):
        foveal.read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("array", "stray"),
    [
        (PIXELS / 255, 1.01),
        (PIXELS / 255, 1e30),
        (PIXELS / 255, -0.01),
        (PIXELS / 255, np.inf),
        (WIDE, 65535),
        (WIDE, 256),
        (WIDE * 16, 4096),
        (WIDE * 16, 65535),
        (PIXELS.astype(np.int16), -9999),
        (PIXELS.astype(np.float32), -9999),
    ],
    ids=range(10),
)
def test_a_stray_pixel_spoils_no_other(array, stray):
    (array := array.copy())[0, 0] = stray
    np.testing.assert_array_equal(foveal.Scan(array).pixels[0].ravel()[1:], PIXELS.ravel()[1:])


@pytest.mark.parametrize("fill", [-9999, 65535])
def test_a_fill_value_may_cover_much_of_an_image(fill):
    (array := PIXELS.astype(np.int32))[:15] = fill
    np.testing.assert_array_equal(foveal.Scan(array).pixels[0, 15:], PIXELS[15:])


@pytest.mark.parametrize(
    "array", [PIXELS / 60, PIXELS / 1e5, PIXELS / 4 - 40, PIXELS / 128 - 1], ids=range(4)
)
def test_floats_on_any_other_scale_keep_their_shades(array):
    assert np.abs(foveal.Scan(array).pixels[0] - PIXELS * (255 / 239)).max() < 2


def test_an_imagej_stacks_channels_are_no_further_bscans(tmp_path):
    def write(*channels):
        stack = np.stack([[one + n for one in channels] for n in range(5)])
        tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
        return tmp_path / "a.tif"

    assert foveal.read(write(PIXELS, PIXELS)).shape == (5, 40, 60)
    with pytest.raises(foveal.InputError, match="2 channels"):
        foveal.read(write(PIXELS, PIXELS // 2))


def stack_with(folder, extra=(), without=()):
    for number in set(range(1, 13)) - set(without):
        save_picture(folder / f"eye2_b{number}.tif", PIXELS + number)
    for name in extra:
        save_picture(folder / name, PIXELS + 5)
    return foveal.read(folder)


@pytest.mark.parametrize(
    "extra",
    [
        [f"eye2_b{number}.jpg" for number in range(1, 13)],
        ["eye2_b5 (2).tif", "eye2_b5 - Copy.tif", "eye2_b5 copy 2.tif", "Copy of eye2_b5.tif"],
        ["eye2_b5 - Kopie (2).tif", "EYE2_B5.tif.png"],
    ],
    ids=range(3),
)
def test_copies_are_left_out_of_a_stack_and_counted(tmp_path, extra):
    scan = stack_with(tmp_path, extra)
    assert (scan.pixels[:, 0, 0] - PIXELS[0, 0]).tolist() == list(range(1, 13))
    assert (scan.doubts, len(search([tmp_path], stack=True).skipped)) == ((), len(extra))


@pytest.mark.parametrize(
    ("extra", "without", "doubt"),
    [
        ([], [7], "missing after eye2_b6.tif"),
        (["fundus.png"], [], "left out.*fundus.png"),
        (["eye2_b13.tif"], [], "5 and 13 are the same"),
        (["eye2_b05.tif"], [], "numbers repeat"),
    ],
)
def test_a_stack_with_gaps_or_strays_is_doubted(tmp_path, extra, without, doubt):
    assert re.search(doubt, stack_with(tmp_path, extra, without).doubts[0])


@pytest.mark.parametrize("other", ["eye3", "left"])
def test_two_volumes_in_one_folder_are_not_one(tmp_path, other):
    with pytest.raises(foveal.InputError, match="folder of its own"):
        stack_with(tmp_path, [f"{other}_b{number}.tif" for number in range(1, 13)])


def test_other_files_hide_nothing_and_are_counted(tmp_path):
    for name in ("10001.png", "10002.webp", "scan"):
        Image.fromarray(PIXELS).save(tmp_path / name, "webp" if "webp" in name else "png")
    for name in ("a.zip", "b.7z", "c.mp4", "d.heic", "notes.xml"):
        (tmp_path / name).write_text("<notes/>")
    found = survey([tmp_path])
    assert [e.source.read().shape for e in found.entries] == [(1, 40, 60)] * 3
    assert found.remarks()[0] == "skipped a.zip and 1 more: an archive; unpack it first"
    assert {path.name for path in found.skipped} == {
        "a.zip",
        "b.7z",
        "c.mp4",
        "d.heic",
        "notes.xml",
    }


@pytest.mark.parametrize(
    ("spoil", "named", "option"),
    [
        (lambda pixels: pixels[:, ::-1], "upside down", {"turn": "upside-down"}),
        (lambda pixels: 255 - pixels, "inverted", {"gray_scale": "inverted"}),
        (lambda pixels: np.exp((pixels / 255 - 1) * 4.14), "linear", {"gray_scale": "linear"}),
    ],
    ids=["turned", "inverted", "linear"],
)
def test_a_spoilt_image_is_named_and_its_option_puts_it_right(line, spoil, named, option):
    scan, truth = line
    outline = truth["ILM"], truth["BM"]
    spoilt = foveal.Scan(spoil(scan.pixels))
    (doubt,) = doubts_about_appearance(spoilt.pixels, *outline)
    mended = spoilt.override(**option).pixels
    assert named in doubt
    assert np.corrcoef(mended.ravel(), scan.pixels.ravel())[0, 1] > 0.99
    assert (
        doubts_about_appearance(mended, *outline)
        == doubts_about_appearance(scan.pixels, *outline)
        == ()
    )


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        ((), {"photometric": "minisblack", "predictor": True}),
        ((), {"photometric": "miniswhite"}),
        ((), {"photometric": "palette", "colormap": np.tile(np.arange(256)[::-1] * 257, (3, 1))}),
        ((), {"tile": (32, 32)}),
        ((), {"extratags": [(274, "H", 1, 3, True)]}),
        ((2,), {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        ((3,), {"photometric": "rgb", "rowsperstrip": 5}),
        ((3,), {"photometric": "ycbcr"}),
        ((4,), {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
    ],
)
def test_lzw_changes_no_pixel(tmp_path, channels, options):
    pixels = np.random.default_rng(0).integers(256, size=(70, 90, *channels), dtype=np.uint8)
    for name, compression in (("plain.tif", None), ("packed.tif", "lzw")):
        own = options if compression else options | {"predictor": None}
        tifffile.imwrite(tmp_path / name, pixels, compression=compression, **own)
    plain, packed = (foveal.read(tmp_path / name).pixels for name in ("plain.tif", "packed.tif"))
    np.testing.assert_array_equal(packed, plain)
