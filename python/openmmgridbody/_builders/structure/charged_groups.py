"""Reduces the charges of a molecule to one point per charged group."""

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array

from ..._util.units import Array, Indices, Mask
from .elements import findMetals
from .molecule import MAX_ATOM_RADIUS, Molecule, Structure, indexRuns
from .neighbors import buildTree, labelComponents

# All charges are in e, and all lengths in nm.
_MIN_GROUP_CHARGE = 0.02
_ROUNDING_ERROR = 1e-9
# The oxygens of a phosphate, and a metal and its donors, are within this distance of each other.
_GROUP_DISTANCE = 0.265
_MAX_BOND_LENGTH = 0.2
# A light atom is this close to its host, and has no second neighbor within the next distance.
_MAX_HYDROGEN_DISTANCE, _MIN_SECOND_DISTANCE = 0.115, 0.155
_MAX_HYDROGEN_MASS = 4.5
# The weights of the charges 0, 1 and 2 bonds from an atom. The taper cancels the dipoles of bonds.
_WINDOW = (1.0, 0.6, 0.25)
_MIN_WINDOW_CHARGE = 0.45


def findChargedGroups(molecule: Molecule) -> tuple[Array, Array]:
    """Return the N x 3 centers of the charged groups, in nm in the source's frame, and their charges in e.

    The charges are mean formal charges, and sum to the net mean charge. N is 0 without charged groups.
    """
    charges = molecule.atoms.charges if molecule.meanCharges is None else molecule.meanCharges
    if not charges.any():
        return np.zeros((0, 3)), np.zeros(0)
    if molecule.formalCharges is None:
        centers, groupCharges = _groupPartialCharges(molecule, charges)
    else:
        centers, groupCharges = groupFormalCharges(molecule, molecule.formalCharges)
    if len(groupCharges) > 0:
        groupCharges[np.abs(groupCharges).argmax()] += charges.sum() - groupCharges.sum()
    return centers, groupCharges


def groupFormalCharges(molecule: Molecule, formalCharges: Array) -> tuple[Array, Array]:
    """Return the centers and charges of the groups of adjacent atoms that share a formal charge."""
    charged = np.flatnonzero(np.abs(formalCharges) > _ROUNDING_ERROR)
    positions, charges = molecule.atoms.positions[charged], formalCharges[charged]
    residues, isMetal = _getResidueIndices(molecule)[charged], findMetals(molecule.atoms.elements[charged])
    first, second = buildTree(positions).query_pairs(_GROUP_DISTANCE, output_type="ndarray").T
    isJoined = (charges[first] * charges[second] > 0) | isMetal[first] | isMetal[second]
    isJoined |= np.linalg.norm(positions[first] - positions[second], axis=1) < _MAX_BOND_LENGTH
    isJoined &= residues[first] == residues[second]
    labels = labelComponents(len(charged), first[isJoined], second[isJoined])
    return _mergeSmallGroups(
        _computeCenters(labels, positions, np.abs(charges)), _sumByLabel(labels, charges)
    )


def _getResidueIndices(molecule: Molecule) -> Indices:
    if isinstance(molecule, Structure):
        return molecule.residueIndices
    return indexRuns(molecule.atoms.chainIds, molecule.atoms.residueIds, molecule.atoms.residueNames)


def _sumByLabel(labels: Indices, values: Array | Mask, count: int = 0) -> Array:
    return np.bincount(labels, values, count).astype(float)


def _computeCenters(labels: Indices, positions: Array, weights: Array) -> Array:
    sums = np.column_stack([_sumByLabel(labels, weights * column) for column in positions.T])
    return sums / _sumByLabel(labels, weights)[:, None]


def _mergeSmallGroups(centers: Array, charges: Array, isBead: Mask | bool = False) -> tuple[Array, Array]:
    """Add the charge of each small group, other than a bead, to the nearest remaining group."""
    magnitudes = np.abs(charges)
    isKept = (magnitudes >= _MIN_GROUP_CHARGE) | (isBead & (magnitudes > 0))
    if not isKept.any():
        if abs(charges.sum()) < _ROUNDING_ERROR:
            return centers[:0], charges[:0]
        isKept[magnitudes.argmax()] = True
    _, nearest = buildTree(centers[isKept]).query(centers[~isKept])
    return centers[isKept], charges[isKept] + _sumByLabel(nearest, charges[~isKept], int(isKept.sum()))


def _groupPartialCharges(molecule: Molecule, charges: Array) -> tuple[Array, Array]:
    """Find groups without using names, as the extrema of the charge summed over a few bonds.

    The groups of each bonded part of a residue share its net charge.
    """
    isBead = molecule.radii > MAX_ATOM_RADIUS
    hosts = _findHosts(molecule, isBead)
    heavy = np.flatnonzero(hosts == np.arange(len(hosts)))
    count, positions = len(heavy), molecule.atoms.positions[heavy]
    charges, residues = _sumByLabel(hosts, charges, len(hosts))[heavy], _getResidueIndices(molecule)[heavy]
    bondable = np.flatnonzero(~isBead[heavy])
    pairs = bondable[buildTree(positions[bondable]).query_pairs(_MAX_BOND_LENGTH, output_type="ndarray")]
    isInternal = np.equal(*residues[pairs.T])
    isMetal = findMetals(molecule.atoms.elements[heavy])
    parts = labelComponents(count, *pairs[isInternal].T)
    pairs = pairs[isInternal | ~isMetal[pairs].any(axis=1)]

    # A terminal atom joins its neighbor, which cancels strong dipoles such as that of a carbonyl group.
    atom, partner = np.vstack([pairs, pairs[:, ::-1]]).T
    degrees, units = np.bincount(atom, minlength=count), np.arange(count)
    isTerminal = (degrees[atom] == 1) & (degrees[partner] > 1)
    units[atom[isTerminal]] = partner[isTerminal]
    unitCharges = _sumByLabel(units, charges, count)
    shells = [eye_array(count, dtype=bool, format="csr")]
    bonds = shells[0] + coo_array((np.ones(len(atom), bool), (atom, partner)), (count, count))
    for _ in _WINDOW[1:]:
        shells.append(shells[-1] @ bonds)
    windowCharges = np.zeros(count)
    for shell, weight, outerWeight in zip(shells, _WINDOW, (*_WINDOW[1:], 0.0), strict=True):
        windowCharges += (weight - outerWeight) * (shell @ unitCharges)
    seeds = _findExtrema(np.where(units == np.arange(count), windowCharges, 0.0), shells[-1])

    # A part without an extremum has one group, at the atom that contributes most to its net charge.
    partCharges = _sumByLabel(parts, charges)
    seedCounts = np.bincount(parts[seeds], minlength=len(partCharges))
    partSigns = np.sign(partCharges)
    order = np.lexsort((-partSigns[parts] * windowCharges, parts))
    _, partStarts = np.unique(parts[order], return_index=True)
    fallbacks = order[partStarts[seedCounts == 0]]
    signs = np.r_[np.sign(windowCharges[seeds]), partSigns[seedCounts == 0]]
    groupCharges = np.r_[np.rint(windowCharges[seeds]), np.zeros(len(fallbacks))]
    seeds = np.r_[seeds, fallbacks]
    residuals = (partCharges - _sumByLabel(parts[seeds], groupCharges)) / np.maximum(seedCounts, 1)
    groupCharges += residuals[parts[seeds]]

    group, member = shells[-1][seeds].nonzero()
    memberSigns: Array = signs[group]
    atomExcess: Array = memberSigns * charges[member]
    memberUnitCharges: Array = unitCharges[units][member]
    unitExcess: Array = memberSigns * memberUnitCharges
    weights = atomExcess.clip(0) ** 2 * unitExcess.clip(0)
    centers = _computeCenters(group, positions[member], weights + _ROUNDING_ERROR * (member == seeds[group]))
    return _mergeSmallGroups(centers, groupCharges, degrees[seeds] == 0)


def _findHosts(molecule: Molecule, isBead: Mask) -> Indices:
    """Return the heavy atom of each hydrogen and virtual site, and the own index of every other atom."""
    positions, hosts = molecule.atoms.positions, np.arange(len(isBead))
    distances, _ = buildTree(positions).query(positions, [2, 3], distance_upper_bound=_MIN_SECOND_DISTANCE)
    isLight = (distances[:, 0] < _MAX_HYDROGEN_DISTANCE) & np.isinf(distances[:, 1])
    isLight = (isLight | (molecule.atoms.masses < _MAX_HYDROGEN_MASS)) & ~isBead
    heavy, light = np.flatnonzero(~isLight & ~isBead), np.flatnonzero(isLight)
    distances, nearest = buildTree(positions[heavy]).query(
        positions[light], distance_upper_bound=_MIN_SECOND_DISTANCE
    )
    hosts[light[np.isfinite(distances)]] = heavy[nearest[np.isfinite(distances)]]
    return hosts


def _findExtrema(values: Array, neighbors: csr_array) -> Indices:
    """Find the large values that no neighbor of the same sign exceeds. A tie goes to the lowest index."""
    candidates = np.flatnonzero(np.abs(values) > _MIN_WINDOW_CHARGE)
    candidates = candidates[np.argsort(-np.abs(values[candidates]), kind="stable")]
    first, second = neighbors[candidates][:, candidates].nonzero()
    isExceeded = (second < first) & (values[candidates[first]] * values[candidates[second]] > 0)
    return np.sort(np.delete(candidates, first[isExceeded]))
