"""gridbody run: locking, validation before deletion, edited projects, and reading .rb-traj files."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import openmm
import pytest

import openmmgridbody as gb
from openmmgridbody._arbd.run import Run
from openmmgridbody._cli import main
from samples import PROJECT, readDcdFrames, writeProject


@pytest.fixture(autouse=True)
def useTemporaryDirectory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writeProject(tmp_path)


def runProject(*options, prefix="out"):
    return main(["run", "project.bd", prefix, "--platform", "Reference", "--quiet", *map(str, options)])


def readOutputs(prefix="out"):
    return {path.name.removeprefix(prefix): path.read_bytes() for path in Path().glob(f"{prefix}.*")}


def replaceText(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def readTrajectory():
    return gb.readBodyTrajectory("out.0.rb-traj", gb.ArbdProject("project.bd"))


@pytest.mark.parametrize("options", [[], ["--continue"], ["--overwrite"], ["--overwrite", "-r", 2]])
def test_locked_prefix(options, capsys):
    assert runProject() == 0
    expected = readOutputs()
    with Run(gb.ArbdProject("project.bd"), "out", 40, 1).prepare(True, False):
        assert runProject("--steps", 40, *options) == 1
        assert "only one writer" in capsys.readouterr().err
    assert readOutputs() == expected
    assert runProject("--steps", 40, "--continue") == 0


def test_failed_overwrite_deletes_nothing(monkeypatch):
    assert runProject() == 0
    expected = readOutputs()
    assert runProject("--overwrite", "--platform", "Absent") == 1
    assert readOutputs() == expected

    def failStep(self, steps):
        raise openmm.OpenMMException("The step is unstable.")

    monkeypatch.setattr(gb.RigidBrownianIntegrator, "step", failStep)
    assert runProject("--overwrite") == 1
    assert readOutputs() == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("project.bd", "temperature 300", "temperature 600", "temperature was 300.0, and is now 600.0"),
        ("project.bd", "seed 3\n", "", "seed was 3, and is now absent"),
        ("project.bd", "diffusion 150", "diffusion 15", "diffusion of particle 0 (ion) was 150.0"),
        ("project.bd", "pmfScale charge 2", "pmfScale charge 1", "pmfScale of rigidBody 0 (dipole)"),
        ("project.bd", "inputCoordinates", "gridFile slope.dx\ninputCoordinates", "gridFile number 2"),
        ("dipole.dx", "3.0", "4.0", "the content of dipole.dx (densityGrid of rigidBody 0 (dipole))"),
        ("ions.txt", "1 2 3", "1 2 4", "the content of ions.txt"),
    ],
)
def test_continue_rejects_an_edit(name, old, new, message, capsys):
    assert runProject() == 0
    expected = readOutputs()
    replaceText(name, old, new)
    assert runProject("--continue", "--steps", 40) == 1
    assert message in capsys.readouterr().err
    assert readOutputs() == expected


def test_continue_accepts_edits_without_effect():
    assert runProject() == runProject("--steps", 40, prefix="reference") == 0
    replaceText("project.bd", "temperature 300\n", "")
    replaceText("project.bd", "steps 21", "steps 41  # longer\ndecompPeriod 7\nTEMPERATURE 3e2")
    replaceText("project.bd", "dipole.dx", "moved.dx.gz")
    Path("moved.dx.gz").write_bytes(gzip.compress(Path("dipole.dx").read_bytes()))
    assert runProject("--continue") == 0
    assert readOutputs()[".0.rb-traj"] == readOutputs("reference")[".0.rb-traj"]


def test_restart_file_that_is_also_output():
    assert runProject() == 0
    expected = np.loadtxt("out.restart")[:, 1:]
    replaceText("project.bd", "inputCoordinates ions.txt", "restartCoordinates out.restart")
    assert runProject("--overwrite") == runProject("--continue", "--steps", 40) == 0
    frames = readDcdFrames("out.dcd")
    assert len(frames) == 5
    assert np.allclose(frames[0], expected)


def test_continue_rejects_the_file_of_another_run(capsys):
    assert runProject() == 0
    replaceText("project.bd", "seed 3", "seed 4")
    assert runProject("--steps", 60, prefix="other") == 0
    replaceText("project.bd", "seed 4", "seed 3")
    shutil.copy("other.0.rb-traj", "out.0.rb-traj")
    expected = readOutputs()
    assert runProject("--continue", "--steps", 40) == 1
    assert "out.0.rb-traj: the file was edited, or replaced by another run" in capsys.readouterr().err
    assert readOutputs() == expected


def test_deleted_output_stops_the_run():
    def deleteTrajectory(simulation, steps):
        if simulation.currentStep == 10:
            Path("out.0.rb-traj").unlink()

    run = Run(gb.ArbdProject("project.bd"), "out", 40, 1)
    with run.prepare(False, False), pytest.raises(FileNotFoundError, match="renamed or deleted"):
        run.execute("Reference", {}, deleteTrajectory)
    assert not Path("out.0.rb-traj").exists()


def test_stored_version_2_continues():
    shutil.copytree(Path(__file__).parent / "stored" / "run-2", Path(), dirs_exist_ok=True)
    assert runProject("--continue") == runProject(prefix="reference") == 0
    assert np.allclose(readDcdFrames("out.dcd"), readDcdFrames("reference.dcd"), atol=1e-4)


def test_times_follow_the_step_column():
    assert runProject("--steps", 40) == 0
    replaceText("project.bd", "outputPeriod 10", "outputPeriod 100")
    assert np.allclose(readTrajectory().times._value, [1, 2, 3, 4])
    for old, new in (("timestep 1e-4", "timestep 1e-3"), ("systemSize 100", "systemSize 90")):
        Path("project.bd").write_text(PROJECT.replace(old, new))
        with pytest.raises(ValueError, match=r"according to out\.checkpoint, the (timestep|box) was"):
            readTrajectory()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n30 dipole", "\n20 dipole", "line 5: step 20 follows step 20"),
        ("\n30 dipole", "\n30 other", "line 5: the body is 'other'"),
        ("\n30 dipole", "\n35 dipole", "evenly spaced"),
    ],
)
def test_inconsistent_rows(old, new, message):
    assert runProject("--steps", 700) == 0
    replaceText("out.0.rb-traj", old, new)
    with pytest.raises(ValueError, match=message):
        gb.computeDiffusion(readTrajectory())


def test_frames_too_far_apart_to_unwrap():
    rows = np.c_[np.random.default_rng(0).uniform(-50, 50, (100, 3)), np.tile(np.eye(3).ravel(), (100, 1))]
    lines = (f"{10 * index} dipole {' '.join(map(str, row))}\n" for index, row in enumerate(rows, 1))
    Path("out.0.rb-traj").write_text("".join(lines))
    with pytest.raises(ValueError, match="shorter outputPeriod"):
        gb.computeDiffusion(readTrajectory())


def test_bench_rejects_arbd_with_replicas(capsys):
    assert main(["bench", "project.bd", "-r", "2", "--arbd", "arbd"]) == 1
    assert "--replicas is 2" in capsys.readouterr().err
