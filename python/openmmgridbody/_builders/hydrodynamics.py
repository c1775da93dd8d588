"""The 6 x 6 mobility of a rigid shape with a no-slip surface, from a shell of small beads."""

import numpy as np
import scipy

from .._data.lattice import Lattice, computeExtent
from .._util.units import Array

SURFACE_POINT_COUNT = 40_000
_MAX_BEAD_COUNT = 1000
# A bead stands for its patch of the surface. With this radius, as a fraction of the minimum distance between
# beads, a shell of them on a sphere has Stokes' drag.
_RADIUS_PER_SPACING = 0.33


def sampleSphereSurface(centers: Array, radii: Array) -> Array:
    """Return points that cover the outer surface of a union of spheres."""
    spacing = np.cbrt(computeExtent(centers, radii.max()).prod()) / 80
    lattice = Lattice.createAround(centers, radii.max() + 2 * spacing, spacing)
    # The spheres are enlarged by half a step, so that the exterior does not connect through gaps.
    isInside = scipy.ndimage.binary_fill_holes(
        lattice.computeDistanceToSpheres(centers, radii, spacing) < spacing / 2
    )
    nodes = lattice.origin + spacing * np.argwhere(scipy.ndimage.binary_dilation(isInside) & ~isInside)
    distances, indices = scipy.spatial.KDTree(centers).query(
        nodes, [k + 1 for k in range(min(8, len(centers)))]
    )
    nearest = indices[np.arange(len(nodes)), np.argmin(distances - radii[indices], axis=1)]
    offsets = nodes - centers[nearest]
    return centers[nearest] + offsets * (radii[nearest] / np.linalg.norm(offsets, axis=1))[:, None]


def _selectBeads(points: Array) -> tuple[Array, float]:
    """Select beads by farthest-point sampling, and return them with their minimum distance."""
    x, y, z = np.array(points.T)
    squaredDistances = np.full(len(points), np.inf)
    selected = [int(np.argmax(x * x + y * y + z * z))]
    while len(selected) < min(_MAX_BEAD_COUNT, len(points) // 4):
        latest = points[selected[-1]]
        np.minimum(
            squaredDistances,
            (x - latest[0]) ** 2 + (y - latest[1]) ** 2 + (z - latest[2]) ** 2,
            out=squaredDistances,
        )
        selected.append(int(np.argmax(squaredDistances)))
    return points[selected], float(np.sqrt(squaredDistances[selected[-1]]))


def createCrossMatrices(vectors: Array) -> Array:
    """Return the matrices that take the cross product with each vector."""
    return np.cross(np.eye(3), vectors[..., None, :])


def computeSurfaceMobility(points: Array, viscosity: float) -> Array:
    """Compute the mobility about the origin from dense surface points, with Rotne-Prager coupling."""
    beads, spacing = _selectBeads(points)
    radius = _RADIUS_PER_SPACING * spacing
    offsets = beads[:, None] - beads
    squaredDistances = (offsets**2).sum(axis=-1)
    np.fill_diagonal(squaredDistances, np.inf)
    parallel = (1 - 2 * radius**2 / squaredDistances) / squaredDistances**1.5
    isotropic = (1 + 2 * radius**2 / (3 * squaredDistances)) / np.sqrt(squaredDistances)
    np.fill_diagonal(isotropic, 4 / (3 * radius))
    coupling = np.block(
        [
            [parallel * offsets[..., i] * offsets[..., j] + (isotropic if i == j else 0) for j in range(3)]
            for i in range(3)
        ]
    )
    # This maps the body's linear and angular velocity to the beads' velocities, in the order of `coupling`.
    velocityMap = np.concatenate(
        [np.broadcast_to(np.eye(3), (len(beads), 3, 3)), -createCrossMatrices(beads)], axis=2
    )
    velocityMap = velocityMap.transpose(1, 0, 2).reshape(-1, 6)
    beadForces = scipy.linalg.cho_solve(
        scipy.linalg.cho_factor(coupling.T, overwrite_a=True, check_finite=False), velocityMap
    )
    mobility: Array = np.linalg.inv(8 * np.pi * viscosity * velocityMap.T @ beadForces)
    return (mobility + mobility.T) / 2


def translateTensor(tensor: Array, shift: Array) -> Array:
    """Return a mobility or diffusion tensor about a reference point that is displaced by `shift`."""
    transform = np.eye(6)
    transform[:3, 3:] = -createCrossMatrices(shift)
    return transform @ tensor @ transform.T


def computeCenterOfDiffusion(tensor: Array) -> Array:
    """Compute the point about which translation is slowest and its coupling to rotation is symmetric."""
    rotation, skew = tensor[3:, 3:], tensor[:3, 3:] - tensor[3:, :3]
    return np.linalg.solve(np.trace(rotation) * np.eye(3) - rotation, skew[[2, 0, 1], [1, 2, 0]])
