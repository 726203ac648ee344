"""Train the papers' bundled layer models: python recipes/layers/papers.py WORK_DIR [NAME...]

Finished models are skipped and an interrupted one resumes. The results are WORK_DIR/NAME.foveal.
"""

import sys
from pathlib import Path

from default import CARDS, DATA
from sources import GRADED

from foveal.io.labels import read_examples
from foveal.models.card import as_card, card_fields
from foveal.models.file import open_model, save_model
from foveal.training.layers.data import TrainingConfig
from foveal.training.layers.train import train_layers

LABELED = [DATA / name / "manifest.csv" for name in GRADED]
NAMES = ("rnn-gs", "cnn-gs", "fcn-gs", "lf-unet")


def main(work: Path, names: list[str]) -> None:
    for name in names or NAMES:
        if not (trained := work / f"{name}.trained").exists():
            train_layers(read_examples(LABELED, "train"), trained, TrainingConfig(name))
        model = open_model(trained)
        shared = {"terms": CARDS["default"]["terms"], "data": CARDS["default"]["data"][:2]}
        card = as_card(card_fields(model.card) | shared | CARDS[name])
        save_model(work / f"{name}.foveal", card, model.graph, model.extras)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
