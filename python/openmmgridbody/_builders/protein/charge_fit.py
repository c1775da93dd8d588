"""Fits point charges in uniform salt water to the potential outside a body."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from ..._util.units import Array, Indices
from ..options import BuildSettings
from .contact import SITE_DEPTH, SurfaceSites
from .sampling import clusterPoints

# With more sites than this, neighboring ones share an unknown, so that the cost is linear in their number.
_MAX_UNKNOWN_COUNT = 600
_MAX_POINTS_PER_SHELL = 1200
_MAX_MATRIX_SIZE = 1 << 22
# Beyond this many Debye lengths from the innermost shell, the potential no longer matters.
_MAX_DEBYE_LENGTHS = 4


def createShells(sites: SurfaceSites, distances: Sequence[float], screening: float) -> list[Array]:
    """Return for each distance in nm a set of points that are about that far outside the surface."""
    tree = scipy.spatial.KDTree(sites.positions)
    shells = []
    for distance in distances:
        if screening * (distance - distances[0]) > _MAX_DEBYE_LENGTHS:
            break
        points = sites.positions + (SITE_DEPTH + distance) * sites.normals
        # A normal from a groove can point at another part of the body.
        points = points[tree.query(points, workers=-1)[0] > SITE_DEPTH + 0.7 * distance]
        if len(points) > 0:
            shells.append(points[:: -(-len(points) // _MAX_POINTS_PER_SHELL)])
    return shells


def fitCharges(
    positions: Array,
    priorCharges: Array,
    shells: Sequence[Array],
    samplePotential: Callable[[Array], Array],
    regularization: float,
    settings: BuildSettings,
) -> Array:
    """Find the charges that minimize the relative error of the potential, summed over the shells.

    The charges are `priorCharges` times one common factor, plus corrections. `regularization` is the penalty
    on a correction, relative to the mean effect of that correction on the potential.
    """
    labels: Indices = np.arange(len(positions))
    if len(positions) > _MAX_UNKNOWN_COUNT:
        labels = clusterPoints(positions, np.ones(len(positions)), _MAX_UNKNOWN_COUNT)[2]
    basis = scipy.sparse.hstack(
        [
            scipy.sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels))),
            priorCharges[:, None],
        ]
    ).tocsr()
    normalMatrix, projection = np.zeros((basis.shape[1],) * 2), np.zeros(basis.shape[1])
    for points in shells:
        potential = samplePotential(points)
        norm = np.linalg.norm(potential)
        if norm == 0:
            continue
        chunks = np.array_split(points, -(-len(points) * len(positions) // _MAX_MATRIX_SIZE))
        matrix = (
            np.concatenate([_computeKernel(chunk, positions, settings) @ basis for chunk in chunks]) / norm
        )
        normalMatrix += matrix.T @ matrix
        projection += matrix.T @ potential / norm
    penalties = np.full(len(projection), regularization * normalMatrix.diagonal()[:-1].mean())
    # The factor on the prior charges has a small penalty too, in case they have no effect outside.
    penalties[-1] *= 1e-3 * (priorCharges @ priorCharges or 1)
    if not projection.any():
        return priorCharges
    factors = scipy.linalg.cho_factor(normalMatrix + np.diag(penalties))
    solution = scipy.linalg.cho_solve(factors, projection)
    # A second pass removes the penalty's bias from well-determined combinations, such as the dipole.
    return basis @ (solution + scipy.linalg.cho_solve(factors, projection - normalMatrix @ solution))


def _computeKernel(points: Array, positions: Array, settings: BuildSettings) -> Array:
    distances = scipy.spatial.distance.cdist(points, positions)
    return settings.coulomb * np.exp(-settings.screening * distances) / distances
