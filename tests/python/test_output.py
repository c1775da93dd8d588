"""Reporters: locking, appending, file changes during a run, and analysis under a barostat."""

import gzip
import io
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import openmm
import pytest
from openmm import app, unit

import openmmgridbody as gb
from samples import readDcdFrames

DIFFUSION = 1e-4
REPORTERS = {"run.poses": gb.BodyReporter, "run.dcd": gb.AtomReporter, "run.xtc": gb.AtomReporter}
LOCK_HOLDER = """
import pathlib, sys
from openmmgridbody._util.locks import OutputLock
lock = OutputLock(map(pathlib.Path, sys.argv[1:]), sys)
print("locked", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def useTemporaryDirectory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def createModel(modelSeed=1, box=20, mass=14000, count=10):
    model = gb.Model(box, modelSeed)
    positions = box * np.random.default_rng(modelSeed).random((count, 3))
    model.addBodies(gb.BodyType(mass, 14000, (DIFFUSION, 2e-5), 300), positions=positions)
    return model


def createSimulation(seed=1, stepSize=1, model=None, replicas=1, **modelOptions):
    integrator = gb.RigidBrownianIntegrator(300, stepSize)
    integrator.setRandomNumberSeed(seed)
    return (model or createModel(**modelOptions)).createSimulation(integrator, "Reference", replicas=replicas)


def runWithReporter(simulation, stepCount, name="run.poses", **options):
    simulation.reporters.append(REPORTERS[name](name, 10, **options))
    simulation.step(stepCount)
    return simulation


def readDirectory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def getPositions(simulation):
    return gb.getBodyState(simulation.context).positions._value


def countDescriptors():
    return len(list(Path("/proc/self/fd").iterdir()))


def test_lock_held_by_another_process():
    for name in REPORTERS:
        runWithReporter(createSimulation(), 20, name, overwrite=True).reporters[0].close()
    Path("link.poses").symlink_to("run.poses")
    expected = readDirectory()
    command = [sys.executable, "-c", LOCK_HOLDER, "link.poses", "run.pdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"locked\n"
        for name in REPORTERS:
            with pytest.raises(BlockingIOError, match=r"run\.(poses|pdb) is locked by another process"):
                runWithReporter(createSimulation(2), 20, name, overwrite=True)
        assert readDirectory() == expected
        holder.kill()
    runWithReporter(createSimulation(2), 30, overwrite=True)
    assert len(gb.BodyTrajectory.read("run.poses")) == 3


@pytest.mark.parametrize("name", REPORTERS)
def test_one_writer_within_a_process(name):
    first = runWithReporter(createSimulation(), 20, name)
    expected = readDirectory()
    with pytest.raises(BlockingIOError, match="another writer in this process"):
        runWithReporter(first, 20, name, overwrite=True)
    assert readDirectory() == expected
    first.reporters.pop()

    runWithReporter(createSimulation(2), 20, name, overwrite=True)
    replaced = readDirectory()
    assert replaced[name] != expected[name]
    with pytest.raises(ValueError, match="a later reporter has taken over"):
        first.step(10)
    assert readDirectory() == replaced


def test_running_thread_keeps_its_file():
    errors = []

    def startSecondWriter():
        with pytest.raises(BlockingIOError) as caught:
            runWithReporter(createSimulation(2), 20, overwrite=True)
        errors.append(caught.value)

    class ThreadStarter(io.StringIO):
        def flush(self):
            thread = threading.Thread(target=startSecondWriter)
            thread.start()
            thread.join()

    simulation = runWithReporter(createSimulation(), 10)
    simulation.reporters.append(app.StateDataReporter(ThreadStarter(), 20, step=True))
    simulation.step(20)
    assert errors
    assert gb.BodyTrajectory.read("run.poses").steps.tolist() == [10, 20, 30]


def test_replicas_share_one_descriptor():
    descriptorCount = countDescriptors()
    simulation = runWithReporter(createSimulation(count=1, replicas=100), 10)
    trajectories = [gb.BodyTrajectory.read(path) for path in Path().iterdir()]
    assert [len(trajectory) for trajectory in trajectories] == [1] * 100
    assert countDescriptors() <= descriptorCount + 1
    simulation.reporters.clear()
    assert countDescriptors() <= descriptorCount


@pytest.mark.parametrize("startStep", [105, 200, 205, 400])
@pytest.mark.parametrize(
    "options",
    [{"modelSeed": 2}, {"seed": 2}, {"mass": 15000}, {"box": 21}, {"stepSize": 2}, {"count": 9}],
    ids=lambda options: next(iter(options)),
)
def test_append_rejects_another_run(options, startStep):
    runWithReporter(createSimulation(), 200)
    expected = readDirectory()
    other = createSimulation(**options)
    other.step(startStep)
    with pytest.raises(ValueError, match=r"run\.poses: .* not the one that wrote it"):
        runWithReporter(other, 300, append=True)
    assert readDirectory() == expected


@pytest.mark.parametrize(("position", "weight"), [([0, 0, 2], 1), ([0, 0, 1], -1)])
def test_append_rejects_changed_sites(position, weight):
    def createWithSite(position, weight):
        bodyType, model = gb.BodyType(14000, 14000, (DIFFUSION, 2e-5), 300), gb.Model(20)
        bodyType.addSites("charge", [position], weight)
        model.addBodies(bodyType, positions=[[1, 2, 3]])
        return createSimulation(model=model)

    runWithReporter(createWithSite([0, 0, 1], 1), 10)
    runWithReporter(createWithSite([0, 0, 1], 1), 20, append=True)
    with pytest.raises(ValueError, match="the site set 'charge' of type 0"):
        runWithReporter(createWithSite(position, weight), 30, append=True)


@pytest.mark.parametrize("restartStep", [5, 100, 105, 200, 205, 400])
@pytest.mark.parametrize("source", ["Checkpoint", "State"])
@pytest.mark.parametrize("seed", [0, 1])
def test_restart_continues_the_file(seed, source, restartStep):
    first = runWithReporter(createSimulation(seed), min(restartStep, 200))
    if restartStep > 200:
        first.reporters.clear()
        first.step(restartStep - 200)
    getattr(first, f"save{source}")("restart")
    first.step(max(200 - restartStep, 0))
    original = gb.BodyTrajectory.read("run.poses")

    second = createSimulation(seed)
    getattr(second, f"load{source}")("restart")
    runWithReporter(second, 450 - restartStep, append=True)
    trajectory, keptCount = gb.BodyTrajectory.read("run.poses"), min(restartStep, 200) // 10
    assert trajectory.steps.tolist() == [
        step for step in range(10, 451, 10) if step <= 200 or step > restartStep
    ]
    assert np.array_equal(trajectory.positions._value[:keptCount], original.positions._value[:keptCount])
    assert np.allclose(trajectory.positions._value[-1], getPositions(second), atol=1e-5)
    if seed != 0 or source == "Checkpoint":
        assert np.array_equal(trajectory.positions._value[:20], original.positions._value)


def test_diverging_restart_moves_later_frames_to_a_backup():
    first = runWithReporter(createSimulation(0), 100)
    state = first.context.getState(getPositions=True)
    first.step(100)
    original = gb.BodyTrajectory.read("run.poses").positions._value
    second = createSimulation(0)
    second.context.setState(state)
    runWithReporter(second, 30, append=True)
    trajectory = gb.BodyTrajectory.read("run.poses")
    assert trajectory.steps.tolist() == list(range(10, 131, 10))
    assert np.allclose(trajectory.positions._value[-1], getPositions(second), atol=1e-5)
    assert np.array_equal(gb.BodyTrajectory.read("run.poses.1.bak").positions._value, original[10:])


def test_restart_with_drift():
    simulations = [createSimulation() for _ in range(2)]
    for simulation in simulations:
        for body in range(10):
            simulation.integrator.setBodyLoad(body, force=(3000, 0, 0))
    runWithReporter(simulations[0], 19)
    simulations[1].context.loadCheckpoint(simulations[0].context.createCheckpoint())
    runWithReporter(simulations[1], 11, append=True)
    assert gb.BodyTrajectory.read("run.poses").steps.tolist() == [10, 20, 30]


def test_append_to_version_1():
    shutil.copy(Path(__file__).parent / "stored" / "poses-1.poses", "run.poses")
    stored = gb.BodyTrajectory.read("run.poses")
    model = gb.Model(30)
    for body in range(2):
        if body == 0 or stored.types[body] != stored.types[0]:
            bodyType = gb.BodyType(1, 1, (DIFFUSION, 2e-5), 300)
        model.addBodies(bodyType, positions=stored.positions[-1, body], rotations=stored.rotations[-1, body])
    simulation = createSimulation(stepSize=0.5, model=model)
    simulation.currentStep = 4
    simulation.context.setTime(2)
    runWithReporter(simulation, 6, append=True)
    assert gb.BodyTrajectory.read("run.poses").steps.tolist() == [2, 4, 10]


def test_stored_version_2():
    trajectory = gb.BodyTrajectory.read(Path(__file__).parent / "stored" / "poses-2.poses")
    assert (trajectory.steps.tolist(), trajectory.times._value.tolist()) == ([2, 4], [1, 2])
    assert np.allclose(trajectory.positions._value, [[1, 2, 3], [14, 5, 6]])


@pytest.mark.parametrize("name", REPORTERS)
def test_file_changes_during_a_run(name, tmp_path):
    simulation = createSimulation()
    simulation.reporters.append(REPORTERS[name](name, 10))
    Path("other").mkdir()
    os.chdir("other")
    simulation.step(20)
    assert readDirectory() == {}
    path, moved = tmp_path / name, tmp_path / "moved"
    expected = path.read_bytes()
    path.rename(moved)
    with pytest.raises(FileNotFoundError, match=f"{name}: .* renamed or deleted"):
        simulation.step(10)
    assert not path.exists()
    path.write_bytes(expected)
    with pytest.raises(OSError, match="replaced or modified"):
        simulation.step(10)
    assert path.read_bytes() == moved.read_bytes() == expected


def test_gzip():
    for name, reporter in REPORTERS.items():
        with pytest.raises(ValueError, match=rf"{name}\.gz"):
            reporter(f"{name}.gz", 10)
    simulation = runWithReporter(createSimulation(), 20)
    Path("run.poses.gz").write_bytes(gzip.compress(Path("run.poses").read_bytes()))
    assert np.allclose(gb.BodyTrajectory.read("run.poses.gz").positions._value[1], getPositions(simulation))


@pytest.mark.parametrize("name", REPORTERS)
def test_overwrite_waits_for_the_first_step(name):
    runWithReporter(createSimulation(), 20, name)
    Path("existing.poses").touch()
    expected = readDirectory()
    simulation = createSimulation(2)
    simulation.reporters += [REPORTERS[name](name, 10, overwrite=True), gb.BodyReporter("existing.poses", 10)]
    with pytest.raises(FileExistsError, match=r"existing\.poses"):
        simulation.step(20)
    assert readDirectory() == expected
    simulation.reporters.pop()
    simulation.step(1)
    assert len(Path(name).read_bytes()) < len(expected[name])


def test_types_of_several_forces():
    model = createModel(count=2)
    model.types[0].name = "first"
    shared, separate = gb.GridBodyForce(), gb.GridBodyForce()
    shared.addBodyType(model.types[0])
    shared.addBody(*model.force.getBodyParameters(1))
    bodyType = gb.BodyType(5, 5, (DIFFUSION, 2e-5), 300)
    separate.addFrameBodies(model.system, separate.addBodyType(bodyType), 1)
    for force in (shared, separate):
        model.system.addForce(force)
    integrator = gb.RigidBrownianIntegrator(300, 0.01)
    simulation = app.Simulation(
        app.Topology(), model.system, integrator, openmm.Platform.getPlatform("Reference")
    )
    simulation.context.setPositions(np.r_[model.positions._value, bodyType.frameCoordinates._value])
    runWithReporter(simulation, 10)
    trajectory = gb.BodyTrajectory.read("run.poses")
    assert (trajectory.types.tolist(), trajectory.typeNames) == ([0, 0, 1], ["type 0", "type 1"])


@pytest.mark.parametrize(
    "createBarostat",
    [
        lambda pressure: openmm.MonteCarloBarostat(pressure, 300, 2),
        lambda pressure: openmm.MonteCarloAnisotropicBarostat([pressure] * 3, 300, True, False, True, 2),
        lambda pressure: openmm.MonteCarloFlexibleBarostat(pressure, 300, 2),
    ],
    ids=["isotropic", "anisotropic", "flexible"],
)
def test_analysis_under_a_barostat(createBarostat):
    count, box = 100, np.array([[30, 0, 0], [8, 30, 0], [-5, 6, 30]])
    model = gb.Model(box)
    positions = (np.random.default_rng(0).random((count, 3)) + [20, -9, 5]) @ box  # noqa: RUF005
    model.addBodies(gb.BodyType(14000, 14000, (DIFFUSION, 2e-5), 300), positions=positions)
    pressure = (count + 1) * unit.BOLTZMANN_CONSTANT_kB * 300 * unit.kelvin / (30 * unit.nanometer) ** 3
    barostat = createBarostat(pressure.value_in_unit(unit.bar))
    barostat.setRandomNumberSeed(1)
    model.system.addForce(barostat)
    first = runWithReporter(createSimulation(model=model), 205)
    second = createSimulation(model=model)
    second.context.loadCheckpoint(first.context.createCheckpoint())
    runWithReporter(second, 195, append=True)

    trajectory = gb.BodyTrajectory.read("run.poses")
    assert np.ptp(trajectory.boxes._value[:, 0, 0]) > 0.3
    for estimate, expected in (
        (gb.computeDiffusion(trajectory, longestLag=30), DIFFUSION),
        (gb.computeRotation(trajectory), 2e-5),
    ):
        assert abs(estimate.coefficient._value - expected) < 5 * estimate.error._value < 0.3 * expected
    # The bodies barely move relative to the box, so the frames count as one sample.
    curve = gb.computeRadialDistribution(trajectory, maxDistance=10, bins=1)
    pairCount = count * (count - 1) / 2 * 4 / 3 * np.pi * 10**3 / 30**3
    assert abs(curve.y[0] - 1) < 5 / np.sqrt(pairCount)


@pytest.mark.parametrize("inertia", [[3, 4, 5], [1, 1, 2]], ids=["solid", "flat"])
def test_atoms_follow_the_pose(inertia):
    bodyType = gb.BodyType(10, inertia, (0.01, 0.1), 300)
    points = np.random.default_rng(0).normal(size=(5, 3))
    labels = (np.full(5, text) for text in ("C", "C", "ALA", "1", "A"))
    bodyType.atoms = gb.Atoms(points, np.ones(5), np.zeros(5), *labels)
    model = gb.Model(100)
    model.addBodies(bodyType, positions=[[50, 50, 50]] * 8)
    state = gb.getBodyState(runWithReporter(createSimulation(model=model), 10, "run.dcd").context)
    expected = state.positions._value[:, None] + points @ np.swapaxes(state.rotations, 1, 2)
    assert np.allclose(readDcdFrames("run.dcd")[0] / 10, expected.reshape(-1, 3), rtol=0, atol=1e-4)
