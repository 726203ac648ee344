"""Large vessels and avascular zones against masks."""

from collections.abc import Sequence
from typing import NamedTuple

from foveal.io.labels import Example
from foveal.models.runtime import usable_cores
from foveal.octa.density import working_image
from foveal.octa.masks import MaskModel
from foveal.octa.vasculature import resize_mask
from foveal.scoring.summary import Figure, Pool

_STRUCTURES = {"vessels": "large_vessels", "faz": "faz"}


class MaskScore(NamedTuple):
    example: Example
    structure: str
    shared: int  # twice the intersection
    sizes: int


def score_mask(example: Example, model: MaskModel) -> MaskScore:
    """Of the mask that `foveal octa` would store."""
    labels = example.load()
    truth = labels.masks[model.task]
    found = resize_mask(model.find(working_image(labels.pixels), usable_cores()), truth.shape)
    shared, sizes = 2 * int((found & truth).sum()), int(found.sum() + truth.sum())
    return MaskScore(example, _STRUCTURES[model.task], shared, sizes)


def summarise_masks(scores: Sequence[MaskScore]) -> list[Figure]:
    """Dice pooled, and as a mean over images."""
    pool = Pool()
    for example, structure, shared, sizes in scores:
        pool.add_ratio(("dice", structure, "fraction"), example.subject, shared, sizes)
        own = shared / sizes if sizes else 1
        pool.add_ratio(("dice", f"{structure}_per_image", "fraction"), example.subject, own, 1)
    return list(pool.figures())
