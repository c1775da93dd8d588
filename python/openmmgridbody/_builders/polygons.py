"""Triangulation of the polygonal faces of a mesh."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .._util.compression import PathLike
from .._util.optional import requireExtra
from .._util.units import Array

with requireExtra("mesh", "A body from a mesh"):
    from igl import predicates

Faces = NDArray[np.int64]
# This offset is a fraction of the polygon's size.
_REPEATED_CORNER_OFFSET = 1e-9


def triangulatePolygons(path: PathLike, vertices: Array, polygons: Mapping[int, list[int]]) -> Faces:
    """Triangulate `polygons`, which maps line numbers to vertex indices, keeping edges and winding."""
    lineNumbersBySize = defaultdict(list)
    for lineNumber, indices in polygons.items():
        lineNumbersBySize[len(indices)].append(lineNumber)
    triangles = [np.empty((0, 3), np.int64)]
    for size, lineNumbers in lineNumbersBySize.items():
        faces = np.array([polygons[lineNumber] for lineNumber in lineNumbers], np.int64)
        edges = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
        fanNormals = np.cross(edges[:, :-1], edges[:, 1:])
        normals = fanNormals.sum(axis=1)
        # A fan from the first corner is valid unless one of its triangles is inverted.
        needsClipping = (np.einsum("ijk,ik->ij", fanNormals, normals) < 0).any(axis=1)
        fan = [[0, corner, corner + 1] for corner in range(1, size - 1)]
        triangles.append(faces[~needsClipping][:, fan].reshape(-1, 3))
        for index in np.flatnonzero(needsClipping):
            corners = _clipEars(vertices[faces[index]], normals[index])
            if corners is None:
                raise ValueError(
                    f"{path}, line {lineNumbers[index]}: the polygon of {size} vertices intersects itself; "
                    "polygons must be simple."
                )
            triangles.append(faces[index][corners])
    return np.concatenate(triangles)


def _clipEars(points: Array, normal: Array) -> Faces | None:
    """Return triangles as indices into `points`, or None if the polygon is not simple."""
    axis = int(np.abs(normal).argmax())
    # In this projection, a corner is the complex number x + iy and the winding is counterclockwise.
    corners = points[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * points[:, (axis + 2) % 3]
    indices = np.flatnonzero(corners != np.roll(corners, 1))
    corners = corners[indices] - corners[0]
    # A polygon with a hole has a slit along which corners repeat. Moving those inward opens the slit.
    _, inverse, counts = np.unique(corners, return_inverse=True, return_counts=True)
    edges = np.roll(corners, -1) - corners
    directions = edges / np.abs(edges)
    offsets = 1j * (directions + np.roll(directions, 1)) * _REPEATED_CORNER_OFFSET * np.abs(corners).max()
    corners = corners + offsets * (counts[inverse] > 1)
    isSimple, triangles = predicates.ear_clipping(np.column_stack([corners.real, corners.imag]))
    return indices[triangles].astype(np.int64) if isSimple else None
