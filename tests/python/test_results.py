"""Reporters and analysis."""

import csv
import dataclasses
import io

import MDAnalysis
import numpy as np
import pytest
from openmm import app, unit
from scipy.spatial.distance import pdist

import openmmgridbody as gb
from openmmgridbody._cli import main
from samples import PQR, createSmallModel

SPECIAL_CHARACTER_NAME = "=SUM(\"<α>\"), '$x$'"  # noqa: RUF001


def createSimulation(model, seed=1, stepSize=0.01):
    integrator = gb.RigidBrownianIntegrator(300, stepSize)
    integrator.setRandomNumberSeed(seed)
    return model.createSimulation(integrator, "Reference")


def test_read_poses_during_run(tmp_path):
    simulation = createSimulation(createSmallModel())
    log = io.StringIO()
    simulation.reporters += [
        gb.BodyReporter(tmp_path / "run.poses", 30),
        app.StateDataReporter(log, 45, step=True),
    ]
    simulation.step(29)
    assert len(gb.BodyTrajectory.read(tmp_path / "run.poses")) == 0
    simulation.step(61)
    with (tmp_path / "run.poses").open("ab") as stream:
        stream.write(b"half a frame")
    trajectory, state = gb.BodyTrajectory.read(tmp_path / "run.poses"), gb.getBodyState(simulation.context)
    assert trajectory.steps.tolist() == [30, 60, 90]
    assert log.getvalue().split()[1:] == ["45", "90"]
    assert np.allclose(trajectory[1:].times._value, [0.6, 0.9])
    assert np.allclose(trajectory.positions._value[-1], state.positions._value, atol=1e-6)
    assert np.allclose(trajectory.rotations[-1], state.rotations, atol=1e-6)
    assert np.array_equal(trajectory.boxes._value[0], 8 * np.eye(3))


def test_append_after_truncation(tmp_path):
    path = tmp_path / "run.poses"
    simulation = createSimulation(createSmallModel())
    simulation.reporters.append(gb.BodyReporter(path, 5))
    simulation.step(12)
    checkpoint = simulation.context.createCheckpoint()
    simulation.step(28)
    expected = path.read_bytes()
    path.write_bytes(expected[:-300])

    for seed, options, pattern in (
        (1, {}, "append=True"),
        (2, {"append": True}, "not the one that wrote it"),
    ):
        other = createSimulation(createSmallModel(), seed)
        other.reporters.append(gb.BodyReporter(path, 5, **options))
        with pytest.raises((FileExistsError, ValueError), match=pattern):
            other.step(5)
    restarted = createSimulation(createSmallModel())
    restarted.context.loadCheckpoint(checkpoint)
    restarted.reporters.append(gb.BodyReporter(path, 5, append=True))
    restarted.step(28)
    assert path.read_bytes() == expected


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", ["dcd", "xtc"])
def test_mdanalysis_reads_complete_bodies(villin, tmp_path, suffix):
    model = gb.Model([[14, 0, 0], [2, 14, 0], [-1, 3, 15]])
    model.addParticles(20, positions=[-1, 1, 1])
    model.addBodies(villin, positions=[[0.1, 0.1, 0.1], [35, 7, 7]])
    model.addBodies(gb.BodyType(1, 1, (1e-4, 1e-4), 300), positions=[4, 4, 4])
    simulation = createSimulation(model, stepSize=0.5)
    simulation.reporters.append(gb.AtomReporter(tmp_path / f"run.{suffix}", 4))
    simulation.step(12)
    universe = MDAnalysis.Universe(tmp_path / "run.pdb", tmp_path / f"run.{suffix}")
    assert [segment.atoms.n_atoms for segment in universe.segments] == [582, 582, 1, 1]
    assert np.allclose([frame.time for frame in universe.trajectory], [2, 4, 6])
    frame = universe.trajectory[-1]
    box = np.array(model.system.getDefaultPeriodicBoxVectors()[0]._value)
    assert np.allclose(frame.triclinic_dimensions[[0, 2]], [10 * box, [-10, 30, 150]], atol=1e-3)
    centers = gb.getBodyState(simulation.context).positions._value
    for segment, center in zip(universe.segments[:2], centers, strict=False):
        assert segment.atoms.names.tolist() == villin.atoms.names.tolist()
        assert np.allclose(pdist(segment.atoms.positions / 10), pdist(villin.atoms.positions), atol=2e-3)
        centerOfMass = np.average(segment.atoms.positions, 0, villin.atoms.masses)
        cells = np.array([centerOfMass, centerOfMass - 10 * center]) @ np.linalg.inv(
            frame.triclinic_dimensions
        )
        assert ((cells[0] > 0) & (cells[0] < 1)).all()
        assert np.allclose(cells[1], cells[1].round(), atol=1e-4)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        gb.AtomReporter(tmp_path / f"run.{suffix}", 4).describeNextReport(simulation)
    (tmp_path / "input.pdb").write_text("HEADER")
    with pytest.raises(FileExistsError, match="no AtomReporter wrote it"):
        gb.AtomReporter(tmp_path / f"input.{suffix}", 4, overwrite=True).describeNextReport(simulation)


@pytest.fixture(scope="module")
def idealGas(tmp_path_factory):
    """Return the path of a trajectory of bodies without forces, which cross the box many times."""
    model = gb.Model([[6, 0, 0], [2, 6, 0], [1, -2, 6]])
    for name, count, diffusion in (
        ("_slow", 150, (0.05, 0.002)),
        (SPECIAL_CHARACTER_NAME, 50, (0.2, 0.008)),
        ("one", 1, (0.1, 0.004)),
    ):
        bodyType = gb.BodyType(1, 1, diffusion, 300)
        bodyType.name = name
        model.addBodies(bodyType, positions=np.random.default_rng(count).uniform(0, 600, (count, 3)))
    simulation = createSimulation(model, stepSize=1)
    path = tmp_path_factory.mktemp("gas") / "gas.poses"
    simulation.reporters.append(gb.BodyReporter(path, 2))
    simulation.step(1600)
    return path


def test_diffusion_coefficients(idealGas):
    trajectory = gb.BodyTrajectory.read(idealGas)
    for type, translation, rotation in (("_slow", 0.05, 0.002), (1, 0.2, 0.008), ("one", 0.1, 0.004)):
        translational = gb.computeDiffusion(trajectory, type, 20 * unit.picosecond)
        assert (
            abs(translational.coefficient._value - translation)
            < 5 * translational.error._value
            < 0.8 * translation
        )
        for order in (1, 2):
            rotational = gb.computeRotation(trajectory, type, order=order)
            assert (
                abs(rotational.coefficient._value - rotation) < 5 * rotational.error._value < 0.8 * rotation
            )
            expected = np.exp(-order * (order + 1) * rotation * 1000 * rotational.curve.x)
            assert (np.abs(rotational.curve.y - expected) <= 5 * rotational.curve.errors + 1e-6).all()


def test_displacement_curve_and_standard_error(idealGas):
    trajectory = gb.BodyTrajectory.read(idealGas)
    positions = trajectory.positions._value[:, :150].astype(float)
    direct = [((positions[lag:] - positions[:-lag]) ** 2).sum(axis=-1).mean() for lag in (1, 7, 200)]
    assert np.allclose(gb.computeDiffusion(trajectory, 0).curve.y[[1, 7, 200]], direct)
    estimates = [gb.computeDiffusion(trajectory[first : first + 16], 0) for first in range(0, 800, 16)]
    scatter = np.std([estimate.coefficient._value for estimate in estimates], ddof=1)
    # The deviation of 50 samples is itself uncertain by a tenth.
    assert scatter == pytest.approx(np.mean([estimate.error._value for estimate in estimates]), rel=0.5)


def test_radial_distribution(idealGas):
    trajectory = gb.BodyTrajectory.read(idealGas)[::20]
    for types, pairs in (((0,), 150 * 149 / 2), ((0, 1), 150 * 50), ((None, 1), 150 * 50)):
        curve = gb.computeRadialDistribution(trajectory, *types, maxDistance=2.5, bins=10)
        counts = 40 * pairs * np.diff(4 / 3 * np.pi * np.linspace(0, 2.5, 11) ** 3) / 216
        assert (np.abs(curve.y - 1) < 5 / np.sqrt(counts)).all()

    sites = np.array(list(np.ndindex(6, 6, 6)), float)
    crystal = dataclasses.replace(
        trajectory[:2],
        positions=np.array([sites, sites]) * unit.nanometer,
        boxes=np.array([6 * np.eye(3)] * 2) * unit.nanometer,
        types=np.zeros(216, int),
    )
    curve = gb.computeRadialDistribution(crystal, maxDistance=1.8, bins=12)
    neighbors = curve.y * np.diff(4 / 3 * np.pi * np.linspace(0, 1.8, 13) ** 3) * 215 / 216
    assert np.allclose(neighbors, [0, 0, 0, 0, 0, 0, 6, 0, 0, 12, 0, 8])


def test_invalid_analysis_arguments(idealGas):
    trajectory = gb.BodyTrajectory.read(idealGas)
    uneven = dataclasses.replace(trajectory, times=trajectory.times._value**2 * unit.picosecond)
    for runAnalysis, pattern in (
        (lambda: gb.computeDiffusion(trajectory[:5]), "5 frames"),
        (lambda: gb.computeDiffusion(trajectory, "other"), "no body of the type 'other'"),
        (lambda: gb.computeDiffusion(uneven), "evenly spaced"),
        (lambda: gb.computeRotation(trajectory, longestLag=1e9), "longestLag is"),
        (lambda: gb.computeRadialDistribution(trajectory, maxDistance=4), "half the box"),
    ):
        with pytest.raises(ValueError, match=pattern):
            runAnalysis()


def test_analyze_command(idealGas, tmp_path, capsys):
    command = ["analyze", str(idealGas), str(tmp_path / "out"), "--skip", "0.2", "--longest-lag", "0.02"]
    assert main(command) == 0
    with (tmp_path / "out.diffusion.csv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.reader(table))[1:]
    assert [row[:2] for row in rows] == [["_slow", "150"], ["'" + SPECIAL_CHARACTER_NAME, "50"], ["one", "1"]]
    assert float(rows[1][2]) == pytest.approx(0.2e-2, abs=5 * float(rows[1][3]))
    assert len(list(tmp_path.glob("out.*.png"))) == 3
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_build_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.pqr").write_text(PQR)
    assert main(["build", "tiny.pqr", "--temperature", "300"]) == 0
    assert "Net charge   1.95 e" in capsys.readouterr().out
    assert gb.BodyType.load("tiny.npz").temperature == 300 * unit.kelvin
    assert (tmp_path / "tiny.png").read_bytes().startswith(b"\x89PNG")
    for arguments, pattern in (
        (["tiny.pqr"], "--overwrite"),
        (["a.stl"], "--density"),
        (["a.stl", "--apbs"], "not apply"),
    ):
        assert main(["build", *arguments]) == 1
        assert pattern in capsys.readouterr().err
