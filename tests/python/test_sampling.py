"""Thermal sampling of a Model under replica exchange, and the check for unstable Brownian steps."""

import random
import re

import numpy as np
import openmm
import pytest
from openmm import app, unit

import openmmgridbody as gb

BOLTZMANN = unit.MOLAR_GAS_CONSTANT_R.value_in_unit(unit.kilojoule_per_mole / unit.kelvin)


@pytest.mark.parametrize("seed", [1, 0], ids=["seeded", "unseeded"])
def test_replica_exchange_temperatures(seed, monkeypatch):
    temperatures, stiffness, iterationCount = [300, 450], 100, 400
    bodyType = gb.BodyType(10, 1, (0.075, 0.75), 300)
    bodyType.addDensity("well", gb.Grid([[[1.0]]], [0, 0, 0], 1))
    model = gb.Model()
    model.addBodies(bodyType, positions=np.zeros((2, 3)))
    model.addParticles(10, positions=np.zeros((2, 3)), weights={"well": 1}, diffusion=0.075, temperature=300)
    # Cubic interpolation is exact for a quadratic function.
    well = gb.Grid.fromFunction(lambda x, y, z: stiffness * (x**2 + y**2 + z**2) / 2, -3, 3, 0.5)
    model.force.addFixedPotential("well", well)
    # BAOAB samples a harmonic well without bias. The well's relaxation time is about 0.6 ps.
    integrator = gb.RigidLangevinIntegrator(300, 0.1)
    integrator.setRandomNumberSeed(seed)
    simulation = model.createSimulation(integrator, "Reference")
    monkeypatch.setattr(app.replicaexchangesampler, "random", random.Random(1))
    sampler = app.ReplicaExchangeSampler(
        [{"temperature": t * unit.kelvin} for t in temperatures], simulation, 30
    )
    energies, assignments = [], []

    def recordEnergies(sampler):
        assignments.append(sampler.replicaStateIndex[0])
        replicas = np.argsort(sampler.replicaStateIndex).tolist()
        energies.append([sampler.replicaStateEnergy[replica][0]._value for replica in replicas])

    sampler.reporters.append(recordEnergies)
    sampler.simulate(iterationCount)
    assert np.count_nonzero(np.diff(assignments)) > iterationCount / 10
    # With 12 degrees of freedom, the energy has a mean of 6 kT and a variance of 6 (kT)^2.
    samples = np.array(energies) / (BOLTZMANN * np.array(temperatures))
    assert np.abs(samples.mean(axis=0) - 6).max() < 5 * np.sqrt(6 / iterationCount)
    # The variance would vanish if each iteration repeated the noise. The excess kurtosis is 1.
    assert np.abs(samples.var(axis=0) / 6 - 1).max() < 5 * np.sqrt(3 / iterationCount)
    # The replicas would be correlated if they shared their noise.
    assert abs(np.corrcoef(samples.T)[0, 1]) < 5 / np.sqrt(iterationCount)


def writeCarbonCluster(path, shape):
    """Write a PQR file of neutral carbon atoms on a lattice with a spacing of 3 angstroms."""
    path.write_text(
        "".join(
            f"ATOM  {index:5d}  CA  ALA A {index:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  0.0000 1.9000\n"
            for index, (x, y, z) in enumerate(3.0 * np.array(list(np.ndindex(shape))), 1)
        )
    )
    return path


def test_suggested_step_size_is_stable(tmp_path):
    model = gb.Model(box=9, seed=1)
    for index, shape in enumerate([(4, 4, 4), (3, 4, 6)]):
        path = writeCarbonCluster(tmp_path / f"{index}.pqr", shape)
        model.addBodies(gb.BodyType.fromStructure(path, ionicStrength=1 * unit.molar), 25)

    def runCrowd(stepSize):
        integrator = gb.RigidBrownianIntegrator(293.15, stepSize)
        integrator.setRandomNumberSeed(1)
        simulation = model.createSimulation(integrator, "CPU")
        simulation.step(200)
        return simulation.context.getState(getEnergy=True).getPotentialEnergy()._value

    # Unstable steps drive bodies into each other, to energies far above 1 kT per degree of freedom.
    maxEnergy = 6 * 50 * BOLTZMANN * 293.15
    assert runCrowd(1) < maxEnergy
    with pytest.raises(openmm.OpenMMException, match="unstable at a step size of 100 ps") as error:
        runCrowd(100)
    suggested = float(re.search(r"step size of (\S+) ps or less", str(error.value))[1])
    assert suggested < 100
    assert runCrowd(suggested) < maxEnergy
