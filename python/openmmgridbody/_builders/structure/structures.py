"""The stages from a PDB or mmCIF file to atoms with masses and charges."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ..._util.compression import PathLike, getSuffix
from ..._util.text import readAscii
from .bonds import Bonds, findBonds
from .caps import mergeCaps, separateCaps
from .chains import Chains, computeNumberDifference, findChains
from .chemistry import assignChargesAndMasses
from .elements import VIRTUAL_SITE, identifyAtoms
from .fragments import createSplitError, labelClusters, removeDistantFragments, requireCompleteResidues
from .mmcif import parseMmcif
from .molecule import Structure
from .mutations import Mutation, applyMutations
from .pdb import parsePdb
from .periodic import unwrapStructure
from .protonation import REFERENCE_PH
from .records import (
    buildAssembly,
    mergeScatteredResidues,
    removeAlternateLocations,
    removeRepeatedAtoms,
    removeSuperposedResidues,
    removeUndefinedAtoms,
    splitRepeatedResidues,
)
from .residues import findTraceAtoms
from .selection import selectChains
from .side_chains import buildSideChains, findTruncatedResidues
from .templates import getTemplateNames

# Spheres of this radius, in nm, on the C-alpha atoms reproduce the diffusion tensor of the all-atom protein.
_TRACE_RADIUS = 0.36
_MAX_COORDINATE = 1e9
_MAX_LISTED_GAPS = 10
_MIN_RESIDUE_ATOMS = 4


def readStructure(
    path: PathLike,
    excludedResidues: Collection[str],
    pH: float,
    assembly: str | None,
    *,
    chainIds: Iterable[str] | None = None,
    mutations: Sequence[Mutation] = (),
    titrates: bool = False,
) -> Structure:
    """Read a PDB or mmCIF file, and assign masses in daltons and charges in e at `pH`."""
    structure = _readAtoms(path, assembly, chainIds)
    structure.removeResidues(excludedResidues)
    if len(structure.atoms) == 0:
        return structure
    mergeScatteredResidues(structure)
    identifyAtoms(structure)
    removeRepeatedAtoms(structure)
    removeSuperposedResidues(structure)
    _requireAtoms(structure)
    if len(structure.atoms) == 0:
        return structure
    separateCaps(structure)
    bonds, chains = perceiveStructure(structure)
    if mutations:
        applyMutations(structure, bonds, mutations)
    isCompleted = titrates and _completeChargedResidues(structure)
    if mutations or isCompleted:
        bonds = findBonds(structure)
        chains = findChains(structure, bonds)
    sites = assignChargesAndMasses(structure, bonds, chains, pH)
    if titrates:
        from .titration import titrateStructure  # PROPKA is imported only when it is needed.

        titrateStructure(structure, sites, pH)
        if pH != REFERENCE_PH and (structure.isHydrogen & (structure.templateNames != "")).any():
            structure.notes.append(
                f"The file's hydrogens fix the protonation of their residues, so pH {pH:g} does not change "
                "it. Remove the hydrogens to titrate those residues."
            )
    mergeCaps(structure)
    if chains.gaps:
        gaps = [" and ".join(map(structure.formatResidue, gap)) for gap in chains.gaps[:_MAX_LISTED_GAPS]]
        if (unlistedCount := len(chains.gaps) - len(gaps)) > 0:
            gaps.append(f"and at {unlistedCount} more sites")
        structure.notes.append(f"A chain has a gap, with uncharged ends, between {'; '.join(gaps)}.")
    if (isTrace := findTraceAtoms(structure)).any():
        structure.givenRadii = np.where(isTrace, _TRACE_RADIUS, structure.radii)
        structure.notes.append(
            f"{isTrace.sum()} residues have only C-alpha atoms, of radius {_TRACE_RADIUS} nm."
        )
    return structure


def _completeChargedResidues(structure: Structure) -> bool:
    """Build the side chains that lack their charged group, and return whether there are any."""
    if truncated := findTruncatedResidues(structure):
        counts = structure.formatResidueCounts(structure.residueStarts[list(truncated)])
        structure.notes.append(f"Built the missing side chain atoms of {counts}.")
        buildSideChains(structure, truncated)
    return bool(truncated)


def _readAtoms(path: PathLike, assembly: str | None, chainIds: Iterable[str] | None) -> Structure:
    content = readAscii(path)
    parse = parseMmcif if getSuffix(path) in (".cif", ".mmcif", ".pdbx") else parsePdb
    records = parse(str(path), content)
    structure = records.structure
    if len(structure.atoms) == 0:
        raise ValueError(f"{path}: the file has no atoms; expected a PDB, mmCIF (.cif) or PQR (.pqr) file.")
    requireFinitePositions(structure)
    if records.modelCount > 1:
        structure.notes.append(f"Used the first of {records.modelCount} models.")
    removeUndefinedAtoms(records)
    removeAlternateLocations(records)
    buildAssembly(records, assembly, notesDifference=chainIds is None)
    splitRepeatedResidues(structure)
    selectChains(structure, chainIds)
    return structure


def requireFinitePositions(structure: Structure) -> None:
    positions = structure.atoms.positions
    for atom in np.flatnonzero(~(np.abs(positions) < _MAX_COORDINATE).all(axis=1))[:1]:
        raise ValueError(
            f"{structure.source}: atom {structure.atoms.names[atom]} of {structure.formatResidue(atom)} is "
            f"at {positions[atom]} nm; coordinates must be finite and below {_MAX_COORDINATE:g} nm."
        )


def _requireAtoms(structure: Structure) -> None:
    """Reject beads and unknown elements, and remove the massless particles of force fields."""
    atoms = structure.atoms
    for atom in np.flatnonzero(atoms.elements == "")[:1]:
        raise ValueError(
            f"{structure.source}: atom {atoms.names[atom]} of {structure.formatResidue(atom)} has no known "
            "element. Give its element in the file, or list the residue in leaveOut. Coarse-grained beads "
            "need a PQR file or a Topology."
        )
    starts = structure.residueStarts
    isSparse = np.bincount(structure.residueIndices) < _MIN_RESIDUE_ATOMS
    isBead = isSparse & np.isin(structure.standardNames[starts], ["", "P"])
    isBead[isBead] = [bool(getTemplateNames(name)) for name in atoms.residueNames[starts[isBead]].tolist()]
    if 2 * isBead.sum() > len(starts) > 1:
        atom = starts[isBead][0]
        raise ValueError(
            f"{structure.source}: most residues are coarse-grained, such as {structure.formatResidue(atom)} "
            f"with the bead {atoms.names[atom]}; the structure must have atoms, or only C-alpha atoms."
        )
    if (isVirtual := atoms.elements == VIRTUAL_SITE).any():
        structure.notes.append(f"Left out {isVirtual.sum()} virtual sites and Drude particles.")
        structure.selectAtoms(~isVirtual)


def perceiveStructure(structure: Structure, isPolymerOnly: bool = False) -> tuple[Bonds, Chains]:
    """Make the molecule complete, remove distant fragments, and find the bonds and the chain ends."""
    clusters = unwrapStructure(structure)
    requireCompleteResidues(structure, isPolymerOnly)
    hasSeveralClusters = clusters.any()
    removeDistantFragments(structure, clusters)
    bonds = findBonds(structure)
    chains = findChains(structure, bonds)
    if hasSeveralClusters and chains.gaps:
        clusters = labelClusters(structure)
        for gap in chains.gaps:
            isConsecutive = computeNumberDifference(*structure.atoms.residueIds[list(gap)]) == 1
            if isConsecutive and clusters[gap[0]] != clusters[gap[1]]:
                names = " and ".join(map(structure.formatResidue, gap))
                raise createSplitError(structure, f"consecutive residues {names} are in separate fragments")
    return bonds, chains
