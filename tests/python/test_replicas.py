"""Replicas of a Model. TestReplicas.cpp checks that those in one Context never interact."""

import numpy as np
import openmm
import pytest

import openmmgridbody as gb
from samples import createRandomType, createSmallModel


def createIntegrator(seed=1):
    integrator = gb.RigidBrownianIntegrator(300, 0.01)
    integrator.setRandomNumberSeed(seed)
    return integrator


def getReplicaPositions(simulation):
    positions = simulation.context.getState(getPositions=True).getPositions(asNumpy=True)._value
    return positions.reshape(len(simulation.replicas), -1, 3)


def addBondForce(model):
    model.system.addForce(openmm.HarmonicBondForce())
    return model


def test_first_replica_matches_single_run(platform):
    simulations = [
        createSmallModel().createSimulation(createIntegrator(), platform, replicas=count) for count in (1, 5)
    ]
    for simulation in simulations:
        simulation.step(5)
    single, batched = map(getReplicaPositions, simulations)
    assert np.allclose(batched[0], single[0], atol=1e-5)
    assert len(np.unique(batched[:, 0, 0])) == 5
    assert simulations[1].topology.getNumAtoms() == len(list(simulations[1].topology.atoms())) == 45


def test_random_poses_and_integrator_settings():
    model = gb.Model(box=9, seed=1)
    model.addBodies(createRandomType(), positions=[1, 2, 3])
    model.addBodies(createRandomType(), 2)
    immobile, mobile = model.addParticles(1, 2)
    integrator = createIntegrator()
    integrator.setBodyPins(1)
    integrator.addDiffusionGrid(gb.Grid([[[1e-30]]], [0, 0, 0], 1), particles=[immobile])
    simulation = model.createSimulation(integrator, replicas=4)
    start = getReplicaPositions(simulation)
    assert np.array_equal(start[0], model.positions._value)
    assert [len(np.unique(start[:, particle], axis=0)) for particle in (0, 4, mobile)] == [1, 4, 4]
    simulation.step(3)
    hasMoved = np.abs(getReplicaPositions(simulation) - start).max(axis=-1) > 1e-9
    assert (hasMoved[:, [0, 4, 8, immobile, mobile]] == [True, False, True, False, True]).all()


def test_sequential_replicas_match_batched():
    def runReplicas(model):
        simulations = list(model.createReplicas(createIntegrator(), 150, "Reference"))
        for simulation in simulations:
            simulation.step(40)
        displacements = (
            np.concatenate([getReplicaPositions(simulation) for simulation in simulations])
            - model.positions._value
        )
        return len(simulations), np.c_[displacements.reshape(150, -1), (displacements**2).sum(axis=-1)]

    (batchedCount, batched), (sequentialCount, sequential) = (
        runReplicas(createSmallModel()),
        runReplicas(addBondForce(createSmallModel())),
    )
    assert (batchedCount, sequentialCount) == (1, 150)
    errors = np.sqrt((batched.var(axis=0) + sequential.var(axis=0)) / 150)
    assert (np.abs(batched.mean(axis=0) - sequential.mean(axis=0)) < 5 * errors).all()
    with pytest.raises(openmm.OpenMMException, match=r"HarmonicBondForce.*in turn"):
        addBondForce(createSmallModel()).createSimulation(createIntegrator(), replicas=2)


@pytest.mark.parametrize("modifyModel", [lambda model: model, addBondForce])
def test_output_files_per_replica(tmp_path, modifyModel):
    finalPositions = []
    for simulation in modifyModel(createSmallModel()).createReplicas(createIntegrator(), 3):
        simulation.reporters += [
            gb.BodyReporter(tmp_path / "a.poses", 2),
            gb.AtomReporter(tmp_path / "a.dcd", 2),
        ]
        simulation.step(4)
        finalPositions.extend(gb.getBodyState(simulation.context).positions._value.reshape(-1, 2, 3))
    assert len(list(tmp_path.iterdir())) == 9
    for replica, expected in enumerate(finalPositions):
        assert np.allclose(
            gb.BodyTrajectory.read(tmp_path / f"a.{replica}.poses").positions._value[-1], expected, atol=1e-6
        )
