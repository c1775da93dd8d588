"""The ranges of the generic model's charge grids, and of the distance grid."""

import os
import shutil

import numpy as np
import pytest
import trimesh
from openmm import unit

import openmmgridbody as gb
from openmmgridbody._builders import apbs, electrostatics, hydrodynamics, multilevel
from openmmgridbody._builders.options import BuildSettings
from samples import computePotentialEnergy

COULOMB = 138.935458 / 80.1


def computeDebyeLength(ionicStrength):
    return np.sqrt(8.314462e-3 * 293.15 / (8 * np.pi * COULOMB * 0.602214 * ionicStrength))


@pytest.fixture
def buildBeads(tmp_path, monkeypatch):
    """Return a builder for rows of x, y, z, charge and radius, with small grids and a constant mobility."""
    monkeypatch.setattr(multilevel, "_MAX_NODES", 70**3)
    monkeypatch.setattr(multilevel, "_SHORT_CUTOFF", 3)
    monkeypatch.setattr(hydrodynamics, "computeSurfaceMobility", lambda *_: 1e-4 * np.eye(6))

    def buildType(rows, **options):
        path = tmp_path / "beads.pqr"
        lines = [
            f"ATOM {index + 1} C UNK {index + 1}" + " %.4f" * 5 % tuple(row) + "\n"
            for index, row in enumerate(np.array(rows) * [10, 10, 10, 1, 10])
        ]
        path.write_text("".join(lines))
        return gb.BodyType.fromStructure(path, dielectric=80.1, **{"electrostatics": "screened"} | options)

    return buildType


def createContext(model):
    return model.createSimulation(gb.RigidBrownianIntegrator(293.15, 1), "Reference").context


def samplePotential(bodyType, points):
    model = gb.Model()
    model.addBodies(bodyType, positions=bodyType.center)
    model.addParticles(1, positions=[0, 0, 0], weights={"charge": 1})
    context, positions = createContext(model), model.positions._value
    energies = []
    for point in points:
        positions[-1] = point
        context.setPositions(positions)
        energies.append(computePotentialEnergy(context))
    return np.array(energies)


def createRay(start, stop):
    return np.geomspace(start, stop, 25)[:, None] * np.array([0.48, 0.6, 0.64])


@pytest.mark.parametrize("ionicStrength", [1e-5, 1e-3, 0.15, 1])
def test_debye_huckel_ion(buildBeads, ionicStrength):
    length = computeDebyeLength(ionicStrength)
    bodyType = buildBeads([[0, 0, 0, 2, 0.3]], ionicStrength=ionicStrength)
    points = createRay(0.6, max(2 * length, 0.9))
    distances = np.linalg.norm(points, axis=1)
    expected = 2 * COULOMB * np.exp(-distances / length) / distances
    assert samplePotential(bodyType, points) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("ionicStrength", [1e-4, 0.01, 1])
def test_debye_huckel_shell(buildBeads, ionicStrength):
    length, radius = computeDebyeLength(ionicStrength), 5
    heights = np.linspace(-1, 1, 4001)[1::2]
    angles = np.arange(2000) * np.pi * (3 - np.sqrt(5))
    directions = np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], heights]
    rows = np.c_[radius * directions, np.full((2000, 2), [0.05, 0.3])]
    bodyType = buildBeads(rows, ionicStrength=ionicStrength)
    points = createRay(radius + 0.5, radius + max(1.8 * length, 0.8))
    distances = np.linalg.norm(points, axis=1)
    expected = 100 * COULOMB * np.sinh(radius / length) * length / radius * np.exp(-distances / length)
    assert samplePotential(bodyType, points) == pytest.approx(expected / distances, rel=0.02)


def test_scaled_key_with_mixed_levels(buildBeads):
    rows, length = [[0, 0, 0, 1, 0.3]], computeDebyeLength(1e-3)
    first, second = (buildBeads(rows, ionicStrength=1e-3, cutoff=cutoff) for cutoff in (None, 4))
    assert len(first.potentials) > len(second.potentials)
    model = gb.Model()
    model.addBodies(first, positions=[0, 0, 0])
    model.addBodies(second, positions=[0.8, 0, 0])
    model.force.addGlobalParameter("coupling", 0.5)
    model.force.setKeyScale("charge", "coupling")
    energies = model.force.getEnergyByKey(createContext(model))
    energy = sum(value._value for key, value in energies.items() if key != "contact")
    assert energy == pytest.approx(0.5 * COULOMB * np.exp(-0.8 / length) / 0.8, rel=0.005)


@pytest.mark.parametrize("size", [1, 30, 1000])
@pytest.mark.parametrize("ionicStrength", [1e-7, 1e-5, 1e-3, 3e-3, 0.01, 1])
def test_bounded_node_count(ionicStrength, size):
    settings = BuildSettings("body", ionicStrength=ionicStrength, dielectric=80.1)
    levels = multilevel.planLevels(size * np.eye(3), settings)
    assert levels[0].cutoff >= 3.999 * computeDebyeLength(ionicStrength)
    assert sum(np.prod(level.lattice.shape) for level in levels) < 3e7
    assert levels[-1].lattice.spacing <= max(0.2, (size + 20) / 199)
    assert levels[-1].coreRadius == electrostatics.CORE_RADIUS


@pytest.mark.skipif(
    shutil.which("apbs") is None and "GRIDBODY_REQUIRE_APBS" not in os.environ,
    reason="apbs is not on the PATH",
)
def test_apbs_at_low_salt(buildBeads, monkeypatch):
    monkeypatch.setattr(apbs, "_MAX_NODES", 60**3)
    length = computeDebyeLength(1e-3)
    bodyType = buildBeads([[0, 0, 0, 5, 3.0]], ionicStrength=1e-3, electrostatics="apbs")
    points = createRay(3.8, 2 * length)
    distances = np.linalg.norm(points, axis=1)
    # Ions are excluded within 3.2 nm.
    expected = 5 * COULOMB * np.exp(-(distances - 3.2) / length) / distances / (1 + 3.2 / length)
    assert samplePotential(bodyType, points) == pytest.approx(expected, rel=0.03)


def test_no_salt(buildBeads):
    with pytest.raises(ValueError, match=r"ionicStrength is 0 M.*cutoff"):
        buildBeads([[0, 0, 0, 1, 0.3]], ionicStrength=0)
    assert "charge" not in buildBeads([[0, 0, 0, 0, 0.3]], ionicStrength=0).potentials
    bodyType = buildBeads([[0, 0, 0, 1, 0.3]], ionicStrength=0, cutoff=4)
    assert samplePotential(bodyType, [[2, 0, 0]]) == pytest.approx(COULOMB / 2, rel=1e-3)


def createContactModel(bodyType, distance, radius, attraction, addBodiesFirst=True):
    model = gb.Model()
    if addBodiesFirst:
        model.addBodies(bodyType, positions=[0, 0, 0])
    particles = model.addParticles(1, positions=[distance, 0, 0])
    gb.ContactPotential(100, 1.5).addToBodies(model.force, "distance", particles, radius, attraction)
    if not addBodiesFirst:
        model.addBodies(bodyType, positions=[0, 0, 0])
    return model


@pytest.mark.parametrize("source", ["structure", "mesh"])
def test_distance_range(buildBeads, tmp_path, source):
    def buildType(**options):
        if source == "structure":
            buildBeads([[0, 0, 0, 0, 1]], **options).save(tmp_path / "type.npz")
            return gb.BodyType.load(tmp_path / "type.npz")
        trimesh.creation.box([2, 2, 2]).export(tmp_path / "cube.stl")
        density = 1 * unit.gram / unit.centimeter**3
        return gb.BodyType.fromMesh(tmp_path / "cube.stl", unit.nanometer, density, **options)

    bodyType = buildType()
    for addBodiesFirst in (True, False):
        for radius, attraction, required in ((0.3, 2, 1.8), (2, 0, 2)):
            with pytest.raises(ValueError, match=rf"radius of {radius} nm.*distanceRange={required} or more"):
                createContext(createContactModel(bodyType, 2, radius, attraction, addBodiesFirst))
    assert computePotentialEnergy(createContext(createContactModel(bodyType, 1.4, 0.5, 0))) == pytest.approx(
        0.5, rel=0.01
    )
    bodyType = buildType(distanceRange=1.8)
    for gap in (0.5, 1.0, 1.3):
        energy = computePotentialEnergy(createContext(createContactModel(bodyType, 1.3 + gap, 0.3, 2)))
        assert energy == pytest.approx(-2 * (1 - (gap / 1.5) ** 2) ** 2, rel=0.01)


def test_custom_distance_grids():
    def createGrid(extent, cap):
        return gb.Grid.fromFunction(
            lambda *p: np.minimum(np.linalg.norm(p, axis=0) - 1, cap), -extent, extent, 0.25
        )

    for grid, limit in ((createGrid(2.5, np.inf), 1.25), (createGrid(4, 0.75), 0.75)):
        bodyType = gb.BodyType(1, 1, (1, 1), 300)
        model = createContactModel(bodyType, 2, 0.3, 2)
        bodyType.addPotential("distance", grid)
        with pytest.raises(ValueError, match=f"body type 0 saturates or ends at {limit} nm"):
            createContext(model)
        model = createContactModel(gb.BodyType(1, 1, (1, 1), 300), 2, 0.3, 2)
        with pytest.raises(ValueError, match=f"fixed potential 0 saturates or ends at {limit} nm"):
            model.force.addFixedPotential("distance", grid)
