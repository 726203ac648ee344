"""Part of the RNN's design study, trained at length: python benchmarks/renet.py WORK_DIR"""

import sys
from dataclasses import replace
from pathlib import Path

from common import DATA

from foveal.papers.kugelman2018.inference.renet_design import Design
from foveal.papers.kugelman2018.training.study import study_designs
from foveal.training.layers.data import TrainingConfig

STEPS, REPEATS, PATCHES = 1500, 3, 8000
USUAL = Design("v1:2x2:32")
DESIGNS = [
    USUAL,
    *(replace(USUAL, patch=patch) for patch in ((32, 32), (32, 64))),
    *(Design(f"v1:{field}:32") for field in ("2x8", "8x2")),
    *(Design(",".join([USUAL.layers] * count)) for count in (2, 3)),
    replace(USUAL, dense=32),
]

if __name__ == "__main__":
    settings, manifests = TrainingConfig("rnn-gs", steps=STEPS), [DATA / "miami" / "manifest.csv"]
    work, tables = Path(sys.argv[1]), (1, 2, 4, 5)
    for row in study_designs(manifests, work, settings, tables, REPEATS, PATCHES, DESIGNS):
        print(row)
