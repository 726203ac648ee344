"""The command line's grammar. It imports nothing slow, so that `--help` is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from functools import partial
from pathlib import Path

from foveal import __version__
from foveal.acquisition import CHOICES

_WINDOWS = range(5, 42, 2)
_BINS = range(2, 33)


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def _add_erm_model(parser: ArgumentParser) -> None:
    choices = "default, features (the paper's method), none or a trained model"
    parser.add_argument("--erm-model", metavar="NAME|FILE", default="default", help=choices)


def _add_training(parser: ArgumentParser, output: str) -> None:
    parser.add_argument("manifests", metavar="MANIFEST", nargs="+", type=Path)
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=output)
    parser.add_argument("--seed", metavar="N", type=_at_least(0), default=0)


def _add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="scans, or folders to search"
    )
    parser.add_argument("--stack", action="store_true", help="each folder of images is one volume")


def _add_analyze(parser: ArgumentParser) -> None:
    _add_inputs(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        required=True,
        help="a new, empty or earlier results folder",
    )
    parser.add_argument(
        "--model",
        metavar="NAME|FILE",
        default="default",
        help="default, device (the file's own lines) or a trained model",
    )
    _add_erm_model(parser)
    parser.add_argument(
        "--grid-center",
        choices=("fovea", "scan"),
        default="fovea",
        help="where to put the grid (default: fovea)",
    )
    parser.add_argument("--no-report", action="store_true", help="write no page for each scan")
    parser.add_argument(
        "--workers", metavar="N", type=_at_least(1), help="cores to use (default: all)"
    )
    facts = parser.add_argument_group("acquisition", "These supply or override what a file says.")
    for axis, what in (("axial", "rows"), ("lateral", "A-scans"), ("slice", "B-scans")):
        facts.add_argument(
            f"--{axis}-um", metavar="X", type=float, help=f"micrometres between {what}"
        )
    for name, choices in CHOICES.items():
        spelling = str.upper if name == "eye" else str.lower
        facts.add_argument(f"--{name.replace('_', '-')}", choices=choices, type=spelling)


def _add_train_layers(parser: ArgumentParser) -> None:
    _add_training(parser, "the model file to write")
    parser.add_argument("--method", choices=("default",), default="default")
    parser.add_argument(
        "--from", dest="start_from", metavar="MODEL", help="start from this model's weights"
    )
    parser.add_argument(
        "--steps", metavar="N", type=_at_least(1), default=4000, help="default: %(default)s"
    )
    parser.add_argument(
        "--batch-size", metavar="N", type=_at_least(1), default=8, help="default: %(default)s"
    )
    parser.add_argument(
        "--learning-rate", metavar="X", type=float, help="default: 0.004, or 0.001 with --from"
    )
    parser.add_argument(
        "--no-paint", action="store_true", help="do not paint disease on the labelled scans"
    )
    parser.add_argument(
        "--compile",
        action="store_true",
        help="train faster with torch.compile (needs a C++ compiler)",
    )


def _add_train_erm(parser: ArgumentParser) -> None:
    _add_training(parser, "the model file to write")
    add = partial(parser.add_argument, help="default: %(default)s")
    add("--method", choices=("default", "features"), default="default")
    add("--folds", metavar="K", type=_at_least(2), default=3)
    add(
        "--steps",
        metavar="N",
        type=_at_least(1),
        default=800,
        help="for each fold's network; default: %(default)s",
    )
    add = partial(
        parser.add_argument_group("--method features").add_argument, help="default: %(default)s"
    )
    add("--window", metavar="W", type=int, choices=_WINDOWS, default=15)
    add("--bins", metavar="N", type=int, choices=_BINS, default=13)
    add("--selector", choices=("cfs", "relief-f"), default="cfs")
    add("--classifier", choices=("forest", "knn", "bayes"), default="forest")


def _add_study_erm(parser: ArgumentParser) -> None:
    _add_training(parser, "the folder for the tables and the plot")
    add = partial(parser.add_argument, help="default: %(default)s")
    add("--windows", metavar="W", nargs="+", type=int, choices=_WINDOWS, default=[13, 15, 17])
    add("--bins", metavar="N", nargs="+", type=int, choices=_BINS, default=[7, 9, 11, 13, 15, 17])
    add(
        "--points",
        metavar="N",
        type=_at_least(10),
        default=150,
        help="of each class; default: %(default)s",
    )
    add("--folds", metavar="K", type=_at_least(2), default=5)


def _add_evaluate(parser: ArgumentParser) -> None:
    parser.add_argument("manifests", metavar="MANIFEST", nargs="+", type=Path)
    parser.add_argument("--model", metavar="NAME|FILE", default="default")
    _add_erm_model(parser)
    parser.add_argument("--split", default="val", help="default: %(default)s")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help="write the figures and error profiles here"
    )


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "foveal",
        description="Layers, fluid and thickness from retinal OCT. For research, not diagnosis.",
    )
    parser.add_argument("--version", action="version", version=f"foveal {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    demo = command("demo", "simulate a small cohort, analyse it and say where the report is")
    demo.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        default=Path("foveal-demo"),
        help="default: %(default)s",
    )
    _add_analyze(
        command("analyze", "find layers, fluid and membranes, measure them and write reports")
    )
    _add_inputs(command("info", "show what Foveal reads in a file, without identifiers"))
    tasks = command("train", "train a model on labelled scans").add_subparsers(
        dest="task", required=True
    )
    _add_train_layers(
        tasks.add_parser(
            "layers",
            help="boundaries and fluid",
            description="Repeat the call to resume an interrupted run.",
        )
    )
    _add_train_erm(tasks.add_parser("erm", help="epiretinal membranes"))
    studies = command("study", "repeat a paper's own experiments").add_subparsers(
        dest="study", required=True
    )
    _add_study_erm(studies.add_parser("erm", help="window sizes, bins, selectors and classifiers"))
    _add_evaluate(command("evaluate", "score a model against labelled scans"))
    models = command("models", "show the bundled models and their cards")
    models.add_argument("models", metavar="NAME|FILE", nargs="*", help="show these models only")
    return parser
