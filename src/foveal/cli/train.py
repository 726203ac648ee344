import sys
from argparse import Namespace
from dataclasses import fields
from importlib.util import find_spec

from foveal.cli.evaluate import print_figures
from foveal.errors import InputError
from foveal.io.labels import read_examples
from foveal.scoring.evaluate import evaluate

_TRAINING_MODULES = ("torch", "onnx", "onnxscript", "sklearn", "skl2onnx", "matplotlib")


def require_training_extra() -> None:
    if not all(map(find_spec, _TRAINING_MODULES)):
        raise InputError(
            "this needs the training extra: in Foveal's folder, pip install '.[train]'"
        )


def _train_layers(arguments: Namespace) -> None:
    from foveal.training.layers.train import Settings, train_layers
    from foveal.training.loop import Schedule

    rate = arguments.learning_rate
    if rate is None:
        rate = 1e-3 if arguments.start_from else Schedule.learning_rate
    if not 0 < rate < 1:
        raise InputError("the learning rate must lie between 0 and 1")
    schedule = Schedule(arguments.steps, arguments.batch_size, rate)
    settings = Settings(
        schedule, arguments.seed, not arguments.no_paint, arguments.compile, arguments.start_from
    )
    train_layers(arguments.manifests, arguments.output, settings)


def _train_erm(arguments: Namespace) -> None:
    from foveal.training.erm.train import Settings, train_erm

    settings = Settings(
        **{field.name: getattr(arguments, field.name) for field in fields(Settings)}
    )
    train_erm(arguments.manifests, arguments.output, settings)


def run(arguments: Namespace) -> int:
    require_training_extra()
    held_out = [example for example in read_examples(arguments.manifests) if example.split == "val"]
    for example in held_out:
        example.load()  # a bad label should stop the run now, not after training
    if arguments.task == "layers":
        _train_layers(arguments)
        models = (arguments.output, "none")
    else:
        _train_erm(arguments)
        models = ("default", arguments.output)
    print(f"Wrote {arguments.output}", file=sys.stderr)
    if held_out:
        print_figures("On the val split", evaluate(held_out, *models).figures())
    return 0
