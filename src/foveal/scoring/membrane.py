"""Membrane findings against scan labels and A-scan labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foveal.anatomy import Membrane
from foveal.erm.model import Membranes
from foveal.io.labels import UNLABELLED, Example
from foveal.scoring.summary import Figure, Pool, resample_subjects


@dataclass(frozen=True, eq=False)
class MembraneScore:
    example: Example
    found: Membranes
    labelled_classes: np.ndarray | None


def _auroc(structure: str, scores: Sequence[MembraneScore]) -> Iterator[Figure]:
    """A scan in which no retina was found ranks lowest."""
    subjects, subject = np.unique([s.example.subject for s in scores], return_inverse=True)
    positive = np.array([s.example.finding == "erm" for s in scores])
    if positive.all() or not positive.any():
        return
    _, level = np.unique([s.found.probability or 0 for s in scores], return_inverse=True)

    def area(weights: np.ndarray) -> float:
        ill, well = (np.bincount(level, weights * side) for side in (positive, ~positive))
        pairs = ill.sum() * well.sum()
        return float(ill @ (well.cumsum() - well / 2) / pairs) if pairs else np.nan

    resampled = [
        area(np.bincount(picks, minlength=len(subjects))[subject])
        for picks in resample_subjects(len(subjects))
    ]
    low, high = map(float, np.nanpercentile(resampled, [2.5, 97.5]))
    yield Figure(
        "auroc", structure, "fraction", area(np.ones(len(scores))), None, low, high, len(subjects)
    )


def summarise_membranes(scores: Sequence[MembraneScore]) -> list[Figure]:
    pool = Pool()
    for score in scores:
        subject, finding = score.example.subject, score.example.finding
        if finding:
            metric, right = ("sensitivity", "yes") if finding == "erm" else ("specificity", "no")
            pool.add_ratio(
                (metric, f"{finding}_scans", "fraction"), subject, score.found.verdict == right, 1
            )
        if score.labelled_classes is not None:
            known = score.labelled_classes != UNLABELLED
            truth, found = score.labelled_classes[known], score.found.classes[0, known]
            pool.add_ratio(
                ("accuracy", "erm_ascans", "fraction"), subject, (truth == found).sum(), known.sum()
            )
            attached, floating = Membrane.ATTACHED, Membrane.FLOATING
            for name, kinds in (
                ("erm", [attached, floating]),
                ("erm_attached", [attached]),
                ("erm_floating", [floating]),
            ):
                ours, theirs = np.isin(found, kinds), np.isin(truth, kinds)
                pool.add_ratio(
                    ("dice", name, "fraction"),
                    subject,
                    2 * (ours & theirs).sum(),
                    ours.sum() + theirs.sum(),
                )
    diagnosed = [score for score in scores if score.example.finding]
    return [
        *_auroc("erm_against_normal", [s for s in diagnosed if s.example.finding != "other"]),
        *_auroc("erm_against_all", diagnosed),
        *pool.figures(),
    ]
