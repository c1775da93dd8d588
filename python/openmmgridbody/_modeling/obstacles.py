"""Selects and classifies the fixed potentials that restrict random placement."""

from typing import NamedTuple

import numpy as np

from .._core.grid import Boundary
from .._core.parameters import FixedPotentialParameters
from .._data.lattice import hasPlateau
from .._util.cells import computeCellHeights
from .._util.units import NM, Array
from .shapes import getCornerPositions, getNodePositions

# Values count as equal if they differ by less than this fraction of a grid's range.
_FLATNESS = 1e-6
# A smooth step approaches its two levels gradually, so it needs a larger fraction.
_STEP_FLATNESS = 1e-3
_MIN_STEP_SCALE = 1 / 64
_MAX_MINIMUM_NODES = 10000


class Obstacle(NamedTuple):
    """A fixed potential that excludes a region, with the properties that guide the search for poses."""

    potential: FixedPotentialParameters
    minScale: float
    """The minimum factor for scaling it down: 1 for a wall, which bounds a region of constant energy, and 0
    for a potential without a definite capacity, such as a harmonic trap or an electrostatic map."""
    hasOffset: bool
    """Whether the potential is a wall around a region whose energy differs from zero."""
    minimumNodes: Array
    """Positions of nodes at which a low energy is likely. They let a search find a small cavity."""
    openDirections: Array
    """Unit vectors along which those nodes continue through the grid and beyond, as in a pore or a slab."""
    corners: Array
    """The eight corners of the potential's grid."""


def createObstacle(
    potential: FixedPotentialParameters, box: Array | None, hasExpression: bool
) -> Obstacle | None:
    """Classify a fixed potential. Return None for a uniform field, which excludes no region.

    With `hasExpression`, the values are not energies, and are taken to be signed distances.
    """
    grid = potential.grid
    values = grid.values * (-potential.scale if hasExpression else potential.scale)
    steps = grid.steps.value_in_unit(NM)
    tolerance = _FLATNESS * np.ptp(values)
    if not hasExpression and _isUniformField(values, steps, box, tolerance):
        return None
    isMinimum = values <= values.min() + tolerance
    isLow = values <= max(values.min(), 0) if hasExpression else isMinimum
    isOpen = [bool(isLow.all(axis=axis).any()) for axis in range(3)]
    nodes = np.flatnonzero(isLow)
    if len(nodes) > _MAX_MINIMUM_NODES:
        nodes = np.random.default_rng(0).choice(nodes, _MAX_MINIMUM_NODES)
    # Beyond a Zero edge the energy is zero, but the exterior of a container is not meant to be populated.
    boundary = tuple(
        Boundary.Clamped if rule == Boundary.Zero and _enclosesMinimum(values, axis) else rule
        for axis, rule in enumerate(potential.boundary)
    )
    hasFloor = hasPlateau(isMinimum)
    return Obstacle(
        potential._replace(boundary=boundary),
        1.0 if hasExpression or hasFloor else _MIN_STEP_SCALE * _isSmoothStep(values),
        hasFloor and not hasExpression and bool(abs(values.min()) > tolerance),
        getNodePositions(grid, np.transpose(np.unravel_index(nodes, values.shape))),
        (steps / np.linalg.norm(steps, axis=1, keepdims=True))[isOpen],
        getCornerPositions(grid),
    )


def _isSmoothStep(values: Array) -> bool:
    tolerance = _STEP_FLATNESS * np.ptp(values)
    return hasPlateau(values <= values.min() + tolerance) and hasPlateau(values >= values.max() - tolerance)


def _enclosesMinimum(values: Array, axis: int) -> bool:
    return bool(values.take([0, -1], axis).min() > max(values.min(), 0))


def _isUniformField(values: Array, steps: Array, box: Array | None, tolerance: float) -> bool:
    """Return whether the values have a constant gradient, and span the box in its direction."""
    differences = [np.diff(values, axis=axis) if values.shape[axis] > 1 else np.zeros(1) for axis in range(3)]
    if tolerance == 0 or any(np.ptp(difference) > tolerance for difference in differences):
        return False
    isVarying = np.array([abs(difference.flat[0]) > tolerance for difference in differences])
    spansBox = (
        box is None
        or (values.shape * computeCellHeights(steps) >= 0.99 * computeCellHeights(box))[isVarying].all()
    )
    return bool(spansBox)
