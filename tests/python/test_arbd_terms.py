"""Compares each particle term with an independent energy function and its gradient, in ARBD's units."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import openmmgridbody as gb
from openmmgridbody._arbd import pairs
from samples import formatOpenDx

BOX = np.array([[30, 0, 0], [6, 32, 0], [-20, 5, 34.0]])
PROJECT_HEADER = "origin -9 -8 -7\n" + "".join(
    f"basis{i + 1} {x} {y} {z}\n" for i, (x, y, z) in enumerate(BOX)
)
SHIFTS = np.array(list(itertools.product((-2, -1, 0, 1, 2), repeat=3))) @ BOX
LENGTHS, ANGLES, DIHEDRALS = np.arange(1, 40, 0.7), np.arange(0, 181, 6.0), np.arange(0, 360, 10.0)
TABLES = {
    "bond": (LENGTHS, np.sin(LENGTHS / 3)),
    "bond2": (np.arange(0, 9, 0.45), np.arange(0, 9, 0.45) ** 2 / 20),
    "angle": (ANGLES, 2 + np.cos(np.radians(2 * ANGLES))),
    "dihedral": (DIHEDRALS, np.sin(np.radians(DIHEDRALS + 20))),
}


def findMinimumImage(vector):
    return (vector + SHIFTS)[np.argmin(((vector + SHIFTS) ** 2).sum(axis=1))]


def interpolateTable(name, x):
    return np.interp(x, *TABLES[name], period=360 if name == "dihedral" else None)


def computeVectorAngle(u, v):
    return np.degrees(np.arccos(u @ v / np.linalg.norm(u) / np.linalg.norm(v)))


def computeDistance(x, i, j):
    return np.linalg.norm(findMinimumImage(x[j] - x[i]))


def computeAngle(x, i, j, k):
    return computeVectorAngle(findMinimumImage(x[i] - x[j]), findMinimumImage(x[k] - x[j]))


def computeDihedral(x, *sites):
    a, b, c = (findMinimumImage(x[j] - x[i]) for i, j in itertools.pairwise(sites))
    return np.degrees(np.arctan2(np.linalg.norm(b) * a @ np.cross(b, c), np.cross(a, b) @ np.cross(b, c)))


def loadProject(tmp_path, text, x, **files):
    for name, columns in TABLES.items():
        np.savetxt(tmp_path / name, np.transpose(columns))
    np.savetxt(tmp_path / "x", x)
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "project.bd").write_text(f"{PROJECT_HEADER}inputCoordinates x\n{text}")
    return gb.ArbdProject(tmp_path / "project.bd")


def computeEnergyAndForces(project, platform):
    state = project.createSimulation(platform).context.getState(getForces=True, getEnergy=True)
    return state.getPotentialEnergy()._value / 4.184, state.getForces(asNumpy=True)._value[
        project.particles
    ] / 41.84


def assertEnergyAndForces(project, platform, x, computeEnergy):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    expected = (
        np.array([computeEnergy(x - step) - computeEnergy(x + step) for step in steps]).reshape(x.shape)
        / 2e-6
    )
    actual, forces = computeEnergyAndForces(project, platform)
    assert actual == pytest.approx(computeEnergy(x), rel=2e-4, abs=1e-4)
    assert np.linalg.norm(forces - expected) < 2e-4 * np.linalg.norm(expected)


def createPositions(count=8):
    """Return clustered positions, each shifted to a random periodic image."""
    rng = np.random.default_rng(count)
    return rng.uniform(0, 8, (count, 3)) + rng.integers(0, 2, (count, 3)) @ BOX


def test_bonded_terms_groups_and_restraints(tmp_path, platform):
    text = "particle a\nnum 8\ntabulatedPotential 1\ntabulatedBondFile bond\ntabulatedBondFile ./bond2\n"
    text += "tabulatedAngleFile angle\ntabulatedVecangleFile angle\ntabulatedDihedralFile dihedral\n"
    files = {
        "Bonds": "BOND ADD 0 1 bond\nBOND ADD 1 0 bond # twice\n\nBOND REPLACE 2 3 bond2\nBOND ADD 8 4 "
        "bond2\n",
        "Angles": "ANGLE 0 1 2 angle\nANGLE 8 3 9 angle\n",
        "Dihedrals": "".join(f"DIHEDRAL {i} {i + 1} {i + 2} {i + 3} dihedral\n" for i in range(5)),
        "Vecangles": "VECANGLE 0 2 5 7 angle\n",
        "BondAngles": "BONDANGLE 4 5 6 7 angle bond angle\n",
        "ProductPotentials": "P 1 3 bond2 2 4 6 ./angle 0 1 1 7 vecangle ./angle 7 5 3 1 dihedral "
        "./dihedral\n",
        "Restraints": "RESTRAINT 6 0.3 1 2 3\nRESTRAINT 9 0.2 40 2 3\n",
        "Groups": "GROUP 0 1 2\nGROUP 5 7\n",
    }
    text += "".join(f"input{name} {name}\n" for name in files)

    def computeEnergy(x):
        groups = [
            x[g[0]] + np.mean([findMinimumImage(x[i] - x[g[0]]) for i in g], axis=0)
            for g in ((0, 1, 2), (5, 7))
        ]
        x = np.concatenate([x, groups])
        return (
            2 * interpolateTable("bond", computeDistance(x, 0, 1))
            + sum(interpolateTable("bond2", computeDistance(x, *sites)) for sites in ((2, 3), (8, 4)))
            + sum(interpolateTable("angle", computeAngle(x, *sites)) for sites in ((0, 1, 2), (8, 3, 9)))
            + sum(interpolateTable("dihedral", computeDihedral(x, *range(i, i + 4))) for i in range(5))
            + interpolateTable(
                "angle", computeVectorAngle(findMinimumImage(x[2] - x[0]), findMinimumImage(x[7] - x[5]))
            )
            + interpolateTable("angle", computeAngle(x, 4, 5, 6))
            * interpolateTable("bond", computeDistance(x, 5, 6))
            * interpolateTable("angle", computeAngle(x, 5, 6, 7))
            + interpolateTable("bond2", computeDistance(x, 1, 3))
            * interpolateTable("angle", computeAngle(x, 2, 4, 6))
            * interpolateTable(
                "angle", computeVectorAngle(findMinimumImage(x[1] - x[0]), findMinimumImage(x[7] - x[1]))
            )
            * interpolateTable("dihedral", computeDihedral(x, 7, 5, 3, 1) + 180)
            + 0.15 * (findMinimumImage(x[6] - [1, 2, 3]) ** 2).sum()
            + 0.1 * (findMinimumImage(x[9] - [40, 2, 3]) ** 2).sum()
        )

    assertEnergyAndForces(
        loadProject(tmp_path, text, createPositions(), **files), platform, createPositions(), computeEnergy
    )


def test_zero_force_at_singularities(tmp_path, platform):
    x = [[0, 0, 0], [3, 0, 0], [6, 0, 0], [9, 0, 0], [12, 0.1, 0], [13, 2, 2]]
    text = "particle a\nnum 6\ntabulatedPotential 1\ntabulatedDihedralFile dihedral\n"
    text += "inputDihedrals d\ninputRestraints r\n"
    project = loadProject(tmp_path, text, x, d="D 0 1 2 3 dihedral\nD 2 3 4 5 dihedral\n", r="R 0 5 0 0 0\n")
    actualEnergy, forces = computeEnergyAndForces(project, platform)
    assert actualEnergy == pytest.approx(
        interpolateTable("dihedral", [0, computeDihedral(np.array(x), 2, 3, 4, 5)]).sum(), rel=1e-4
    )
    assert not forces.any()


@pytest.fixture(params=["listed", "searched"])
def pairMethod(request, monkeypatch):
    """Select the explicit pair list of small systems, or the neighbor search of large ones."""
    if request.param == "searched":
        monkeypatch.setattr(pairs, "_MAX_LISTED_PARTICLES_IN_SMALL_BOX", 0)
        monkeypatch.setattr(pairs, "_MAX_LISTED_PARTICLES", 0)


@pytest.mark.parametrize("cutoff", [7.4, 25])
def test_tabulated_pairs_with_exclusions(tmp_path, platform, pairMethod, cutoff):
    text = "particle a\nnum 4\nparticle b\nnum 0\nparticle c\nnum 4\n"
    text += f"tabulatedPotential 1\ncutoff {cutoff}\nexclude 2\n"
    text += "tabulatedFile 0@0@bond2\ntabulatedFile 2@0@bond\n"
    text += "tabulatedBondFile flat\ninputBonds b\ninputExcludes e\n"
    bonds = "".join(f"BOND ADD {i} {j} flat\n" for i, j in ((0, 1), (1, 4), (4, 2)))
    excluded = {(0, 1), (1, 4), (2, 4), (0, 4), (1, 2), (3, 7)}

    def computeSwitchedEnergy(name, r):
        points, values = TABLES[name]
        if cutoff - 2 < points[-1]:
            end = points[points <= cutoff][-1]
            points, values = np.r_[points[points <= cutoff - 2], end], np.r_[values[points <= cutoff - 2], 0]
        return np.interp(r, points, values) * (r < cutoff)

    def computeEnergy(x):
        includedPairs = set(itertools.combinations(range(8), 2)) - excluded
        return sum(
            computeSwitchedEnergy("bond2" if j < 4 else "bond", computeDistance(x, i, j))
            for i, j in includedPairs
            if i < 4
        )

    assertEnergyAndForces(
        loadProject(tmp_path, text, createPositions(), b=bonds, e="EXCLUDE 7 3\n", flat="0 0\n1 0\n"),
        platform,
        createPositions(),
        computeEnergy,
    )


@pytest.mark.parametrize("mode", range(4))
def test_analytic_pairs(tmp_path, platform, pairMethod, mode):
    text = f"fullLongRange {mode}\ncutoff 8\nswitchLen 3\ncoulombConst 20\n"
    text += "particle a\nnum 5\ncharge 1\nradius 2\neps 0.01\nparticle b\nnum 3\n"
    text += "charge -2\nradius 1.5\neps 0.04\n"
    charges, radii, depths = np.repeat([[1, -2], [2, 1.5], [0.01, 0.04]], [5, 3], axis=1)

    def computePairEnergy(r, i, j):
        ratio = (radii[i] + radii[j]) / r
        repulsion = np.sqrt(depths[i] * depths[j]) * (ratio**12 - 2 * ratio**6 + 1) * (ratio > 1)
        shape = 1 / r if mode else 1 / r - 1 / 5 + 3 / 50 if r < 5 else max(8 - r, 0) ** 2 / 150
        return repulsion * (mode != 3) + 20 * charges[i] * charges[j] * shape * (mode != 2)

    def computeEnergy(x):
        return sum(
            computePairEnergy(computeDistance(x, i, j), i, j) for i, j in itertools.combinations(range(8), 2)
        )

    assertEnergyAndForces(
        loadProject(tmp_path, text, createPositions()), platform, createPositions(), computeEnergy
    )


def test_attached_particle_indices_and_exclusions(tmp_path, platform, pairMethod):
    text = "particle a\nnum 1\ntabulatedPotential 1\ncutoff 12\n"
    text += "tabulatedFile 0@0@bond2\ntabulatedBondFile bond\n"
    text += (
        "inputBonds b\nrigidBody r\nnum 2\nmass 9\ninertia 30 30 30\ntransDamping 1 1 1\nrotDamping 1 1 1\n"
    )
    text += "attachedParticles t\ninputRBCoordinates c\n"
    poses = "0 0 0 1 0 0 0 1 0 0 0 1\n0 4 0 1 0 0 0 1 0 0 0 1\n"
    project = loadProject(
        tmp_path, text, [[1, 1, 5]], b="BOND ADD 0 4 bond\n", t="a 1 0 0\na -1 0 0\n", c=poses
    )
    x = np.array([[1, 1, 5], [1, 0, 0], [-1, 0, 0], [1, 4, 0], [-1, 4, 0]])
    includedPairs = set(itertools.combinations(range(5), 2)) - {(1, 2), (3, 4)}
    expected = sum(
        interpolateTable("bond2", computeDistance(x, *indices)) for indices in includedPairs
    ) + interpolateTable("bond", computeDistance(x, 0, 4))
    assert computeEnergyAndForces(project, platform)[0] == pytest.approx(expected, rel=1e-5)


def test_potential_grid_scales_and_boundaries(tmp_path, platform):
    values = np.random.default_rng(0).normal(size=(3, 4, 5))
    text = "systemSize 30 30 30\nelectricField 0.3\ninterparticleForce 0\n"
    text += "particle a\nnum 8\ncharge 2\ngridFile g g\n"
    text += "gridFileScale 2 3\ngridFileBoundaryConditions Periodic neumann\ngridFile g\ngridFileScale -4\n"
    x = np.random.default_rng(1).uniform(-5, 16, (8, 3)) + np.array([30, 0, -30])

    def computeEnergy(x):
        x = (x - [-9, -8, -7]) % 30 + [-9, -8, -7]
        modes = {"grid-wrap": 2, "nearest": 3, "grid-constant": -4}
        sums = [
            scale * map_coordinates(values, x.T / 4, order=1, mode=mode).sum()
            for mode, scale in modes.items()
        ]
        return sum(sums) - 0.6 * x[:, 2].sum()

    assertEnergyAndForces(
        loadProject(tmp_path, text, x, g=formatOpenDx(values, [0, 0, 0], 4 * np.eye(3))),
        platform,
        x,
        computeEnergy,
    )


@pytest.mark.parametrize(("isCubic", "expected"), [(0, 2 + (10 - 2) * 0.25 / 2), (1, 1.25**2 + 1)])
def test_particle_interpolation_differs_from_bodies(tmp_path, isCubic, expected):
    """Catmull-Rom interpolation is exact for (x + 1)^2 + 1, and linear interpolation gives the chord."""
    values = (np.arange(-4.0, 7, 2)[:, None, None] + 1) ** 2 + np.ones((6, 6, 6))
    text = f"ParticleInterpolationType {isCubic}\nRigidBodyInterpolationType {1 - isCubic}\n"
    text += "particle a\nnum 1\ngridFile g\n"
    project = loadProject(
        tmp_path, text, [np.add([0.25, 0, 0], BOX[0])], g=formatOpenDx(values, [-4] * 3, 2 * np.eye(3))
    )
    assert project.system.getNumForces() == 1
    assert computeEnergyAndForces(project, "Reference")[0] == pytest.approx(expected)


@pytest.mark.parametrize("isCubic", [0, 1])
def test_force_grids(tmp_path, platform, isCubic):
    """The field has a curl, and each interpolation is exact for it."""

    def computeField(points):
        return points[..., 1] * (points[..., 2] + isCubic * points[..., 1]) + points[..., 0]

    steps = np.array([[4, 0, 0], [1, 4, 0], [0, 0, 4.0]])
    grid = formatOpenDx(
        computeField(np.moveaxis(np.indices((9, 9, 9)), 0, -1) @ steps - [20, 12, 12]), [-20, -12, -12], steps
    )
    text = f"ParticleInterpolationType {isCubic}\nparticle a\nnum 8\nforceXGridFile g\n"
    text += "forceZGridFile g\nforceGridScale 2 9 -1\n"
    x = np.random.default_rng(1).uniform(-2, 4, (8, 3))
    actualEnergy, forces = computeEnergyAndForces(
        loadProject(tmp_path, text, x + BOX[2] - BOX[0], g=grid), platform
    )
    assert np.allclose(forces, computeField(x)[:, None] * [2, 0, -1], atol=2e-3)
    assert abs(actualEnergy) < 1e-6
