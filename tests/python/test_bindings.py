"""The Python interface of the C++ classes: units, arrays, copies and threads."""

import ast
import copy
import dataclasses
import functools
import gc
import inspect
import pickle
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openmm
import pytest
from openmm import unit

import openmmgridbody as gb
from openmmgridbody import _native
from samples import computePotentialEnergy, createRandomType, createSmallModel

COPIERS = [
    copy.copy,
    copy.deepcopy,
    lambda item: pickle.loads(pickle.dumps(item)),
    openmm.XmlSerializer.clone,
    lambda item: openmm.XmlSerializer.deserialize(openmm.XmlSerializer.serialize(item)),
]
PACKAGE_MODULES = [name for name in sys.modules if name.startswith("openmmgridbody")]
SQUARE_ANGSTROM = unit.angstrom**2


@pytest.mark.parametrize(
    "diffusion",
    [
        ([1, 2, 3] * SQUARE_ANGSTROM / unit.nanosecond, [4, 5, 6] / unit.nanosecond),
        (np.diag([1e-5, 2e-5, 3e-5]), [4, 5, 6] * unit.radian**2 / unit.nanosecond),
        [n * SQUARE_ANGSTROM / unit.nanosecond for n in (1, 2, 3)] + [n / unit.nanosecond for n in (4, 5, 6)],
        np.array([1e-5, 2e-5, 3e-5, 4e-3, 5e-3, 6e-3]),
        np.diag([1e-5, 2e-5, 3e-5, 4e-3, 5e-3, 6e-3]),
    ],
)
def test_diffusion_argument_forms(diffusion):
    bodyType = gb.BodyType(
        2 * unit.kilogram / unit.mole, [3, 4, 5] * unit.dalton * SQUARE_ANGSTROM, diffusion, 300 * unit.kelvin
    )
    assert np.allclose(bodyType.diffusion, np.diag([1e-5, 2e-5, 3e-5, 4e-3, 5e-3, 6e-3]), rtol=1e-12, atol=0)
    assert bodyType.mass.value_in_unit(unit.dalton) == pytest.approx(2000)
    assert np.allclose(bodyType.inertia.value_in_unit(unit.dalton * SQUARE_ANGSTROM), np.diag([3, 4, 5]))


def test_invalid_units_and_types():
    with pytest.raises(TypeError, match="temperature is in picosecond"):
        gb.RigidBrownianIntegrator(1 * unit.picosecond, 300 * unit.kelvin)
    with pytest.raises(TypeError, match="rotation"):
        gb.BodyType(1, 1, (1, 1 * SQUARE_ANGSTROM / unit.nanosecond), 300)
    force = gb.GridBodyForce()
    with pytest.raises(TypeError, match="integers"):
        force.addParticleSet("key", [0.5])
    with pytest.raises(ValueError, match="4294967296"):
        force.addParticleSet("key", [2**32])
    with pytest.raises(TypeError, match="must be a Grid"):
        force.addFixedPotential("key", np.zeros((2, 2, 2)))
    with pytest.raises(openmm.OpenMMException, match="index is 0"):
        force.getBodyType(0)


def test_getter_setter_round_trip():
    force = createSmallModel().force
    force.addFixedPotential(
        "key", createRandomType().potentials["key"], 2, [0, 1, 2], [0], [1, 2, 3] * unit.angstrom
    )
    force.addBodyExclusion(np.int64(0), np.int32(1))
    force.addParticleExclusion(1, 8)
    originalXml = openmm.XmlSerializer.serialize(force)
    for name in (
        "Body",
        "FixedPotential",
        "ParticleSet",
        "ParticleDiffusion",
        "BodyExclusion",
        "ParticleExclusion",
    ):
        getattr(force, f"set{name}Parameters")(0, *getattr(force, f"get{name}Parameters")(0))
    force.setBodyType(0, force.getBodyType(0))
    assert openmm.XmlSerializer.serialize(force) == originalXml
    assert force.getFixedPotentialParameters(0).boundary == tuple(gb.Boundary)


@pytest.mark.parametrize("copier", COPIERS)
def test_copies_keep_their_class(copier):
    model = createSmallModel()
    integrator = gb.RigidBrownianIntegrator(280 * unit.kelvin, 2 * unit.femtosecond)
    expected = computePotentialEnergy(model.createSimulation(integrator).context)
    force, system, duplicate = copier(model.force), copier(model.system), copier(integrator)
    gc.collect()
    assert type(force) is type(system.getForce(0)) is type(system.getForces()[0]) is gb.GridBodyForce
    assert type(duplicate) is gb.RigidBrownianIntegrator
    assert duplicate.getTemperature() == 280 * unit.kelvin
    assert force.getNumBodies() == 2
    system.addForce(force)
    context = openmm.Context(system, duplicate)
    context.setPositions(model.positions)
    assert computePotentialEnergy(context) == pytest.approx(2 * expected)
    duplicate.step(2)


def test_container_getters():
    compound = openmm.CompoundIntegrator()
    compound.addIntegrator(gb.RigidBrownianIntegrator(300, 0.1))
    assert compound.getIntegrator(0).getFriction() == 1 / unit.picosecond
    variables = openmm.CustomCVForce("x")
    variables.addCollectiveVariable("x", copy.copy(createSmallModel().force))
    force = variables.getCollectiveVariable(0)
    del variables
    gc.collect()
    assert force.getNumBodies() == 2


def test_body_type_copies():
    original = createRandomType()
    for duplicate in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original), copy.copy(original)):
        assert np.array_equal(duplicate.potentials["key"].values, original.potentials["key"].values)
        duplicate.addDensity("new", original.densities["key"])
        assert list(original.densities) == ["key"]


def test_truncated_xml_is_rejected():
    system = createSmallModel().system
    system.addForce(openmm.CMMotionRemover())
    xml = openmm.XmlSerializer.serialize(system).rstrip()
    for length in [*range(xml.index("<BodyTypes"), len(xml), 101), *range(len(xml) - 120, len(xml))]:
        with pytest.raises(openmm.OpenMMException, match="truncated"):
            openmm.XmlSerializer.deserialize(xml[:length])


def test_step_releases_the_gil():
    simulation = createSmallModel().createSimulation(gb.RigidBrownianIntegrator(300, 1e-3), "Reference")
    worker = threading.Thread(target=simulation.integrator.step, args=(30_000,))
    worker.start()
    stepCounts = set()
    while worker.is_alive():
        stepCounts.add(simulation.context.getStepCount())
        time.sleep(0.001)
    assert any(0 < count < 30_000 for count in stepCounts)


def listUndocumentedNames(item):
    """Return the names of `item` and of its public methods and properties that lack a written docstring."""
    # Dataclasses and named tuples generate a docstring that starts with their signature.
    isDocumented = item.__doc__ and not item.__doc__.startswith(f"{item.__name__}(")
    names = [] if isDocumented else [item.__name__]
    for name, member in inspect.getmembers(item) if inspect.isclass(item) else []:
        function = member.fget if isinstance(member, property) else getattr(member, "func", member)
        if (
            not name.startswith("_")
            and inspect.isroutine(function)
            and getattr(function, "__module__", None) in (item.__module__, *PACKAGE_MODULES)
            and not member.__doc__
        ):
            names.append(f"{item.__name__}.{name}")
    return names


def test_public_names_have_docstrings():
    assert [name for public in gb.__all__ for name in listUndocumentedNames(getattr(gb, public))] == []


def test_missing_docstrings_are_detected():
    @dataclasses.dataclass
    class Record:
        def getValue(self): ...
        @classmethod
        def fromFile(cls): ...
        @property
        def size(self): ...
        @functools.cached_property
        def volume(self): ...

    class Pair(NamedTuple):
        first: int

    assert listUndocumentedNames(Pair) == ["Pair"]
    assert listUndocumentedNames(Record) == [
        "Record",
        *(f"Record.{name}" for name in ("fromFile", "getValue", "size", "volume")),
    ]


def test_stubs_match_swig_module():
    stub = ast.parse(Path(gb.__file__).with_name("_native.pyi").read_text())
    for node in stub.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            actual = getattr(_native, node.name)
        if isinstance(node, ast.ClassDef):
            declared = {item.name if hasattr(item, "name") else item.target.id for item in node.body}
            assert declared <= set(dir(actual))
            if issubclass(actual, openmm.Force | openmm.Integrator):
                assert {name for name in vars(actual) if name[0] != "_"} - {"thisown"} <= declared
