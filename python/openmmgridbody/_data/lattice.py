"""The geometry of regular lattices."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _native
from .._util.units import Array, Mask
from .body_type_data import GridData


class Lattice(NamedTuple):
    """A cubic lattice along the coordinate axes, with lengths in nm."""

    origin: Array
    spacing: float
    shape: tuple[int, ...]

    @classmethod
    def createAround(cls, points: Array, margin: float, spacing: float) -> Self:
        """Create a lattice that covers `points` and `margin`, with nodes at multiples of `spacing`."""
        first = np.floor((points.min(axis=0) - margin) / spacing)
        counts = np.ceil((points.max(axis=0) + margin) / spacing) - first + 1
        return cls(
            first * spacing, spacing, validateShape(f"A grid with a spacing of {spacing:g} nm", counts)
        )

    def toNodeCoordinates(self, points: Array) -> Array:
        """Convert positions in nm to fractional node indices."""
        return (points - self.origin) / self.spacing

    def computePositions(self) -> Array:
        """Return the position of every node, in nm."""
        return computeNodePositions(self.shape, self.origin, self.spacing * np.eye(3))

    def computeNodeCoordinates(self, other: "Lattice") -> Array:
        """Return the position of every node as fractional node indices of `other`."""
        return computeNodePositions(
            self.shape, other.toNodeCoordinates(self.origin), self.spacing / other.spacing * np.eye(3)
        )

    def createGridData(self, values: Array) -> GridData:
        """Combine one value per node with the geometry of this lattice."""
        return GridData(values, self.origin, self.spacing * np.eye(3))

    def computeDistanceToSpheres(self, centers: Array, radii: Array, cap: float) -> Array:
        """Compute the distance from each node to the nearest sphere's surface, limited to `cap`."""
        distanceInSteps = _native.computeDistanceToSpheres(
            self.toNodeCoordinates(centers), radii / self.spacing, self.shape, cap / self.spacing
        )
        return distanceInSteps.reshape(self.shape) * self.spacing


def computeExtent(points: Array, margin: float) -> Array:
    """Return the edge lengths of the bounding box of `points`, extended by `margin` on each side."""
    return np.ptp(points, axis=0) + 2 * margin


def validateShape(source: object, counts: Any) -> tuple[int, ...]:
    """Return the node counts as integers. Raise a ValueError that names `source` if no grid can have them."""
    counts = np.asarray(counts, float)
    if not (np.isfinite(counts).all() and (counts >= 1).all() and (counts % 1 == 0).all()):
        raise ValueError(f"{source}: the counts are {counts}; they must be positive integers.")
    shape = tuple(int(count) for count in counts)
    nodeCount, limit = math.prod(shape), _native.Grid.MaxNodes
    if nodeCount > limit:
        raise ValueError(f"{source}: the counts {shape} make {nodeCount} nodes; the limit is {limit}.")
    return shape


def computeNodePositions(shape: tuple[int, ...], origin: Array, steps: Array) -> Array:
    """Return the position of each node, in an array of `shape` with a further axis of length 3."""
    i, j, k = (np.arange(count)[:, None] * step for count, step in zip(shape, steps, strict=True))
    return (origin + i)[:, None, None] + j[:, None] + k


def hasPlateau(isSelected: Mask) -> bool:
    """Return whether a block of three nodes along each axis, or of all nodes if fewer, is selected."""
    for _ in range(3):
        if len(isSelected) < 3:
            isSelected = np.asarray(isSelected.all(axis=0, keepdims=True))
        else:
            isSelected = isSelected[:-2] & isSelected[1:-1] & isSelected[2:]
        isSelected = np.moveaxis(isSelected, 0, -1)
    return bool(isSelected.any())
