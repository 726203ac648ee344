"""`foveal train layers`: manifests in, one model file out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from foveal.anatomy import BOUNDARIES, WORKING_AXIAL_UM
from foveal.io.labels import Example, Labels
from foveal.layers.model import LayerModel, load_model
from foveal.layers.prepare import SIZE_MULTIPLE, working_width
from foveal.models.file import save_model
from foveal.models.runtime import usable_cores
from foveal.simulate.canvas import Canvas
from foveal.training.export import load_weights, to_onnx
from foveal.training.layers.crops import Crops
from foveal.training.layers.losses import layer_loss
from foveal.training.layers.network import LayerNet
from foveal.training.layers.sources import boundary_names_of, to_canvas
from foveal.training.loop import Schedule, fingerprint_of, fit, prepare_output


@dataclass(frozen=True)
class Settings:
    schedule: Schedule
    seed: int = 0
    paint: bool = True
    start_from: str | None = None
    shares: Sequence[float] | None = None  # of the crops, per manifest; equal if not given


def train_layers(examples: Sequence[Example], output: Path, settings: Settings) -> None:
    """Rerunning an interrupted call resumes it."""
    checkpoint = prepare_output(output)
    labels = [example.load() for example in examples]
    names = boundary_names_of(examples, labels)
    start = load_model(settings.start_from) if settings.start_from else None
    canvases = [
        to_canvas(item, names, _axial_um(example, item, start), example.lateral_um)
        for example, item in zip(examples, labels, strict=True)
    ]
    examples = [example for example, canvas in zip(examples, canvases, strict=True) if canvas]
    sources = [canvas for canvas in canvases if canvas]
    parent = start.file if start else None

    torch.manual_seed(settings.seed)
    network = LayerNet(len(names))
    if parent:
        load_weights(network, parent.graph)
    paint = settings.paint and names == BOUNDARIES
    crops = Crops(sources, _chances(examples, settings.shares), paint, settings.seed)
    training = {**asdict(settings.schedule), "seed": settings.seed, "painted_disease": paint}
    arrays = [array for source in sources for array in (source.image, source.rows, source.fluid)]
    fingerprint = fingerprint_of([training, parent and parent.sha256], [crops.chances, *arrays])
    fit(network, layer_loss, crops, settings.schedule, checkpoint, fingerprint)

    has_fluid = paint or any(source.fluid.any() for source in sources)
    card = {
        "task": "layers",
        "method": "default",
        "boundaries": names,
        "fluid": bool(has_fluid),
        "usual_thickness_px": _usual_thickness(sources),
        "training": training,
        "trained_on": {"bscans": len(sources), "subjects": len({e.subject for e in examples})},
        "started_from": {"name": parent.name, "sha256": parent.sha256} if parent else None,
        "terms": parent.card["terms"] if parent else "Those of the data that it was trained on.",
    }
    free_sides = {2: SIZE_MULTIPLE, 3: SIZE_MULTIPLE}
    graph = to_onnx(network, (1, 1, 96, 128), free_sides, ["boundaries", "fluid", "disc"])
    save_model(output, card, graph)
    checkpoint.unlink(missing_ok=True)


def _axial_um(example: Example, labels: Labels, start: LayerModel | None) -> float | None:
    """Without spacing, go on at the scale at which the starting model sees the image."""
    if example.axial_um or start is None:
        return example.axial_um
    columns = working_width(labels.pixels.shape[1], example.lateral_um)
    return WORKING_AXIAL_UM * start.find_zoom(labels.pixels[None], columns, usable_cores())[0]


def _chances(examples: Sequence[Example], shares: Sequence[float] | None) -> np.ndarray:
    """Within a manifest's share, every subject is drawn equally often."""
    manifests = dict.fromkeys(example.row.path for example in examples)
    share = dict(zip(manifests, shares or [1.0] * len(manifests), strict=True))
    scans = Counter((example.row.path, example.subject) for example in examples)
    subjects = Counter(path for path, _ in scans)
    chances = np.array(
        [share[e.row.path] / subjects[e.row.path] / scans[e.row.path, e.subject] for e in examples]
    )
    return chances / chances.sum()


def _usual_thickness(sources: Sequence[Canvas]) -> list[float]:
    """Each layer's median thickness, by which inference recognises an unknown scale."""
    gaps = [np.diff(source.rows, axis=0)[:, source.labelled.any(0)] for source in sources]
    return [round(float(value), 2) for value in np.median(np.concatenate(gaps, 1), 1)]
