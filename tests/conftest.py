import os
from pathlib import Path

import pytest
from hypothesis import settings

from foveal.simulate.eye import Eye, simulate_scan

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("FOVEAL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real scans in {folder}; set FOVEAL_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def line():
    """A simulated healthy B-scan and its truth."""
    return simulate_scan(Eye(), "line")


@pytest.fixture(scope="session")
def volume():
    """A simulated healthy raster and its truth."""
    return simulate_scan(Eye(fovea_mm=(0.2, -0.15)), bscans=25)
