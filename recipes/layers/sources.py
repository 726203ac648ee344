"""The bundled layer model's training B-scans, and how often each is drawn."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from looked_at import has_choroid, is_rejected, label_choroid, label_detachment, label_loss

from foveal.core.anatomy import BOUNDARIES, ILM, OPL_ONL, OS_RPE, WORKING_AXIAL_UM
from foveal.io.labels import Example, read_examples
from foveal.layers.model import LayerModel
from foveal.layers.prepare import normalize
from foveal.synthetic.labeled_bscan import (
    CLEAR,
    EZ_LOSS,
    INDISTINCT,
    IRF,
    PED,
    RPE_LOSS,
    SHRM,
    SRF,
    LabeledBScan,
)
from foveal.training.layers.default.pseudo_labels import agreed_lines, pseudo_label
from foveal.training.layers.default.sources import working_pixels
from foveal.training.layers.default.views import look_at
from foveal.training.layers.sources import classes_of, resize_classes, to_labeled_bscan

GRADED = ("duke_dme", "miami")
OUTLINED = "kermany_lesions"
# Its fourth class takes in fibrovascular PEDs, and its fifth, a lamellar hole, may be a cyst.
_KERMANY_CLASSES = (CLEAR, IRF, SRF, PED, PED | SHRM, CLEAR | IRF)
_THICK_INNER_RETINA, _TALL_PED = 45, 60  # working rows


class Source(NamedTuple):
    set: str
    image: str
    subject: str
    diagnosis: str
    bscan: LabeledBScan


def _graded(example: Example, teacher: LayerModel | None) -> LabeledBScan | None:
    labels = example.load()
    bscan = to_labeled_bscan(labels, BOUNDARIES, example.axial_um, example.lateral_um)
    bscan.signs[:, bscan.labeled.any(0)] = 0
    bscan.signs[EZ_LOSS, bscan.fluid.any(0)] = np.nan
    if teacher and not bscan.labeled[OS_RPE].any():  # Duke's is blank, and painters need it
        pixels = working_pixels(labels.pixels, example.axial_um, example.lateral_um)
        line = agreed_lines(look_at(teacher, pixels))[OS_RPE]
        above, below = bscan.rows[OS_RPE - 1], bscan.rows[OS_RPE + 1]
        fits = (line > above + 2) & (line < below - 4) & bscan.labeled[[OS_RPE - 1, -1]].all(0)
        bscan.rows[OS_RPE, fits], bscan.labeled[OS_RPE] = line[fits], fits
    return bscan


def _model_labeled(example: Example, teacher: LayerModel) -> LabeledBScan | None:
    labels, diagnosis = example.load(), example.row.text("label")
    zoom, _ = teacher.find_zoom(labels.pixels[None], None, None, 1)
    pixels = working_pixels(labels.pixels, zoom * WORKING_AXIAL_UM, None)
    outlines = None
    if labels.lesions is not None:
        outlines = resize_classes(classes_of(labels, _KERMANY_CLASSES), *pixels.shape)
    bscan = pseudo_label(normalize(pixels), look_at(teacher, pixels), diagnosis, outlines)
    if bscan and diagnosis == "rao":
        swollen = bscan.rows[OPL_ONL] - bscan.rows[ILM] > _THICK_INNER_RETINA
        bscan.signs[INDISTINCT] = np.where(swollen, 1, np.nan)
    return bscan


def read_sources(
    data: Path, sets: Sequence[str], teacher: LayerModel | None, split: str = "train"
) -> Iterator[Source]:
    for name in sets:
        for example in read_examples([data / name / "manifest.csv"], split):
            label = _graded if name in GRADED else _model_labeled
            key = (name, example.name)
            if is_rejected(key) or (bscan := label(example, teacher)) is None:
                continue
            zoom = len(bscan.y) / len(example.load().pixels)
            label_detachment(bscan, key, zoom)
            label_choroid(bscan, key, zoom)
            label_loss(bscan, key)
            yield Source(*key, example.subject, example.row.text("label"), bscan)


def _interest(source: Source) -> float:
    bscan = source.bscan
    weight = {"normal": 1.3, "csr": 1.2, "rao": 1.5, "amd": 1.0}.get(source.diagnosis, 0.7)
    if source.set == OUTLINED:
        weight = np.sqrt(1 + np.count_nonzero(bscan.lesions & CLEAR == 0) / 800)
        weight *= 2 if bscan.surely(SRF).any() else 1.5 if bscan.surely(IRF).any() else 1
    elif bscan.surely(PED).sum(0).max() > _TALL_PED or (
        source.set not in GRADED and has_choroid((source.set, source.image))
    ):
        weight *= 2.5
    return weight * (4 if (bscan.signs[RPE_LOSS] == 1).sum() > 15 else 1)


def chances_of(sources: Sequence[Source], shares: Mapping[str, float]) -> np.ndarray:
    """Each set gets its share. Within it, rare findings and rarely seen subjects count for more."""
    scans = Counter((source.set, source.subject) for source in sources)
    chances = np.array([_interest(one) / np.sqrt(scans[one.set, one.subject]) for one in sources])
    sets = np.array([source.set for source in sources])
    for name in set(sets):
        chances[sets == name] *= shares[name] / chances[sets == name].sum()
    return chances / chances.sum()
