"""The Poisson-Boltzmann solver, against Kirkwood's sphere, the radial equation and APBS."""

import os
import shutil

import numpy as np
import openmm
import pytest
import scipy

from kirkwood import ION_RADIUS, computeKirkwoodPotential
from openmmgridbody._builders import apbs, surface
from openmmgridbody._builders.options import BuildSettings
from openmmgridbody._builders.poisson_boltzmann import solvePotential
from openmmgridbody._data.lattice import Lattice

CENTER = np.zeros((1, 3))
AXIS = np.array([0.48, 0.6, 0.64])
# The Gauss-Legendre rule in the polar angle, at equal intervals of the azimuth.
COSINES, WEIGHTS = (np.repeat(values, 24) for values in np.polynomial.legendre.leggauss(12))
AZIMUTHS = np.arange(len(COSINES)) * np.pi / 12
SINES = np.sqrt(1 - COSINES**2)
DIRECTIONS = np.c_[SINES * np.cos(AZIMUTHS), SINES * np.sin(AZIMUTHS), COSINES]


def solveSphere(radius, positions, charges, settings, spacing=0.1, isNonlinear=False, extent=3.0):
    lattice = Lattice.createAround(CENTER, radius + 10 * spacing, spacing)
    lattice = lattice._replace(origin=lattice.origin + spacing * np.array([0.13, 0.41, 0.27]))
    distance = np.linalg.norm(lattice.computePositions(), axis=-1) - radius
    return solvePotential(
        lattice, distance, positions, charges, settings, isNonlinear=isNonlinear, extent=extent
    )


def computeRelativeError(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("ionicStrength", "extent"), [(0, 15), (1e-3, 3), (0.15, 3), (1, 3)])
def test_monopole_and_dipole_match_kirkwood(ionicStrength, extent):
    settings = BuildSettings("sphere", ionicStrength=ionicStrength)
    positions, charges = np.array([1.3 * AXIS]), np.ones(1)
    field = solveSphere(1.5, positions, charges, settings, extent=extent)
    for distance in (0.15, 0.5, 2, extent + 0.9):
        points = (1.5 + distance) * DIRECTIONS
        values = field.sample(points)
        expected = computeKirkwoodPotential(points, positions, charges, 1.5, settings)
        for weights in (WEIGHTS, WEIGHTS * (DIRECTIONS @ AXIS)):
            assert weights @ values == pytest.approx(weights @ expected, rel=0.01, abs=0)
        assert computeRelativeError(values, expected) < (0.02 if distance > 1 else 0.04)


def test_central_charge_on_resampled_lattice():
    settings = BuildSettings("sphere")
    field = solveSphere(1, CENTER, [-3.0], settings)
    lattice = Lattice(np.array([-3.1, -2.2, -1.3]), 0.27, (24, 20, 16))
    points, values = lattice.computePositions().reshape(-1, 3), field.resample(lattice).ravel()
    np.testing.assert_allclose(values, field.sample(points), rtol=1e-10)
    isOutside = np.linalg.norm(points, axis=1) > 1.15
    expected = computeKirkwoodPotential(points[isOutside], CENTER, -3.0, 1, settings, orders=[0])
    np.testing.assert_allclose(values[isOutside], expected, rtol=0.01)
    assert np.abs(values).max() < 2 * np.abs(expected).max()


def solveRadialEquation(radius, charge, settings):
    """Return the nonlinear potential around a sphere with a central charge, as a function of the distance."""
    inner, screening = radius + ION_RADIUS, settings.screening
    distances = np.geomspace(inner, inner + 15 / screening, 300)
    surfaceSlope = -settings.coulomb / settings.kT * charge / inner**2
    solution = scipy.integrate.solve_bvp(
        lambda r, y: [y[1], screening**2 * np.sinh(y[0]) - 2 * y[1] / r],
        lambda first, last: [first[1] - surfaceSlope, last[0]],
        distances,
        [8 * np.exp(-screening * (distances - inner)) * inner / distances, np.zeros(len(distances))],
        tol=1e-6,
        max_nodes=10_000,
    )
    assert solution.success
    return lambda r: settings.kT * solution.sol(r)[0]


@pytest.mark.parametrize("ionicStrength", [1e-3, 0.15])
def test_nonlinear_sphere_matches_radial_equation(ionicStrength):
    settings = BuildSettings("sphere", ionicStrength=ionicStrength)
    # The density is DNA's, one charge per square nm.
    field = solveSphere(1.5, CENTER, [-28.0], settings, isNonlinear=True)
    computeExpected = solveRadialEquation(1.5, 28, settings)
    for distance in (1.8, 2.5, 5.4):
        np.testing.assert_allclose(field.sample(distance * DIRECTIONS), -computeExpected(distance), rtol=0.01)
    assert computeKirkwoodPotential(5.4 * DIRECTIONS, CENTER, 28.0, 1.5, settings, [0])[
        0
    ] > 1.2 * computeExpected(5.4)


@pytest.mark.parametrize("isNonlinear", [False, True])
def test_spacing_far_above_debye_length(isNonlinear):
    settings = BuildSettings("sphere")
    charges = 1e5 * WEIGHTS / WEIGHTS.sum()
    field = solveSphere(500, 500 * DIRECTIONS, charges, settings, 50, isNonlinear, extent=15)
    surfacePotential = settings.coulomb * charges.sum() / (500**2 * settings.screening)
    assert np.abs(field.sample(700 * DIRECTIONS)).max() < 1e-3 * surfacePotential
    assert np.isfinite(field.sample(500.15 * DIRECTIONS)).all()


def test_uncharged_body_has_zero_potential():
    field = solveSphere(0.3, np.zeros((0, 3)), [], BuildSettings("sphere"), isNonlinear=True, extent=0)
    assert not field.sample(DIRECTIONS).any()


@pytest.mark.skipif(
    shutil.which("apbs") is None and "GRIDBODY_REQUIRE_APBS" not in os.environ,
    reason="apbs is not on the PATH",
)
def test_protein_matches_apbs(data):
    lines = (data / "public" / "pqr" / "1crn_apbs.pqr").read_text().splitlines()
    table = np.array([line.split()[-5:] for line in lines if line.startswith("ATOM")], float)
    positions, charges, radii = table[:, :3] / 10, table[:, 3], table[:, 4] / 10
    settings = BuildSettings("crambin")
    lattice = Lattice.createAround(positions, 1.2, 0.1)
    distance = surface.computeDistanceToMolecule(lattice, positions, radii, 1.2)
    field = solvePotential(lattice, distance, positions, charges, settings, isNonlinear=False, extent=0)
    # APBS solves at half the spacing of this lattice.
    coarse = Lattice.createAround(positions, 1.0, 0.2)
    (expected,) = apbs.solvePoissonBoltzmann([coarse], positions, charges, radii, settings)
    isCompared = np.abs(coarse.computeDistanceToSpheres(positions, radii, 1) - 0.45) < 0.15
    assert computeRelativeError(field.resample(coarse)[isCompared], expected[isCompared]) < 0.1


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({"surfaceDistance": np.ones((4, 5, 6))}, r"surfaceDistance has the shape \(4, 5, 6\)"),
        ({"surfaceDistance": np.full((5, 5, 5), np.nan)}, "element 0 of surfaceDistance is nan"),
        ({"positions": np.zeros(3)}, r"positions has the shape \(3,\)"),
        ({"positions": CENTER + 7}, r"positions must lie in the box .* got \[7, 7, 7\]"),
        ({"positions": CENTER + np.inf}, "point 0 must be finite"),
        ({"charges": [1, 2]}, "charges must have one element for each of the 1 points, got 2"),
        ({"charges": [np.inf]}, "element 0 of charges is inf"),
        ({"charges": [1e40]}, "overflows"),
        ({"extent": -1}, "extent is -1"),
        ({"extent": 1e30}, r"extent is 1e\+30, but must be at most"),
        ({"lattice": Lattice(np.zeros(3), 0, (5, 5, 5))}, "spacing is 0"),
        ({"points": CENTER + 2}, r"points must lie in the box .* got \[2, 2, 2\]"),
        ({"points": CENTER + np.nan}, "points must lie in the box"),
        ({"target": Lattice(np.zeros(3), 1, (1, 1, 3))}, r"nodes must lie in the box .* got \[0, 0, 2\]"),
    ],
)
def test_bad_input(changes, pattern):
    lattice = Lattice(np.zeros(3), 0.2, (5, 5, 5))

    def solveAndInterpolate(points=CENTER, target=lattice, **arguments):
        field = solvePotential(**arguments, settings=BuildSettings("body"), isNonlinear=False)
        return field.sample(points), field.resample(target)

    valid = {"surfaceDistance": np.ones(lattice.shape), "positions": CENTER, "charges": [1], "extent": 1}
    with pytest.raises((ValueError, openmm.OpenMMException), match=pattern):
        solveAndInterpolate(**{"lattice": lattice} | valid | changes)
