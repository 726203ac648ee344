"""`foveal train layers`: manifests in, one model file out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from foveal.anatomy import WORKING_AXIAL_UM
from foveal.errors import InputError
from foveal.io.labels import Example, Labels
from foveal.layers.model import LayerModel, load_model
from foveal.layers.prepare import normalise, resize
from foveal.models.file import ModelFile, save_model
from foveal.scoring.evaluate import score_layers
from foveal.scoring.summary import Figure, summarise
from foveal.simulate.canvas import Canvas
from foveal.training.folds import rotate
from foveal.training.layers.areas.train import train_cascade, train_fcn
from foveal.training.layers.course import Course, Settings, Trained
from foveal.training.layers.default.train import train_default
from foveal.training.layers.patches.train import train_cnn, train_rnn
from foveal.training.layers.sources import boundary_names_of, to_canvas
from foveal.training.loop import prepare_output

_TRAINERS: dict[str, Callable[[Course], Trained]] = {
    "default": train_default,
    "rnn-gs": train_rnn,
    "cnn-gs": train_cnn,
    "fcn-gs": train_fcn,
    "lf-unet": train_cascade,
}


def train_layers(examples: Sequence[Example], output: Path, settings: Settings) -> list[Figure]:
    """With folds, returns cross-validated figures. Rerunning an interrupted call resumes it."""
    checkpoint = prepare_output(output)
    written: list[Path] = []
    whole = plan_course(examples, settings, checkpoint, written)
    scores = []
    if settings.folds:
        for fold, (used, held) in enumerate(rotate(examples, settings.folds, settings.seed)):
            own = checkpoint.with_suffix(f".checkpoint{fold}")
            model = LayerModel(follow(plan_course(used, settings, own, written)))
            scores += [score_layers(example, model) for example in held]
    final = follow(whole)
    save_model(output, final.card, final.graph, final.extras)
    for path in written:
        path.unlink(missing_ok=True)
    return summarise(scores)


def plan_course(
    examples: Sequence[Example], settings: Settings, checkpoint: Path, written: list[Path]
) -> Course:
    """Read and check every label, so that a fault stops the run before it starts."""
    start = load_model(settings.start_from) if settings.start_from else None
    if start and (method := start.file.card["method"]) != settings.method:
        raise InputError(f"{start.file.name} was trained by {method}, not by {settings.method}")
    labels = [example.load() for example in examples]
    names = boundary_names_of(examples, labels, settings.boundaries)
    raw = settings.as_paper
    pairs = [
        (e, item, to_canvas(item, names, _axial_um(e, item, start), e.lateral_um, raw))
        for e, item in zip(examples, labels, strict=True)
    ]
    used = [example for example, _, canvas in pairs if canvas]
    neighbours = None
    if settings.method == "lf-unet" and any(any(example.neighbours) for example in used):
        neighbours = [
            np.stack(
                [
                    resize(normalise(bscan, raw), *canvas.image.shape)
                    for bscan in example.between_neighbours(item.pixels)
                ]
            )
            for example, item, canvas in pairs
            if canvas
        ]
    return Course(
        settings,
        names,
        [canvas for _, _, canvas in pairs if canvas],
        [example.subject for example in used],
        _chances(used, settings.shares),
        neighbours,
        start.file if start else None,
        checkpoint,
        written,
    )


def follow(course: Course) -> ModelFile:
    settings, parent = course.settings, course.parent
    torch.manual_seed(settings.seed)
    trained = _TRAINERS[settings.method](course)
    training = {"preset": settings.preset, **asdict(trained.schedule), "seed": settings.seed}
    card = {
        "task": "layers",
        "method": settings.method,
        "boundaries": course.names,
        "fluid": False,
        "raw_contrast": settings.as_paper,
        **trained.card,
        "usual_thickness_px": _usual_thickness(course.sources),
        "training": training | {"painted_disease": trained.painted},
        "trained_on": {"bscans": len(course.sources), "subjects": len(set(course.subjects))},
        "started_from": {"name": parent.name, "sha256": parent.sha256} if parent else None,
        "terms": parent.card["terms"] if parent else "Those of the data that it was trained on.",
    }
    return ModelFile(settings.method, card, trained.graph, "", trained.extras or {})


def _axial_um(example: Example, labels: Labels, start: LayerModel | None) -> float | None:
    """Without spacing, go on at the scale at which the starting model sees the image."""
    if example.axial_um or start is None:
        return example.axial_um
    return WORKING_AXIAL_UM * start.find_zoom(labels.pixels[None], None, example.lateral_um)[0]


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
