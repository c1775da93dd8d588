from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openmm
import pytest
from openmm import unit
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from openmmgridbody._core.pose_evaluator import PoseEvaluator
from samples import createRandomType

POSITIONS = np.random.default_rng(0).uniform(-0.3, 0.3, (3, 2, 3))
ROTATIONS = Rotation.random(6, rng=0).as_matrix().reshape(3, 2, 3, 3)


def createForce():
    force = gb.GridBodyForce()
    force.addBodyType(createRandomType())
    return force


@pytest.mark.parametrize("box", [None, 8])
def test_agreement_with_context(platform, box):
    # In the periodic case, the second body interacts only through its image.
    positions = POSITIONS + np.array([[0, 0, 0], [box or 0, 0, 0]])
    force = createForce()
    force.addBodyType(createRandomType(1))
    force.addGlobalParameter("scale", 1)
    force.setKeyScale("key", "scale")
    evaluator = PoseEvaluator(force, [1, 0], box, platform)
    evaluator.setParameter("scale", 2)
    result = evaluator.evaluate(10 * positions * unit.angstrom, ROTATIONS)
    for replica in range(3):
        model = gb.Model(box=box)
        for body, seed in enumerate((1, 0)):
            model.addBodies(
                createRandomType(seed),
                positions=positions[replica, [body]],
                rotations=ROTATIONS[replica, [body]],
            )
        context = model.createSimulation(gb.RigidBrownianIntegrator(300, 1), "Reference").context
        energy = context.getState(getEnergy=True).getPotentialEnergy()
        state = gb.getBodyState(context)
        for actual, expected in (
            (result.energies, energy),
            (result.forces, state.forces),
            (result.torques, state.torques),
        ):
            error = np.linalg.norm(actual[replica].value_in_unit(expected.unit) - 2 * expected._value)
            assert error < 2e-4 * np.linalg.norm(2 * expected._value)


def test_overflow():
    force = createForce()
    force.addGlobalParameter("scale", 1e12)
    force.setKeyScale("key", "scale")
    evaluator = PoseEvaluator(force, [0, 0], platform="Reference")
    result = evaluator.evaluate([[0, 0, 0], [0.1, 0, 0], [0, 0, 0], [9, 0, 0]], [np.eye(3)] * 4, False)
    assert (result.energies._value.tolist(), result.forces, result.torques) == ([1e9, 0], None, None)
    with pytest.raises(openmm.OpenMMException, match="Body 0"):
        evaluator.evaluate(POSITIONS, ROTATIONS)


def test_concurrent_calls():
    evaluator = PoseEvaluator(createForce(), [0, 0], platform="CPU", properties={"Threads": "1"})
    expected = evaluator.evaluate(POSITIONS, ROTATIONS).energies._value
    counts = [1, 2, 3] * 30
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda count: evaluator.evaluate(POSITIONS[:count], ROTATIONS[:count]), counts)
    for count, result in zip(counts, results, strict=True):
        assert result.energies._value == pytest.approx(expected[:count])


def test_invalid_arguments():
    with pytest.raises(TypeError, match=r"force .* NoneType"):
        PoseEvaluator(None, [0])
    with pytest.raises(TypeError, match=r"properties .*'Threads': 1"):
        PoseEvaluator(createForce(), [0], platform="CPU", properties={"Threads": 1})
    evaluator = PoseEvaluator(createForce(), [0, 0], platform="Reference")
    with pytest.raises(ValueError, match=r"positions .*\(2, 3, 3\)"):
        evaluator.evaluate(POSITIONS.reshape(2, 3, 3), ROTATIONS)
    with pytest.raises(ValueError, match="rotations"):
        evaluator.evaluate(POSITIONS, ROTATIONS[:2])
    with pytest.raises(openmm.OpenMMException, match="'missing'"):
        evaluator.setParameter("missing", 1)
