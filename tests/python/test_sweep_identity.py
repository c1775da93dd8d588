"""A stored result is reused exactly when its job, parameters and input files are unchanged."""

import functools
import importlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openmm
import pytest
from openmm import unit

import openmmgridbody as gb
from openmmgridbody._workflows.tasks.fingerprint import computeFingerprint
from samples import createRandomType, createSmallModel, writeProject


@pytest.fixture(autouse=True)
def useTemporaryDirectory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def runInThread(job, parameters=(1,), replicas=1, seed=0):
    with ThreadPoolExecutor(1) as executor:
        return gb.runSweep(job, parameters, replicas, seed=seed, executor=executor, folder="sweep")


def getSeed(task):
    return task.seed


def readSweepFiles():
    return {path: path.read_bytes() for path in Path("sweep").rglob("*") if path.is_file()}


def assertRejected(pattern, *arguments, **keywords):
    expected = readSweepFiles()
    with pytest.raises(FileExistsError, match=rf"sweep/\d\.\d holds .*Changed .*{pattern}"):
        runInThread(*arguments, **keywords)
    assert readSweepFiles() == expected


def createArray(value):
    return np.insert(np.zeros(4000), 2000, value)


def createCycle(value):
    node = SimpleNamespace(value=value)
    node.children = [SimpleNamespace(parent=node)]
    return node


def createType(value):
    bodyType = createRandomType()
    bodyType.addPotential("other", gb.Grid(np.ones((2, 2, 2)), [0, 0, value], 1))
    return bodyType


def createTypeWithSites(value):
    bodyType = createRandomType()
    bodyType.addSites("other", [[0, 0, value]], 1)
    return bodyType


def createModel(value):
    model = createSmallModel()
    model.addParticles(value, positions=[[1, 1, 1]])
    return model


PARAMETER_FACTORIES = {
    "object": lambda value: SimpleNamespace(value=value),
    "cycle": createCycle,
    "array": createArray,
    "strided_array": lambda value: createArray(value)[::2],
    "array_shape": lambda value: np.zeros((value, 2 // value)),
    "masked_array": lambda value: np.ma.masked_equal([1, 2], value),
    "record_array": lambda value: np.array([(1, value)], np.dtype("i1,f8", align=True)),
    "object_array": lambda value: np.array([None, {"key": value}]),
    "number_type": lambda value: [1, 1.0][value - 1],
    "quantity": lambda value: unit.Quantity(createArray(value), unit.nanometer),
    "unit": lambda value: 1 * [unit.nanometer, unit.angstrom][value - 1] / unit.picosecond,
    "grid": lambda value: gb.Grid(np.array([0, value, 3, 4.0]).reshape(1, 2, 2), [0, 0, 0], 1),
    "body_type": createType,
    "sites": createTypeWithSites,
    "model": createModel,
    "integrator": lambda value: gb.RigidBrownianIntegrator(300, value),
    "vectors": lambda value: [openmm.Vec3(0, 0, value)] * unit.nanometer,
    "set": lambda value: {"a", frozenset({"b", value})},
    "ordered_dict": lambda value: OrderedDict.fromkeys([value, 3 - value]),
    "function": lambda value: lambda: value,
    "random_generator": np.random.default_rng,
}


@pytest.mark.parametrize("create", PARAMETER_FACTORIES.values(), ids=PARAMETER_FACTORIES)
def test_changed_parameter(create):
    assert runInThread(getSeed, [create(1)]) == runInThread(getSeed, [create(1)])
    assertRejected("the parameters", getSeed, [create(2)])


def test_changed_seed():
    runInThread(getSeed)
    assertRejected("the seed", getSeed, seed=1)


def compileJob(source):
    namespace = {"__name__": "script"}
    exec("import dataclasses, enum, functools\nimport numpy as np\n" + source, namespace)
    return namespace["job"]


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("def job(task): return VALUE", "the code of job"),
        ("def job(task): return [x * VALUE for x in range(3)]", "the code of job"),
        ("def job(task, *, scale=VALUE): return scale", "the default arguments of job"),
        ("SCALE = VALUE\njob = lambda task: [SCALE for _ in 'a']", "the value of SCALE"),
        ("SCALE = VALUE\njob = lambda task: globals()['SCALE']", "the value of SCALE"),
        ("job = (lambda scale: lambda task: scale)(VALUE)", "the value of scale"),
        ("job = functools.partial(lambda a, task: a, VALUE)", "the arguments of a partial"),
        ("def f(n): return n and f(n - 1) + VALUE\njob = lambda task: f(2)", "the code of f"),
        ("@functools.cache\ndef f(): return VALUE\njob = lambda task: f()", "the code of f"),
        ("@functools.singledispatch\ndef f(x): return VALUE\njob = lambda task: f(0)", "the code of f"),
        ("@np.vectorize\ndef f(x): return VALUE\njob = lambda task: f(0)", "the code of f"),
        ("class A:\n @property\n def x(self): return VALUE\njob = lambda task: A().x", "the code of A.x"),
        ("class A:\n def __call__(self, task): return VALUE\njob = A()", "the code of A.__call__"),
        ("class A:\n x = VALUE\n def run(self, task): return self.x\njob = A().run", "the value of A.x"),
        ("class A(enum.Enum):\n X = VALUE\njob = lambda task: A.X.value", "A.X"),
        ("A = dataclasses.make_dataclass('A', [('x', int, VALUE)])\njob = lambda task: A().x", "the job"),
    ],
)
def test_changed_job(source, pattern):
    original = source.replace("VALUE", "1")
    assert runInThread(compileJob(original)) == runInThread(compileJob("\n# Comment\n" + original))
    assertRejected(pattern, compileJob(source.replace("VALUE", "2")))


def test_comments_and_docstrings_are_ignored():
    compact = "def job(task):\n try: return max(task.seed, 1)\n except KeyError: return None"
    verbose = (
        "def job(task):\n 'Docstring.'\n try:\n  # Comment\n  return max(\n task.seed,\n 1)\n\n"
        " except KeyError:\n  return None\nUNUSED = 0"
    )
    assert runInThread(compileJob(compact)) == runInThread(compileJob(verbose))


@pytest.mark.parametrize(
    "source",
    [
        "import sweep_helper\ndef job(task): return sweep_helper.compute()",
        "def job(task):\n from sweep_helper import compute\n return compute()",
        "def job(task):\n import sweep_helper\n return sweep_helper.compute()",
    ],
)
def test_changed_helper_module(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def createJob(helperSource):
        Path("sweep_helper.py").write_text(helperSource)
        sys.modules.pop("sweep_helper", None)
        importlib.invalidate_caches()
        return compileJob(source)

    assert runInThread(createJob("def compute(): return 1")) == [[1]]
    assert runInThread(createJob("# Comment\ndef compute(): return 1")) == [[1]]
    assertRejected("the code of compute", createJob("def compute(): return 2"))


@pytest.mark.parametrize("pathType", [Path, str])
def test_changed_file_that_a_subprocess_reads(pathType):
    def job(task):
        return subprocess.check_output(["cat", task.parameters])

    for _ in range(2):
        Path("input.txt").write_text("1")
        assert runInThread(job, [pathType("input.txt")]) == [[b"1"]]
    Path("input.txt").write_text("2")
    assertRejected("the input file .*input.txt", job, [pathType("input.txt")])


def test_changed_indirect_input_in_a_copied_project(tmp_path, monkeypatch):
    def job(task):
        return gb.ArbdProject("project.bd").model.force.getNumBodies()

    Path("original").mkdir()
    monkeypatch.chdir("original")
    writeProject(Path())
    runInThread(job)
    monkeypatch.chdir(shutil.copytree(tmp_path / "original", tmp_path / "copy"))
    assert runInThread(job) == [[1]]
    Path("ions.txt").write_text("1 2 3\n-4 5 7\n")
    assertRejected("the input file ions.txt", job)


def test_added_parameters_and_replicas():
    log, lock = Path("calls.log"), threading.Lock()

    def job(task):
        with lock, log.open("a") as stream:
            print(task.parameters, task.replica, file=stream)
        return task.parameters + task.replica

    runInThread(job, [10])
    runInThread(job, [10, 20])
    assert runInThread(job, [10, 20], 2) == [[10, 11], [20, 21]]
    assert runInThread(job, [10]) == [[10]]
    assert log.read_text().splitlines() == ["10 0", "20 0", "10 1", "20 1"]


def test_job_that_modifies_its_inputs():
    def job(model, task):
        return model.createSimulation(gb.RigidBrownianIntegrator(300, 1), platform).system.getNumParticles()

    platform, model = openmm.Platform.getPlatform("Reference"), createSmallModel()
    results = [runInThread(functools.partial(job, entry)) for entry in (model, model, createSmallModel())]
    assert results == [[[9]]] * 3


def test_unpicklable_input():
    values = (value for value in range(3))
    with pytest.raises(TypeError, match=r"the value of values cannot be pickled \(generator"):
        runInThread(lambda task: next(values))


STABILITY_SCRIPT = """
import dataclasses, enum
from openmm import unit
from openmmgridbody._workflows.tasks.fingerprint import computeFingerprint
from samples import createSmallModel, runDiffusionTask

Color = enum.Enum("Color", "RED GREEN BLUE")
@dataclasses.dataclass(frozen=True)
class Options:
    name: str
    def isVowel(self): return self.name in {"a", "e", "i", "o", "u"}
names = set("abcdefgh")
value = [names, dict.fromkeys(names), set(map(Options, names)), set(Color), unit.volt]
value += [createSmallModel(), runDiffusionTask]
print(computeFingerprint(value, "value").digest)
"""


def test_fingerprint_is_independent_of_the_hash_seed():
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", STABILITY_SCRIPT],
            cwd=Path(__file__).parent,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(digests) == 1


def test_fingerprint_is_independent_of_object_identity():
    value = [createType(1)] * 2, np.arange(6).reshape(2, 3)
    copy = [createType(1), pickle.loads(pickle.dumps(createType(1)))], np.asfortranarray(value[1])
    assert computeFingerprint(value, "value").digest == computeFingerprint(copy, "copy").digest


def createStoredParameters(temperature=300):
    bodyType = gb.BodyType(100, 10, (1e-3, 2e-3), 300)
    bodyType.addPotential("key", gb.Grid(np.arange(8.0).reshape(2, 2, 2), [0, 0, 0], 1))
    return [{"temperature": temperature * unit.kelvin}, bodyType]


def test_version_1_directory():
    shutil.copytree(Path(__file__).parent / "stored" / "sweep-1", "sweep")
    original = readSweepFiles()
    assertRejected("the parameters or the seed", getSeed, createStoredParameters(310), seed=5)
    with pytest.warns(UserWarning, match="2 tasks .* job function, input files .* cannot be verified"):
        first, second = runInThread(getSeed, createStoredParameters(), 2, seed=5)
    # The stored job returned its parameters and its seed, and also wrote the seed to a file.
    assert first[0] == ({"temperature": 300 * unit.kelvin}, int(Path("sweep/0.0/output.txt").read_text()))
    assert second[0][0].potentials["key"].values.ravel().tolist() == list(range(8))
    assert isinstance(second[1], int)
    assert original.items() <= readSweepFiles().items()
    assertRejected("the job function", lambda task: 0, createStoredParameters(), seed=5)


@pytest.fixture
def storedObjects():
    """Return the result that version 0.2.0 pickled for a body at rest, after four steps of 0.5 ps."""
    shutil.copytree(Path(__file__).parent / "stored" / "sweep-1-objects", "sweep")
    # The stored repr of this parameter names a private module of that version.
    with pytest.warns(UserWarning, match="records of version 1"):
        return runInThread(getSeed, [gb.RigidBrownianIntegrator(310, 0.25)])[0][0]


def test_version_1_result_with_public_classes(storedObjects):
    bodyType, trajectory = storedObjects["type"], storedObjects["trajectory"]
    assert type(bodyType) is gb.BodyType
    assert bodyType.mass == 100 * unit.dalton
    assert bodyType.potentials["key"].values.ravel().tolist() == list(range(8))
    assert bodyType.atoms.names.tolist() == ["CA"]
    assert np.allclose(storedObjects["state"].positions._value, [[1, 2, 3]])
    assert trajectory[1:].times._value.tolist() == [2]
    assert np.allclose(trajectory.rotations, np.eye(3))
    assert storedObjects["diffusion"].curve.y.tolist() == [0, 1, 4]
    assert type(storedObjects["integrator"]) is gb.RigidBrownianIntegrator
    assert storedObjects["integrator"].getTemperature() == 310 * unit.kelvin
    assert storedObjects["force"].getBodyType(0).mass == bodyType.mass
    assert storedObjects["body"].particles.tolist() == [0, 1, 2, 3]
    assert storedObjects["boundary"] is gb.Boundary.Periodic


def test_version_1_result_with_private_classes(storedObjects):
    assert len(list(storedObjects["topology"].atoms())) == 4
    assert storedObjects["model"].system.getNumParticles() == 4


@pytest.mark.parametrize("name", ["grid", "body_type", "model", "integrator"])
def test_fingerprint_is_independent_of_private_modules(name, monkeypatch):
    value = PARAMETER_FACTORIES[name](1)
    expected = computeFingerprint(value, "value").digest
    movedName = "openmmgridbody._moved.renamed"
    monkeypatch.setitem(sys.modules, movedName, sys.modules[type(value).__module__])
    monkeypatch.setattr(type(value), "__module__", movedName)
    assert computeFingerprint(value, "value").digest == expected


def test_version_2_directory():
    shutil.copytree(Path(__file__).parent / "stored" / "sweep-2", "sweep")
    # A class of the standard library is a job whose fingerprint does not depend on the version of Python.
    assert runInThread(bool, [{"temperature": 300 * unit.kelvin, "values": np.arange(3.0)}]) == [[True]]


def test_continuing_with_another_default_model_warns():
    runInThread(bool, [1])
    record = Path("sweep/0.0/task.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"modelRevision": 1}))
    with pytest.warns(UserWarning, match="another default energy model"):
        assert runInThread(bool, [1, 2]) == [[True], [True]]


def test_invalid_records():
    runInThread(getSeed)
    record = Path("sweep/0.0/task.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 3}))
    with pytest.raises(ValueError, match=r"task\.json.*version 3"):
        runInThread(getSeed)
    record.unlink()
    with pytest.raises(FileExistsError, match=r"has no task\.json"):
        runInThread(getSeed)
