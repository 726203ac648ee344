"""Cross-validate subretinal fluid by subject: python recipes/layers/srf_folds.py WORK_DIR START

Few outlined scans have SRF, so the subjects that have it, of `train` and `val`, are dealt into
folds. START must not have learnt from the outlines: use the first release's `default`. The folds'
models are trained briefly, and none is bundled.
"""

import sys
from pathlib import Path

from default import DATA, SETS, train_stage
from sources import GRADED, OUTLINED, read_sources

from foveal.cli.printing import metric_text
from foveal.io.labels import read_examples
from foveal.layers.lesions import SRF
from foveal.layers.model import load_model
from foveal.scoring.evaluate import score_layers
from foveal.scoring.summary import summarize
from foveal.training.folds import group_kfold

FOLDS = 3
SHARES = [{"duke_dme": 0.22, "miami": 0.23, OUTLINED: 0.55}.get(name, 0) for name in SETS]
WITHOUT_SRF, WITH_SRF = (1800, 2.5e-3, SHARES), (500, 1.2e-3, SHARES)


def main(work: Path, start: str) -> None:
    work.mkdir(parents=True, exist_ok=True)
    examples = read_examples([DATA / OUTLINED / "manifest.csv"])
    wet = [example for example in examples if (example.load().lesions == SRF).any()]
    subjects = sorted({example.subject for example in wet})
    folds = group_kfold([(subject, "") for subject in subjects], FOLDS, 0)
    fold_of = dict(zip(subjects, folds, strict=True))
    teacher = load_model(start)
    sources = list(read_sources(DATA, (*GRADED, OUTLINED), teacher))
    sources += [s for s in read_sources(DATA, [OUTLINED], teacher, "val") if s.subject in fold_of]

    if not (shared := work / "shared.foveal").exists():
        others = [source for source in sources if source.subject not in fold_of]
        train_stage(shared, others, WITHOUT_SRF, teacher, 0)
    scores = []
    for fold in range(FOLDS):
        if not (path := work / f"fold{fold}.foveal").exists():
            used = [source for source in sources if fold_of.get(source.subject) != fold]
            train_stage(path, used, WITH_SRF, load_model(shared), fold + 1)
        held = [example for example in examples if fold_of.get(example.subject) == fold]
        scores += [score_layers(example, load_model(path)) for example in held]
    with_srf = [score for score in scores if score.example in wet]
    for own in (with_srf, scores):
        dice = next(m for m in summarize(own) if m[:2] == ("dice", "subretinal_fluid"))
        print(f"SRF Dice in {len(own)} scans of {len(subjects)} subjects: {metric_text(dice)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
