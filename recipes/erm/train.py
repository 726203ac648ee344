"""Train the bundled membrane models: python recipes/erm/train.py WORK_DIR [default|features]...

It also writes WORK_DIR/labels/manifest.csv, which `foveal study baamonde2017` can take. The spans
in model_labelled_spans.csv were marked by an AI model looking at the scans, not by a clinician.
`features` also learns from what the bundled `default` is sure of.
"""

import os
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from foveal.core.anatomy import Membrane
from foveal.core.resample import nearest_columns
from foveal.erm.model import load_membrane_model
from foveal.io.labels import UNLABELED, read_examples
from foveal.io.table import read_table
from foveal.models.card import as_card, card_fields
from foveal.models.file import open_model, save_model
from foveal.store.csv_tables import write_csv
from foveal.synthetic.eye import Eye, simulate_scan
from foveal.training.erm.cases import load_cases
from foveal.training.erm.config import MembraneConfig
from foveal.training.erm.train import train_erm

DATA = Path(os.environ.get("FOVEAL_DATA", "../shared/data")).absolute()
HERE = Path(__file__).parent
COLUMNS = ("image", "subject", "split", "label", "erm", "axial_um")
SURELY_MEMBRANE, SURELY_NONE = 0.8, 0.03
HYALOID, SELDOM_WITH_MEMBRANE = 6, ("cnv", "drusen", "amd", "csr")
SIMULATED_SEEDS = range(100, 140)  # none that a test or the demo uses


def with_spans(classes: np.ndarray, spans: list) -> np.ndarray:
    for span in spans:
        start, end = (
            round(span.number(key) * len(classes) / 100) for key in ("from_percent", "to_percent")
        )
        classes[start:end] = span.number("class")
    return classes


def pseudo_labels(example, width: int) -> np.ndarray:
    """A membrane is taken only from scans that are known to have one."""
    for case in load_cases([example]):
        found = load_membrane_model().classify(case.image, case.rows[0], 1)
        found = found[nearest_columns(len(found), width)]
        attached, floating = found[:, Membrane.ATTACHED], found[:, Membrane.FLOATING]
        return np.select(
            [
                (attached + floating > SURELY_MEMBRANE) & (example.finding == "erm"),
                attached + floating < SURELY_NONE,
            ],
            [np.where(attached >= floating, Membrane.ATTACHED, Membrane.FLOATING), Membrane.NONE],
            UNLABELED,
        )
    return np.full(width, UNLABELED)


def simulated_rows(folder: Path):
    """Healthy eyes with a thin, sharp nerve fibre layer, which real training scans lack."""
    for seed in SIMULATED_SEEDS:
        offset, noise, fibers = np.random.default_rng(seed).uniform((-2, 0.04, 0.6), (2, 0.14, 1.3))
        eye = Eye(fovea_mm=(0, offset), noise=noise, nerve_fibre_scale=fibers, seed=seed)
        scan, _ = simulate_scan(eye, "line")
        Image.fromarray(scan.pixels[0]).save(folder / f"simulated{seed}.png")
        yield f"simulated{seed}.png", f"simulated{seed}", "train", "normal", None, scan.axial_um


def write_classes(path: Path, classes: np.ndarray) -> str:
    cells = ["" if k == UNLABELED else k for k in classes]
    write_csv(path, ("ascan", "class"), enumerate(cells))
    return path.name


def other_devices_rows(folder: Path):
    """Macular disease on Spectralis and Cirrus, and the hyaloid faces that a person outlined.

    Diabetic eyes often have a membrane too, so they give only their hyaloid.
    """
    manifests = [DATA / name / "manifest.csv" for name in ("kermany_lesions", "octid")]
    for number, example in enumerate(read_examples(manifests, "train")):
        label, outlines, file = example.row.text("label"), example.load().lesions, None
        if outlines is not None and (hyaloid := (outlines == HYALOID).any(0)).any():
            classes = np.where(hyaloid, Membrane.NONE, UNLABELED)
            file = write_classes(folder / f"hyaloid{number}.csv", classes)
        if file or label in SELDOM_WITH_MEMBRANE:
            label = label if label in SELDOM_WITH_MEMBRANE else None
            yield example.row.file("image"), example.subject, "train", label, file, None


def write_labels(folder: Path, for_features: bool = False) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    spans = defaultdict(list)
    for row in read_table(HERE / "model_labelled_spans.csv", "image").rows:
        spans[row.text("image")].append(row)
    examples = read_examples([DATA / name / "manifest.csv" for name in ("octdl", "miami")])
    cirrus = read_examples([DATA / "octid" / "manifest.csv"], "train")
    examples += [example for example in cirrus if example.finding == "normal"]
    rows = list((simulated_rows if for_features else other_devices_rows)(folder))
    for number, example in enumerate(examples):
        label = example.row.text("label") or "normal"  # every eye in miami is healthy
        taught = for_features and example.split == "train" and label != "normal"
        file = f"{number}.csv" if taught or example.name in spans else None
        if file:
            width = example.load().pixels.shape[1]
            classes = pseudo_labels(example, width) if taught else np.full(width, UNLABELED)
            write_classes(folder / file, with_spans(classes, spans[example.name]))
        image = example.row.file("image")
        rows.append((image, example.subject, example.split, label, file, example.axial_um))
    write_csv(folder / "manifest.csv", COLUMNS, rows)
    return folder / "manifest.csv"


def main(work: Path, methods: list[str]) -> None:
    manifest = write_labels(work / "labels")
    cards = tomllib.loads((HERE / "cards.toml").read_text(encoding="utf-8"))
    for method in methods:
        if not (trained := work / f"{method}_uncredited.foveal").exists():
            own = write_labels(work / "more_labels", True) if method == "features" else manifest
            settings = MembraneConfig(method, further_steps=750)
            train_erm(read_examples([own], "train"), trained, settings)
        model, shared = open_model(trained), cards["both"]
        data = {"data": shared["data"] + cards[method].get("data", [])}
        card = as_card(card_fields(model.card) | shared | cards[method] | data)
        save_model(work / f"{method}.foveal", card, model.graph)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["default", "features"])
