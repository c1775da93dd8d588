"""Solids from STL, OBJ and Gmsh files."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._util.compression import PathLike
from .._util.optional import requireExtra
from .._util.units import Array, Mask
from .mesh_files import readCells
from .polygons import Faces

with requireExtra("mesh", "A body from a mesh"):
    import igl
    import trimesh

# Vertices that agree to this many digits of the mesh's extent are merged.
_MERGED_DIGITS = 7
# A triangle whose height is below this fraction of the mesh's extent is degenerate within file precision.
_DEGENERATE_HEIGHT = 1e-5
# The faces of a tetrahedron of positive volume, each counterclockwise as seen from outside.
_TETRAHEDRON_FACES = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]


class Solid(NamedTuple):
    """A closed triangle mesh with outward normals, in the length unit of its file."""

    vertices: Array
    faces: Faces

    def computeMoments(self) -> tuple[float, Array, Array]:
        """Return the volume, the centroid, and the inertia tensor about the centroid at unit density."""
        meanVertex = self.vertices.mean(axis=0)
        volume, firstMoment, inertia = igl.moments(self.vertices - meanVertex, self.faces)
        return volume, meanVertex + firstMoment / volume, inertia

    def samplePoints(self, count: int) -> Array:
        """Return `count` deterministic points that are distributed uniformly over the surface."""
        corners = self.vertices[self.faces]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        faces = np.searchsorted(np.cumsum(areas), (np.arange(count) + 0.5) / count * areas.sum())
        # The R2 low-discrepancy sequence fills the unit square, whose upper triangle is then reflected.
        barycentric = np.arange(count)[:, None] * [0.7548776662, 0.5698402910] % 1
        barycentric = np.where(barycentric.sum(axis=1, keepdims=True) > 1, 1 - barycentric, barycentric)
        return np.einsum("ni,nij->nj", np.c_[barycentric, 1 - barycentric.sum(axis=1)], corners[faces])

    def computeSignedDistances(self, points: Array) -> Array:
        """Return the distance from each point to the surface, which is negative inside the solid."""
        squaredDistances = igl.point_mesh_squared_distance(points, self.vertices, self.faces)[0]
        isInside = igl.fast_winding_number(self.vertices, self.faces, points) > 0.5
        return np.where(isInside, -1, 1) * np.sqrt(squaredDistances)


def readSolid(path: PathLike) -> Solid:
    """Read a mesh file, and validate and orient its surface."""
    vertices, cells = readCells(path)
    if cells.shape[1] == 4:
        return _removeUnusedVertices(Solid(vertices, _findBoundaryFaces(path, vertices, cells)))
    # STL repeats each vertex for each face, and OBJ may along seams.
    mesh = trimesh.Trimesh(vertices, cells, process=False)
    mesh.merge_vertices(
        digits_vertex=_MERGED_DIGITS - int(np.log10(np.clip(mesh.extents.max(), 1e-99, 1e99)).round())
    )
    vertices, faces = np.array(mesh.vertices), np.array(mesh.faces)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    # A face that two adjacent solids share is inside their union.
    firstIndices, counts = _countCoincidentFaces(faces)
    return _removeUnusedVertices(
        _orientFaces(path, Solid(vertices, faces[np.sort(firstIndices[counts % 2 == 1])]))
    )


def _removeUnusedVertices(solid: Solid) -> Solid:
    mesh = trimesh.Trimesh(*solid, process=False)
    mesh.remove_unreferenced_vertices()
    return Solid(np.array(mesh.vertices), np.array(mesh.faces))


def _countCoincidentFaces(faces: Faces) -> tuple[Faces, Faces]:
    """Return the first index and the count of each distinct face, whatever its winding."""
    return np.unique(np.sort(faces), axis=0, return_index=True, return_counts=True)[1:]


def _findBoundaryFaces(path: PathLike, vertices: Array, tetrahedra: Faces) -> Faces:
    """Return the faces that belong to exactly one tetrahedron."""
    isInverted = np.linalg.det(vertices[tetrahedra[:, 1:]] - vertices[tetrahedra[:, :1]]) < 0
    faces = np.where(isInverted[:, None], tetrahedra[:, [1, 0, 2, 3]], tetrahedra)[
        :, _TETRAHEDRON_FACES
    ].reshape(-1, 3)
    firstIndices, counts = _countCoincidentFaces(faces)
    if counts.max() > 2:
        raise ValueError(
            f"{path}: the face at {vertices[faces[firstIndices[counts.argmax()]]].mean(axis=0)} is shared by "
            f"{counts.max()} tetrahedra; the maximum is 2."
        )
    return faces[firstIndices[counts == 1]]


def _countEdges(faces: Faces) -> sparse.csr_array:
    """Return the number of faces with each directed edge, as a sparse vertex x vertex matrix."""
    endpoints = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    return sparse.csr_array((np.ones(faces.size, int), endpoints), (faces.max(initial=0) + 1,) * 2)


def _requireClosed(path: PathLike, solid: Solid) -> None:
    if len(solid.faces) == 0:
        raise ValueError(
            f"{path}: each face is degenerate or listed twice; the surface must enclose a volume."
        )
    edges = _countEdges(solid.faces)
    undirectedEdges = sparse.triu(edges + edges.T).tocoo()
    if (openEdges := np.flatnonzero(undirectedEdges.data % 2)).size > 0:
        raise ValueError(
            f"{path}: the surface is open along {openEdges.size} edges, such as the edge from "
            f"{solid.vertices[undirectedEdges.row[openEdges[0]]]} to "
            f"{solid.vertices[undirectedEdges.col[openEdges[0]]]}; the surface must be closed."
        )


def _labelComponents(path: PathLike, solid: Solid) -> tuple[Faces, Faces]:
    """Return faces with a consistent winding in each closed component, and each face's component index.

    Solids that touch at a vertex or along an edge are separate components, since their windings may differ.
    """
    faces, components = igl.bfs_orient(solid.faces)
    components = components.ravel().astype(np.int64)
    # Collinear corners of adjacent polygons can leave a component that has only degenerate triangles.
    corners = solid.vertices[faces]
    longestEdges = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    minHeight = _DEGENERATE_HEIGHT * np.ptp(corners, axis=(0, 1)).max()
    isKept = np.isin(
        components, components[igl.doublearea(solid.vertices, faces).ravel() > minHeight * longestEdges]
    )
    faces, components = faces[isKept].astype(np.int64), np.unique(components[isKept], return_inverse=True)[1]
    verticesByComponent = np.unique(components[:, None] * len(solid.vertices) + faces, return_inverse=True)[1]
    edges = _countEdges(verticesByComponent.reshape(-1, 3))
    if (edges != edges.T).nnz > 0:
        raise ValueError(
            f"{path}: the surface is not orientable, because it branches or intersects itself. Merge solids "
            "that share a face into one surface."
        )
    return faces, components


def _orientFaces(path: PathLike, solid: Solid) -> Solid:
    """Validate that the surface is closed, and make its normals point outward."""
    _requireClosed(path, solid)
    vertices, (faces, components) = solid.vertices, _labelComponents(path, solid)
    corners = vertices[faces] - vertices.mean(axis=0)
    volumes = np.bincount(components, np.linalg.det(corners) / 6)
    if len(volumes) == 0 or not np.abs(volumes).min() > 1e-12 * np.abs(corners).max() ** 3:
        raise ValueError(f"{path}: a component of the surface has zero volume; each must enclose a volume.")
    faces[volumes[components] < 0] = faces[volumes[components] < 0, ::-1]
    if len(volumes) > 1:
        isCavity = _findCavities(path, Solid(vertices, faces), components)[components]
        faces[isCavity] = faces[isCavity, ::-1]
    return Solid(vertices, faces)


def _findCavities(path: PathLike, solid: Solid, components: Faces) -> Mask:
    """Find the components that are inside an odd number of others. All normals must point outward."""
    corners = solid.vertices[solid.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    faceScales = np.sqrt(np.linalg.norm(normals, axis=1, keepdims=True))
    # A point just below a face is inside that face's component and each component that encloses it.
    probes = corners.mean(axis=1) - 1e-3 * normals / np.maximum(faceScales, 1e-300)
    hasArea = faceScales[:, 0] > 0
    windingNumbers = np.round(igl.fast_winding_number(solid.vertices, solid.faces, probes[hasArea]))
    counts = np.bincount(components[hasArea])
    means = np.bincount(components[hasArea], windingNumbers) / counts
    if (overlapping := np.flatnonzero(np.abs(means - means.round()) > 0.01)).size > 0:
        raise ValueError(
            f"{path}: the solid at {corners[components == overlapping[0]].mean(axis=(0, 1))} overlaps "
            "another; merge them into one surface."
        )
    return means.round() % 2 == 0
