"""Perceives bonds from distances. Bonds within a residue template are implied, and are not listed."""

from dataclasses import dataclass

import numpy as np

from ..._data.atoms import StringArray
from ..._util.units import Array, Indices, Mask
from .elements import findMetals, getElementProperty
from .molecule import Structure
from .neighbors import buildTree, findPairs

# All lengths are in nm.
_BOND_TOLERANCE = 0.04
_MIN_BOND_LENGTH = 0.06
MAX_HYDROGEN_BOND_LENGTH = 0.16
_MAX_LINK_LENGTH = 0.2
_MAX_DISULFIDE_LENGTH = 0.25
_MAX_COORDINATION_DISTANCE = 0.28
# Amber and GLYCAM end a chain with a residue that has only a hydroxyl group.
_HYDROXYL_CAPS = ("OHE", "ROH")
# For side chains that can form an isopeptide bond: the carbon, and the atoms that the bond can replace.
CARBONYL_GROUPS = {
    "ASP": ("CG", "OD1", "OD2"),
    "GLU": ("CD", "OE1", "OE2"),
    "ASN": ("CG", "OD1", "ND2"),
    "GLN": ("CD", "OE1", "NE2"),
}


@dataclass
class Bonds:
    pairs: Indices
    """Covalent bonds between heavy atoms other than metals, N x 2."""
    hydrogenHosts: Indices
    """The index of the atom that each hydrogen is bonded to, and -1 for other atoms."""
    hydrogenCounts: Indices
    """The number of explicit hydrogens on each atom."""
    isMetalBound: Mask
    isAcylCarbon: Mask
    """Carbons in `pairs` that have a carbonyl oxygen."""


def computeBondRadii(elements: StringArray) -> Array:
    return getElementProperty(elements, "covalent_r") / 10


def isBondLength(distances: Array, radiusSums: Array) -> Mask:
    return (distances > _MIN_BOND_LENGTH) & (distances < radiusSums + _BOND_TOLERANCE)


def findBonds(structure: Structure) -> Bonds:
    positions, elements = structure.atoms.positions, structure.atoms.elements
    isHydrogen, isMetal = structure.isHydrogen, findMetals(elements)
    hosts = _findHydrogenHosts(structure)
    isMetalBound = np.zeros(len(positions), bool)
    donors = np.flatnonzero(np.isin(elements, ["N", "O", "S", "Se"]))
    isMetalBound[findPairs(positions, np.flatnonzero(isMetal), donors, _MAX_COORDINATION_DISTANCE)[1]] = True

    isOpenCarbonyl = _findOpenCarbonyls(structure)
    ligandBonds = _findLigandBonds(structure, ~isHydrogen & ~isMetal, isOpenCarbonyl)
    pairs = np.vstack([_findLinks(structure, isOpenCarbonyl), ligandBonds])
    isAcylCarbon = structure.standardNames == "C"
    for templateName, (carbon, *_) in CARBONYL_GROUPS.items():
        isAcylCarbon |= (structure.templateNames == templateName) & (structure.standardNames == carbon)
    degrees = np.bincount(pairs.ravel(), minlength=len(positions))
    for carbon, oxygen in (pairs.T, pairs.T[::-1]):
        isShort = np.linalg.norm(positions[carbon] - positions[oxygen], axis=1) < 0.132
        isCarbonyl = isShort & (elements[carbon] == "C") & (elements[oxygen] == "O") & (degrees[oxygen] == 1)
        isAcylCarbon[carbon[isCarbonyl]] = True
    return Bonds(
        pairs, hosts, np.bincount(hosts[hosts >= 0], minlength=len(hosts)), isMetalBound, isAcylCarbon
    )


def _findHydrogenHosts(structure: Structure) -> Indices:
    """Find the nearest heavy atom of each hydrogen's residue, or else of any residue."""
    positions, isHydrogen = structure.atoms.positions, structure.isHydrogen
    hosts = np.full(len(positions), -1)
    heavy = np.flatnonzero(~isHydrogen)
    # The residue index is a fourth coordinate, which puts different residues out of range.
    for points in (np.column_stack([positions, structure.residueIndices]), positions):
        if heavy.size > 0 and (isUnassigned := isHydrogen & (hosts < 0)).any():
            _, nearest = buildTree(points[heavy]).query(
                points[isUnassigned], distance_upper_bound=MAX_HYDROGEN_BOND_LENGTH
            )
            hosts[isUnassigned] = np.append(heavy, -1)[nearest]
    return hosts


def _findOpenCarbonyls(structure: Structure) -> Mask:
    """Find the carbonyl carbons of templates that have a free valence for an amide or ester bond."""
    names, templates, residues = structure.standardNames, structure.templateNames, structure.residueIndices

    def findResiduesWith(name: str) -> Mask:
        return np.bincount(residues, names == name)[residues] > 0

    isOpen = (names == "C") & ~findResiduesWith("OXT")
    for templateName, (carbon, first, second) in CARBONYL_GROUPS.items():
        isOpen |= (
            (templates == templateName)
            & (names == carbon)
            & (findResiduesWith(first) != findResiduesWith(second))
        )
    return isOpen


def _findLinks(structure: Structure, isOpenCarbonyl: Mask) -> Indices:
    """Find the bonds between templates. Only chemically possible pairs count, which excludes clashes."""
    names, residues, positions = structure.standardNames, structure.residueIndices, structure.atoms.positions
    links = []
    for isFirst, isSecond, cutoff in (
        (isOpenCarbonyl, (names == "N") | (names == "NZ"), _MAX_LINK_LENGTH),
        (names == "O3'", names == "P", _MAX_LINK_LENGTH),
        (names == "SG", names == "SG", _MAX_DISULFIDE_LENGTH),
    ):
        first, second, _ = findPairs(positions, np.flatnonzero(isFirst), np.flatnonzero(isSecond), cutoff)
        isCandidate = (residues[first] != residues[second]) & (~isSecond[first] | (first < second))
        pairs = np.column_stack([first, second])[isCandidate]
        # An atom has one link, to the candidate that is nearest in sequence.
        for column in (0, 1):
            pairs = pairs[np.argsort(abs(residues[pairs[:, 1]] - residues[pairs[:, 0]]), kind="stable")]
            pairs = pairs[np.unique(pairs[:, column], return_index=True)[1]]
        links.append(pairs)
    return np.vstack(links)


def _findLigandBonds(structure: Structure, isEligible: Mask, isOpenCarbonyl: Mask) -> Indices:
    """Find the bonds of the atoms that are in no template."""
    elements, residues, names = structure.atoms.elements, structure.residueIndices, structure.standardNames
    isLigand = isEligible & (names == "")
    if not isLigand.any():
        return np.zeros((0, 2), np.intp)
    radii = computeBondRadii(elements)
    cutoff = radii[isLigand].max() + radii[isEligible].max() + _BOND_TOLERANCE
    first, second, distances = findPairs(
        structure.atoms.positions, np.flatnonzero(isLigand), np.flatnonzero(isEligible), cutoff
    )
    isBond = isBondLength(distances, radii[first] + radii[second]) & (~isLigand[second] | (first < second))
    # Between residues, a short distance is a clash unless the two atoms can form a link.
    isPolar = np.isin(elements, ["N", "O", "F", "Cl", "Br", "I"])
    isIon = isLigand & (np.bincount(residues)[residues] == 1) & (elements != "N")
    isIon &= ~np.isin(structure.atoms.residueNames, _HYDROXYL_CAPS)
    isInert = isIon | (~isLigand & (elements == "C") & ~isOpenCarbonyl) | np.isin(names, ["O", "OP1", "OP2"])
    isSubstituent = structure.templateNames[first] != ""
    isClash = (isPolar[first] & isPolar[second]) | isInert[first] | isInert[second]
    isClash |= isSubstituent & ~isLigand[second]
    return np.column_stack([first, second])[isBond & ~(isClash & (residues[first] != residues[second]))]
