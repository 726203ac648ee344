"""The grammar of `train`, `evaluate` and `study`."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from foveal.cli.arguments import (
    add_angiogram_facts,
    add_angiogram_models,
    add_layer_models,
    at_least,
    learning_rate,
    with_default,
)

_WINDOWS = range(5, 42, 2)
_BINS = range(2, 33)
_MODEL_FILE = "the model file to write"


def _add_common(parser: ArgumentParser, output: str) -> None:
    parser.add_argument("manifests", metavar="MANIFEST", nargs="+", type=Path)
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=output)
    parser.add_argument("--seed", metavar="N", type=at_least(0), default=0)


def _add_start(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from", dest="start_from", metavar="MODEL", help="start from this model's weights"
    )


def _add_layers(parser: ArgumentParser) -> None:
    _add_common(parser, _MODEL_FILE)
    _add_start(parser)
    add = parser.add_argument
    add("--method", choices=("default",), default="default")
    add("--steps", metavar="N", type=at_least(1), help="default: 4000, or 1000 with --from")
    add("--batch-size", metavar="N", type=at_least(1), default=8, help=with_default())
    add(
        "--learning-rate",
        metavar="X",
        type=learning_rate,
        help="default: 0.004, or 0.001 with --from",
    )
    add("--no-paint", action="store_true", help="do not paint disease on the labelled scans")


def _add_erm(parser: ArgumentParser) -> None:
    _add_common(parser, _MODEL_FILE)
    add = partial(parser.add_argument, help=with_default())
    add("--method", choices=("default", "features"), default="default")
    add("--folds", metavar="K", type=at_least(2), default=3)
    add(
        "--steps",
        metavar="N",
        type=at_least(1),
        default=1500,
        help=with_default("for each fold's network"),
    )
    add = partial(parser.add_argument_group("--method features").add_argument, help=with_default())
    add("--window", metavar="W", type=int, choices=_WINDOWS, default=15)
    add("--bins", metavar="N", type=int, choices=_BINS, default=13)
    add("--selector", choices=("cfs", "relief-f"), default="cfs")
    add("--classifier", choices=("forest", "knn", "bayes"), default="forest")


def _add_mask(parser: ArgumentParser) -> None:
    _add_common(parser, _MODEL_FILE)
    _add_start(parser)
    parser.add_argument(
        "--steps", metavar="N", type=at_least(1), help="default: as for the bundled model"
    )
    parser.add_argument(
        "--folds", metavar="K", type=at_least(2), help="also cross-validate by subject"
    )


def _add_glaucoma(parser: ArgumentParser) -> None:
    _add_common(parser, "the folder for the report and the chosen models")
    add = parser.add_argument
    add(
        "--method",
        dest="methods",
        nargs="+",
        choices=("cnn", "ong", "density", "sectors"),
        help="default: all",
    )
    add("--positive", metavar="LABEL", help="default: glaucoma, or 1")
    add(
        "--negative",
        metavar="LABEL",
        help="default: normal, healthy, control, 0, or the only other label",
    )
    add("--folds", metavar="K", type=at_least(3), default=5, help=with_default())
    add = parser.add_argument_group("--method cnn").add_argument
    add(
        "--preset",
        choices=("quick", "paper"),
        default="quick",
        help=with_default("paper is the full grid, and needs a GPU"),
    )
    add("--backbones", metavar="NAME", nargs="+", help="timm names")
    add("--learning-rates", metavar="X", nargs="+", type=learning_rate)
    add("--epochs", metavar="N", type=at_least(1))
    add("--size", metavar="N", type=at_least(32, 2048), help="of the network's input, in pixels")
    add(
        "--no-pretrained",
        dest="pretrained",
        action="store_false",
        help="download nothing; start from random weights",
    )
    add_angiogram_facts(parser)


def add_train(parser: ArgumentParser) -> None:
    tasks = parser.add_subparsers(dest="task", required=True)
    for name, add_arguments, summary in (
        ("layers", _add_layers, "boundaries and fluid"),
        ("erm", _add_erm, "epiretinal membranes"),
        ("vessels", _add_mask, "large vessels in angiograms"),
        ("faz", _add_mask, "the avascular zone in angiograms"),
        ("glaucoma", _add_glaucoma, "classifiers of your own cohort's angiograms"),
    ):
        resuming = "Repeat the call to resume an interrupted run."
        add_arguments(tasks.add_parser(name, help=summary, description=resuming))


def add_study(parser: ArgumentParser) -> None:
    studies = parser.add_subparsers(dest="study", required=True)
    parser = studies.add_parser("erm", help="window sizes, bins, selectors and classifiers")
    _add_common(parser, "the folder for the tables and the plot")
    add = partial(parser.add_argument, help=with_default())
    add("--windows", metavar="W", nargs="+", type=int, choices=_WINDOWS, default=[13, 15, 17])
    add("--bins", metavar="N", nargs="+", type=int, choices=_BINS, default=[7, 9, 11, 13, 15, 17])
    add("--points", metavar="N", type=at_least(10), default=150, help=with_default("of each class"))
    add("--folds", metavar="K", type=at_least(2), default=5)


def add_evaluate(parser: ArgumentParser) -> None:
    parser.add_argument("manifests", metavar="MANIFEST", nargs="+", type=Path)
    add_layer_models(parser, "default or a trained model")
    add_angiogram_models(parser)
    parser.add_argument("--split", default="val", help=with_default())
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help="write the figures and error profiles here"
    )
