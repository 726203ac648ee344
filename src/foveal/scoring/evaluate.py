"""Running a model over a manifest's labelled B-scans."""

from collections.abc import Sequence
from pathlib import Path

from foveal.errors import InputError
from foveal.io.labels import Example
from foveal.layers.model import load_model
from foveal.scoring.score import Score, score


def evaluate(examples: Sequence[Example], model: str | Path = "default") -> list[Score]:
    """Segment each image as `analyze` would, with the spacing that its row gives."""
    layer_model = load_model(model)
    scores = []
    for example in examples:
        labels = example.load()
        found = layer_model.segment(labels.pixels[None], example.axial_um, example.lateral_um)
        scores.append(score(example, labels, found))
    if not any(item.errors or item.overlaps for item in scores):
        names = ", ".join(layer_model.boundary_names)
        raise InputError(f"{examples[0].row.path}: no labels for fluid or for any of {names}")
    return scores
