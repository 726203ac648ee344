"""Train the bundled `default` layer model: python recipes/layers/default.py WORK_DIR [START]

Finished stages are skipped and an interrupted one resumes. The result is WORK_DIR/default.foveal.
With START, a model that already draws the eight boundaries, the stages of `LAYERS` are left out.
The bundled model had the first release's `default` as its START.
"""

import os
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from quantize import calibration_images, with_8_bit_weights
from sources import Source, chances_of, read_sources

from foveal.core.anatomy import BOUNDARIES, CSI
from foveal.layers.model import LayerModel, load_model
from foveal.models.card import as_card, card_fields
from foveal.models.file import int8_member, open_model, save_model
from foveal.training.layers.data import TrainingConfig, TrainingData
from foveal.training.layers.train import train

DATA = Path(os.environ.get("FOVEAL_DATA", "../shared/data"))
CARDS = tomllib.loads(Path(__file__).with_name("cards.toml").read_text(encoding="utf-8"))
SETS = ("duke_dme", "miami", "octdl", "kermany_lesions", "octid", "octdl_amd")

# Each stage's steps, rate, and shares of crops from the first of `SETS`. The model of each stage
# labels the scans of the next.
Stage = tuple[int, float, Sequence[float]]
LAYERS = [(4000, 4e-3, (0.5, 0.5)), (8000, 3e-3, (0.33, 0.27, 0.4))]
LESIONS = [
    (5500, 2.5e-3, (0.19, 0.14, 0.18, 0.36, 0.13)),
    (8500, 2e-3, (0.17, 0.115, 0.16, 0.33, 0.095, 0.13)),
    (800, 6e-4, (0.25, 0.3, 0.09, 0.24, 0.05, 0.07)),  # back to the graders' own lines
    (16000, 1.6e-3, (0.17, 0.13, 0.15, 0.35, 0.09, 0.11)),
]


def train_stage(
    path: Path, sources: Sequence[Source], stage: Stage, teacher: LayerModel | None, seed: int
) -> None:
    steps, rate, shares = stage
    data = TrainingData(
        settings=TrainingConfig(steps=steps, learning_rate=rate, seed=seed),
        names=(*BOUNDARIES, CSI),
        sources=[source.bscan for source in sources],
        subjects=[source.subject for source in sources],
        chances=chances_of(sources, dict(zip(SETS, shares, strict=False))),
        neighbors=None,
        parent=teacher,
        checkpoint=path.with_suffix(".checkpoint"),
        written=[],
    )
    model = train(data)
    save_model(path, model.card, model.graph)


def main(work: Path, start: str | None = None) -> None:
    work.mkdir(parents=True, exist_ok=True)
    stages = LESIONS if start else LAYERS + LESIONS
    for number, stage in enumerate(stages, 1):
        path = work / f"stage{number}.foveal"
        if not path.exists():
            teacher = load_model(start) if start else None
            sources = list(read_sources(DATA, SETS[: len(stage[2])], teacher))
            train_stage(path, sources, stage, teacher, number)
        start = str(path)

    last = open_model(path)
    training = {"stages": len(stages), "steps": sum(stage[0] for stage in stages)}
    card = CARDS["default"] | {"training": training | {"painted_disease": True}}
    card = as_card(card_fields(last.card) | card | {"started_from": None})
    quick = with_8_bit_weights(last.graph, calibration_images(DATA, SETS))
    save_model(work / "default.foveal", card, last.graph, {int8_member(last.graph): quick})


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
