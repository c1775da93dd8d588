"""Random placement among fixed potentials, checked against the geometry that the potentials describe."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import openmmgridbody as gb

RADIUS = 1.0
# The outermost nodes of a density are up to one step inside its surface, and a wall's grid is coarse.
TOLERANCE = 0.35
# A test fails by chance with about this probability.
SIGNIFICANCE = 1e-6

# Signed distances to walls, positive in the free region.
WALLS = {
    "cavity": lambda x, y, z: 5 - np.sqrt(x**2 + y**2 + z**2),
    "wall": lambda x, y, z: z - 2 + 0 * x,
    "pore": lambda x, y, z: 2.5 - np.hypot(x, y),
    "slab": lambda x, y, z: 1.5 - np.abs(z),
    "obstacle": lambda x, y, z: np.sqrt(x**2 + y**2 + z**2) - 7,
}


def createSphere(halfLength=0.0):
    """Return a spherical type, or with `halfLength` a spherocylinder along z."""
    extent = np.array([1.5, 1.5, 1.5 + halfLength])
    distance = gb.Grid.fromFunction(
        lambda x, y, z: np.sqrt(x**2 + y**2 + np.maximum(np.abs(z) - halfLength, 0) ** 2) - RADIUS,
        -extent - 0.5,
        extent + 0.5,
        0.25,
    )
    bodyType = gb.BodyType(1000, 400, (1e-4, 1e-4), 300)
    bodyType.addPotential("distance", distance)
    bodyType.addDensity("wall", gb.Grid(1.0 * (distance.values <= 0), distance.origin, distance.steps))
    return bodyType


def createWallGrid(distance, extent=10, profile=lambda depth: 500 * depth**2):
    return gb.Grid.fromFunction(
        lambda *point: profile(np.maximum(-distance(*point), 0)), -extent, extent, 0.25
    )


def getCenters(model, box=None, replicas=1):
    simulation = model.createSimulation(gb.RigidBrownianIntegrator(300, 1), "Reference", replicas=replicas)
    return wrapPoints(gb.getBodyState(simulation.context, getForces=False).positions._value, box)


def wrapPoints(points, box):
    return points if box is None else (points + box / 2) % box - box / 2


@pytest.mark.parametrize("box", [20, None])
@pytest.mark.parametrize("name", WALLS)
def test_walls(name, box):
    model = gb.Model(box, seed=1)
    model.addBodies(createSphere(), 12)
    model.force.addFixedPotential("wall", createWallGrid(WALLS[name]), boundary=gb.Boundary.Clamped)
    centers = getCenters(model, box)
    assert WALLS[name](*centers.T).min() > RADIUS - TOLERANCE
    assert pdist(centers).min() > 2 * RADIUS - TOLERANCE


@pytest.mark.parametrize(
    "profile",
    [
        lambda depth: 1e3 * (depth > 0),
        lambda depth: 1e8 * depth,
        lambda depth: 500 * depth**2 + 30,
        lambda depth: 500 * depth**2 - 30,
    ],
    ids=["step", "stiff", "positive offset", "negative offset"],
)
def test_small_cavity_in_large_box(profile):
    model = gb.Model(300, seed=1)
    model.force.addFixedPotential("wall", createWallGrid(WALLS["cavity"], 6, profile))
    model.addBodies(createSphere(), 8)
    assert WALLS["cavity"](*getCenters(model, 300).T).min() > RADIUS - TOLERANCE


@pytest.mark.parametrize("box", [30, None])
def test_dense_cavity(box):
    model = gb.Model(box, seed=1)
    model.addBodies(createSphere(), positions=[[0, 0, 0]])
    model.addBodies(createSphere(), 45)
    model.force.addFixedPotential("wall", createWallGrid(WALLS["cavity"], 7))
    centers = getCenters(model, box)
    assert np.allclose(centers[0], 0)
    assert WALLS["cavity"](*centers.T).min() > RADIUS - TOLERANCE
    assert pdist(centers).min() > 2 * RADIUS - TOLERANCE


def test_rods_in_narrow_pore():
    model = gb.Model(40, seed=1)
    model.addBodies(createSphere(halfLength=2), 2)
    pore = gb.Grid.fromFunction(
        lambda x, y, z: 500 * np.maximum(np.hypot(x, y) - 1.1, 0) ** 2, -3, [3, 3, -3], 0.1
    )
    model.force.addFixedPotential("wall", pore, boundary=gb.Boundary.Clamped)
    state = gb.getBodyState(model.createSimulation(gb.RigidBrownianIntegrator(300, 1)).context)
    for sign in (1, -1):
        ends = wrapPoints(state.positions._value + 2 * sign * state.rotations[:, :, 2], 40)
        assert np.hypot(*ends.T[:2]).max() < 0.1 + TOLERANCE


def test_named_types_and_replicas():
    model = gb.Model(20, seed=1)
    upper, lower = createSphere(), createSphere()
    for bodyType, sign in ((upper, 1), (lower, -1)):
        model.addBodies(bodyType, 10)
        grid = createWallGrid(lambda x, y, z, sign=sign: sign * z - 2)
        model.force.addFixedPotential("wall", grid, types=[model.getTypeIndex(bodyType)])
    heights = getCenters(model, 20, replicas=3)[:, 2].reshape(3, 2, 10) * [[1], [-1]]
    assert heights.min() > 2 + RADIUS - TOLERANCE
    assert not np.allclose(heights[0], heights[1])


def test_separate_cavities_for_types():
    model = gb.Model(400, seed=1)
    grid = createWallGrid(WALLS["cavity"], 6, lambda depth: 1e3 * (depth > 0))
    for offset in (0, 150):
        model.addBodies(bodyType := createSphere(), 15)
        shifted = gb.Grid(grid.values, grid.origin._value + offset, grid.steps)
        model.force.addFixedPotential("wall", shifted, types=[model.getTypeIndex(bodyType)])
    centers = getCenters(model, 400) - np.repeat([0, 150], 15)[:, None]
    assert WALLS["cavity"](*centers.T).min() > RADIUS - TOLERANCE


def test_scaled_key_and_later_edits():
    model = gb.Model(20, seed=1)
    model.addBodies(createSphere(), 12)
    unconfined = model.positions._value
    model.force.addFixedPotential("wall", createWallGrid(WALLS["cavity"]).scale(-1))
    model.force.addGlobalParameter("strength", 0)
    model.force.setKeyScale("wall", "strength")
    assert np.array_equal(model.positions._value, unconfined)
    model.force.setGlobalParameterDefaultValue(0, -1)
    confined = model.positions._value
    assert WALLS["cavity"](*getCenters(model, 20).T).min() > RADIUS - TOLERANCE
    assert np.array_equal(model.positions._value, confined)


def test_uniform_field_and_weak_potential():
    positions = []
    for function in (None, lambda x, y, z: 50 * z, lambda x, y, z: 0.005 * np.cos(x)):
        model = gb.Model(20, seed=1)
        model.addBodies(createSphere(), 100)
        model.addParticles(1, 50, weights={"wall": 1})
        if function is not None:
            model.force.addFixedPotential("wall", gb.Grid.fromFunction(function, 0, 20, 1))
        positions.append(model.positions._value)
    assert np.array_equal(positions[0], positions[1])
    assert np.array_equal(positions[0], positions[2])


def test_harmonic_trap_has_no_capacity():
    model = gb.Model(40, seed=1)
    model.addBodies(createSphere(), 20)
    trap = gb.Grid.fromFunction(lambda x, y, z: 0.05 * (x**2 + y**2 + z**2), -20, 20, 1)
    model.force.addFixedPotential("wall", trap, boundary=gb.Boundary.Clamped)
    centers = getCenters(model, 40)
    # This sphere is 7% of the box.
    assert np.linalg.norm(centers, axis=1).max() < 10
    assert pdist(centers).min() > 2 * RADIUS - TOLERANCE


def test_attached_particles():
    model = gb.Model(20, seed=1)
    bodies = model.addBodies(gb.BodyType(1000, 400, (1e-4, 1e-4), 300), 10, attached=[[0, 0, 2], [0, 0, -2]])
    particles = np.concatenate([model.getAttachedParticles(body) for body in bodies])
    model.force.addParticleSet("wall", particles)
    model.force.addFixedPotential("wall", createWallGrid(WALLS["slab"]), boundary=gb.Boundary.Clamped)
    assert WALLS["slab"](*wrapPoints(model.positions._value[particles], 20).T).min() > -TOLERANCE


@pytest.mark.parametrize(("radius", "count"), [(0.5, 1), (1.5, 2), (3, 300)])
def test_insufficient_volume(radius, count):
    model = gb.Model(30, seed=1)
    model.addBodies(createSphere(), count)
    model.force.addFixedPotential("wall", createWallGrid(lambda *p: radius - np.linalg.norm(p, axis=0), 5))
    with pytest.raises(ValueError, match="no room"):
        getCenters(model)


def test_smooth_step():
    model = gb.Model(30, seed=1)
    model.addBodies(createSphere(), 4)
    step = gb.Grid.fromFunction(lambda *point: 50 - 50 * np.tanh(WALLS["cavity"](*point)), -10, 10, 0.5)
    model.force.addFixedPotential("wall", step)
    assert WALLS["cavity"](*wrapPoints(model.positions._value, 30).T).min() > 0
    model.addBodies(createSphere(), 80)
    with pytest.raises(ValueError, match="no room"):
        getCenters(model)


def test_particles_fill_pore_beyond_its_grid():
    model = gb.Model(200, seed=1)
    model.addParticles(1, 500, weights={"wall": 1})
    pore = gb.Grid.fromFunction(lambda *point: 1e3 * (WALLS["pore"](*point) < 0), -4, [4, 4, -4], 0.25)
    model.force.addFixedPotential("wall", pore, boundary=gb.Boundary.Clamped)
    points = wrapPoints(model.positions._value, 200)
    assert WALLS["pore"](*points.T).min() > -TOLERANCE
    assert stats.kstest(points[:, 2] / 200 + 0.5, "uniform").pvalue > SIGNIFICANCE


@pytest.mark.parametrize("box", [14, 100])
def test_particles_fill_cavity_uniformly(box):
    model = gb.Model(box, seed=1)
    confined = model.addParticles(1, 2000, weights={"wall": 1})
    unconfined = model.addParticles(1, 500)
    model.force.addFixedPotential("wall", createWallGrid(WALLS["cavity"], 7))
    radii = np.linalg.norm(wrapPoints(model.positions._value, box), axis=1)
    assert radii[confined].max() < 5 + TOLERANCE
    assert radii[unconfined].max() > box / 2
    inner = radii[confined][radii[confined] < 5]
    assert stats.kstest((inner / 5) ** 3, "uniform").pvalue > SIGNIFICANCE


def test_contact_particles_avoid_bodies_and_walls():
    model = gb.Model(12, seed=1)
    particles = model.addParticles(1, 300)
    radii = np.linspace(0.1, 0.6, 300)
    gb.ContactPotential(1000, 0.1).addToBodies(model.force, "distance", particles, radii)
    model.addBodies(createSphere(), 15)
    model.force.addFixedPotential("wall", createWallGrid(WALLS["cavity"], 6))
    model.force.addFixedPotential("distance", gb.Grid.fromFunction(WALLS["cavity"], -6, 6, 0.25))
    points = wrapPoints(model.positions._value[particles], 12)
    # An overlap of 0.1 nm has 5 kJ/mol.
    assert (WALLS["cavity"](*points.T) - radii).min() > -0.11
    assert (cdist(points, getCenters(model, 12)).min(axis=1) - radii).min() > RADIUS - 0.11


def test_particles_avoid_repulsive_bodies_only():
    box = np.array([[9, 0, 0], [3, 9, 0], [-2, 4, 9.0]])
    bodyType = gb.BodyType(1, 1, (1, 1), 300)
    bodyType.addPotential("core", createWallGrid(lambda x, y, z: np.sqrt((x - 1) ** 2 + y**2 + z**2) - 2, 4))
    model = gb.Model(box, seed=1)
    model.addBodies(bodyType, positions=[0, 0, 0], rotations=[[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    repelled, attracted = (model.addParticles(1, 1000, weights={"core": weight}) for weight in (1, -1))
    images = (np.array(list(np.ndindex(3, 3, 3))) - 1) @ box + [0, 1, 0]
    distances = cdist(model.positions._value, images).min(axis=1)
    assert distances[repelled].min() > 2 - TOLERANCE
    insideCount = int(np.count_nonzero(distances[attracted] < 2))
    assert stats.binomtest(insideCount, 1000, 4 / 3 * np.pi * 2**3 / 9**3).pvalue > SIGNIFICANCE
