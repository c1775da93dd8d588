import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from openmm import app

import openmmgridbody as gb

ROOT = Path(__file__).parents[2]
VILLIN = Path(app.__file__).parent / "data" / "test.pdb"

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# OpenMM would rank an OpenCL driver for the CPU above its own CPU platform.
os.environ.setdefault("OPENMM_DEFAULT_PLATFORM", "CPU")


@pytest.fixture(params=[name for name, problem in gb.getPlatformStatus().items() if problem is None])
def platform(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    if "GRIDBODY_TEST_DATA" not in os.environ:
        failOrSkip = pytest.fail if "GRIDBODY_REQUIRE_TEST_DATA" in os.environ else pytest.skip
        failOrSkip("GRIDBODY_TEST_DATA does not name the directory of public test data")
    return Path(os.environ["GRIDBODY_TEST_DATA"])


@pytest.fixture(scope="session")
def workloads(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("workloads")
    script = ROOT / "benchmarks" / "make_workloads.py"
    names = ["pair", "crowd-125", "crowd-512", "bath", "dock"]
    subprocess.run(
        [sys.executable, script, data / "workloads" / "proteins", directory, *names, "--cubic"], check=True
    )
    return directory


@pytest.fixture(scope="session")
def villin():
    return gb.BodyType.fromStructure(VILLIN, ionicStrength=0.3)


@pytest.fixture(scope="session")
def proteins(data):
    return {path.stem: gb.BodyType.fromStructure(path) for path in (data / "public" / "hydro").glob("*.pdb")}
