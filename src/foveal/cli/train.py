import sys
from argparse import Namespace
from importlib.util import find_spec

from foveal.cli.evaluate import print_figures
from foveal.errors import InputError
from foveal.io.labels import read_examples
from foveal.scoring.evaluate import evaluate
from foveal.scoring.summary import summarise


def run(arguments: Namespace) -> int:
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError("training needs PyTorch: in Foveal's folder, run pip install '.[train]'")
    held_out = [example for example in read_examples(arguments.manifests) if example.split == "val"]
    for example in held_out:
        example.load()  # a bad label should stop the run now, not after training
    from foveal.training.layers import Settings, train_layers
    from foveal.training.loop import Schedule

    rate = arguments.learning_rate
    if rate is None:
        rate = 1e-3 if arguments.start_from else Schedule.learning_rate
    if not 0 < rate < 1 or arguments.seed < 0:
        raise InputError("the learning rate must lie between 0 and 1, and the seed be 0 or more")
    schedule = Schedule(arguments.steps, arguments.batch_size, rate)
    settings = Settings(
        schedule, arguments.seed, not arguments.no_paint, arguments.compile, arguments.start_from
    )
    train_layers(arguments.manifests, arguments.output, settings)
    print(f"Wrote {arguments.output}", file=sys.stderr)
    if held_out:
        print_figures("On the val split", summarise(evaluate(held_out, arguments.output)))
    return 0
