"""The solvent of a body type: how it is recorded and stored, and how it sets the diffusion."""

import pickle

import numpy as np
import openmm
import pytest
import trimesh
from openmm import app, unit

import openmmgridbody as gb
from openmmgridbody._builders import hydrodynamics

MILLIPASCAL_SECOND = 1e-3 * unit.pascal * unit.second
# The measured viscosities of water in mPa s, by temperature in kelvin.
WATER_VISCOSITIES = {293.15: 1.002, 310.15: 0.6913}
OPTIONS = {
    "ionicStrength": 50 * unit.millimolar,
    "temperature": 300,
    "dielectric": 60,
    "viscosity": 2.5 * MILLIPASCAL_SECOND,
}


@pytest.fixture
def buildSphere(tmp_path, monkeypatch):
    """Return a builder of an uncharged sphere whose hydrodynamic radius is 2 nm, with few beads."""
    monkeypatch.setattr(hydrodynamics, "_MAX_BEAD_COUNT", 100)
    (tmp_path / "sphere.pqr").write_text("ATOM 1 C UNK 1 0 0 0 0 18.8\n")
    return lambda **options: gb.BodyType.fromStructure(tmp_path / "sphere.pqr", spacing=0.5, **options)


def getValues(solvent):
    return (
        solvent.ionicStrength.value_in_unit(unit.molar),
        solvent.temperature.value_in_unit(unit.kelvin),
        solvent.dielectric,
        solvent.viscosity / MILLIPASCAL_SECOND,
        solvent.hasWaterViscosity,
    )


def computeDisplacement(bodyType, temperature):
    """Return the displacement in one Brownian step with fixed noise, which is proportional to sqrt(D)."""
    model = gb.Model()
    model.addBodies(bodyType, positions=[0, 0, 0], rotations=np.eye(3))
    integrator = gb.RigidBrownianIntegrator(temperature, 1)
    integrator.setRandomNumberSeed(1)
    simulation = model.createSimulation(integrator, "Reference")
    simulation.step(1)
    return np.linalg.norm(gb.getBodyState(simulation.context).positions._value)


def test_default_is_water():
    assert getValues(gb.Solvent()) == pytest.approx((0.15, 293.15, 80.1, 1.002, True), rel=1e-3)
    assert getValues(gb.Solvent(0, 310.15)) == pytest.approx((0, 310.15, 74.2, 0.6913, True), rel=5e-3)
    with pytest.raises(ValueError, match=r"temperature is 400\.0 K.*viscosity"):
        gb.Solvent(temperature=400)


def test_builders_record_solvent(buildSphere, tmp_path):
    topology, system = app.Topology(), openmm.System()
    topology.addAtom("C", app.element.carbon, topology.addResidue("LIG", topology.addChain()))
    system.addParticle(12)
    nonbonded = openmm.NonbondedForce()
    nonbonded.addParticle(0, 0.3, 0)
    system.addForce(nonbonded)
    trimesh.creation.box([2, 2, 2]).export(tmp_path / "cube.stl")
    density = 1 * unit.gram / unit.centimeter**3
    for bodyType in (
        buildSphere(**OPTIONS),
        gb.BodyType.fromTopology(topology, system, np.zeros((1, 3)), **OPTIONS),
        gb.BodyType.fromMesh(tmp_path / "cube.stl", unit.nanometer, density, spacing=0.5, **OPTIONS),
    ):
        assert getValues(bodyType.solvent) == pytest.approx((0.05, 300, 60, 2.5, False))


@pytest.mark.parametrize("solvent", [None, gb.Solvent(), gb.Solvent(**OPTIONS)])
def test_solvent_round_trips(solvent, tmp_path):
    original = gb.BodyType(100, 10, (1e-3, 1e-2), 300, solvent)
    original.save(tmp_path / "type.npz")
    force = gb.GridBodyForce()
    force.addBodyType(original)
    for duplicate in (
        gb.BodyType.load(tmp_path / "type.npz"),
        pickle.loads(pickle.dumps(original)),
        openmm.XmlSerializer.deserialize(openmm.XmlSerializer.serialize(force)).getBodyType(0),
    ):
        if solvent is None:
            assert duplicate.solvent is None
        else:
            assert getValues(duplicate.solvent) == pytest.approx(getValues(solvent), rel=1e-14)


@pytest.mark.parametrize("name", OPTIONS)
def test_mixed_solvents_are_rejected(name):
    def createSimulation(*solvents):
        model = gb.Model()
        for index, solvent in enumerate(solvents):
            model.addBodies(gb.BodyType(100, 10, (1e-3, 1e-2), 300, solvent), positions=[5 * index, 0, 0])
        return model.createSimulation(gb.RigidBrownianIntegrator(300, 1), "Reference")

    createSimulation(gb.Solvent(**OPTIONS), None, gb.Solvent(**OPTIONS))
    with pytest.raises(openmm.OpenMMException, match=f"different solvents: {name} is"):
        createSimulation(gb.Solvent(**OPTIONS), gb.Solvent(**OPTIONS | {name: 1.1 * OPTIONS[name]}))


def test_given_and_water_viscosity_mix_only_where_equal():
    water = gb.Solvent(temperature=300)
    model = gb.Model()
    for index, solvent in enumerate([water, gb.Solvent(temperature=300, viscosity=water.viscosity)]):
        model.addBodies(gb.BodyType(100, 10, (1e-3, 1e-2), 300, solvent), positions=[5 * index, 0, 0])
    model.createSimulation(gb.RigidBrownianIntegrator(300, 1), "Reference").step(1)
    with pytest.raises(openmm.OpenMMException, match=r"temperature of 320 K.*different solvents: viscosity"):
        model.createSimulation(gb.RigidBrownianIntegrator(320, 1), "Reference").step(1)


def test_viscosity_follows_temperature_unless_given(buildSphere):
    coldType = buildSphere(temperature=293.15)
    expected = computeDisplacement(buildSphere(temperature=310.15), 310.15)
    assert computeDisplacement(coldType, 310.15) == pytest.approx(expected, rel=1e-6)
    # By the Stokes-Einstein relation, D is proportional to temperature over viscosity.
    coldDisplacement, temperatureRatio = computeDisplacement(coldType, 293.15), 310.15 / 293.15
    viscosityRatio = WATER_VISCOSITIES[293.15] / WATER_VISCOSITIES[310.15]
    assert (expected / coldDisplacement) ** 2 == pytest.approx(temperatureRatio * viscosityRatio, rel=5e-3)
    fixedType = buildSphere(temperature=293.15, viscosity=coldType.solvent.viscosity)
    fixedRatio = computeDisplacement(fixedType, 310.15) / coldDisplacement
    assert fixedRatio**2 == pytest.approx(temperatureRatio, rel=1e-6)


@pytest.mark.parametrize(
    ("poise", "viscosity", "expectedViscosity", "isWater", "factor"),
    [
        (0.01, None, 1.002, True, 1),
        (0.03, None, 3, False, 1),
        (0.03, 1.5 * MILLIPASCAL_SECOND, 1.5, False, 2),
    ],
)
def test_hydropro_viscosity(buildSphere, tmp_path, poise, viscosity, expectedViscosity, isWater, factor):
    matrix = np.diag(np.repeat([4e-7, 7e6], 3))
    (tmp_path / "sphere-res.txt").write_text(
        f"Temperature: 20.0 centigrade\nSolvent viscosity: {poise:.5f} poise\n"
        "Generalized (6x6) diffusion matrix\n" + " ".join(f"{value:.3E}" for value in matrix.flat)
    )
    bodyType = buildSphere(hydropro=tmp_path / "sphere-res.txt", viscosity=viscosity)
    assert getValues(bodyType.solvent)[3:] == pytest.approx((expectedViscosity, isWater), rel=1e-3)
    assert bodyType.diffusion.diagonal() == pytest.approx(factor * np.repeat([4e-5, 7e-6], 3), rel=1e-3)
