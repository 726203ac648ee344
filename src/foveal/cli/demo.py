import sys
from argparse import Namespace

from foveal.batch import Options
from foveal.cli.analyze import analyse_aloud
from foveal.demo import demo_sources
from foveal.results.folder import INDEX


def run(arguments: Namespace) -> int:
    print("Simulating scans", file=sys.stderr)
    status = analyse_aloud(demo_sources(arguments.output), arguments.output, Options())
    print((arguments.output / INDEX).absolute())
    return status
