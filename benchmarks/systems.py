"""Systems that the kernels were not tuned to, built from the proteins of the standard workloads."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, zoom
from scipy.spatial.transform import Rotation

import openmmgridbody as gb

Array = NDArray[np.float64]
LATTICE_SPACING = 5.2
"""The distance between neighboring proteins in a crowd, in nm."""


@cache
def loadProteins(directory: Path) -> list[gb.BodyType]:
    force = gb.ArbdProject(directory / "crowd-125.bd").model.force
    return [force.getBodyType(index) for index in range(force.getNumBodyTypes())]


def transformGrids(
    original: gb.BodyType,
    density: Callable[[gb.Grid], gb.Grid] = lambda grid: grid,
    potential: Callable[[gb.Grid], gb.Grid] = lambda grid: grid,
) -> gb.BodyType:
    result = gb.BodyType(original.mass, original.inertia, original.diffusion, original.temperature)
    for key, grid in original.densities.items():
        result.addDensity(key, density(grid))
    for key, grid in original.potentials.items():
        result.addPotential(key, potential(grid))
    return result


def createLattice(shape: Sequence[int], spacing: float | Array, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    sites = np.array(list(itertools.product(*map(range, shape))), float)
    return rng.permutation(sites * spacing + rng.uniform(-0.3, 0.3, sites.shape))


def createModel(types: Sequence[gb.BodyType], sites: Array, box: Array | float, seed: int = 1) -> gb.Model:
    """Distribute sites among types: 3:3:2 for three, as in the crowds, and otherwise evenly."""
    model = gb.Model(box)
    model.force.setPairRule(gb.GridBodyForce.OneWay)
    blocks = (
        np.split(sites, [len(sites) * 3 // 8, len(sites) * 6 // 8])
        if len(types) == 3
        else np.array_split(sites, len(types))
    )
    for index, (bodyType, block) in enumerate(zip(types, blocks, strict=True)):
        model.addBodies(
            bodyType, positions=block, rotations=Rotation.random(len(block), seed + index).as_matrix()
        )
    return model


def createCrowd(
    types: Sequence[gb.BodyType],
    shape: Sequence[int] = (16, 16, 16),
    spacing: float = LATTICE_SPACING,
    seed: int = 1,
) -> gb.Model:
    return createModel(types, createLattice(shape, spacing, seed), np.array(shape) * spacing, seed)


def createCapsule(radius: float, length: float) -> gb.BodyType:
    """Return a spherocylinder along z, with the proteins' keys and spacings: 2 A, and 1 A for contact."""

    def computeSurfaceDistance(margin: float, step: float) -> tuple[Array, Array]:
        half = np.ceil((np.array([radius, radius, radius + length / 2]) + margin) / step)
        x, y, z = np.meshgrid(*(np.arange(-n, n + 1) * step for n in half), indexing="ij", sparse=True)
        return np.sqrt(x**2 + y**2 + np.clip(np.abs(z) - length / 2, 0, None) ** 2) - radius, -half * step

    size = radius + length / 2
    result = gb.BodyType(
        1e5, [3e4 * size**2, 3e4 * size**2, 4e4 * radius**2], (2e-4 / size, 2e-4 / size**3), 295
    )
    distance, origin = computeSurfaceDistance(0, 0.2)
    for key, amount in (("elec", 1e-3), ("vdwC", 0.3)):
        result.addDensity(key, gb.Grid(amount * (distance < 0), origin, 0.2))
    distance, origin = computeSurfaceDistance(2.4, 0.2)
    result.addPotential("elec", gb.Grid(np.exp(-np.clip(distance, 0, None) / 0.79), origin, 0.2))
    distance, origin = computeSurfaceDistance(1.2, 0.1)
    result.addPotential("vdwC", gb.Grid(np.clip(1 - distance, 0, 1) ** 4, origin, 0.1))
    return result


def createLargeBodyModel(directory: Path) -> gb.Model:
    sites = createLattice((14, 14, 14), LATTICE_SPACING, 1)
    center = np.full(3, 6.5 * LATTICE_SPACING)
    farthest = np.sort(np.argsort(-np.linalg.norm(sites - center, axis=1))[:2000])
    model = createModel(loadProteins(directory), sites[farthest], 14 * LATTICE_SPACING)
    model.addBodies(createCapsule(15, 0), positions=center)
    return model


def createManyTypesModel(directory: Path) -> gb.Model:
    def copyGrid(grid: gb.Grid) -> gb.Grid:
        return gb.Grid(grid.values, grid.origin, grid.steps)

    return createCrowd(
        [transformGrids(loadProteins(directory)[index % 3], copyGrid, copyGrid) for index in range(200)]
    )


def createFineGridModel(directory: Path) -> gb.Model:
    def refineGrid(grid: gb.Grid, factor: float = 1) -> gb.Grid:
        shape = np.array(grid.values.shape)
        return gb.Grid(
            factor * zoom(grid.values, (2 * shape - 1) / shape, order=1), grid.origin, grid.steps / 2
        )

    return createCrowd(
        [
            transformGrids(protein, lambda grid: refineGrid(grid, 1 / 8), refineGrid)
            for protein in loadProteins(directory)
        ]
    )


def createGaussianDensityModel(directory: Path) -> gb.Model:
    def blurGrid(grid: gb.Grid) -> gb.Grid:
        return gb.Grid(
            gaussian_filter(grid.values, 1.5, truncate=30, mode="constant") + 1e-30, grid.origin, grid.steps
        )

    return createCrowd([transformGrids(protein, blurGrid) for protein in loadProteins(directory)])


def createRodModel(directory: Path) -> gb.Model:
    return createModel([createCapsule(1, 38)], np.random.default_rng(1).uniform(0, 130, (2000, 3)), 130)


def createTriclinicModel(directory: Path) -> gb.Model:
    cell = LATTICE_SPACING * np.array([[1, 0, 0], [0.4, 1, 0], [-0.3, 0.45, 1]])
    return createModel(
        loadProteins(directory),
        createLattice((16, 16, 16), LATTICE_SPACING, 1) / LATTICE_SPACING @ cell,
        16 * cell,
    )


UNTUNED: dict[str, Callable[[Path], gb.Model]] = {
    "4,096 proteins, seed 2": lambda directory: createCrowd(loadProteins(directory), seed=2),
    "4,096 proteins, seed 3": lambda directory: createCrowd(loadProteins(directory), seed=3),
    "one 30 nm body among 2,000": createLargeBodyModel,
    "200 types": createManyTypesModel,
    "grids twice as fine": createFineGridModel,
    "Gaussian densities": createGaussianDensityModel,
    "2,000 rods of 40 nm": createRodModel,
    "dilute box": lambda directory: createModel(
        loadProteins(directory), np.random.default_rng(1).uniform(0, 400, (4096, 3)), 400
    ),
    "cluster in an empty box": lambda directory: createModel(
        loadProteins(directory), createLattice((16, 16, 16), LATTICE_SPACING, 1), 2000
    ),
    "triclinic box": createTriclinicModel,
}
