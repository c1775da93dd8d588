"""A project's starting state and dynamics, and the public projects against ARBD's own results."""

import numpy as np
import pytest
from openmm import unit

import openmmgridbody as gb
from experiments import LONG
from samples import PROJECT, formatOpenDx, readDcdFrames, writeProject

KT = 0.0019872065 * 295
PROJECT_HEADER = "seed 1\nsystemSize 1000 1000 1000\norigin -500 -500 -500\n"
FASTEST_PLATFORM = "CUDA" if gb.getPlatformStatus()["CUDA"] is None else "CPU"


def loadProject(tmp_path, text, **files):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "project.bd").write_text(PROJECT_HEADER + text)
    return gb.ArbdProject(tmp_path / "project.bd")


def loadPublicProject(data, name):
    directory = data / "public" / "arbd"
    return gb.ArbdProject(directory / name, {"/data/user/arbdmodel/resources": directory})


def getPositionsAndVelocities(simulation):
    """Return the positions in A and the velocities in nm/ps."""
    state = simulation.context.getState(getPositions=True, getVelocities=True)
    return 10 * state.getPositions(asNumpy=True)._value, state.getVelocities(asNumpy=True)._value


def assertMean(samples, expected, bias=0):
    samples = np.asarray(samples)
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    assert (np.abs(samples.mean(axis=0) - expected) < 5 * error + bias).all(), (
        samples.mean(axis=0),
        expected,
        error,
    )


def test_particle_source_precedence(tmp_path):
    text = "ParticleDynamicType Langevin\nparticle a\nnum 1\nmass 2\nparticle b\nnum 1\nmass 4\n"
    files = {
        "x": "1 1 1\n2 2 2\n",
        "p": "2 2 2\n4 4 8\n",
        "listed": "ATOM 7 a 3 3 3 2 0 0\nATOM 2 b 4 4 4 0 4 0\nATOM 9 b 5 5 5 0 0 4\n",
        "restart": "1 6 6 6\n",
        "restartP": "1 8 8 8\n",
    }
    for extra, expectedPositions, expectedVelocities in (
        ("inputCoordinates x\ninputMomentum p\n", [1, 2], [[1, 1, 1], [1, 1, 2]]),
        ("inputCoordinates x\ninputParticles listed\n", [4, 3, 5], [[0, 1, 0], [1, 0, 0], [0, 0, 1]]),
        ("inputParticles listed\nrestartCoordinates restart\nrestartMomentum restartP\n", [6], [[2, 2, 2]]),
    ):
        positions, velocities = getPositionsAndVelocities(
            loadProject(tmp_path, text + extra, **files).createSimulation()
        )
        assert np.allclose(positions[:, 0], expectedPositions)
        assert np.allclose(velocities, expectedVelocities)


def test_random_positions_and_momenta(tmp_path):
    wall = formatOpenDx(
        np.array([0, 0, 0, 0, 0, 9, 9, 9, 9])[:, None, None] * np.ones((9, 2, 2)),
        [-500] * 3,
        np.diag([125, 1e3, 1e3]),
    )
    text = "ParticleDynamicType Langevin\nCOM_Velocity 1 0 0\nparticle a\nnum 3000\nmass 40\ngridFile wall\n"
    positions, velocities = getPositionsAndVelocities(
        loadProject(tmp_path, text, wall=wall).createSimulation()
    )
    edge = 125 * 4 / 9
    assert positions[:, 0].max() <= edge
    assertMean(positions, [(edge - 500) / 2, 0, 0])
    assert np.allclose(velocities.mean(axis=0), [1, 0, 0])
    assertMean(40 * (velocities - [1, 0, 0]) ** 2, 4.184 * KT)


def test_diffusion_grid(tmp_path):
    grid = formatOpenDx(np.full((2, 2, 2), 300), [0, 0, 0], np.eye(3))
    for dynamics in ("BD", "Langevin"):
        text = f"ParticleDynamicType {dynamics}\ntimestep 1e-6\nparticle a\n"
        text += "num 1000\nmass 10\ndiffusionGridFile d\n"
        simulation = loadProject(tmp_path, text, d=grid).createSimulation()
        start = getPositionsAndVelocities(simulation)[0]
        simulation.step(1000)
        # Inertia lowers the result by the fraction 2 / (rate x time), which exceeds the time step's bias.
        assertMean(
            (getPositionsAndVelocities(simulation)[0] - start).ravel() ** 2, 2 * 300 * 1e-3, bias=0.6 * 0.025
        )


def test_anisotropic_damping_with_brownian_bodies(tmp_path):
    text = PROJECT.replace(
        "diffusion 150\ngridFile slope.dx", "mass 1e12\ntransDamping 1000 300 0\ninputMomentum p"
    )
    (tmp_path / "p").write_text("1e12 1e12 1e12\n" * 2)
    simulation = gb.ArbdProject(
        writeProject(tmp_path, text + "ParticleDynamicType Langevin\n")
    ).createSimulation()
    simulation.step(10)
    assert np.allclose(getPositionsAndVelocities(simulation)[1][:2], np.exp([-1, -0.3, 0]), atol=1e-4)
    assert (simulation.integrator.getOverdampedBodies(), simulation.integrator.getOverdampedParticles()) == (
        True,
        False,
    )


def test_langevin_step_far_above_the_friction_time(tmp_path):
    """With rate * step = 1000, plain BAOAB resamples the velocity at each step, so D = step * kT / (2 m)."""
    stepSize, mass, stepCount, count = 1, 1000, 50, 500
    text = (
        f"ParticleDynamicType Langevin\nRigidBodyDynamicType Langevin\ntimestep {stepSize / 1000}\n"
        f"particle a\nnum {count}\nmass {mass}\ntransDamping 1e6 1e6 1e6\n"
        f"rigidBody r\nnum {count}\nmass {mass}\ninertia 1e6 1e6 1e6\n"
        "transDamping 1e6 1e6 1e6\nrotDamping 1e6 1e6 1e6\n"
    )
    simulation = loadProject(tmp_path, text).createSimulation("Reference")

    def getCenters():
        return np.array(
            [
                getPositionsAndVelocities(simulation)[0][:count] / 10,
                gb.getBodyState(simulation.context).positions._value,
            ]
        )

    simulation.step(1)
    start = getCenters()
    simulation.step(stepCount)
    # The displacement sums stepCount + 1 independent velocities, of which the first and last count half.
    expected = (stepCount - 0.5) * stepSize**2 * 4.184 * KT / mass
    assertMean(((getCenters() - start) ** 2).reshape(2, -1).T, expected)


def test_undamped_body_conserves_momenta(tmp_path):
    text = (
        "RigidBodyDynamicType Langevin\ntimestep 1e-5\nrigidBody r\nnum 1\nmass 100\ninertia 2000 3000 4000\n"
    )
    text += "orientation 0 -1 0 1 0 0 0 0 1\nmomentum 10 0 0\nangularMomentum 50 60 70\n"
    simulation = loadProject(tmp_path, text).createSimulation()
    simulation.step(300)
    state = gb.getBodyState(simulation.context)
    rotation = state.rotations[0]
    assert np.allclose(state.positions._value, [[0.3, 0, 0]], atol=1e-4)
    assert np.allclose(
        rotation @ np.diag([20, 30, 40]) @ rotation.T @ state.angularVelocities._value[0],
        [-6, 5, 7],
        atol=1e-3,
    )
    assert np.abs(rotation - [[0, -1, 0], [1, 0, 0], [0, 0, 1]]).max() > 0.3


def test_temperature_grid_diffusion_and_drift(tmp_path):
    def computeDiffusion(x):
        return 100 * 0.0269167 * (350 + 40 * x) * (350 + 40 * x - 122.8305) / (295 * 4.634248239)

    nodes = np.linspace(-1, 1, 202)
    grid = formatOpenDx((350 + 40 * nodes)[:, None, None], [-1, 0, 0], np.diag([nodes[1] - nodes[0], 1, 1]))
    text = "timestep 0.1\ntemperatureGrid t\ninputCoordinates x\nparticle a\nnum 20000\ndiffusion 100\n"
    simulation = loadProject(tmp_path, text, t=grid, x="0 0 0\n" * 20000).createSimulation()
    simulation.step(1)
    positions = getPositionsAndVelocities(simulation)[0]
    assertMean(positions, [0.1 * (computeDiffusion(0.5) - computeDiffusion(-0.5)), 0, 0])
    assertMean(positions[:, 1:].ravel() ** 2, 0.2 * computeDiffusion(0))


def test_public_projects_run(data):
    names = [path.relative_to(data / "public" / "arbd") for path in (data / "public" / "arbd").rglob("*.bd")]
    assert len(names) == 10
    for name in names:
        if name.parts[0] != "trombone-ssb":
            simulation = loadPublicProject(data, name).createSimulation(FASTEST_PLATFORM)
            before = getPositionsAndVelocities(simulation)[0]
            simulation.step(1000 if FASTEST_PLATFORM == "CUDA" else 1)
            assert 0 < np.abs(getPositionsAndVelocities(simulation)[0] - before).max() < 1000, name


@pytest.mark.parametrize("name", ["polymer/1-linear-fjc", "polymer/5-linear-ssdna", "rb-dipole/BrownDyn.v1"])
def test_public_project_forces(data, platform, name):
    """Forces are discontinuous at table rows, and two ssDNA distances are within rounding of a row."""
    expected = np.loadtxt(data / "public" / "arbd" / f"{name}.forces.txt", ndmin=2)
    properties = {"Precision": "double"} if "ssdna" in name and platform in ("CUDA", "OpenCL") else None
    context = loadPublicProject(data, f"{name}.bd").createSimulation(platform, properties).context
    if "dipole" in name:
        state = gb.getBodyState(context)
        forces = np.c_[state.forces._value / 41.84, state.torques._value / 4.184]
    else:
        forces = context.getState(getForces=True).getForces(asNumpy=True)._value / 41.84
    assert np.linalg.norm(forces - expected) < 1e-3 * np.linalg.norm(expected)


def test_ssdna_distribution(data):
    """ARBD's stored energies include its bug in the angle terms, so its frames are evaluated again."""
    directory = data / "public" / "arbd" / "polymer"
    project = loadPublicProject(data, "polymer/5-linear-ssdna.bd")
    rows = np.loadtxt(directory / "potentials" / "5-linear-ssdna.bond.txt", str)
    simulation = project.createSimulation(FASTEST_PLATFORM)

    def computeObservables(positions):
        lengths = np.linalg.norm(np.subtract(*positions[rows[:, 2:4].astype(int).T]), axis=1)
        lengthsByTable = [lengths[rows[:, 4] == name] for name in np.unique(rows[:, 4])]
        energy = simulation.context.getState(getEnergy=True).getPotentialEnergy() / unit.kilocalorie_per_mole
        return [energy, *map(np.mean, lengthsByTable), *map(np.std, lengthsByTable)]

    actual, expected = [], []
    simulation.step(500)
    for _ in range(900 if LONG else 20):
        simulation.step(100)
        actual.append(computeObservables(getPositionsAndVelocities(simulation)[0]))
    for frame in readDcdFrames(directory / "output" / "5-linear-ssdna.dcd")[10:]:
        simulation.context.setPositions(frame / 10)
        expected.append(computeObservables(frame))
    # The blocks are much longer than the correlation times of these observables.
    blocks = [
        np.array([block.mean(axis=0) for block in np.array_split(np.array(run), 10)])
        for run in (actual, expected)
    ]
    print(
        "GridBody",
        blocks[0].mean(axis=0),
        "ARBD",
        blocks[1].mean(axis=0),
        "errors",
        [b.std(axis=0) / 3 for b in blocks],
    )
    assertMean(blocks[0] - blocks[1], 0)


@pytest.mark.parametrize("name", ["bond", "nb-pair"])
def test_tabulated_boltzmann_distribution(data, name):
    r, energies = np.loadtxt(data / "public" / "arbd" / "tests" / name / "dummy-pot.dat").T
    fineRadii = np.linspace(0, 20, 20001)
    weights = fineRadii**2 * np.exp(-np.interp(fineRadii, r, energies - energies.min()) / KT)
    simulation = loadPublicProject(data, f"tests/{name}/BrownDyn.bd").createSimulation("Reference")
    simulation.step(100_000)
    distances = []
    for _ in range(40_000 if LONG else 4000):
        simulation.step(100)
        distances.append(
            np.linalg.norm((np.subtract(*getPositionsAndVelocities(simulation)[0]) + 20) % 40 - 20)
        )
    quartiles = np.interp([0.25, 0.5, 0.75], weights.cumsum() / weights.sum(), fineRadii)
    below = np.array(distances)[:, None] < quartiles
    print(name, below.mean(axis=0), np.mean(distances), weights @ fineRadii / weights.sum())
    assertMean(below.reshape(20, -1, 3).mean(axis=1), [0.25, 0.5, 0.75])
