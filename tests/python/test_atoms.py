"""Bodies among atoms, and per-particle potentials, from Python."""

import io

import numpy as np
import openmm
import pytest
from openmm import app, unit

import openmmgridbody as gb
from samples import computePotentialEnergy, createRandomType


def collectTemperatures(simulation, interval):
    log = io.StringIO()
    simulation.reporters = [app.StateDataReporter(log, interval, temperature=True)]
    simulation.step(20 * interval)
    return np.array(log.getvalue().splitlines()[1:], float)


@pytest.mark.parametrize("integratorKind", ["rigid", "compound", "built-in"])
def test_reported_temperature(platform, integratorKind):
    model = gb.Model(box=30, seed=1)
    model.addBodies(
        gb.BodyType(100, [8, 11, 14], (1e-3, 1e-2), 300),
        100,
        attached=[[0, 0, 1]],
        constrained=integratorKind == "built-in",
    )
    model.addParticles(10, 50, friction=20 / unit.picosecond)
    integrator = gb.RigidLangevinIntegrator(300, 0.01)
    integrator.setBodyPins(0, orientation=False)
    if integratorKind == "built-in":
        # With constraints, the temperature bias is proportional to friction times step size.
        integrator = openmm.LangevinMiddleIntegrator(300, 20, 0.002)
    integrator.setRandomNumberSeed(1)
    if integratorKind == "compound":
        compound = openmm.CompoundIntegrator()
        compound.addIntegrator(integrator)
        integrator = compound
    simulation = model.createSimulation(integrator, platform)
    simulation.context.setVelocitiesToTemperature(300, 1)
    # There are about 750 degrees of freedom, and 20 reports that are two relaxation times apart.
    kinetic = simulation.context.getState(getEnergy=True).getKineticEnergy()._value
    assert kinetic / (375 * 2.494) == pytest.approx(1, abs=5 * np.sqrt(2 / 750))
    assert collectTemperatures(
        simulation, 50 if integratorKind == "built-in" else 10
    ).mean() == pytest.approx(300, rel=5 * np.sqrt(2 / 750 / 20))


def test_built_in_force_on_attached_particles(platform):
    model = gb.Model()
    model.addBodies(
        createRandomType(), positions=[[0, 0, 0], [9, 0, 0]], attached=[[0, 0, 5]] * unit.angstrom
    )
    bond = openmm.HarmonicBondForce()
    bond.addBond(int(model.getAttachedParticles(0)[0]), int(model.getAttachedParticles(1)[0]), 5, 2)
    model.system.addForce(bond)
    simulation = model.createSimulation(gb.RigidLangevinIntegrator(300, 0.01), platform)
    state = gb.getBodyState(simulation.context)
    assert np.allclose(state.forces._value, [[8, 0, 0], [-8, 0, 0]], atol=1e-4)
    assert np.allclose(state.torques._value, [[0, 4, 0], [0, -4, 0]], atol=1e-4)
    simulation.minimizeEnergy(tolerance=0.01)
    assert computePotentialEnergy(simulation.context) < 1e-3
    assert simulation.topology.getNumAtoms() == 10


@pytest.mark.parametrize("constrained", [False, True])
def test_make_rigid_with_and_without_grids(platform, constrained):
    system, topology = openmm.System(), app.Topology()
    for mass in (12, 14, 16) * 2:
        system.addParticle(mass)
    triangle = np.array([[0.1, 0, 0], [0, 0.2, 0], [0, 0, 0.1]])
    charged = gb.BodyType(1, 1, (1e-3, 1e-2), 300)
    charged.addDensity("key", gb.Grid([[[2.0]]], [0.5, 0, 0], 1))
    positions = np.r_[triangle + 3, triangle[:, [1, 2, 0]] + [1, 0, 0]]
    force, allPositions = gb.makeRigid(
        system,
        positions * unit.nanometer,
        [range(3), [3, 4, 5]],
        [None, charged],
        [None, triangle],
        constrained=constrained,
        topology=topology,
    )
    force.addFixedPotential(
        "key", gb.Grid(np.arange(9.0).reshape(1, 1, 9), [0, 0, -4], 1), boundary=gb.Boundary.Clamped
    )
    assert (
        len(allPositions)
        == system.getNumParticles()
        == 6 + topology.getNumAtoms()
        == (14 if constrained else 6)
    )
    context = openmm.Context(
        system, gb.RigidBrownianIntegrator(300, 0.001), openmm.Platform.getPlatform(platform)
    )
    context.setPositions(allPositions)
    context.computeVirtualSites()
    assert np.allclose(
        context.getState(getPositions=True).getPositions(asNumpy=True)._value[:6], positions, atol=1e-5
    )
    # The second body's x axis points along z, so its density is at z = 0.5.
    assert computePotentialEnergy(context) == pytest.approx(9, rel=1e-5)
    assert np.allclose(force.getEnergyByBody(context)._value, [0, 9], atol=1e-4)
    assert force.getEnergyByKey(context)["key"].value_in_unit(unit.kilojoule_per_mole) == pytest.approx(
        9, rel=1e-5
    )


def computeContactEnergy(gap, attraction):
    return np.where(
        gap < 0, 50 * gap**2 - attraction, -attraction * np.clip(1 - (gap / 0.5) ** 2, 0, None) ** 2
    )


def test_contact_potential_energy(platform):
    rng = np.random.default_rng(0)
    points, radii, attractions = (
        rng.uniform(-1.5, 1.5, (60, 3)),
        rng.uniform(0.1, 0.4, 60),
        rng.uniform(0, 3, 60),
    )
    points += 0.6 * points / np.linalg.norm(points, axis=1, keepdims=True)
    sphere = gb.BodyType(1000, 400, (1e-4, 1e-4), 300)
    sphere.addPotential(
        "surface",
        gb.Grid(np.linalg.norm(np.mgrid[-44:45, -44:45, -44:45] * 0.05, axis=0) - 1, [-2.2] * 3, 0.05),
    )
    model = gb.Model()
    model.addBodies(sphere, positions=[0, 0, 0])
    particles = model.addParticles(10, positions=points)
    contact = gb.ContactPotential(100, 5 * unit.angstrom)
    contact.addToBodies(model.force, "surface", particles, radii * unit.nanometer, attractions)
    pairs = contact.createPairForce(model.system, particles, radii, attractions)
    pairs.setForceGroup(1)
    model.system.addForce(pairs)
    context = model.createSimulation(gb.RigidLangevinIntegrator(300, 0.01), platform).context

    bodyEnergy, pairEnergy = (
        context.getState(getEnergy=True, groups={g}).getPotentialEnergy()._value for g in (0, 1)
    )
    expected = computeContactEnergy(np.linalg.norm(points, axis=1) - 1 - radii, attractions)
    assert bodyEnergy == pytest.approx(expected.sum(), abs=1e-4 * np.abs(expected).sum())
    i, j = np.triu_indices(60, 1)
    gaps = np.linalg.norm(points[i] - points[j], axis=1) - radii[i] - radii[j]
    assert pairEnergy == pytest.approx(
        computeContactEnergy(gaps, np.sqrt(attractions[i] * attractions[j])).sum(), rel=1e-4
    )
    assert np.array_equal(model.force.getParticleSetParameters(0).parameters["radius"], radii)


def test_integrator_xml_round_trip():
    integrator = gb.RigidLangevinIntegrator(300, 0.01)
    grid = gb.Grid(np.full((1, 1, 1), 280) * unit.kelvin, [0, 0, 0], 1)
    integrator.setTemperatureGrid(grid, cellCenter=[1, 2, 3])
    integrator.addDiffusionGrid(grid, 0.01, gb.Boundary.Periodic, particles=[4, 5])
    integrator.setBodyPins(3, position=False)
    integrator.setBodyLoad(3, [1, 0, 0] * unit.kilocalorie_per_mole / unit.angstrom)
    integrator.setSlowForceGroups({1, 31}, 4)
    duplicate = openmm.XmlSerializer.deserialize(openmm.XmlSerializer.serialize(integrator))
    assert type(duplicate) is gb.RigidLangevinIntegrator
    assert duplicate.getTemperatureGrid().grid.values.item() == 280
    assert duplicate.getBodyPins(3) == (False, True)
    assert np.allclose(duplicate.getBodyLoad(3)[0]._value, [41.84, 0, 0])
    assert (duplicate.getSlowForceGroups() % 2**32, duplicate.getSlowInterval()) == (2**31 + 2, 4)
    duplicate.setDiffusionGridParameters(0, *duplicate.getDiffusionGridParameters(0))
    assert openmm.XmlSerializer.serialize(duplicate) == openmm.XmlSerializer.serialize(integrator)
    assert type(openmm.XmlSerializer.clone(gb.RigidVerletIntegrator(0.01))) is gb.RigidVerletIntegrator


def test_periodic_wrapping_does_not_split_bodies(platform):
    model = gb.Model(box=10)
    body = gb.BodyType(100, [8, 11, 14], (1e-3, 1e-2), 300)
    model.addBodies(body, positions=[[29.95, -5, 5]], attached=[[0.3, 0, 0], [-0.3, 0, 0]])
    context = model.createSimulation(gb.RigidLangevinIntegrator(300, 0.01), platform).context
    state = context.getState(getPositions=True, enforcePeriodicBox=True)
    wrapped = state.getPositions(asNumpy=True)._value
    assert wrapped[:, 0].min() < 10 < wrapped[:, 0].max()
    assert wrapped == pytest.approx(model.positions._value + np.array([-20, 10, 0]), abs=1e-4)
