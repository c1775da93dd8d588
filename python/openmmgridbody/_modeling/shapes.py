"""The geometry of placing bodies: their excluded volumes and their poses."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from openmm import unit

from .._core.body_type import BodyType
from .._core.grid import Grid
from .._data.lattice import Lattice
from .._util.units import INERTIA, NM, Array, Indices, Mask

_NODES_PER_RADIUS = 12


class PlacementError(ValueError):
    """Random placement is impossible."""


class Poses(NamedTuple):
    """Positions in nm and rotation matrices, with one row for each body."""

    positions: Array
    rotations: Array

    def selectRows(self, rows: Indices) -> "Poses":
        """Return a copy of some rows."""
        return Poses(self.positions[rows], self.rotations[rows])

    def setRows(self, rows: Indices, poses: "Poses") -> None:
        self.positions[rows], self.rotations[rows] = poses


class BodyMembers(NamedTuple):
    """One row for each particle that belongs to a body."""

    bodies: Indices
    particles: Indices
    coordinates: Array
    """The positions of the particles in the body frame."""


class Shape:
    """A type's excluded volume, from its signed distance or else its densities, sites and inertia."""

    def __init__(self, bodyType: BodyType) -> None:
        distance = bodyType.potentials.get("distance")
        self._typeDistance = distance if distance is not None and distance.values.min() < 0 else None
        moments, self._axes = np.linalg.eigh(bodyType.inertia.value_in_unit(INERTIA))
        squares = 5 * (moments.sum() / 2 - moments) / bodyType.mass.value_in_unit(unit.dalton)
        self._semiAxes = np.sqrt(np.maximum(squares, 1e-4 * squares.max()))
        if self._typeDistance is not None:
            self._points = _getSelectedPositions(
                self._typeDistance, self._typeDistance.values < computeSpacing(self._typeDistance)
            )
        else:
            bulk = [
                _getSelectedPositions(grid, _isSignificant(grid.values))
                for grid in bodyType.densities.values()
            ]
            sites = [
                positions.value_in_unit(NM)[_isSignificant(weights)]
                for positions, weights in bodyType.sites.values()
            ]
            self._points = np.concatenate([(self._axes * self._semiAxes).T, *bulk, *sites])
        self.radius = float(np.linalg.norm(self._points, axis=1).max())

    @cached_property
    def distance(self) -> Grid:
        """The signed distance from the surface, which is positive outside."""
        if self._typeDistance is not None:
            return self._typeDistance
        from scipy import ndimage

        spacing = self.radius / _NODES_PER_RADIUS
        lattice = Lattice.createAround(np.zeros((1, 3)), self.radius + 4 * spacing, spacing)
        isInside = ((lattice.computePositions() @ self._axes / self._semiAxes) ** 2).sum(axis=-1) <= 1
        isInside[tuple(np.round(lattice.toNodeCoordinates(self._points)).astype(int).T)] = True
        isInside = ndimage.binary_fill_holes(isInside)
        outerDistance, innerDistance = (
            ndimage.distance_transform_edt(mask, spacing) for mask in (~isInside, isInside)
        )
        return Grid(
            np.where(isInside, spacing / 2 - innerDistance, outerDistance - spacing / 2),
            lattice.origin,
            spacing,
        )

    @cached_property
    def volume(self) -> float:
        return np.count_nonzero(self.distance.values < 0) * computeSpacing(self.distance) ** 3


def computeLabPositions(coordinates: Array, positions: Array, rotations: Array) -> Array:
    """Return the lab positions of body-frame coordinates, given once or per pose, in many poses."""
    return (positions[:, None] + coordinates @ np.swapaxes(rotations, 1, 2)).reshape(-1, 3)


def drawRandomRotations(count: int, rng: np.random.Generator) -> Array:
    """Return uniformly distributed rotation matrices."""
    from scipy.spatial.transform import Rotation

    matrices: Array = Rotation.random(count, rng=rng).as_matrix()
    return matrices


def computeSpacing(grid: Grid) -> float:
    return float(np.cbrt(abs(np.linalg.det(grid.steps.value_in_unit(NM)))))


def getNodePositions(grid: Grid, nodes: ArrayLike) -> Array:
    """Return the positions in nm of the nodes whose indices are the rows of `nodes`."""
    positions: Array = grid.origin.value_in_unit(NM) + nodes @ grid.steps.value_in_unit(NM)
    return positions


def getCornerPositions(grid: Grid) -> Array:
    """Return the positions in nm of the eight corner nodes."""
    return getNodePositions(grid, np.array(list(np.ndindex(2, 2, 2))) * (np.array(grid.values.shape) - 1))


def _isSignificant(amounts: Array) -> Mask:
    """Return a mask without the tail of a smooth density, which does not count as excluded volume."""
    isSignificant: Mask = np.abs(amounts) > 1e-3 * np.abs(amounts).max(initial=0)
    return isSignificant


def _getSelectedPositions(grid: Grid, isSelected: Mask) -> Array:
    return getNodePositions(grid, np.argwhere(isSelected))
