import cProfile
import io

import numpy as np
import openmm
import pytest
from openmm import app, unit
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from samples import computePotentialEnergy, createRandomType, createSmallModel


def createIntegrator():
    integrator = gb.RigidBrownianIntegrator(300 * unit.kelvin, 0.01 * unit.picosecond)
    # Only a seeded run continues exactly from an XML State.
    integrator.setRandomNumberSeed(1)
    return integrator


def test_pose_round_trip(platform):
    positions = np.random.default_rng(0).uniform(-50, 50, (5, 3))
    rotations = Rotation.random(5, 1).as_matrix()
    model = gb.Model()
    assert model.addBodies(
        createRandomType(), positions=positions * unit.angstrom, rotations=rotations
    ) == range(5)
    assert model.addBodies(createRandomType(1), positions=[1, 2, 3]) == range(5, 6)
    state = gb.getBodyState(model.createSimulation(createIntegrator(), platform).context)
    assert np.allclose(state.positions.value_in_unit(unit.angstrom), [*positions, [10, 20, 30]], atol=1e-4)
    assert np.allclose(state.rotations, [*rotations, np.eye(3)], atol=1e-5)
    assert state.forces.unit == unit.kilojoule_per_mole / unit.nanometer
    assert state.torques.shape == (6, 3)


@pytest.mark.parametrize("box", [None, 12])
def test_random_bodies_do_not_overlap(box):
    model = gb.Model(box, seed=2)
    model.addBodies(createRandomType(), positions=[[1, 1, 1], [6, 6, 6]])
    model.addBodies(createRandomType(), 150)
    model.addBodies(createRandomType(1), 50)
    state = gb.getBodyState(model.createSimulation(createIntegrator()).context)
    nearest = KDTree(state.positions._value, boxsize=box).query(state.positions._value, 2)[0][:, 1]
    assert nearest.min() > 2 * np.linalg.norm([0.2, 0.3, 0.4])
    # Each element of a random rotation has the variance 1/3.
    assert np.abs(state.rotations[2:].mean(axis=0)).max() < 5 / np.sqrt(3 * 200)


def test_sites_count_as_excluded_volume():
    bodyType = gb.BodyType(1000, 1, (1, 1), 300)
    bodyType.addSites("key", [[0, 0, 2], [0, 0, -2]], [1, -1])
    model = gb.Model(seed=1)
    model.addBodies(bodyType, 20)
    centers = gb.getBodyState(model.createSimulation(createIntegrator()).context).positions._value
    assert KDTree(centers).query(centers, 2)[0][:, 1].min() > 4 - 1e-4


def test_rejected_input_leaves_model_unchanged():
    model = gb.Model(box=4)
    for addItems, pattern in [
        (lambda: model.addBodies(createRandomType(), 3, positions=np.zeros((2, 3))), "count is 3"),
        (lambda: model.addBodies(createRandomType(), -1), "count is -1"),
        (lambda: model.addBodies(createRandomType(), positions=[[0, np.nan, 0]]), "position 0"),
        (lambda: model.addBodies(createRandomType(), rotations=-np.eye(3)), "determinant"),
        (lambda: model.addBodies(createRandomType(), 1000), r"1000 bodies would fill \d+% of the box"),
        (lambda: model.addBodies(createRandomType(), concentration=1e-6 * unit.molar), "one or more"),
        (lambda: model.addParticles(-1, 2), "mass is -1"),
        (lambda: model.addParticles(1, 2, weights={"a": 1, "b": [1, 2, 3]}), "weights"),
    ]:
        with pytest.raises(ValueError, match=pattern):
            addItems()
    assert model.system.getNumParticles() == model.force.getNumParticleSets() == 0


@pytest.mark.parametrize("usesSites", [False, True])
def test_densities_added_after_bodies(usesSites):
    bodyType = gb.BodyType(1, 1, (1, 1), 300)
    model = gb.Model()
    model.addBodies(bodyType, positions=[0, 0, 0])
    model.force.addFixedPotential("key", gb.Grid([[[3.0]]], [0, 0, 0], 1), boundary=gb.Boundary.Clamped)
    if usesSites:
        bodyType.addSites("key", [[0, 0, 0]], 2)
    else:
        bodyType.addDensity("key", gb.Grid([[[2.0]]], [0, 0, 0], 1))
    assert computePotentialEnergy(model.createSimulation(createIntegrator()).context) == pytest.approx(6)


def test_simulation_reports_and_restarts(platform, tmp_path):
    simulation = createSmallModel().createSimulation(createIntegrator(), platform)
    log = io.StringIO()
    simulation.reporters += [
        app.StateDataReporter(log, 5, step=True, potentialEnergy=True),
        app.DCDReporter(str(tmp_path / "run.dcd"), 5),
    ]
    simulation.step(10)
    assert len(log.getvalue().splitlines()) == 3
    assert simulation.topology.getNumAtoms() == 9
    simulation.saveState(str(tmp_path / "state.xml"))
    simulation.saveCheckpoint(str(tmp_path / "state.chk"))
    simulation.step(10)
    for name, load in (("state.xml", app.Simulation.loadState), ("state.chk", app.Simulation.loadCheckpoint)):
        restarted = createSmallModel().createSimulation(createIntegrator(), platform)
        load(restarted, str(tmp_path / name))
        restarted.step(10)
        assert np.array_equal(*(gb.getBodyState(s.context).positions._value for s in (simulation, restarted)))


def test_unknown_platform():
    with pytest.raises(ValueError, match="'Cuda'; it must be one of"):
        createSmallModel().createSimulation(createIntegrator(), "Cuda")


def test_constrained_bodies_with_built_in_integrator():
    model = gb.Model()
    model.addBodies(createRandomType(), 2, constrained=True)
    simulation = model.createSimulation(openmm.LangevinMiddleIntegrator(300, 1, 0.005))
    simulation.step(100)
    end = simulation.context.getState(getPositions=True).getPositions(asNumpy=True)._value
    assert np.linalg.norm(end[0] - end[3]) == pytest.approx(
        np.linalg.norm(np.subtract(*model.positions._value[[0, 3]])), 1e-4
    )


@pytest.mark.parametrize("kind", ["bodies", "particles"])
def test_repeated_additions_take_linear_time(kind):
    def countCalls(additionCount):
        """Count function calls, which unlike time do not depend on the machine's load."""
        model, bodyType = gb.Model(box=1000, seed=1), createRandomType()
        with cProfile.Profile() as profile:
            for _ in range(additionCount):
                if kind == "bodies":
                    model.addBodies(bodyType)
                else:
                    model.addParticles(1, 1, weights={"key": 1}, friction=1)
        return sum(entry.callcount for entry in profile.getstats())

    assert countCalls(400) < 4.2 * countCalls(100)
