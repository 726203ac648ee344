"""`foveal study renet`: the design study of Kugelman et al. (2018), tables 1 to 5."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from foveal.io.labels import read_examples
from foveal.papers.kugelman2018.inference.renet_design import Design
from foveal.papers.kugelman2018.training.renet import ReNet
from foveal.papers.kugelman2018.training.samples import Patches
from foveal.papers.kugelman2018.training.train import fit_classifier
from foveal.store.csv_tables import claim_for_tables, write_csv
from foveal.training.areas.losses import accuracy
from foveal.training.layers.data import TrainingConfig
from foveal.training.layers.train import prepare_training
from foveal.training.loop import Schedule, mean_over

TABLE = "renet.csv"
_SQUARE_FIELDS = ("1x1", "2x2", "4x4", "8x8", "16x16")
_OBLONG_FIELDS = ("1x4", "4x1", "2x4", "4x2", "1x8", "8x1", "2x8", "8x2", "4x8", "8x4")
_STACKS = ("v1", "v1 v1", "v1 v1 v1", "h1 v1", "v1 h1", "h2 v2", "v2 h2")


def _usual(stack: str = "v1") -> Design:
    return Design(",".join(f"{kind}:2x2:32" for kind in stack.split()))


# Table 6 is the selected network, with the paper's remark on LSTMs.
VARIANTS = {
    1: [
        replace(_usual(kind), patch=patch)
        for kind in ("v1", "h1", "v2", "h2")
        for patch in ((32, 32), (64, 32), (32, 64), (64, 64))
    ],
    2: [Design(f"v1:{field}:32") for field in (*_SQUARE_FIELDS, *_OBLONG_FIELDS)],
    3: [Design(f"v1:2x2:{filters}") for filters in (8, 16, 32, 64)],
    4: [_usual(stack) for stack in _STACKS],
    5: [replace(_usual(), dense=size) for size in (0, 32, 64, 128)],
    6: [Design(), Design(unit="lstm")],
}
_PUBLISHED_PERCENT: dict[int, Sequence[float | None]] = {
    1: (
        *(95.17, 96.28, 95.44, 96.26, 94.48, 95.77, 95.13, 96.10),
        *(95.33, 96.18, 95.51, 96.01, 94.55, 95.71, 95.19, 95.95),
    ),
    2: (
        *(96.12, 96.28, 96.29, 96.13, 95.82),
        *(96.10, 96.28, 96.24, 96.35, 96.09, 96.37, 96.08, 96.44, 96.13, 96.38),
    ),
    3: (95.62, 96.05, 96.28, 96.32),
    4: (96.28, 96.59, 96.67, 96.69, 96.69, 96.70, 96.73),
    5: (96.28, 96.37, 96.39, 96.32),
    6: (96.84, None),
}


class DesignResult(NamedTuple):
    table: int
    layers: str
    patch: str
    unit: str
    dense: int
    parameters: int
    accuracy: float
    sd: float | None  # over repeats
    published: float | None


def study_designs(
    manifests: Sequence[Path],
    folder: Path,
    settings: TrainingConfig,
    tables: Sequence[int],
    repeats: int,
    most_patches: int,
    only: Collection[Design] | None = None,
) -> list[DesignResult]:
    """Each variant's accuracy on `val` patches, or that of `only` some.

    Rerunning an interrupted call resumes it.
    """
    written: list[Path] = []
    data = prepare_training(read_examples(manifests, "train"), settings, folder / "x", written)
    scored = replace(settings, boundaries=data.names, seed=0)
    held = prepare_training(
        read_examples(manifests, "val", named=True), scored, folder / "x", written
    )
    claim_for_tables(folder, [TABLE])

    @cache
    def attempt(design: Design, seed: int) -> tuple[int, float]:
        torch.manual_seed(seed)
        network = ReNet(len(data.names) + 2, design)
        own = replace(
            data,
            settings=replace(settings, design=design, seed=seed),
            checkpoint=folder / f"design{len(written)}.checkpoint",
        )
        fit_classifier(own, network, design.patch, Schedule(2000, 64, 3e-3), varied=False)
        patches = Patches(held, design.patch, varied=False)
        right = mean_over(network, accuracy, patches, most_patches, 64)
        return sum(weight.numel() for weight in network.parameters()), right

    done = []
    for table in tables:
        for design, percent in zip(VARIANTS[table], _PUBLISHED_PERCENT[table], strict=True):
            if only and design not in only:
                continue
            published = percent and round(percent / 100, 4)
            print(f"Table {table}: {design}", file=sys.stderr)
            runs = np.array([attempt(design, settings.seed + n) for n in range(repeats)])
            sizes, right = runs.T
            sd = float(right.std(ddof=1)) if repeats > 1 else None
            choices = (design.layers, "{}x{}".format(*design.patch), design.unit, design.dense)
            done.append(
                DesignResult(table, *choices, int(sizes[0]), float(right.mean()), sd, published)
            )
    write_csv(folder / TABLE, DesignResult._fields, done)
    for path in written:
        path.unlink(missing_ok=True)
    return done
