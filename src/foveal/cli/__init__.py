"""The `foveal` command: parse, call, print."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from foveal.cli.parser import build_parser
from foveal.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when all was done, 1 when a scan or a write failed, 2 for a wrong call."""
    arguments = build_parser().parse_args(argv)
    # Our matrices are tiny, and idle BLAS threads would spin on the cores that networks need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return int(import_module(f"foveal.cli.{arguments.command}").run(arguments))
    except InputError as error:
        print(f"foveal: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"foveal: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("foveal: interrupted; repeat the command to carry on", file=sys.stderr)
        return 130
