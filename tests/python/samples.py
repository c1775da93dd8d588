"""Small inputs that several test files use."""

import os
import signal

import numpy as np

import openmmgridbody as gb

VALUES = np.arange(24.0).reshape(2, 3, 4) - 7.5
STEPS = np.array([[1.0, 0, 0], [0.5, 2, 0], [0, -1, 3]])


def computeMoments(grid):
    """Return a density's total and dipole."""
    positions = grid.origin._value + np.moveaxis(np.indices(grid.values.shape), 0, -1) @ grid.steps._value
    return np.array([grid.values.sum(), *np.tensordot(grid.values, positions, 3)])


def formatOpenDx(values, origin, steps):
    """Return the text of an OpenDX file, with lengths in angstroms."""
    counts = " ".join(map(str, np.shape(values)))
    numbers = [repr(float(value)) for value in np.ravel(values)]
    lines = [
        f"object 1 class gridpositions counts {counts}",
        "origin " + " ".join(map(str, origin)),
        *("delta " + " ".join(map(str, step)) for step in steps),
        f"object 2 class gridconnections counts {counts}",
        f"object 3 class array type double rank 0 items {len(numbers)} data follows",
        *(" ".join(numbers[i : i + 3]) for i in range(0, len(numbers), 3)),
        'object "map" class field',
    ]
    return "\n".join(lines) + "\n"


def createRandomType(seed=0):
    rng = np.random.default_rng(seed)
    bodyType = gb.BodyType(100, [8, 11, 14], [1e-3, 2e-3, 3e-3, 6e-3, 4e-3, 2e-3], 300)
    bodyType.addDensity("key", gb.Grid(rng.normal(size=(3, 4, 5)), [-0.2, -0.3, -0.4], 0.2))
    bodyType.addPotential("key", gb.Grid(rng.normal(size=(8, 7, 6)), [-1, -0.9, -0.7], 0.3))
    return bodyType


def createSmallModel():
    model = gb.Model(box=8, seed=1)
    model.addBodies(createRandomType(), positions=[[0, 0, 0], [0.6, 0.2, 0]])
    model.addParticles(10, positions=[[0.3, 0.1, 0.2]], weights={"key": 2}, diffusion=1e-3, temperature=300)
    return model


def readDcdFrames(path):
    """Read the coordinates from a DCD file with ARBD's layout."""
    frames, atoms = np.fromfile(path, "<i4", 69)[[2, 67]]
    words = np.fromfile(path, "<f4", offset=276).reshape(frames, -1)[:, 14:]
    return words.reshape(frames, 3, atoms + 2)[..., 1:-1].transpose(0, 2, 1).astype(float)


def computePotentialEnergy(context):
    return context.getState(getEnergy=True).getPotentialEnergy()._value


PROJECT = """\
timestep 1e-4
steps 21
seed 3
temperature 300
outputPeriod 10
origin -50 -50 -50
systemSize 100 100 100
ParticleInterpolationType 1

particle ion
num 2
diffusion 150
gridFile slope.dx
inputCoordinates ions.txt

rigidBody dipole
num 1
mass 1000
inertia 30000 30000 10000
transDamping 1000 2000 4000
rotDamping 5000 5000 5000
densityGrid charge dipole.dx
gridFile charge slope.dx
pmfScale charge 2
inputRBCoordinates bodies.txt
"""


def writeProject(directory, text=PROJECT):
    """Write two ions and a dipole of +3 and -1 at z = +2 and -2 A, in a potential of 0.1 x kcal/mol/A."""
    x = np.linspace(-60, 60, 13)
    (directory / "slope.dx").write_text(
        formatOpenDx(0.1 * x[:, None, None] * np.ones((13,) * 3), [-60] * 3, 10 * np.eye(3))
    )
    (directory / "dipole.dx").write_text(formatOpenDx([[[-1, 3]]], [0, 0, -2], 4 * np.eye(3)))
    (directory / "ions.txt").write_text("1 2 3\n-4 5 6\n")
    (directory / "bodies.txt").write_text("10 0 0  1 0 0  0 1 0  0 0 1\n")
    (directory / "project.bd").write_text(text, newline="")
    return directory / "project.bd"


PQR = """\
ATOM      1  N   ALA A    1       1.000 -100.200   3.000 -0.3000 1.8240
ATOM      2  CA  ALA A    1       2.000 -100.500   4.000  0.2500 1.9080
ATOM      3  CA  CA  A    2       3.000 -103.000   1.000  2.0000 1.7000
"""


def runDiffusionTask(task):
    """Run a sweep task whose parameter is the temperature, and return the final positions of the bodies."""
    integrator = gb.RigidBrownianIntegrator(task.parameters, 0.01)
    integrator.setRandomNumberSeed(task.seed)
    simulation = createSmallModel().createSimulation(integrator, "CPU")
    if task.folder is not None:
        simulation.reporters.append(gb.BodyReporter(task.folder / "run.poses", 5))
    simulation.step(10)
    # If a test has created the marker file, the first attempt kills its own worker process halfway.
    if (
        task.folder
        and task.replica == 1
        and (markerPath := task.folder.parent / f"kill at {task.parameters}").exists()
    ):
        markerPath.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    simulation.step(10)
    return gb.getBodyState(simulation.context).positions._value
