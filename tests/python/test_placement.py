import numpy as np
import pytest
from openmm import unit
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from openmmgridbody._modeling import packing

G_PER_L = unit.gram / unit.liter


def getInitialState(model):
    return gb.getBodyState(
        model.createSimulation(gb.RigidBrownianIntegrator(300, 1)).context, getForces=False
    )


def computeMinAtomDistance(model, box, firstBody=0):
    """Return the minimum distance between atoms of two bodies, of which one has an index >= `firstBody`."""
    state = getInitialState(model)
    poses = zip(model.bodyTypeIndices, state.positions._value, state.rotations, strict=True)
    bodies = [model.types[index].atoms.positions @ rotation.T + center for index, center, rotation in poses]
    owners = np.repeat(range(len(bodies)), list(map(len, bodies)))
    fractions = np.concatenate(bodies) @ np.linalg.inv(box) % 1
    pairs = KDTree(fractions, boxsize=1).query_pairs(0.4 / box.diagonal().min(), output_type="ndarray")
    pairs = pairs[(owners[pairs[:, 0]] != owners[pairs[:, 1]]) & (owners[pairs].max(axis=1) >= firstBody)]
    offsets = (np.subtract(*fractions[pairs.T]) + 0.5) % 1 - 0.5
    return np.linalg.norm(offsets @ box, axis=1).min(initial=0.4)


@pytest.mark.parametrize("box", [12 * np.eye(3), np.array([[13, 0, 0], [3, 12, 0], [-2, 4, 11.0]])])
def test_dense_solution(villin, box):
    model = gb.Model(box, seed=1)
    model.addBodies(villin, positions=[[1, 1, 1], [1.5, 1, 1]])
    rotation = Rotation.from_rotvec([1, 2, 3]).as_matrix()
    model.addBodies(villin, 5, rotations=rotation)
    added = model.addBodies(villin, concentration=350 * G_PER_L)
    assert len(added) == round(0.35 * 602.214 * np.linalg.det(box) / villin.mass._value)
    assert computeMinAtomDistance(model, box, firstBody=2) > 0.2
    state = getInitialState(model)
    assert np.allclose(state.positions._value[:2], [[1, 1, 1], [1.5, 1, 1]])
    assert np.allclose(state.rotations[2:7], rotation)


def test_mixture_of_sizes(proteins):
    model = gb.Model(22, seed=1)
    model.addBodies(proteins["1ao6"], concentration=200 * G_PER_L)
    model.addBodies(proteins["1ubq"], concentration=150 * G_PER_L)
    assert computeMinAtomDistance(model, 22 * np.eye(3)) > 0.3


def test_molarity_and_seed(villin):
    models = [gb.Model(12, seed=1) for _ in range(2)]
    for model in models:
        assert len(model.addBodies(villin, concentration=50 * unit.millimolar)) == 52
    assert np.array_equal(*(model.positions._value for model in models))


def test_rods_without_grids():
    rod = gb.BodyType(1, np.array([16.25, 16.25, 0.5]) / 5, (1, 1), 300)
    model = gb.Model(20, seed=1)
    model.addBodies(rod, 100)
    state = getInitialState(model)
    points = (
        state.positions._value[:, None] + np.linspace(-3, 3, 31)[:, None] * state.rotations[:, None, :, 2]
    )
    pairs = KDTree(points.reshape(-1, 3) % 20, boxsize=20).query_pairs(0.5, output_type="ndarray")
    assert np.array_equal(*(pairs // 31).T)


def test_large_bodies():
    """The repulsion grows with the size, and must not trigger the integrator's stability check."""
    radius, box = 100, 500
    model = gb.Model(box, seed=1)
    model.addBodies(gb.BodyType(1, 0.4 * radius**2, (1, 1), 300), 14)
    centers = getInitialState(model).positions._value % box
    # The surface is resolved to one grid step, which is a twelfth of the radius.
    assert KDTree(centers, boxsize=box).query(centers, 2)[0][:, 1].min() > (2 - 1 / 12) * radius


def test_jam_error(villin):
    model = gb.Model(10, seed=1)
    model.addBodies(villin, concentration=700 * G_PER_L)
    with pytest.raises(ValueError, match=r"fill 5\d% of the box and jam"):
        getInitialState(model)


def test_local_relaxation_removes_overlaps(villin, monkeypatch):
    box = np.array([[33, 0, 0], [8, 32, 0], [-5, 9, 31.0]])
    calls = []
    relaxLocally = packing._relaxLocally
    monkeypatch.setattr(packing, "_LOCAL_RELAXATION_FRACTION", 0.03)
    monkeypatch.setattr(packing, "_relaxLocally", lambda *arguments: calls.append(relaxLocally(*arguments)))
    model = gb.Model(box, seed=1)
    model.addBodies(villin, positions=[[1, 1, 1], [1.5, 1, 1]])
    model.addBodies(villin, concentration=350 * G_PER_L)
    assert computeMinAtomDistance(model, box, firstBody=2) > 0.2
    assert calls
