"""Reduces a body's surface and interior to a few weighted points."""

from typing import NamedTuple

import numpy as np
import scipy

from ..._data.lattice import Lattice
from ..._data.resampling import interpolateLinear
from ..._util.units import Array, Indices, Mask

_LLOYD_ITERATION_COUNT = 6
_MIN_POINT_COUNT = 8


class Surface(NamedTuple):
    """A signed distance from a body's surface in nm, which is negative inside."""

    lattice: Lattice
    distance: Array

    def sampleDistance(self, points: Array) -> Array:
        """Interpolate the distance. Beyond the lattice, it is that at the nearest face."""
        return interpolateLinear(self.distance, self.lattice.toNodeCoordinates(points))

    def resampleDistance(self, lattice: Lattice) -> Array:
        return interpolateLinear(self.distance, lattice.computeNodeCoordinates(self.lattice))

    def computeNormals(self, points: Array) -> Array:
        """Compute the outward unit gradient, which is zero where the distance is flat."""
        shifts = self.lattice.spacing * np.eye(3)
        gradients = self.sampleDistance(points[:, None] + shifts) - self.sampleDistance(
            points[:, None] - shifts
        )
        return gradients / np.maximum(np.linalg.norm(gradients, axis=1, keepdims=True), 1e-12)

    def moveToDistance(self, points: Array, target: float) -> Array:
        """Move points along the normals toward a signed distance."""
        for _ in range(3):
            points = points + (target - self.sampleDistance(points))[:, None] * self.computeNormals(points)
        return points

    def getNodePositions(self, isSelected: Mask) -> Array:
        return self.lattice.origin + self.lattice.spacing * np.argwhere(isSelected)

    def computeArea(self) -> float:
        return float(np.maximum(self.lattice.spacing - np.abs(self.distance), 0).sum() * self.lattice.spacing)

    def computeVolume(self) -> float:
        return float(
            np.clip(0.5 - self.distance / self.lattice.spacing, 0, 1).sum() * self.lattice.spacing**3
        )


def clusterPoints(points: Array, weights: Array, count: int) -> tuple[Array, Array, Indices]:
    """Divide weighted points into at most `count` compact clusters.

    Return the centroid and the total weight of each cluster, and the cluster of each point.
    """
    # The leaves of a balanced tree are compact, so equal steps of weight along its order give even seeds.
    order = scipy.spatial.KDTree(points, leafsize=1).indices
    fractions = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    labels = np.empty(len(points), int)
    labels[order] = np.minimum(fractions * count, count - 1)
    for iteration in range(_LLOYD_ITERATION_COUNT + 1):
        labels = np.unique(labels, return_inverse=True)[1]
        totals = np.bincount(labels, weights)
        centroids = np.stack([np.bincount(labels, weights * column) / totals for column in points.T], axis=1)
        if iteration < _LLOYD_ITERATION_COUNT:
            labels = scipy.spatial.KDTree(centroids).query(points, workers=-1)[1]
    return centroids, np.asarray(totals, float), labels


def sampleSurface(surface: Surface, areaPerPoint: float) -> tuple[Array, Array]:
    """Return points on the surface, and the area in nm^2 that each stands for."""
    # A coarse lattice is subdivided near the surface, so that each point is the mean of several samples.
    divisionCount = int(np.ceil(1.9 * surface.lattice.spacing / np.sqrt(areaPerPoint)))
    spacing = surface.lattice.spacing / divisionCount
    halfWidth = surface.lattice.spacing * (1 if divisionCount == 1 else 1.5)
    nodes = surface.getNodePositions(np.abs(surface.distance) < halfWidth)
    offsets = spacing * (np.argwhere(np.ones((divisionCount,) * 3)) - (divisionCount - 1) / 2)
    samples = (nodes[:, None] + offsets).reshape(-1, 3)
    # A triangular delta function of the distance turns the volume of each sample into area.
    areas = (spacing - np.abs(surface.sampleDistance(samples))) * spacing
    samples, areas = surface.moveToDistance(samples[areas > 0], 0), areas[areas > 0]
    centroids, totals, _ = clusterPoints(
        samples, areas, max(round(areas.sum() / areaPerPoint), _MIN_POINT_COUNT)
    )
    return surface.moveToDistance(centroids, 0), totals


def sampleInterior(surface: Surface, depth: float, count: int) -> tuple[Array, Array]:
    """Return at most `count` points that cover the region below a depth, and their fractions of it."""
    nodes = surface.getNodePositions(surface.distance < -depth)
    if len(nodes) == 0:
        return nodes, np.zeros(0)
    nodes = nodes[:: max(len(nodes) // (200 * count), 1)]
    centroids, totals, labels = clusterPoints(nodes, np.ones(len(nodes)), count)
    # The centroid of a curved cluster, as in a ring or a shell, can be outside the region.
    order = np.argsort(np.linalg.norm(nodes - centroids[labels], axis=1), kind="stable")
    nearestNodes = nodes[order[np.unique(labels[order], return_index=True)[1]]]
    isInside = surface.sampleDistance(centroids) < -depth
    return np.where(isInside[:, None], centroids, nearestNodes), totals / totals.sum()


def extendSample(points: Array, candidates: Array, maxDistance: float) -> Array:
    """Return the candidates to add to `points`, so that every candidate is within `maxDistance` of one."""
    isCovered = scipy.spatial.KDTree(points).query(candidates)[0] <= maxDistance
    tree = scipy.spatial.KDTree(candidates)
    added = []
    for index in np.flatnonzero(~isCovered):
        if not isCovered[index]:
            added.append(index)
            isCovered[tree.query_ball_point(candidates[index], maxDistance)] = True
    return candidates[added]
