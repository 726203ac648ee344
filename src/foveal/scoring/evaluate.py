"""Running models over a manifest's labelled B-scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foveal.analysis import NO_MODEL
from foveal.erm.model import load_membrane_model
from foveal.errors import InputError
from foveal.io.labels import Example
from foveal.layers.model import load_model
from foveal.scan import Scan
from foveal.scoring.membrane import MembraneScore, summarise_membranes
from foveal.scoring.score import Score, score
from foveal.scoring.summary import Figure, summarise


@dataclass(frozen=True)
class Evaluation:
    layers: list[Score]
    membranes: list[MembraneScore]

    def figures(self) -> list[Figure]:
        return summarise(self.layers) + summarise_membranes(self.membranes)

    def by_subject(self) -> dict[str, "Evaluation"]:
        subjects = {item.example.subject: Evaluation([], []) for item in self.layers}
        for layers in self.layers:
            subjects[layers.example.subject].layers.append(layers)
        for membranes in self.membranes:
            subjects[membranes.example.subject].membranes.append(membranes)
        return subjects


def evaluate(
    examples: Sequence[Example], model: str | Path = "default", erm_model: str | Path = "default"
) -> Evaluation:
    """Treat each image as `analyze` would, with the spacing that its row gives."""
    layer_model = load_model(model)
    membrane_model = None if erm_model == NO_MODEL else load_membrane_model(erm_model)
    evaluation = Evaluation([], [])
    for example in examples:
        labels = example.load()
        scan = Scan(labels.pixels[None], example.axial_um, example.lateral_um)
        found = layer_model.segment(scan.pixels, scan.axial_um, scan.lateral_um)
        evaluation.layers.append(score(example, labels, found))
        if membrane_model and (example.finding or labels.erm is not None):
            evaluation.membranes.append(
                MembraneScore(example, membrane_model.detect(scan, found), labels.erm)
            )
    if not evaluation.membranes and not any(s.errors or s.overlaps for s in evaluation.layers):
        names = ", ".join(layer_model.boundary_names)
        raise InputError(
            f"{examples[0].row.path}: no labels for membranes, fluid or any of {names}"
        )
    return evaluation
