"""Finds the ends and the gaps of polymer chains."""

import re
from dataclasses import dataclass

import numpy as np

from ..._util.units import Indices, Mask
from .bonds import Bonds
from .molecule import Structure

# These are the maximum distances, in nm, between the CA atoms and the C4' or P atoms of bonded residues.
_MAX_PEPTIDE_STEP, _MAX_NUCLEOTIDE_STEP = 0.45, 0.8


@dataclass
class Chains:
    """The ends and gaps of chains. The masks and indices have one row per residue."""

    isFirst: Mask
    """The residue has a free N or 5' terminus."""
    isLast: Mask
    """The residue has a free C or 3' terminus."""
    heads: Indices
    """The backbone N or P atom of a polymer residue, or -1."""
    tails: Indices
    """The backbone C or O3' atom of a polymer residue, or -1."""
    isHeadBonded: Mask
    isTailBonded: Mask
    chainIndices: Indices
    """The index of each residue's chain, or -1 outside polymers."""
    gaps: list[tuple[int, int]]
    """An atom of the residue before, and of the residue after, each gap."""


def computeNumberDifference(firstId: str, secondId: str) -> int:
    """Return the difference of two residue numbers without insertion codes, or 0 unless both are decimal."""
    first, second = (re.fullmatch(r"(-?\d+)[A-Z]?", residueId) for residueId in (firstId, secondId))
    return int(second[1]) - int(first[1]) if first and second else 0


def findChains(structure: Structure, bonds: Bonds) -> Chains:
    """Group bonded residues into chains. Between unbonded ones, segments or terminal groups end a chain."""
    atoms, residues, starts = structure.atoms, structure.residueIndices, structure.residueStarts
    hasTemplate = structure.templateNames != ""
    names = structure.standardNames.copy()
    if not hasTemplate.all():
        names = np.where(hasTemplate, names, "").astype("U4")
        names[~hasTemplate] = np.char.replace(atoms.names[~hasTemplate], "*", "'")

    def findAtoms(*candidates: str) -> Indices:
        """Return the atom of each residue with the first of the candidate names that it has, or -1."""
        result = np.full(len(starts), -1)
        for name in reversed(candidates):
            indices = np.flatnonzero(names == name)
            result[residues[indices]] = indices
        return result

    isNucleic = (findAtoms("C4'", "O3'", "C1'") >= 0) | (hasTemplate[starts] & (findAtoms("P") >= 0))
    heads = np.where(isNucleic, findAtoms("P"), findAtoms("N"))
    tails = np.where(isNucleic, findAtoms("O3'"), findAtoms("C"))
    anchors = np.where(isNucleic, findAtoms("C4'", "P"), findAtoms("CA"))
    anchors = np.where(anchors >= 0, anchors, starts)
    atom, partner = np.vstack([bonds.pairs, bonds.pairs[:, ::-1]]).T
    isExternal = (residues[atom] != residues[partner]) | hasTemplate[atom]
    # An alkylated N terminus is still an amine, and a 3' substituent replaces the hydroxyl hydrogen.
    isHeadLink = isExternal & (
        bonds.isAcylCarbon[partner] | isNucleic[residues[atom]] | (names[partner] == "C")
    )
    isTailLink = isExternal & (~isNucleic[residues[atom]] | (partner == heads[residues[partner]]))
    isHeadBonded, isTailBonded = np.isin(heads, atom[isHeadLink]), np.isin(tails, atom[isTailLink])
    isPolymer = hasTemplate[starts] | ((isHeadBonded | isTailBonded) & (findAtoms("CA", "C4'") >= 0))
    heads[~isPolymer] = tails[~isPolymer] = -1

    hasTerminalOxygen = findAtoms("OXT", "OT2", "OC2") >= 0
    templates = structure.templateNames[starts]
    isFree = hasTerminalOxygen & ~isHeadBonded & (heads >= 0)
    hasStartGroup = np.isin(templates, ["ACE", "FOR", "PCA"]) | np.where(
        isNucleic,
        (findAtoms("OP3", "O3P") >= 0) | ((heads < 0) & (findAtoms("O5'") >= 0)),
        isFree | ((heads >= 0) & (bonds.hydrogenCounts[heads] >= 2) & ~isHeadBonded & (templates != "NHE")),
    )
    hasEndGroup = np.isin(templates, ["NME", "NHE"]) | np.where(
        isNucleic, (tails >= 0) & (bonds.hydrogenCounts[tails] > 0), hasTerminalOxygen
    )

    polymer = np.flatnonzero(isPolymer)
    previous, current = polymer[:-1], polymer[1:]
    areBonded = np.isin(tails[previous] * len(atoms) + heads[current], atom * len(atoms) + partner)
    areBonded &= (tails[previous] >= 0) & (heads[current] >= 0)
    steps = np.linalg.norm(atoms.positions[anchors[current]] - atoms.positions[anchors[previous]], axis=1)
    areAdjacent = areBonded | (steps < np.where(isNucleic[current], _MAX_NUCLEOTIDE_STEP, _MAX_PEPTIDE_STEP))
    segments = structure.segmentIndices[starts]
    residueIds, chainIds = atoms.residueIds[starts[polymer]], atoms.chainIds[starts[polymer]]
    isNewSegment = segments[previous] != segments[current]
    # Some programs write TER at each gap, or a new segment ID for a modeled loop, and the chain ID continues.
    for index in np.flatnonzero(
        isNewSegment & (chainIds[1:] == chainIds[:-1]) & (chainIds[1:] != "")
    ).tolist():
        step = computeNumberDifference(*residueIds[index : index + 2])
        isContinued = step > 1 or (step == 1 and areAdjacent[index])
        isNewSegment[index] = not (isContinued and isTailBonded[current[index]])
    isBreak = ~areBonded & (
        isNewSegment
        | (isNucleic[previous] != isNucleic[current])
        | hasEndGroup[previous]
        | hasStartGroup[current]
    )
    gaps = []
    for index in np.flatnonzero(~isBreak & ~areAdjacent).tolist():
        before, after = anchors[previous[index]], anchors[current[index]]
        isRestart = computeNumberDifference(*residueIds[index : index + 2]) < 0
        if isRestart and chainIds[index]:
            # Numbering also decreases within fusion proteins, but there it does not repeat.
            chainStart = np.flatnonzero(np.r_[True, isBreak[:index]])[-1]
            isRestart = residueIds[index + 1] in residueIds[chainStart:index]
        if isRestart:
            isBreak[index] = True
        elif not (isTailBonded[previous[index]] and isHeadBonded[current[index]]):
            gaps.append((before, after))

    isFirst, isLast = np.zeros((2, len(starts)), bool)
    chainIndices = np.full(len(starts), -1)
    if polymer.size > 0:
        isFirst[polymer], isLast[polymer] = np.r_[True, isBreak], np.r_[isBreak, True]
        chainIndices[polymer] = np.cumsum(np.r_[False, isBreak])
    return Chains(
        isFirst & ~isHeadBonded,
        isLast & ~isTailBonded,
        heads,
        tails,
        isHeadBonded,
        isTailBonded,
        chainIndices,
        gaps,
    )
