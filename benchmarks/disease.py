"""The layer model in disease and the choroid: python benchmarks/disease.py [MODEL [PART ...]]"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import BONN_SPACING, DATA, validation, with_interval
from scipy.ndimage import gaussian_filter1d, map_coordinates

import foveal
from foveal.cli.printing import metric_text
from foveal.layers.model import load_model
from foveal.scoring.evaluate import Models, evaluate
from foveal.scoring.summary import GROSS_ERROR_PX, bootstrap_ratio

MODEL = sys.argv[1] if len(sys.argv) > 1 else "default"
LOSSES = ("ez_loss", "rpe_loss", "hypertransmission")
SHOWN = {
    "kermany_lesions": ("dice", "false_in_dry_scans", "lost_under_lesions"),
    "duke_dme": ("absolute_error all", "dice fluid", "trusted all", "gross_among_trusted all"),
    "miami": ("absolute_error all", "trusted all", "gross_among_trusted all"),
    "bonn_drusen": ("absolute_error BM",),
    "cirrus_edema": ("dice fluid",),
    "mgu_topcon": ("absolute_error all", "answered all", "trusted all", "gross_among_trusted"),
    "mgu_choroid": ("absolute_error CSI", "signed_error CSI", "answered CSI", "trusted CSI"),
}


def segment(pixels, example=None):
    spacing = (example.axial_um, example.lateral_um) if example else (None, None)
    return load_model(MODEL).segment(pixels[None], *spacing, threads=1)


def normals():
    return [e for e in validation("octdl", "octid") if e.row.text("label") == "normal"]


def noisy(pixels, rng, deviation=12):
    return np.clip(pixels + rng.normal(0, deviation, pixels.shape), 0, 255).astype(np.uint8)


def graders():
    for name, shown in SHOWN.items():
        for metric in evaluate(validation(name), Models(MODEL, "none"), strict=False).metrics():
            title = f"{metric.metric} {metric.structure}"
            if metric.unit != "um" and title.startswith(shown):
                print(f"{name} {title}: {metric_text(metric)}")


def false_findings():
    marked = []
    for example in normals():
        found = segment(example.load().pixels)
        pixels = sum(np.count_nonzero(found.values_of(name)) for name in ("lesions", *LOSSES))
        marked.append((example.subject, pixels > 50))
    count = sum(flag for _, flag in marked)
    print(f"Normal scans with over 50 px of lesion or loss: {count} of {len(marked)}")


def _with_atrophy(pixels, lines, ez, rpe, rng):
    """Cut the lost bands out and let the retina drop. Training paints in another way."""
    rows, columns = np.indices(pixels.shape).astype(np.float32)
    is_os, os_rpe, bm = (gaussian_filter1d(line, 3) for line in lines)
    unit = np.median(bm - is_os) / 17
    top = is_os - 3 * unit
    cut = np.where(rpe, bm - 2 * unit, np.where(ez, os_rpe + unit, top))
    drop = gaussian_filter1d(cut - top, 5) * rng.uniform(0.3, 1)
    source = np.where(rows < cut, rows - drop, rows)
    # What the drop leaves open is filled with the nuclear layer's own texture.
    bounced = top - 4 * unit - np.abs((source - top) % (12 * unit) - 6 * unit)
    source = np.where((rows < cut) & (source > top), bounced, source)
    image = map_coordinates(pixels.astype(np.float32), [source, columns], order=1, mode="nearest")
    dark = np.percentile(pixels, 20)
    lit = (rows > bm) * gaussian_filter1d(rpe * rng.uniform(0.3, 0.7), 1.5)
    return np.clip(image + lit * (image - dark), 0, 255).astype(np.uint8)


def painted_loss():
    rng = np.random.default_rng(0)
    sums = {name: defaultdict(lambda: np.zeros(2)) for name in LOSSES[:2]}
    for number, example in enumerate([*validation("miami"), *normals()]):
        pixels = example.load().pixels
        healthy = segment(pixels, example)
        lines = np.array([healthy[name][0] for name in ("IS_OS", "OS_RPE", "BM")])
        x, drawn = np.linspace(0, 1, pixels.shape[1]), np.isfinite(lines).all(0)
        lines = [np.interp(x, x[drawn], line[drawn]) for line in lines]
        distance, radius = np.abs(x - rng.uniform(0.35, 0.65)), rng.uniform(0.03, 0.15)
        rpe = (distance < radius) & (number % 2 == 0)
        ez = distance < radius + rng.uniform(0, 0.03)
        found = segment(_with_atrophy(pixels, lines, ez, rpe, rng), example)
        for name, truth in zip(sums, (ez, rpe), strict=True):
            ours = found.values_of(name)[0]
            sums[name][example.subject] += (2 * (ours & truth).sum(), ours.sum() + truth.sum())
    for name, by_subject in sums.items():
        shared, sizes = np.array(list(by_subject.values())).T
        low, high = bootstrap_ratio(shared, sizes)
        print(f"Painted {name}: Dice {shared.sum() / sizes.sum():.2f} ({low:.2f} to {high:.2f})")


def _disturbed(pixels):
    rng, (_, height, width) = np.random.default_rng(0), pixels.shape
    tilt = np.rint((np.arange(width) - width / 2) * 0.1).astype(int)
    tilted = np.clip(np.arange(height)[:, None] - tilt, 0, height - 1)
    return {
        "as it is": pixels,
        "noise": noisy(pixels, rng),
        "shift": pixels[:, np.clip(np.arange(height) - 21, 0, None)],
        "tilt": pixels[:, tilted, np.arange(width)],
    }


def disturbed_volume():
    scan, plain = foveal.read(DATA / "heidelberg_xml" / "amd_os"), None
    for name, pixels in _disturbed(scan.pixels).items():
        copy = replace(scan, pixels=np.ascontiguousarray(pixels))
        result = foveal.analyze(copy, model=MODEL, erm_model="none")
        retina = [v for v in result.values if (v.measure, v.structure) == ("thickness", "retina")]
        sectors = np.array(
            [
                v.value
                for v in retina
                if v.region == "center" or v.region.startswith(("inner_", "outer_"))
            ],
            float,
        )
        plain = sectors if plain is None else plain
        nanoliters = result.fluid.sum() * scan.axial_um * scan.lateral_um * scan.slice_um / 1e6
        print(
            f"amd_os, {name}: {np.isnan(sectors).sum()} sectors missing; they move by at most "
            f"{np.nanmax(np.abs(sectors - plain)):.1f} um; {nanoliters:.2f} nL of fluid; "
            f"{result.status} {result.reasons}"
        )


def _change(first, second, layer):
    """Of the mean thickness, over the A-scans in which both give one."""
    one, other = (found.thickness(*found.layers[layer])[0] for found in (first, second))
    both = np.isfinite(one + other)
    return abs(one[both].mean() / other[both].mean() - 1) if both.mean() > 0.1 else np.nan


def _print_changes(title, pairs):
    given = [(subject, 100 * change) for subject, change in pairs if np.isfinite(change)]
    if given:
        worst, count = max(change for _, change in given), f"{len(given)} of {len(pairs)}"
        print(f"{title}: {with_interval(given)}%, at worst {worst:.1f}%, in {count}")


def single_frames():
    frames = defaultdict(list)
    for example in validation("duke_fang"):
        frames[example.subject].append(segment(example.load().pixels))
    for layer in {"retina", "choroid"} & frames[example.subject][0].layers.keys():
        pairs = [(subject, _change(*two, layer)) for subject, two in frames.items()]
        _print_changes(f"duke_fang {layer}, single frame against average", pairs)


def choroid():
    means = []
    for example, retina in zip(validation("mgu_choroid"), validation("mgu_topcon"), strict=True):
        labels = example.load()
        drawn = labels.boundaries["CSI"] - retina.load().boundaries["BM"]
        ours = segment(labels.pixels).thickness("BM", "CSI")[0]
        if (both := np.isfinite(drawn + ours)).any():
            means.append((drawn[both].mean(), ours[both].mean()))
    print(f"mgu_choroid: mean thickness correlates at {np.corrcoef(np.transpose(means))[0, 1]:.2f}")

    rng, pairs, given = np.random.default_rng(0), [], []
    for example in validation("spectralis_edi"):
        pixels = example.load().pixels
        plain, flipped = segment(pixels, example), segment(pixels[:, ::-1], example)
        flipped = replace(flipped, boundaries=flipped.boundaries[..., ::-1])
        for other in (flipped, segment(noisy(pixels, rng), example)):
            pairs.append((example.subject, _change(plain, other, "choroid")))
        given.append((example.subject, np.isfinite(plain["CSI"][~plain.disc]).mean()))
    _print_changes("spectralis_edi choroid under noise and flips", pairs)
    print(f"spectralis_edi: CSI is given in {with_interval(given)} of A-scans outside the disc")

    for title, segment_all in (
        (
            "alone",
            lambda scan: load_model(MODEL).segment(scan.pixels, scan.axial_um, scan.lateral_um),
        ),
        ("in their volumes", load_model(MODEL).segment_scan),
    ):
        halves = [
            segment_all(foveal.read(DATA / "bonn_drusen" / half).override(**BONN_SPACING))
            for half in ("visit_a", "visit_b")
        ]
        pairs = [
            (k, _change(*(half.copy(slice(k, k + 1)) for half in halves), "choroid"))
            for k in range(len(halves[0].boundaries))
        ]
        _print_changes(f"bonn_drusen choroid, B-scans 30 um apart, {title}", pairs)


def review():
    """A scan is wrong if ILM or BM is missing or grossly off in over 5% of its labelled A-scans."""
    counts = np.zeros((2, 2), int)  # by wrong, and flagged
    for name in ("kermany_lesions", "duke_dme", "miami", "mgu_topcon"):
        for score in evaluate(validation(name), Models(MODEL, "none")).layers:
            example, pixels = score.example, score.example.load().pixels
            shares = [
                1 - (np.abs(score.errors[line]) <= GROSS_ERROR_PX).sum() / score.labeled[line]
                for line in {"ILM", "BM"} & score.errors.keys()
            ]
            shares.append(score.faults.get(("lost_under_lesions", "BM"), [0])[0] / pixels.shape[1])
            scan = foveal.Scan(
                pixels[None], axial_um=example.axial_um, lateral_um=example.lateral_um
            )
            status = foveal.analyze(scan, model=MODEL, erm_model="none").status
            counts[int(max(shares) > 0.05), int(status != "ok")] += 1
    print(
        f"review: {counts[1, 1]} of {counts[1].sum()} wrong scans caught, "
        f"with {counts[:, 1].sum()} of {counts.sum()} scans flagged"
    )


PARTS = (graders, false_findings, painted_loss, disturbed_volume, single_frames, choroid, review)

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            part()
