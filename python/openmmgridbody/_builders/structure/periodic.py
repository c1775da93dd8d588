"""Makes molecules and complexes complete across a periodic boundary."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..._util.units import Array, Indices, Mask
from .bonds import MAX_HYDROGEN_BOND_LENGTH, computeBondRadii, isBondLength
from .fragments import CONTACT_DISTANCE, labelClusters
from .molecule import Structure
from .neighbors import findPeriodicPairs, labelComponents

# Consecutive C-alpha atoms are at most this far apart, in nm.
_MAX_TRACE_STEP = 0.42


def unwrapStructure(structure: Structure, bonds: Indices | None = None) -> Indices:
    """Move the fragments of a structure by box vectors so that they join, and return labelClusters().

    Atoms move only if a bond crosses the boundary, or if the cell is a simulation box and parts that do not
    touch have images that do. Neither holds for a crystal structure. `bonds` lists known bonds, N x 2.
    """
    cell, positions = structure.cell, structure.atoms.positions
    if cell is None:
        return labelClusters(structure)
    bonds = np.zeros((0, 2), np.intp) if bonds is None else bonds
    bondVectors = positions[bonds[:, 1]] - positions[bonds[:, 0]]
    bondShifts = _findNearestImages(bondVectors, cell)
    bondShifts[np.linalg.norm(bondVectors, axis=1) < CONTACT_DISTANCE] = 0
    isSplit = bool(bondShifts.any()) or _hasCrossingBond(structure, cell)
    if not isSplit:
        fragments = labelClusters(structure)
        if not structure.isSimulationCell or not fragments.any():
            return fragments
    first, second, shifts, distances = _findContacts(structure, cell)
    isBond = np.r_[_findBondedPairs(structure, first, second, distances), np.ones(len(bonds), bool)]
    first, second, shifts = np.r_[first, bonds[:, 0]], np.r_[second, bonds[:, 1]], np.r_[shifts, bondShifts]
    if isSplit:
        isIntact = isBond & ~shifts.any(axis=1)
        fragments = labelComponents(len(positions), first[isIntact], second[isIntact])
    # One bond outweighs any number of contacts.
    weights = np.where(isBond, len(first), 1)
    atomShifts = _computeFragmentShifts(fragments, first, second, shifts, weights)[fragments]
    if atomShifts.any():
        structure.atoms = replace(structure.atoms, positions=positions + atomShifts @ cell)
        structure.notes.append(
            f"Moved {atomShifts.any(axis=1).sum()} atoms across the periodic boundary to join the molecule."
        )
    return labelClusters(structure)


def _findContacts(structure: Structure, cell: Array) -> tuple[Indices, Indices, Indices, Array]:
    """Return the periodic pairs in contact, in the format of findPeriodicPairs().

    Hydrogens are paired only within a bond length, which avoids most pairs.
    """
    positions, heavy = structure.atoms.positions, np.flatnonzero(~structure.isHydrogen)
    first, second, shifts, distances = findPeriodicPairs(positions[heavy], cell, CONTACT_DISTANCE)
    bonded = findPeriodicPairs(positions, cell, MAX_HYDROGEN_BOND_LENGTH)
    return (
        np.r_[heavy[first], bonded[0]],
        np.r_[heavy[second], bonded[1]],
        np.r_[shifts, bonded[2]],
        np.r_[distances, bonded[3]],
    )


def _findNearestImages(vectors: Array, cell: Array) -> Indices:
    """Return the shifts to the minimum images. They are exact below half the cell's smallest height."""
    return -np.rint(vectors @ np.linalg.inv(cell)).astype(np.intp)


def _findBondedPairs(structure: Structure, first: Indices, second: Indices, distances: Array) -> Mask:
    """Find the bonds within a residue or between consecutive residues, which excludes crystal contacts."""
    residues = structure.residueIndices
    isAlone = np.bincount(residues)[residues] == 1
    radii = computeBondRadii(structure.atoms.elements)
    radii[isAlone] = np.where(structure.standardNames[isAlone] == "CA", _MAX_TRACE_STEP / 2, 0)
    return isBondLength(distances, radii[first] + radii[second]) & (
        abs(residues[first] - residues[second]) <= 1
    )


def _hasCrossingBond(structure: Structure, cell: Array) -> bool:
    positions, residues = structure.atoms.positions, structure.residueIndices
    jumps = np.flatnonzero(_findNearestImages(np.diff(positions, axis=0), cell).any(axis=1))
    subset = np.flatnonzero(np.isin(residues, residues[np.r_[jumps, jumps + 1]]))
    if subset.size == 0:
        return False
    first, second, shifts, distances = findPeriodicPairs(positions[subset], cell, CONTACT_DISTANCE)
    first, second = subset[first], subset[second]
    isCrossing = shifts.any(axis=1) & (structure.segmentIndices[first] == structure.segmentIndices[second])
    return bool((isCrossing & _findBondedPairs(structure, first, second, distances)).any())


def _computeFragmentShifts(
    fragments: Indices, first: Indices, second: Indices, shifts: Indices, weights: Indices
) -> Indices:
    """Join fragments along a maximum spanning tree of their interfaces. The largest does not move."""
    isBetween = fragments[first] != fragments[second]
    edges = np.column_stack([fragments[first[isBetween]], fragments[second[isBetween]], shifts[isBetween]])
    isReversed = edges[:, 0] > edges[:, 1]
    edges[isReversed] = edges[isReversed][:, [1, 0, 2, 3, 4]] * [1, 1, -1, -1, -1]
    edges, inverse = np.unique(edges, axis=0, return_inverse=True)
    sizes = np.bincount(fragments)
    joined = DisjointSet(range(len(sizes)))
    tree: list[list[tuple[int, Indices]]] = [[] for _ in sizes]
    for edge in edges[np.argsort(-np.bincount(inverse.ravel(), weights[isBetween]), kind="stable")]:
        if joined.merge(edge[0], edge[1]):
            tree[edge[0]].append((edge[1], edge[2:]))
            tree[edge[1]].append((edge[0], -edge[2:]))
    fragmentShifts = np.zeros((len(sizes), 3), np.intp)
    isVisited = np.zeros(len(sizes), bool)
    for root in np.argsort(-sizes, kind="stable").tolist():
        queue = [] if isVisited[root] else [root]
        for fragment in queue:
            isVisited[fragment] = True
            for neighbor, shift in tree[fragment]:
                if not isVisited[neighbor]:
                    fragmentShifts[neighbor] = fragmentShifts[fragment] + shift
                    queue.append(neighbor)
    return fragmentShifts
