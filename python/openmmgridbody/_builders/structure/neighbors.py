"""Neighbor searches and connected components."""

import itertools

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..._util.units import Array, Indices


def buildTree(points: Array) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def findPairs(
    points: Array, first: Indices, second: Indices, cutoff: float
) -> tuple[Indices, Indices, Array]:
    """Return the pairs of different atoms from `first` and `second` within `cutoff`, and their distances."""
    if first.size == 0 or second.size == 0:
        return first[:0], second[:0], np.zeros(0)
    pairs = buildTree(points[first]).sparse_distance_matrix(
        buildTree(points[second]), cutoff, output_type="ndarray"
    )
    pairs = pairs[first[pairs["i"]] != second[pairs["j"]]]
    return first[pairs["i"]], second[pairs["j"]], pairs["v"]


def findPeriodicPairs(points: Array, cell: Array, cutoff: float) -> tuple[Indices, Indices, Indices, Array]:
    """Return first, second, shifts and distances. points[second] + shifts @ cell is near points[first]."""
    inverse = np.linalg.inv(cell)
    offsets = -np.floor(points @ inverse).astype(np.intp)
    wrapped = points + offsets @ cell
    fractions, margins = wrapped @ inverse, cutoff * np.linalg.norm(inverse, axis=0)
    tree = buildTree(wrapped)
    pairs = tree.query_pairs(cutoff, output_type="ndarray")
    firsts, seconds, images = [pairs[:, 0]], [pairs[:, 1]], [np.zeros((len(pairs), 3), np.intp)]
    # The other 13 neighboring cells give the same pairs in reverse.
    for image in np.array(list(itertools.product((-1, 0, 1), repeat=3))[:13]):
        near = np.flatnonzero((np.abs(fractions + image - 0.5) <= 0.5 + margins).all(axis=1))
        found = tree.sparse_distance_matrix(
            buildTree(wrapped[near] + image @ cell), cutoff, output_type="ndarray"
        )
        firsts.append(found["i"])
        seconds.append(near[found["j"]])
        images.append(np.tile(image, (len(found), 1)))
    first, second = np.concatenate(firsts), np.concatenate(seconds)
    shifts = np.vstack(images) + offsets[second] - offsets[first]
    return first, second, shifts, np.linalg.norm(points[second] + shifts @ cell - points[first], axis=1)


def labelComponents(count: int, first: Indices, second: Indices) -> Indices:
    """Label the connected components of a graph with `count` nodes and edges from `first` to `second`."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)
