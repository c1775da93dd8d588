"""Files that earlier releases wrote, which every later one must open. Add to stored/, and never change it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from openmm import XmlSerializer, app

import openmmgridbody as gb
from openmmgridbody._cli import main
from samples import readDcdFrames, writeProject

STORED = Path(__file__).parent / "stored"
# The potential and kinetic energies ten steps after the stored state, from the release that wrote the files.
ENERGIES = {
    1: (1.7476048796072097, 38.354335116566865),
    2: (3.768620836855165, 34.88308706021687),
    3: (17.32206570860984, 17.5724235844006),
}


@pytest.mark.parametrize("version", ENERGIES)
@pytest.mark.parametrize("restart", ["checkpoint-{}.chk", "state-{}.xml"])
def test_stored_system_restart(version, restart):
    system, integrator = (
        XmlSerializer.deserialize((STORED / f"{name}-{version}.xml").read_text())
        for name in ("system", "integrator")
    )
    simulation = app.Simulation(app.Topology(), system, integrator, gb.findPlatform("Reference"))
    (simulation.loadState if "state" in restart else simulation.loadCheckpoint)(
        str(STORED / restart.format(version))
    )
    simulation.step(10)
    state = simulation.context.getState(getEnergy=True)
    assert (state.getPotentialEnergy()._value, state.getKineticEnergy()._value) == pytest.approx(
        ENERGIES[version], rel=1e-9
    )
    assert list(system.getForce(0).getBodyType(0).densities) == ["charge <&>"]


def test_stored_type_version_1():
    bodyType = gb.BodyType.load(STORED / "type-1.npz")
    assert (bodyType.name, bodyType.notes) == ("tiny <α>", ("A note.",))  # noqa: RUF001
    assert bodyType.atoms.elements.tolist() == ["N", "C", "Ca"]
    assert bodyType.densities["charge"].values.sum() == pytest.approx(1.95)
    assert (
        bodyType.mass._value,
        bodyType.diffusion[0, 0],
        bodyType.potentials["charge"].values.sum(),
    ) == pytest.approx((66.09540000000001, 0.0005337478844274902, 47.692306601021315))


def test_stored_solvent_sites_and_interaction():
    force = XmlSerializer.deserialize((STORED / "system-3.xml").read_text()).getForce(0)
    assert force.getInteraction("sites") == (force.Sum, force.Linear, "coupling")
    loadedType = gb.BodyType.load(STORED / "type-2.npz")
    assert (loadedType.name, loadedType.notes, loadedType.atoms) == ("sites", ("A note.",), None)
    assert loadedType.center._value.tolist() == [1, 2, 3]
    for bodyType in (force.getBodyType(0), loadedType):
        solvent, (positions, weights) = bodyType.solvent, bodyType.sites["sites"]
        assert (solvent.ionicStrength._value, solvent.temperature._value) == (0.05, 293.15)
        assert (solvent.dielectric, solvent.hasWaterViscosity) == (78.5, True)
        assert solvent.viscosity._value == pytest.approx(1.002e-3, rel=1e-3)
        assert positions._value.tolist() == [[0.1, -0.2, 0.3], [-0.4, 0, 0.1]]
        assert weights.tolist() == [1.5, -0.25]
        assert bodyType.potentials["sites"].values.ravel().tolist() == list(range(27))


def test_stored_far_field_and_effective_sites():
    force = XmlSerializer.deserialize((STORED / "force-4.xml").read_text())
    types = gb.BodyType.load(STORED / "type-3.npz"), force.getBodyType(0), force.getBodyType(1)
    for bodyType, cutoff in zip(types, (np.inf, np.inf, 9), strict=True):
        (positions, charges), *constants = bodyType.farField
        assert (positions._value.tolist(), charges.tolist()) == ([[0, 0, 0.125]], [3])
        assert constants == [1.75, 0.5, cutoff]
        assert bodyType.effectiveSites["charge"].weights.tolist() == [1.5, 0.75]
        assert bodyType.netCharge._value == 2


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({"mass": "heavy"}, "damaged.*mass"),
        ({"mass": -1}, "damaged.*mass"),
        ({"grids": [{}]}, "damaged.*role is missing"),
        ({"solvent": 3}, "damaged.*ionicStrength is missing"),
        ({"sites": [{"key": "a"}, {"key": "b"}]}, "damaged.*sitePositions1 is missing"),
        ({"version": 99}, "version 99"),
    ],
)
def test_invalid_type_header(tmp_path, changes, pattern):
    with np.load(STORED / "type-2.npz") as archive:
        header = json.dumps(json.loads(str(archive["header"])) | changes)
        np.savez(tmp_path / "type.npz", **dict(archive, header=header))
    with pytest.raises(ValueError, match=rf"type\.npz: .*{pattern}"):
        gb.BodyType.load(tmp_path / "type.npz")


def test_stored_poses():
    trajectory = gb.BodyTrajectory.read(STORED / "poses-1.poses")
    assert (trajectory.steps.tolist(), trajectory.times._value.tolist()) == ([2, 4], [1, 2])
    assert np.allclose(trajectory.positions._value, [[1, 2, 3], [14, 5, 6]])
    assert np.allclose(trajectory.rotations, [[0, -1, 0], [1, 0, 0], [0, 0, 1]], atol=1e-6)
    assert np.array_equal(trajectory.boxes._value[1], 30 * np.eye(3))


def test_stored_run_restart(tmp_path):
    shutil.copytree(STORED / "run-1", tmp_path, dirs_exist_ok=True)
    for prefix in ("out", "uninterrupted"):
        assert main(["run", str(writeProject(tmp_path)), str(tmp_path / prefix), "--continue"]) == 0
    assert np.allclose(
        readDcdFrames(tmp_path / "out.dcd"), readDcdFrames(tmp_path / "uninterrupted.dcd"), atol=1e-4
    )
