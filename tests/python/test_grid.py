"""The construction of grids, and their operations."""

import numpy as np
import openmm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from openmm import unit

import openmmgridbody as gb
from samples import STEPS, VALUES, computeMoments, createRandomType


def test_units_and_shapes():
    grid = gb.Grid(VALUES * unit.kilocalorie_per_mole, [1, 2, 3] * unit.angstrom, 2 * unit.angstrom)
    assert np.allclose(grid.values, VALUES * 4.184)
    assert np.allclose(grid.origin.value_in_unit(unit.nanometer), [0.1, 0.2, 0.3])
    assert np.allclose(grid.steps.value_in_unit(unit.nanometer), 0.2 * np.eye(3))
    assert np.array_equal(gb.Grid(VALUES, [0, 0, 0], [1, 2, 3]).steps._value, np.diag([1, 2, 3]))
    assert np.array_equal(gb.Grid(VALUES.T, [0, 0, 0], STEPS).values, VALUES.T)


def test_value_immutability_and_lifetime():
    source = VALUES.copy()
    values = gb.Grid(source, [0, 0, 0], 1).values
    source[:] = 0
    assert np.array_equal(values, VALUES)
    with pytest.raises(ValueError, match="read-only"):
        values[0, 0, 0] = 1


@pytest.mark.parametrize(
    ("arguments", "error", "pattern"),
    [
        ((VALUES[0], [0, 0, 0], 1), ValueError, r"values has the shape \(3, 4\)"),
        ((VALUES, [0, 0], 1), ValueError, "origin"),
        ((VALUES, [0, 0, 0], [1, 1]), ValueError, "steps"),
        ((VALUES, [0, 0, 0], 1 * unit.picosecond), TypeError, "steps is in picosecond"),
        ((VALUES * np.nan, [0, 0, 0], 1), openmm.OpenMMException, "finite"),
        ((VALUES, [0, 0, 0], 0), openmm.OpenMMException, "singular"),
    ],
)
def test_invalid_arguments(arguments, error, pattern):
    with pytest.raises(error, match=pattern):
        gb.Grid(*arguments)


@given(
    arrays(float, array_shapes(min_dims=3, max_dims=3, max_side=7), elements=st.floats(-9, 9)),
    st.integers(1, 5),
)
def test_coarsen_preserves_moments(values, factor):
    fine = gb.Grid(values, [1, -2, 3], STEPS)
    coarse = fine.coarsen(factor)
    assert np.allclose(computeMoments(coarse), computeMoments(fine), atol=1e-9)
    assert np.array_equal(coarse.steps._value, factor * STEPS)
    assert all(
        new == -(-(old - 1) // factor) + 1 for new, old in zip(coarse.values.shape, values.shape, strict=True)
    )


@given(arrays(float, array_shapes(min_dims=3, max_dims=3), elements=st.floats(-9, 9)), st.floats(0.3, 9))
def test_resample_preserves_moments(values, spacing):
    grid = gb.Grid(values, [1, -2, 3], STEPS)
    assert np.allclose(computeMoments(grid.resample(spacing, density=True)), computeMoments(grid), atol=1e-9)


def test_resample_preserves_linear_field():
    slope = [1, -2, 0.5]
    oblique = gb.Grid(np.zeros((9, 9, 9)), [1, -2, 3], STEPS)
    grid = gb.Grid(oblique.positions._value @ slope, oblique.origin, STEPS).resample([0.3, 0.4, 0.5])
    assert np.array_equal(grid.steps._value, np.diag([0.3, 0.4, 0.5]))
    inner = grid.crop([6, 1, 12], [9, 4, 15])
    assert inner.values.size > 400
    assert np.allclose(inner.values, inner.positions._value @ slope)


def test_from_function_and_crop():
    grid = gb.Grid.fromFunction(
        lambda x, y, z: unit.Quantity(x + 10 * y * z, unit.kilocalorie_per_mole),
        -1,
        [1, 2, 0.9],
        5 * unit.angstrom,
    )
    assert grid.values.shape == (5, 7, 5)
    assert grid.values[4, 6, 0] == pytest.approx(4.184 * (1 - 20))
    cropped = grid.crop([-0.6, 0, -9], [0.5, 0.2, 9])
    assert np.array_equal(cropped.values, grid.values[1:4, 2:3])
    assert np.allclose(cropped.origin._value, [-0.5, 0, -1])


def test_scale_and_clamp():
    grid = gb.Grid(VALUES, [0, 0, 0], 1).scale(-2 * unit.kilocalorie_per_mole).clamp(highest=5)
    assert np.allclose(grid.values, np.minimum(-8.368 * VALUES, 5))
    createRandomType().addPotential("new", grid)


def test_blur_variance():
    values = np.zeros((41, 31, 21))
    values[20, 15, 10] = 2
    grid = gb.Grid(values, -np.array([20, 15, 10]) @ STEPS, STEPS).blur(3)
    points, weights = grid.positions._value.reshape(-1, 3), grid.values.ravel()
    assert weights.sum() == pytest.approx(2)
    assert np.allclose(np.cov(points.T, aweights=weights, ddof=0), 9 * np.eye(3), atol=1e-2)
    assert grid.values[0, 0, 0] == 0
    for boundary in (gb.Boundary.Clamped, gb.Boundary.Periodic):
        assert np.allclose(gb.Grid(np.ones((3, 4, 5)), [0, 0, 0], 1).blur(2, boundary).values, 1)


@pytest.mark.parametrize(
    ("operation", "pattern"),
    [
        (lambda grid: grid.blur(0), "width is 0"),
        (lambda grid: grid.blur(1e4), "limit"),
        (lambda grid: grid.clamp(2, 1), "lowest is 2.0 and highest is 1.0"),
        (lambda grid: grid.crop(50, 60), "no node"),
        (lambda grid: grid.resample(1e-5), "limit"),
        (lambda grid: grid.resample(-1), "positive"),
    ],
)
def test_invalid_operations(operation, pattern):
    with pytest.raises(ValueError, match=pattern):
        operation(gb.Grid(VALUES, [0, 0, 0], 1))
