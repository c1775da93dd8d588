"""Association rates from Python and from the command line. TestAssociation.cpp checks the physics."""

import copy
import csv
import dataclasses
import json
import pickle

import MDAnalysis
import numpy as np
import pytest
from openmm import OpenMMException, unit
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from conftest import VILLIN
from openmmgridbody._cli import main

NM = unit.nanometer
RATE_UNIT = (unit.molar * unit.second) ** -1
DIFFUSION = 1e-4
SPHERE = gb.BodyType(1000, [400] * 3, (DIFFUSION, 0.75 * DIFFUSION), 300)
CENTERS = gb.ReactionCriterion([[0, 0, 0]], [[0, 0, 0]], 20 * unit.angstrom)


def computeContactDistances(criterion, positions, rotations):
    second = np.einsum("nij,kj->nki", rotations, criterion.secondPoints / NM) + positions[:, None]
    return np.linalg.norm(second - criterion.firstPoints / NM, axis=2)


def moveType(bodyType, shift=0, rotation=None, rows=slice(None)):
    """Return a copy with its center shifted, and with some of its atoms, which are rotated."""
    moved = copy.copy(bodyType)
    columns = {name: values[rows] for name, values in dataclasses.asdict(bodyType.atoms).items()}
    columns["positions"] = (rotation or Rotation.identity()).apply(columns["positions"])
    moved.atoms, moved.center = gb.Atoms(**columns), bodyType.center + np.multiply(shift, [1, 0, 0]) * NM
    return moved


@pytest.fixture(scope="module")
def dimer(villin):
    return villin, moveType(villin, 2.2)


def test_rate_of_absorbing_spheres_has_units_and_a_curve():
    result = gb.computeAssociationRate(
        SPHERE, SPHERE, CENTERS, trajectoryCount=1000, hydrodynamics=False, seed=0
    )
    expected = 4 * np.pi * 2 * DIFFUSION * NM**2 / unit.picosecond * 2 * NM * unit.AVOGADRO_CONSTANT_NA
    assert abs(result.rate - expected) < 4 * result.error < 0.1 * expected
    assert (result.trajectoryCount, result.seed, result.isUpperBound) == (1000, 0, False)
    assert (result.rateByDistance.x[0], result.rateByDistance.y[0]) == (
        2,
        result.rate.value_in_unit(RATE_UNIT),
    )
    assert (np.diff(result.rateByDistance.y) >= 0).all()


def test_encounters_and_paths_end_at_the_criterion(tmp_path):
    criterion = gb.ReactionCriterion([[1, 0, 0], [0, 1, 0]], [[0, 0, 1], [0, 1, 1]], 0.6, 2)
    result = gb.computeAssociationRate(SPHERE, SPHERE, criterion, 0.3, seed=1, encounterCount=20, pathCount=2)
    assert result.encounterWeights.shape == (20,) and result.encounterWeights.sum() == pytest.approx(1)
    assert len(result.paths) == 2
    # A step near the reaction has an RMS length of at most a tenth of the contact distance.
    limit = 0.6 * (1 + 4 * 0.1)
    assert (
        computeContactDistances(
            criterion, result.encounters.positions / NM, result.encounters.rotations
        ).max()
        < limit
    )
    for path in result.paths:
        assert np.linalg.norm(path.positions[0] / NM) == pytest.approx(result.startRadius / NM)
        assert computeContactDistances(criterion, path.positions / NM, path.rotations)[-1].max() < limit

    gb.writePairPoses(tmp_path / "poses.dcd", SPHERE, SPHERE, result.encounters)
    universe = MDAnalysis.Universe(tmp_path / "poses.pdb", tmp_path / "poses.dcd")
    frames = [frame.positions[1] / 10 for frame in universe.trajectory]
    np.testing.assert_allclose(frames, result.encounters.positions / NM, atol=1e-5)


def test_interrupted_run_resumes_with_the_same_result(tmp_path, monkeypatch):
    def interrupt(result):
        if result.reactiveCount > 10:
            raise KeyboardInterrupt

    monkeypatch.setattr("openmmgridbody._analysis.association._PROGRESS_SECONDS", 0)
    arguments, checkpoint = (SPHERE, SPHERE, CENTERS, 0.05), tmp_path / "rate.chk"
    with pytest.raises(KeyboardInterrupt):
        gb.computeAssociationRate(*arguments, checkpoint=checkpoint, reportProgress=interrupt)
    resumed = gb.computeAssociationRate(*arguments, checkpoint=checkpoint)
    expected = gb.computeAssociationRate(*arguments, seed=resumed.seed)
    assert (resumed.rate, resumed.stepCount) == (expected.rate, expected.stepCount)
    with pytest.raises(ValueError, match=r"rate\.chk.*hydrodynamics"):
        gb.computeAssociationRate(*arguments, hydrodynamics=False, checkpoint=checkpoint)


def test_incomplete_runs_warn():
    tiny = gb.ReactionCriterion([[1, 0, 0]], [[1, 0, 0]], 1e-6)
    with pytest.warns(RuntimeWarning, match="upper bound"):
        result = gb.computeAssociationRate(SPHERE, SPHERE, tiny, trajectoryCount=50, seed=1)
    assert result.isUpperBound and 0 < result.rate / result.arrivalRate <= 3 / 50
    with pytest.warns(RuntimeWarning, match="exceeds relativeError"):
        gb.computeAssociationRate(SPHERE, SPHERE, CENTERS, 0.01, seed=1, maxTrajectoryCount=50)
    with pytest.warns(RuntimeWarning, match="maxStepCount"):
        gb.computeAssociationRate(SPHERE, SPHERE, CENTERS, trajectoryCount=500, seed=1, maxStepCount=1)


def test_default_criterion_holds_in_the_complex_and_ignores_side_chains(dimer):
    criterion = pickle.loads(pickle.dumps(gb.ReactionCriterion.fromComplex(*dimer)))
    boundPosition = (dimer[1].center - dimer[0].center) / NM
    assert computeContactDistances(criterion, boundPosition[None], np.eye(3)[None]).max() < 1e-12
    glycines = [moveType(t, rows=np.isin(t.atoms.names, ["N", "CA", "C", "O"])) for t in dimer]
    np.testing.assert_array_equal(
        gb.ReactionCriterion.fromComplex(*glycines).firstPoints / NM, criterion.firstPoints / NM
    )


def test_criterion_follows_an_unbound_structure(dimer):
    rotation = Rotation.random(rng=1)
    unbound = moveType(dimer[1], 7, rotation, rows=slice(60, None))
    bound, transferred = (gb.ReactionCriterion.fromComplex(*dimer, unboundSecond=t) for t in (None, unbound))
    np.testing.assert_allclose(
        transferred.secondPoints / NM, rotation.apply(bound.secondPoints / NM), atol=1e-9
    )
    with pytest.raises(ValueError, match=r"unboundFirst.*in common"):
        gb.ReactionCriterion.fromComplex(*dimer, unboundFirst=moveType(dimer[0], rows=slice(None, None, -1)))


def test_proteins_have_a_reduced_attraction_by_default(villin):
    default, reduced, full = (
        gb.computeAssociationRate(villin, villin, CENTERS, trajectoryCount=20, seed=1, attractionScale=scale)
        for scale in (None, 0.3, 1)
    )
    assert default.stepCount == reduced.stepCount != full.stepCount


def test_bad_input_is_rejected(villin):
    with pytest.raises(ValueError, match="has no atoms"):
        gb.computeAssociationRate(SPHERE, SPHERE)
    with pytest.raises(OpenMMException, match="overlap"):
        gb.computeAssociationRate(villin, villin)
    with pytest.raises(ValueError, match="trajectoryCount is 0"):
        gb.computeAssociationRate(SPHERE, SPHERE, CENTERS, trajectoryCount=0)
    with pytest.raises(ValueError, match="'A:999:CA' matches 0 atoms"):
        gb.ReactionCriterion.fromAtoms(villin, villin, [("A:999:CA", "A:1:CA")], 0.5)


@pytest.fixture(scope="module")
def peptides(tmp_path_factory):
    """A file with two touching fragments of villin, as the chains A and B."""
    lines = [line for line in VILLIN.read_text().splitlines() if line.startswith("ATOM")]
    chainByResidue = dict.fromkeys(range(1, 8), "A") | dict.fromkeys(range(10, 17), "B")
    path = tmp_path_factory.mktemp("rate") / "peptides.pdb"
    path.write_text(
        "".join(
            f"{line[:21]}{chain}{line[22:]}\n"
            for line in lines
            if (chain := chainByResidue.get(int(line[22:26])))
        )
    )
    return path


def test_command_scans_mutants_and_resumes(peptides, tmp_path, capsys):
    command = ["rate", str(peptides), "--first", "A", "--second", "B", "--out", str(tmp_path / "scan")]
    command += [
        "--contact",
        "A:3:CA",
        "B:14:CA",
        "--contact-distance",
        "2",
        "--trajectories",
        "20",
        "--encounters",
        "3",
    ]
    assert main(command) == 0
    assert "wild type" in capsys.readouterr().out
    trajectory = tmp_path / "scan.rate-tasks" / "0.0" / "encounters.dcd"
    writeTime = trajectory.stat().st_mtime_ns

    assert main([*command, "--mutations", "A:D3A", "--json", "--quiet"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert trajectory.stat().st_mtime_ns == writeTime
    with (tmp_path / "scan.rates.csv").open() as stream:
        rows = [(row["mutations"], float(row["rate (1/(M s))"])) for row in csv.DictReader(stream)]
    assert rows == list(
        zip(["wild type", "A:D3A"], [entry["rate"] for entry in document["results"]], strict=True)
    )
    assert len(list(tmp_path.glob("scan.*.png"))) == 2

    for arguments, message in [
        (["--ionic-strength", "0.3"], "--overwrite"),
        (["--second", "A"], "both --first and --second"),
        (["--mutations", "C:D3A", "--overwrite"], "neither partner"),
    ]:
        assert main([*command, *arguments]) == 1
        assert message in capsys.readouterr().err
