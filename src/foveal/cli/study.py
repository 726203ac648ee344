from argparse import Namespace

from foveal.cli.train import require_training_extra


def run(arguments: Namespace) -> int:
    require_training_extra()
    from foveal.training.erm.study import run_study

    options = (arguments.windows, arguments.bins, arguments.points, arguments.folds, arguments.seed)
    trials = run_study(arguments.manifests, arguments.output, *options)
    print("Each method's best window and bins (optimistic: they were picked on these folds)")
    best = {
        (t.classes, t.selector, t.classifier): t for t in sorted(trials, key=lambda t: t.accuracy)
    }
    for _, t in sorted(best.items()):
        print(
            f"{t.classes} classes  {t.selector:9}{t.classifier:7}window {t.window}  "
            f"bins {t.bins:2}  accuracy {t.accuracy:.3f} ({t.low:.3f} to {t.high:.3f})"
        )
    return 0
