"""gridbody run: output files, interruption and continuation."""

import re
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import openmmgridbody as gb
from openmmgridbody._cli import main
from samples import PROJECT, readDcdFrames, writeProject

INERTIAL = PROJECT.replace("diffusion 150", "mass 20\ntransDamping 900 900 900") + (
    "ParticleDynamicType Langevin\nRigidBodyDynamicType Langevin\noutputEnergyPeriod 20\n"
)
# Checkpoints are more frequent than usual, so that a kill falls between two.
COMMAND = [
    sys.executable,
    "-c",
    "import sys; from openmmgridbody import _arbd, _cli; _arbd.run._SECONDS_PER_CHECKPOINT = 0.1; "
    "sys.exit(_cli.main())",
]


def runProject(path, prefix, *options):
    return main(["run", str(path), str(path.parent / prefix), "--platform", "CPU", *map(str, options)])


def readOutputs(directory, prefix):
    return {
        path.name.removeprefix(prefix): path.read_bytes()
        for path in directory.glob(f"{prefix}.*")
        if path.suffix != ".checkpoint"
    }


def test_output_names_columns_and_units(tmp_path, capsys):
    path = writeProject(tmp_path, INERTIAL)
    assert runProject(path, "out") == 0
    assert re.search(r"20/20 \[.*<.*step/s", capsys.readouterr().err)
    files = readOutputs(tmp_path, "out")
    assert set(files) == {
        ".dcd",
        ".restart",
        ".0.momentum.dcd",
        ".0.momentum.restart",
        ".0.rb-traj",
        ".0.rigid",
        ".energy.dat",
        ".rb_energy.dat",
    }
    simulation = gb.ArbdProject(path).createSimulation("CPU")
    simulation.step(20)
    state = simulation.context.getState(getPositions=True, getVelocities=True, getEnergy=True)
    for name, expected in (
        ("out", 10 * state.getPositions(True)._value[:2]),
        ("out.0.momentum", 20 * state.getVelocities(True)._value[:2]),
    ):
        assert np.allclose(readDcdFrames(tmp_path / f"{name}.dcd")[2:], [expected])
        assert np.allclose(np.loadtxt(tmp_path / f"{name}.restart"), np.c_[[0, 0], expected])
    rows = [line.split() for line in files[".0.rb-traj"].splitlines()[2:]]
    assert [(*row[:2], len(row)) for row in rows] == [(b"10", b"dipole", 20), (b"20", b"dipole", 20)]
    assert files[".0.rigid"].splitlines()[2].split() == rows[1]
    particles = re.fullmatch(
        rb"Kinetic Energy: (\S+) \(kT\) \nPotential Energy: (\S+) \(kcal/mol\) \n", files[".energy.dat"]
    )
    bodies = re.fullmatch(
        rb"Kinetic Energy (\S+) \(kT\)\nPotential Energy (\S+) \(kcal/mol\)\n", files[".rb_energy.dat"]
    )
    totals = np.array([particles.groups(), bodies.groups()], float).sum(axis=0) * [2.494339, 4.184]
    assert np.allclose(
        totals, [state.getKineticEnergy()._value, state.getPotentialEnergy()._value], rtol=1e-4
    )

    restarts = "restartCoordinates out.restart\n"
    restarts += "restartMomentum out.0.momentum.restart\nrestartRBCoordinates out.0.rigid\n"
    restarted = gb.ArbdProject(writeProject(tmp_path, INERTIAL + restarts)).createSimulation("CPU")
    restartedState = restarted.context.getState(getPositions=True, getVelocities=True)
    assert np.allclose(restartedState.getPositions(True)._value, state.getPositions(True)._value, atol=1e-8)
    assert np.allclose(restartedState.getVelocities(True)._value, state.getVelocities(True)._value, atol=1e-8)


def test_arbd_headers_and_restart_file(data, workloads, tmp_path):
    directory = data / "public" / "arbd" / "polymer"
    assert (
        main(["run", str(directory / "1-linear-fjc.bd"), str(tmp_path / "out"), "--platform", "Reference"])
        == 0
    )
    actual, expected = (
        (tmp_path / "out.dcd").read_bytes(),
        (directory / "output" / "1-linear-fjc.dcd").read_bytes(),
    )
    assert (len(actual), actual[:100], actual[260:440]) == (len(expected), expected[:100], expected[260:440])
    assert (tmp_path / "out.rb_energy.dat").read_text().splitlines()[:4] == (
        directory / "output" / "1-linear-fjc.rb_energy.dat"
    ).read_text().splitlines()[:4]

    stored = data / "workloads" / "expected" / "pair.0.rigid"
    (workloads / "restart.bd").write_text(
        (workloads / "pair.bd").read_text() + f"\nrestartRBCoordinates {stored}\n"
    )
    state = gb.getBodyState(gb.ArbdProject(workloads / "restart.bd").createSimulation().context)
    assert np.allclose(
        np.c_[10 * state.positions._value, state.rotations.reshape(-1, 9)],
        np.loadtxt(stored, usecols=range(2, 14)),
        atol=1e-5,
    )


def test_text_formats_and_names(tmp_path):
    name = '=α"<b>,#'  # noqa: RUF001
    text = PROJECT.replace("rigidBody dipole", f"rigidBody {name[:-1]}").replace("num 1", "num 2")
    for kind in ("dcd", "pdb", "traj"):
        path = writeProject(tmp_path, f"{text}outputFormat {kind}\n")
        (tmp_path / "bodies.txt").write_text("10 0 0  1 0 0  0 1 0  0 0 1\n" * 2)
        assert runProject(path, kind) == 0
    expected = readDcdFrames(tmp_path / "dcd.dcd")
    rows = [line.split() for line in (tmp_path / "traj.traj").read_text().splitlines()]
    assert [len(row) for row in rows] == [5, 5, 1, 6, 6, 1, 6, 6, 1]
    assert np.allclose(np.array(rows[6:8], float), np.c_[[0, 0], [0.002] * 2, expected[2], [0, 1]])
    lines = (tmp_path / "pdb.pdb").read_text().splitlines()
    assert lines[0].split()[:4] == ["CRYST1", "100.000", "100.000", "100.000"]
    assert np.allclose(
        [np.array(line[30:54].split(), float) for line in lines[-3:-1]], expected[2], atol=1e-3
    )
    assert (tmp_path / "dcd.0.rigid").read_text(encoding="utf-8").splitlines()[3].split()[1] == f"{name}1"
    gb.ArbdProject(writeProject(tmp_path, f"{text}restartRBCoordinates dcd.0.rigid\n"))


def test_existing_output_is_preserved(tmp_path, capsys):
    path = writeProject(tmp_path)
    assert runProject(path, "out") == 0
    written = readOutputs(tmp_path, "out")
    for options, message in (
        (["--steps", 5], "out.dcd exists"),
        (["-i"], "interactive MD"),
        (["-r", 2, "--continue"], "out.0.rb-traj exists"),
    ):
        assert runProject(path, "out", *options) == 1
        assert message in capsys.readouterr().err
    assert (
        runProject(writeProject(tmp_path, PROJECT.replace("Period 10", "Period 5")), "out", "--continue") == 1
    )
    assert "outputPeriod was 10, and is now 5" in capsys.readouterr().err
    assert readOutputs(tmp_path, "out") == written
    assert runProject(writeProject(tmp_path), "out", "--overwrite") == 0
    assert readOutputs(tmp_path, "out") == written


@pytest.mark.parametrize("signalNumber", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_continue_after_signal(tmp_path, signalNumber):
    path = writeProject(tmp_path, INERTIAL.replace("steps 21", "steps 8001"))
    command = [*COMMAND, "run", path, tmp_path / "resumed", "--platform", "CPU", "--quiet"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (
            (tmp_path / "resumed.dcd").exists() and (tmp_path / "resumed.dcd").stat().st_size > 20_000
        ):
            time.sleep(0.005)
        process.send_signal(signalNumber)
        message = process.communicate()[1]
    assert process.returncode == (-signalNumber if signalNumber == signal.SIGKILL else 128 + signalNumber)
    assert signalNumber == signal.SIGKILL or "--continue" in message
    assert runProject(path, "resumed", "--continue") == runProject(path, "reference") == 0
    assert readOutputs(tmp_path, "resumed") == readOutputs(tmp_path, "reference")


def test_file_size_limit_leaves_complete_frames(tmp_path):
    path = writeProject(tmp_path, PROJECT.replace("steps 21", "steps 2001"))
    result = subprocess.run(
        [*COMMAND, "run", path, tmp_path / "resumed", "--platform", "CPU", "--quiet"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert re.fullmatch(r"gridbody: .*resumed\.0\.rb-traj'\n", result.stderr)
    assert runProject(path, "reference") == 0
    kept = (tmp_path / "resumed.0.rb-traj").read_bytes()
    assert len(kept) > 9000
    assert kept.endswith(b"\n")
    assert (tmp_path / "reference.0.rb-traj").read_bytes().startswith(kept)
    assert runProject(path, "resumed", "--continue") == 0
    assert readOutputs(tmp_path, "resumed") == readOutputs(tmp_path, "reference")


@pytest.mark.parametrize("extra", ["", "tabulatedPotential 1\ninputRestraints restraints.txt\n"])
def test_shared_and_sequential_replicas(tmp_path, extra):
    path = writeProject(tmp_path, INERTIAL + "copyReplicaCoordinates 0\n" + extra)
    (tmp_path / "restraints.txt").write_text("RESTRAINT 0 0.01 0 0 0\n")
    np.savetxt(tmp_path / "ions.txt", np.arange(18).reshape(6, 3))
    assert len(list(gb.ArbdProject(path).createReplicas(3))) == (3 if extra else 1)
    assert runProject(path, "reference", "-r", 3) == runProject(path, "resumed", "-r", 3, "--steps", 13) == 0
    assert runProject(path, "resumed", "-r", 3, "--continue") == 0
    assert readOutputs(tmp_path, "resumed") == readOutputs(tmp_path, "reference")
    frames = np.array([readDcdFrames(tmp_path / f"reference.{replica}.dcd") for replica in range(3)])
    assert np.allclose(frames[:, 0].ravel(), np.arange(18), atol=1e-5)
    assert len({(tmp_path / f"reference.{replica}.rb-traj").read_text() for replica in range(3)}) == 3
    assert runProject(path, "more", "-r", 4) == 1
    assert not list(tmp_path.glob("more*"))


def test_rb_traj_unwrapping(tmp_path, capsys):
    text = (
        PROJECT.replace("steps 21", "steps 4001")
        .replace("1e-4", "1e-2")
        .replace("pmfScale charge 2", "pmfScale charge 0")
    )
    path = writeProject(tmp_path, text)
    assert runProject(path, "out") == 0
    simulation = gb.ArbdProject(path).createSimulation("CPU")
    simulation.step(4000)
    end = gb.getBodyState(simulation.context).positions._value
    assert np.abs(end).max() > 5
    assert np.allclose(
        gb.readBodyTrajectory(tmp_path / "out.0.rb-traj", gb.ArbdProject(path)).positions._value[-1], end
    )
    assert main(["analyze", str(tmp_path / "out.0.rb-traj"), "--project", str(path)]) == 0
    assert "dipole (1 bodies): translation" in capsys.readouterr().out
