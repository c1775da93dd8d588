"""The drag of built types and the generic model, against closed forms, sums, HYDROPRO and APBS."""

import os
import shutil

import numpy as np
import pytest
import trimesh
from openmm import unit
from scipy.integrate import quad
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from experiments import LONG
from openmmgridbody._builders.hydrodynamics import computeCenterOfDiffusion, translateTensor

KT = 8.314462e-3 * 293.15
VISCOSITY = 1.002 * 602.214
DENSITY_UNIT = unit.gram / unit.centimeter**3
COULOMB = 138.935458 / 80.1
# The Debye length of water at 20 C is 0.305 nm over the root of the ionic strength.
SCREENING = np.sqrt(8 * np.pi * COULOMB / KT * 0.602214 * 0.15)


def buildSolid(tmp_path, mesh, **options):
    mesh.export(tmp_path / "solid.stl")
    return gb.BodyType.fromMesh(tmp_path / "solid.stl", unit.nanometer, 1 * DENSITY_UNIT, **options)


def buildBeads(tmp_path, rows, **options):
    """Build a type of the generic model from rows of x, y, z, charge and radius, in nm."""
    options.setdefault("electrostatics", "screened")
    np.savetxt(tmp_path / "beads.pqr", np.array(rows) * [10, 10, 10, 1, 10], "ATOM 1 C UNK 1" + " %.4f" * 5)
    return gb.BodyType.fromStructure(tmp_path / "beads.pqr", dielectric=80.1, **options)


def computeEnergiesByKey(*bodies):
    model = gb.Model()
    for bodyType, position in bodies:
        model.addBodies(bodyType, positions=position)
    context = model.createSimulation(gb.RigidBrownianIntegrator(293.15, 1)).context
    return {key: energy._value for key, energy in model.force.getEnergyByKey(context).items()}


@pytest.mark.parametrize("axes", [(2, 2, 2), (1, 1, 5), (3, 3, 0.75), (1, 2, 4)])
def test_ellipsoids_match_stokes_and_perrin(tmp_path, axes):
    squares = np.array(axes, float) ** 2

    def integrateShape(power):
        return quad(lambda s: 1 / np.sqrt(np.prod(squares + s)) / np.prod((squares + s) ** power), 0, np.inf)[
            0
        ]

    axisIntegrals = np.array([integrateShape(power) for power in np.eye(3)])
    translation = (integrateShape(0) + squares * axisIntegrals) / (16 * np.pi)
    rotation = (
        3
        * ((squares * axisIntegrals).sum() - squares * axisIntegrals)
        / (16 * np.pi * (squares.sum() - squares))
    )
    orientation = Rotation.from_rotvec([0.3, -0.5, 0.8]).as_matrix()
    sphere = trimesh.creation.icosphere(5)
    bodyType = buildSolid(
        tmp_path,
        trimesh.Trimesh(sphere.vertices * axes @ orientation.T + [5, 6, 7], sphere.faces),
        spacing=0.4,
    )
    tensor = np.kron(np.eye(2), orientation).T @ bodyType.diffusion @ np.kron(np.eye(2), orientation)
    expected = KT / VISCOSITY * np.r_[translation, rotation]
    assert np.allclose(tensor / np.sqrt(np.outer(expected, expected)), np.eye(6), atol=0.015)
    assert bodyType.mass._value == pytest.approx(602.214 * 4 / 3 * np.pi * np.prod(axes), rel=2e-3)
    inertia = orientation.T @ bodyType.inertia._value @ orientation / bodyType.mass._value
    assert np.allclose(inertia, np.diag(squares.sum() - squares) / 5, rtol=2e-3, atol=1e-6)
    assert np.allclose(bodyType.center._value, [5, 6, 7])


def test_proteins_match_hydropro(proteins, data):
    rows = np.loadtxt(data / "public" / "hydro" / "hydropro.tsv", str, skiprows=1)
    assert len(rows) == 4
    for name, translation, rotation in rows:
        means = proteins[name].diffusion.diagonal().reshape(2, 3).mean(axis=1) * [1e-2, 1e12]
        assert means[0] == pytest.approx(float(translation), rel=0.04), name
        assert means[1] == pytest.approx(float(rotation), rel=0.1), name


def test_hydropro_tensor(proteins, data):
    directory = data / "public" / "hydro"
    tensor = gb.BodyType.fromStructure(directory / "1aki.pdb", hydropro=directory / "1aki-res.txt").diffusion
    centered = translateTensor(tensor, computeCenterOfDiffusion(tensor))
    assert np.allclose(
        centered[[0, 1, 3, 0], [0, 2, 4, 5]], [1.101e-4, -2.805e-6, -3.215e-6, 3.301e-7], rtol=1e-3
    )
    scale = np.sqrt(np.outer(tensor.diagonal(), tensor.diagonal()))
    assert np.abs((tensor - proteins["1aki"].diffusion) / scale).max() < 0.05
    with pytest.raises(ValueError, match="same coordinates"):
        gb.BodyType.fromStructure(directory / "1ao6.pdb", hydropro=directory / "1aki-res.txt")


@pytest.mark.parametrize(("salt", "spacing"), [(0.15, 0.2), (0, 0.3), (1, 0.2), (0.15, 0.6)])
def test_potential_matches_direct_sum(tmp_path, salt, spacing):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.uniform(-1.5, 1.5, (1500, 3)), rng.normal(0, 0.4, 1500), np.full(1500, 0.15)]
    bodyType = buildBeads(tmp_path, rows, ionicStrength=salt, cutoff=4, spacing=spacing)
    grid, atoms = bodyType.potentials["charge"], bodyType.atoms
    nodes = grid.positions._value.reshape(-1, 3)
    nearest = KDTree(atoms.positions).query(nodes)[0]
    for low, high in ((0.2, 0.5), (0.5, 1.7)):
        selected = rng.choice(np.flatnonzero((low < nearest) & (nearest < high)), 1000)
        distances = cdist(nodes[selected], atoms.positions)
        direct = COULOMB * np.exp(-SCREENING * np.sqrt(salt / 0.15) * distances) / distances @ atoms.charges
        assert np.linalg.norm(grid.values.ravel()[selected] - direct) < 1e-3 * np.linalg.norm(direct)
    assert not grid.values.ravel()[nearest > 4.7].any()
    assert not any(grid.values.take([0, -1], axis).any() for axis in range(3))


def test_potential_is_smooth_at_cutoff(tmp_path):
    values = buildBeads(tmp_path, [[0, 0, 0, 1, 1]], ionicStrength=0, cutoff=8).potentials["charge"].values
    ray = values[len(values) // 2 + 20 :, len(values) // 2, len(values) // 2]
    assert ray[0] == pytest.approx(COULOMB / 4, rel=1e-3)
    assert (np.diff(ray) <= 0).all()
    assert np.abs(np.diff(ray, 2)).max() < 0.02 * ray[0]


@pytest.mark.skipif(
    shutil.which("apbs") is None and "GRIDBODY_REQUIRE_APBS" not in os.environ,
    reason="apbs is not on the PATH",
)
def test_apbs_sphere_potential(tmp_path):
    grid = buildBeads(tmp_path, [[1, 2, 3, 5, 1.0]], electrostatics="apbs").potentials["charge"]
    radii = np.linalg.norm(grid.positions._value, axis=-1)
    isOutside = (radii > 1.3) & (radii < 1.65)
    # Ions are excluded within 1.2 nm.
    expected = (
        5 * COULOMB * np.exp(-SCREENING * (radii[isOutside] - 1.2)) / radii[isOutside] / (1 + 1.2 * SCREENING)
    )
    assert np.allclose(grid.values[isOutside], expected, rtol=0.03)
    assert grid.values.max() < 5 * COULOMB


def test_missing_apbs_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="apbs on the PATH"):
        buildBeads(tmp_path, [[0, 0, 0, 1, 1]], electrostatics="apbs")


def test_sphere_pair_energies(tmp_path):
    """One sphere is built from a structure and the other from a mesh, on different grids."""
    first = buildBeads(tmp_path, [[0, 0, 0, 3, 1.5]], spacing=0.1, cutoff=12)
    second = buildSolid(
        tmp_path,
        trimesh.creation.icosphere(4, radius=2.5),
        charge=-8,
        spacing=0.13,
        dielectric=80.1,
        cutoff=6,
        electrostatics="screened",
    )

    def computeContactEnergy(radius, otherRadius, distance):
        def computeShellEnergy(r):
            well = 10 * np.cos(np.pi * np.clip(r - radius, 0, 0.5)) ** 2
            area = np.pi * r * (otherRadius**2 - (distance - r) ** 2) / distance
            return (1000 * max(radius - r, 0) - well) * area

        return quad(computeShellEnergy, distance - otherRadius, radius + 0.5, points=[radius])[0]

    for distance in (3.0, 3.5, 4.1):
        energies = computeEnergiesByKey((first, [0, 0, 0]), (second, distance * np.array([0.6, 0.48, 0.64])))
        expected = (computeContactEnergy(1.5, 2.5, distance) + computeContactEnergy(2.5, 1.5, distance)) / 2
        assert energies["contact"] == pytest.approx(expected, rel=0.1 if distance > 4 else 0.06)
    shell = np.sinh(2.5 * SCREENING) / (2.5 * SCREENING)
    assert energies["charge"] == pytest.approx(
        -24 * COULOMB * shell * np.exp(-4.1 * SCREENING) / 4.1, rel=0.01
    )


def computeOverlapDepths(model, context, box):
    """How far the deepest atom of a body is inside another."""
    state = gb.getBodyState(context, getForces=False)
    types, centers = [model.types[index] for index in model.bodyTypeIndices], state.positions._value
    depths = np.full(len(types), -np.inf)
    for a, b in KDTree((centers + 5) % box, boxsize=box).query_pairs(7):
        offset = (centers[a] - centers[b] + box / 2) % box - box / 2
        points = (types[a].atoms.positions @ state.rotations[a].T + offset) @ state.rotations[b]
        grid = types[b].potentials["distance"]
        coordinates = (points - grid.origin._value) / grid.steps._value[0, 0]
        depths[a] = max(depths[a], -map_coordinates(grid.values, coordinates.T, order=1, cval=1).min())
    return depths


@pytest.mark.parametrize(("outer", "inner"), [("1aki", "1aki"), ("1ao6", "1ubq")])
def test_overlapping_proteins_separate(proteins, outer, inner):
    model = gb.Model(seed=1)
    rng = np.random.default_rng(0)
    for site, offset in enumerate([np.zeros(3), *rng.normal(0, 0.7, (9, 3))]):
        model.addBodies(proteins[outer], positions=[40 * site, 0, 0])
        orientation = Rotation.random(rng=rng).as_matrix() if site > 0 else np.eye(3)
        model.addBodies(
            proteins[inner], positions=offset + np.array([40 * site, 0, 0]), rotations=orientation
        )
    integrator = gb.RigidBrownianIntegrator(293.15, 0.2)
    integrator.setRandomNumberSeed(1)
    simulation = model.createSimulation(integrator)
    assert computeOverlapDepths(model, simulation.context, 400)[::2].min() > 0.5
    simulation.step(1500)
    assert computeOverlapDepths(model, simulation.context, 400).max() < 0.4


def test_crowded_proteins_do_not_overlap(proteins):
    """With GRIDBODY_LONG_TESTS the run lasts one microsecond, at ten times the usual step."""
    model = gb.Model(box=19, seed=1)
    model.addBodies(proteins["1aki"], concentration=300 * unit.gram / unit.liter)
    integrator = gb.RigidBrownianIntegrator(293.15, 2)
    integrator.setRandomNumberSeed(1)
    simulation = model.createSimulation(
        integrator, "CUDA" if gb.getPlatformStatus()["CUDA"] is None else "CPU"
    )
    minDistance, maxDepth = np.inf, 0
    for frame in range(10_000 if LONG else 5):
        # A body moves about 0.25 nm in this time, so none can pass through another between samples.
        simulation.step(50)
        centers = gb.getBodyState(simulation.context, getForces=False).positions._value % 19
        minDistance = min(minDistance, KDTree(centers, boxsize=19).query(centers, [2])[0].min())
        if frame % 200 == 4:
            maxDepth = max(maxDepth, computeOverlapDepths(model, simulation.context, 19).max())
    print(f"Minimum center distance {minDistance:.2f} nm, maximum overlap depth {maxDepth:.2f} nm")
    assert minDistance > 1.8
    assert maxDepth < 0.5
