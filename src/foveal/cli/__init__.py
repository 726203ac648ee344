"""The `foveal` command: parse, call, print."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from foveal.cli.parser import build_parser
from foveal.core.errors import InputError

_OBJECTS_BETWEEN_SWEEPS = 2000  # the default of Python 3.13


def console() -> int:
    """The whole process, unlike `main`, so it may change what a library must not."""
    # Sweeping the modules' objects, on the way in and out, would be a third of a small run.
    gc.set_threshold(_OBJECTS_BETWEEN_SWEEPS, 10, 100)
    atexit.register(gc.freeze)
    # Our matrices are tiny, and idle BLAS threads would spin on the cores that networks need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's own encoding may not hold every name
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when all was done, 1 when a scan or a write failed, 2 for a wrong call."""
    arguments = build_parser().parse_args(argv)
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
