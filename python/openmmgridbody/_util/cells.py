"""The geometry of a cell, such as a periodic box or a voxel, whose edges are the rows of a matrix."""

import numpy as np

from .units import Array, Indices


def computeCellHeights(cell: Array) -> Array:
    """Return the distances between opposite faces of a cell, or of each cell in an array."""
    return 1 / np.linalg.norm(np.linalg.inv(cell), axis=-2)


def computeCellParameters(cell: Array) -> tuple[Array, Array]:
    """Return the edge lengths, and the cosines of the angles alpha, beta and gamma."""
    lengths = np.linalg.norm(cell, axis=1)
    return lengths, (cell @ cell.T / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]


def wrapPoints(points: Array, cell: Array, corner: Array | float = 0.0) -> Array:
    """Return the periodic images of `points` in the cell whose origin is `corner`."""
    return points - np.floor((points - corner) @ np.linalg.inv(cell)) @ cell


def unwrapPoints(points: Array, cell: Array) -> Array:
    """Translate each point along the first axis to the periodic image nearest to the previous point."""
    jumps = np.round(np.diff(points, axis=0, prepend=points[:1]) @ np.linalg.inv(cell))
    return points - np.cumsum(jumps, axis=0) @ cell


def findPairs(
    points: Array, centers: Array, cutoff: float, box: Array | None
) -> tuple[Indices, Indices, Array]:
    """Return the point's row, the center's row and `point - center` for each pair within the cutoff.

    In a periodic box, the images of the centers in the adjacent cells count too.
    """
    from scipy.spatial import KDTree

    centerRows = np.arange(len(centers))
    if box is not None:
        points = wrapPoints(points, box)
        fractions = (centers @ np.linalg.inv(box) % 1)[:, None] + (np.array(list(np.ndindex(3, 3, 3))) - 1)
        isNearCell = (np.abs(fractions - 0.5) <= 0.5 + cutoff / computeCellHeights(box)).all(axis=-1)
        centerRows, centers = isNearCell.nonzero()[0], fractions[isNearCell] @ box
    pairs = KDTree(points).sparse_distance_matrix(KDTree(centers), cutoff, output_type="ndarray")
    return pairs["i"], centerRows[pairs["j"]], points[pairs["i"]] - centers[pairs["j"]]
