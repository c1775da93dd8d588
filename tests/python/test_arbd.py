import gzip

import numpy as np
import openmm
import pytest
from openmm import unit

import openmmgridbody as gb
from samples import PROJECT, formatOpenDx, writeProject

FORCE_UNIT = unit.kilocalorie_per_mole / unit.angstrom
WORKLOADS = [
    "pair",
    "pair.cubic",
    "crowd-125",
    "crowd-125.cubic",
    "crowd-512",
    "bath",
    "bath.cubic",
    "dock",
    "dock.cubic",
]


def getWrenches(simulation):
    state = gb.getBodyState(simulation.context)
    return state.forces.value_in_unit(FORCE_UNIT), state.torques.value_in_unit(unit.kilocalorie_per_mole)


@pytest.mark.parametrize("name", WORKLOADS)
def test_forces_match_arbd(data, workloads, name):
    expectedWrenches = np.hsplit(np.loadtxt(data / "workloads" / "expected" / f"{name}.forces.txt"), 2)
    project = gb.ArbdProject(workloads / f"{name}.bd")
    for platform, problem in gb.getPlatformStatus().items():
        if problem is None:
            for actual, expected in zip(
                getWrenches(project.createSimulation(platform)), expectedWrenches, strict=True
            ):
                assert np.linalg.norm(actual - expected) < 2e-4 * np.linalg.norm(expected), platform


@pytest.mark.parametrize(
    "text",
    [
        PROJECT,
        "\ufeff# A comment\n" + PROJECT.replace("\n", "  # more\r\n\r\n").replace(" ", "\t"),
        PROJECT.lower().replace("num 2", "num 2.0").replace("steps 21", "steps 2.1e1"),
    ],
)
def test_units_and_closed_form(tmp_path, text):
    project = gb.ArbdProject(writeProject(tmp_path, text))
    simulation = project.createSimulation()
    force, torque = getWrenches(simulation)
    assert np.allclose(force, [[-0.4, 0, 0]])
    assert np.allclose(torque, [[0, -1.6, 0]])
    state = simulation.context.getState(getEnergy=True, getForces=True)
    assert np.allclose(state.getForces(asNumpy=True).value_in_unit(FORCE_UNIT)[:2], [-0.1, 0, 0])
    assert state.getPotentialEnergy().value_in_unit(unit.kilocalorie_per_mole) == pytest.approx(4 - 0.3)
    assert project.steps == 20
    assert simulation.integrator.getStepSize().value_in_unit(unit.picosecond) == pytest.approx(0.1)
    # ARBD's own formula is D = 4.184e8 kT / (m gamma), in angstroms and ns.
    expected = 4.184e8 * 0.0019872065 * 300 / np.array([1e6, 2e6, 4e6, 1.5e8, 1.5e8, 5e7])
    diffusion = project.model.force.getBodyType(0).diffusion.diagonal()
    assert np.allclose(diffusion * ([1e5] * 3 + [1e3] * 3), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("seed 3", "reservoirFile a.txt", "line 3: reservoirFile: reservoirs are not supported"),
        ("seed 3", "numberFluct 1", "line 3: numberFluct.*reservoirs are not supported"),
        ("seed 3", "scaleIMDForce 2", "line 3: scaleIMDForce: interactive MD is not supported"),
        ("seed 3", "ParticleDynamicType NoseHooverLangevin", "line 3.*Nose-Hoover-Langevin.*not supported"),
        ("seed 3", "temprature 1", "line 3.*Did you mean temperature"),
        ("seed 3", "RigidBodyDynamicType Langevn", "RigidBodyDynamicType.*'Langevn'"),
        ("seed 3", "inertia 1 1 1", "after a 'rigidBody'"),
        ("seed 3", "tabulatedPotential 1\ntabulatedFile 0@1@ions.txt", "tabulatedFile.*index is 1"),
        ("seed 3", "tabulatedPotential 1\ntabulatedFile 0@0@ions.txt", "ions.txt.*increasing order"),
        ("seed 3", "tabulatedPotential 1\ninputExcludes ions.txt", "ions.txt, line 1.*from 0 to 1"),
        ("seed 3", "ParticleDynamicType Langevin", "ion needs the keyword mass"),
        ("num 2", "num 1e9", "limit"),
        ("diffusion 150", "gridFileScale 1 2", "2 values; expected one for each of 1"),
        ("transDamping 1000", "transDamping 0", "line 20: transDamping.*positive"),
        ("num 2", "num 3", "ions.txt has 2 rows; the types need 3"),
        ("num 2", "num 1.5", "'1.5'; expected a non-negative integer"),
        ("mass 1000", "mass -1", "line 18: mass: the value is '-1'"),
        ("mass 1000", "mass 1 2", "2 arguments"),
        ("30000 10000", "30000 90000", "line 16: dipole.*inertia"),
        ("pmfScale charge 2", "densityGrid charge dipole.dx", "line 24.*key 'charge' already exists"),
        ("systemSize 100 100 100", "basis1 1 0 0", "basis2"),
        ("systemSize 100 100 100", "basis1 99 9 0\nbasis2 0 99 0\nbasis3 0 0 99", "first along x"),
        ("dipole.dx", "absent.dx", "line 22.*no file absent.dx"),
        ("bodies.txt", "ions.txt", "ions.txt, line 1: .*3.*12"),
    ],
)
def test_invalid_project(tmp_path, old, new, pattern):
    with pytest.raises((ValueError, FileNotFoundError), match=pattern):
        gb.ArbdProject(writeProject(tmp_path, PROJECT.replace(old, new)))


def test_missing_files_error(data):
    with pytest.raises(FileNotFoundError) as caught:
        gb.ArbdProject(data / "public" / "arbd" / "trombone-ssb" / "run.bd")
    assert str(caught.value).count("there is no file") == 21
    assert "--remap /data/user/arbdmodel/resources/two_bead_model=DIRECTORY" in str(caught.value)


def test_remapped_paths_and_gzipped_grids(tmp_path):
    path = writeProject(
        tmp_path, PROJECT.replace("dipole.dx", r"C:\work\grids\dipole.dx").replace("slope", "/far/slope")
    )
    (tmp_path / "slope.dx.gz").write_bytes(gzip.compress((tmp_path / "slope.dx").read_bytes()))
    (tmp_path / "slope.dx").unlink()
    project = gb.ArbdProject(path, {r"C:\work\grids": tmp_path, "/far/": tmp_path})
    assert np.allclose(getWrenches(project.createSimulation())[0], [[-0.4, 0, 0]])


def test_ignored_keyword_warnings(tmp_path):
    for extra, pattern in (
        ("inputBonds a.txt", "no effect"),
        ("inputCoordinates a.txt", "only the first"),
        ("diffusion 3", "not to the body"),
    ):
        with pytest.warns(gb.ArbdWarning, match=pattern):
            gb.ArbdProject(writeProject(tmp_path, f"{PROJECT}{extra}\n"))


def test_body_keywords(tmp_path):
    """The body has a potential, and an attached charged particle in the linear potential and the field."""
    extra = (
        "gridFile charge slope.dx\ndensityGridScale charge 3\npotentialGrid bump "
        "bump.dx\npotentialGridScale bump 5\nattachedParticles attached.txt\nposition 1 0 0\norientation 0 "
        "-1 0 1 0 0 0 0 1\nrigidBodyGridGridPeriod 4\nelectricField 0.5\ncoulombConst 0\n"
    )
    text = PROJECT.replace("inputRBCoordinates bodies.txt\n", extra).replace(
        "num 2", "num 1\ncharge 2\nrigidBodyPotential bump"
    )
    (tmp_path / "attached.txt").write_text("# type x y z\nion 3 0 0\n")
    (tmp_path / "bump.dx").write_text(
        formatOpenDx(np.arange(-4, 5)[:, None, None] * np.ones((9, 9, 9)), [-8] * 3, 2 * np.eye(3))
    )
    simulation = gb.ArbdProject(writeProject(tmp_path, text)).createSimulation()
    force, torque = getWrenches(simulation)
    # The free ion, at (0, 2, 3) from the body, is pushed along the body's -x, which is the lab's -y.
    assert np.allclose(force, [[-2.4 - 0.1, 2.5, 1]])
    assert np.allclose(
        torque,
        np.array([[0, -9.6, 0]]) + np.cross([0, 3, 0], [-0.1, 0, 1]) + np.cross([0, 2, 3], [0, 2.5, 0]),
    )
    assert simulation.integrator.getSlowInterval() == 4
    slow = gb.getBodyState(simulation.context, groups=simulation.integrator.getSlowForceGroups())
    assert np.allclose(slow.forces.value_in_unit(FORCE_UNIT), [[-2.4, 0, 0]])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pmfScale charge 2", "pmfScale charge 2\ngridFile unmatched slope.dx"),
        ("diffusion 150", "diffusion 150\nrigidBodyPotential unmatched"),
    ],
    ids=["gridFile", "rigidBodyPotential"],
)
def test_unmatched_key_is_ignored(tmp_path, old, new):
    positions = []
    for text in (PROJECT, PROJECT.replace(old, new)):
        simulation = gb.ArbdProject(writeProject(tmp_path, text)).createSimulation("Reference")
        assert np.allclose(getWrenches(simulation)[0], [[-0.4, 0, 0]])
        simulation.step(10)
        positions.append(simulation.context.getState(getPositions=True).getPositions(asNumpy=True)._value)
    assert np.array_equal(*positions)


def test_xml_round_trip(data):
    directory = data / "public" / "arbd"
    project = gb.ArbdProject(
        directory / "polymer" / "5-linear-ssdna.bd", {"/data/user/arbdmodel/resources": directory}
    )
    system = openmm.XmlSerializer.deserialize(openmm.XmlSerializer.serialize(project.system))
    context = openmm.Context(system, project.createIntegrator())
    context.setPositions(project.model.positions)
    energies = [
        c.getState(getEnergy=True).getPotentialEnergy() for c in (context, project.createSimulation().context)
    ]
    assert energies[0]._value == pytest.approx(energies[1]._value)
