"""What adjacent B-scans give the cascade: python benchmarks/neighbors.py WORK_DIR

The bundled `lf-unet` is trained on twice, on the same simulated volumes, with and without them.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import validation, with_interval

from foveal.io.labels import read_examples
from foveal.layers.model import LayerModel
from foveal.scoring.evaluate import score_layers
from foveal.synthetic.eye import Eye, simulate_scan
from foveal.training.layers.data import TrainingConfig
from foveal.training.layers.train import prepare_training, train

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import write_manifest

STEPS, BSCANS = 300, 49
NOISES = {"clear": 0.09, "noisy": 0.3}
EYES = {"train": range(200, 208), "val": range(300, 306)}


def volumes(folder, split, noise):
    """Runs of five B-scans, 125 um apart, of eyes with more or less oedema."""
    items, places = [], []
    for seed in EYES[split]:
        rng = np.random.default_rng(seed)
        shape = {"edema_um": rng.uniform(0, 250), "nerve_fibre_scale": rng.uniform(0.7, 1.3)}
        eye = Eye(fovea_mm=tuple(rng.normal(0, 0.4, 2)), noise=noise, seed=seed, **shape)
        scan, truth = simulate_scan(eye, bscans=BSCANS, height=320)
        for k in range(BSCANS // 2 - 2, BSCANS // 2 + 3):
            lines = {name: truth[name][k] for name in truth.boundary_names[truth.retina]}
            items.append((f"s{seed}", split, scan.pixels[k], lines, truth.fluid[k]))
            places.append(f"macula,{k}")
    folder.mkdir(parents=True, exist_ok=True)
    heading, *rows = (path := write_manifest(folder, items)).read_text().splitlines()
    path.write_text(
        "\n".join([f"{heading},volume,bscan", *map(",".join, zip(rows, places, strict=True))])
    )
    return path


def errors(examples, model):
    scores = (score_layers(example, model) for example in examples)
    return np.array([np.nanmean(np.abs(list(score.errors.values()))) for score in scores])


def main(work):
    made = {
        (split, name): volumes(work / f"{split}_{name}", split, noise)
        for split in EYES
        for name, noise in NOISES.items()
    }
    examples = read_examples([made["train", name] for name in NOISES])
    settings = TrainingConfig("lf-unet", steps=STEPS, learning_rate=1e-3, start_from="lf-unet")
    data = prepare_training(examples, settings, work / "with.checkpoint", [])
    alone = replace(data, neighbors=None, checkpoint=work / "without.checkpoint")
    models = [LayerModel(train(one)) for one in (alone, data)]
    sets = {name: read_examples([made["val", name]]) for name in NOISES}
    for name, held in (sets | {"bonn_drusen, BM": validation("bonn_drusen")[::4]}).items():
        without, with_them = (errors(held, model) for model in models)
        change = zip((example.subject for example in held), with_them - without, strict=True)
        print(
            f"{name}: {without.mean():.2f} px alone, {with_them.mean():.2f} px with adjacent "
            f"B-scans; a change of {with_interval(change)}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
