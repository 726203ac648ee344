"""Time everything: python benchmarks/speed.py [PART...]

Needs the development environment, Chromium, and `pip install --no-deps relaynet-pytorch`. All
inputs are simulated.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# The tests' writers of device files, and their plain reference implementations.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

PARTS = {
    "commands": ("commands", "run"),
    "readers": ("scaling", "readers"),
    "models": ("scaling", "models"),
    "results": ("scaling", "results"),
    "training": ("scaling", "training"),
    "peers": ("peers", "run"),
    "studies": ("studies", "run"),
    "trial": ("trial", "run"),
    "browser": ("review", "latency"),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"{min(unknown)} is not one of {', '.join(PARTS)}")
    print(f"{os.cpu_count()} cores")
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}", flush=True)
        module, function = PARTS[part]
        with tempfile.TemporaryDirectory() as scratch:
            getattr(import_module(module), function)(Path(scratch))
