"""The area under the ROC curve, with an interval over subjects."""

from collections.abc import Sequence

import numpy as np

from foveal.scoring.summary import resample_subjects


def auroc(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """One area for each row of `weights`; NaN where a class has none. Ties count half."""
    weights = np.ones(len(scores)) if weights is None else weights
    order = np.argsort(scores)
    _, starts = np.unique(scores[order], return_index=True)
    ill, well = (
        np.add.reduceat((weights * side)[..., order], starts, -1) for side in (positive, ~positive)
    )
    pairs = ill.sum(-1) * well.sum(-1)
    return np.asarray((ill * (well.cumsum(-1) - well / 2)).sum(-1) / np.where(pairs, pairs, np.nan))


def auroc_interval(
    scores: np.ndarray,
    positive: np.ndarray,
    subjects: Sequence[str],
    folds: np.ndarray | None = None,
) -> tuple[float, float]:
    """A 95% interval. With `folds` it is of their mean area, as each has a scale of its own."""
    names, subject = np.unique(subjects, return_inverse=True)
    draws = [np.bincount(picks, minlength=len(names)) for picks in resample_subjects(len(names))]
    weights = np.array(draws, np.float32)[:, subject]
    folds = np.zeros(len(scores)) if folds is None else folds
    areas = [
        auroc(scores[own], positive[own], weights[:, own])
        for own in (folds == fold for fold in np.unique(folds))
    ]
    means = np.ma.masked_invalid(areas).mean(0).compressed()
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
