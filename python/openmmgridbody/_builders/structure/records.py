"""Selects the atoms of a parsed file: alternate locations, biological assemblies and residue boundaries."""

from collections import defaultdict
from dataclasses import dataclass, replace

import gemmi
import numpy as np
from scipy.spatial import KDTree

from ..._data.atoms import StringArray
from ..._util.units import Indices, Mask
from .elements import getIon
from .molecule import MAX_ATOMS, WATERS, Structure, indexRuns
from .neighbors import buildTree
from .templates import getTemplateNames

# All lengths are in nm.
# Atoms of different residues that are closer than this cannot be present together.
_OVERLAP_DISTANCE = 0.1
# Backbone atoms that are closer than this are copies of one atom, and not a clash.
_SUPERPOSITION_DISTANCE = 0.05
_MIN_SUPERPOSED_RESIDUES = 3
# Two alternate locations of one backbone atom are at most this far apart.
_MAX_BACKBONE_DISPLACEMENT = 0.18
# CHARMM writes this value for undefined coordinates.
UNDEFINED_COORDINATE = 999.9


@dataclass
class Records:
    """The first model of a PDB or mmCIF file."""

    structure: Structure
    alternateIds: StringArray
    assemblyIds: StringArray
    """The ID by which assemblies refer to each atom: the chain in PDB files and the subchain in mmCIF."""
    assemblies: list[gemmi.Assembly]
    modelCount: int

    def selectAtoms(self, selection: Mask) -> None:
        self.structure.selectAtoms(selection)
        self.alternateIds, self.assemblyIds = self.alternateIds[selection], self.assemblyIds[selection]


def removeUndefinedAtoms(records: Records) -> None:
    """Remove atoms without coordinates, which psfgen writes at the origin and CHARMM at 9999 angstroms."""
    positions = records.structure.atoms.positions
    isAtOrigin = (positions == 0).all(axis=1)
    isUndefined = np.isclose(positions, UNDEFINED_COORDINATE).all(axis=1) | isAtOrigin & (
        isAtOrigin.sum() > 1
    )
    if isUndefined.any():
        records.structure.notes.append(f"Left out {isUndefined.sum()} atoms whose coordinates are undefined.")
        records.selectAtoms(~isUndefined)


def removeAlternateLocations(records: Records) -> None:
    """Keep the first location of each atom. An atom without an alternate location ID is always kept."""
    structure, alternateIds = records.structure, records.alternateIds
    atoms = structure.atoms
    labeled = np.flatnonzero(alternateIds != "")
    if labeled.size == 0:
        return
    # A site is a residue number, which can hold alternative residues of different names.
    sites = indexRuns(atoms.residueIds, structure.segmentIndices)[labeled]
    atomKeys = np.char.add(
        np.char.add(structure.segmentIndices[labeled].astype(str), " "), atoms.residueIds[labeled]
    )
    atomKeys = np.char.add(np.char.add(atomKeys, " "), atoms.names[labeled])

    def findFirst(keys: Indices | StringArray) -> Indices:
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return labeled[first[inverse]]

    isRemoved = np.zeros(len(atoms), bool)
    firstOfSite = findFirst(sites)
    isRemoved[labeled] = (alternateIds[labeled] != alternateIds[findFirst(atomKeys)]) | (
        (alternateIds[labeled] != alternateIds[firstOfSite])
        & (atoms.residueNames[labeled] != atoms.residueNames[firstOfSite])
    )
    # Alternative ligands and chains can also have residue numbers of their own.
    kept = labeled[~isRemoved[labeled]]
    first, second = kept[
        KDTree(atoms.positions[kept]).query_pairs(_OVERLAP_DISTANCE, output_type="ndarray").T
    ]
    residues = structure.residueIndices
    isAlternative = (alternateIds[first] != alternateIds[second]) & (residues[first] != residues[second])
    isRemoved[labeled] |= np.isin(residues[labeled], residues[second[isAlternative]])
    if isRemoved.any():
        structure.notes.append(
            f"Used the first of each atom's alternate locations, and left out {isRemoved.sum()} others."
        )
        records.selectAtoms(~isRemoved)


def removeRepeatedAtoms(structure: Structure) -> None:
    """Remove second copies of template atoms, which are alternate locations whose IDs were stripped."""
    atoms = structure.atoms
    isExtra = (structure.templateNames != "") & (structure.standardNames == "") & ~structure.isHydrogen
    isRepeated = np.zeros(len(atoms), bool)
    starts = structure.residueStarts
    for atom in np.flatnonzero(isExtra).tolist():
        start, name = starts[structure.residueIndices[atom]], atoms.names[atom]
        isOriginal = (atoms.names[start:atom] == name) & (structure.standardNames[start:atom] != "")
        for original in start + np.flatnonzero(isOriginal)[:1]:
            # A cap within the residue can repeat the names of the backbone.
            distance = np.linalg.norm(atoms.positions[atom] - atoms.positions[original])
            isRepeated[atom] = name not in ("N", "CA", "C", "O") or distance < _MAX_BACKBONE_DISPLACEMENT
    if isRepeated.any():
        structure.notes.append(
            f"Left out {isRepeated.sum()} alternate locations without IDs, which repeat atoms of "
            f"{structure.formatResidueCounts(isRepeated)}."
        )
        structure.selectAtoms(~isRepeated)


def removeSuperposedResidues(structure: Structure) -> None:
    """Remove alternative residues whose alternate location IDs were stripped, and reject repeated chains."""
    atoms, residues = structure.atoms, structure.residueIndices
    anchors = np.flatnonzero(np.isin(structure.standardNames, ["CA", "C4'"]))
    pairs = buildTree(atoms.positions[anchors]).query_pairs(_SUPERPOSITION_DISTANCE, output_type="ndarray")
    first, second = anchors[pairs[np.argsort(pairs[:, 0])].T]
    sites = indexRuns(atoms.residueIds, structure.segmentIndices)
    isAlternative = sites[first] == sites[second]
    first, repeated = first[~isAlternative], second[~isAlternative]
    isRun = np.logical_and.reduce(
        [
            np.isin(residues[repeated] + offset, residues[repeated])
            for offset in range(_MIN_SUPERPOSED_RESIDUES)
        ]
    )
    for index in np.flatnonzero(isRun)[:1]:
        raise ValueError(
            f"{structure.source}: two chains are superposed, starting at "
            f"{structure.formatResidue(first[index])} and {structure.formatResidue(repeated[index])}. Keep "
            "one copy, or separate the copies with MODEL records."
        )
    if (isRemoved := np.isin(residues, residues[second[isAlternative]])).any():
        structure.notes.append(
            f"Left out {structure.formatResidueCounts(isRemoved)}, which are alternate locations without IDs."
        )
        structure.selectAtoms(~isRemoved)


def buildAssembly(records: Records, name: str | None, notesDifference: bool) -> None:
    """Replace the atoms by assembly `name`. If that is None, only note whether the assemblies differ."""
    structure = records.structure
    copies = {
        assembly.name: [
            (selection, operator.transform)
            for generator in assembly.generators
            for selection in [np.isin(records.assemblyIds, [*generator.chains, *generator.subchains])]
            for operator in generator.operators
        ]
        for assembly in records.assemblies
    }
    if name is None:
        isPolymer = np.isin(structure.atoms.names, ["CA", "C4'", "C4*"]) & (
            structure.atoms.residueNames != "CA"
        )
        sizes = [sum(np.count_nonzero(isPolymer & mask) for mask, _ in parts) for parts in copies.values()]
        if notesDifference and sizes and isPolymer.sum() not in sizes:
            structure.notes.append(
                "Used the chains as listed; the biological assembly differs "
                f"(assembly={next(iter(copies))!r})."
            )
        return
    if not copies.get(name):
        raise ValueError(
            f"{structure.source}: the file has no assembly {name!r}; available assemblies: "
            f"{list(copies) or 'none'}."
        )
    if (atomCount := sum(np.count_nonzero(mask) for mask, _ in copies[name])) > MAX_ATOMS:
        raise ValueError(
            f"{structure.source}: assembly {name} has {atomCount} atoms; the limit is {MAX_ATOMS}."
        )
    atoms = structure.atoms
    positions, chainIds = [], []
    copyCounts = np.zeros(len(atoms), int)
    for mask, transform in copies[name]:
        copyCounts += mask
        rotation, translation = np.array(transform.mat.tolist()), np.array(transform.vec.tolist()) / 10
        positions.append(atoms.positions[mask] @ rotation.T + translation)
        chainIds.append(np.char.add(atoms.chainIds[mask], str(copyCounts[mask].max(initial=0))))
    copyIndices = np.repeat(np.arange(len(positions)), [len(part) for part in positions])
    structure.selectAtoms(np.concatenate([np.flatnonzero(mask) for mask, _ in copies[name]]))
    structure.atoms = replace(
        structure.atoms, positions=np.vstack(positions), chainIds=np.concatenate(chainIds)
    )
    structure.segmentIndices = indexRuns(structure.segmentIndices, copyIndices)
    structure.residueIndices = indexRuns(structure.residueIndices, copyIndices)
    structure.cell = None


def splitRepeatedResidues(structure: Structure) -> None:
    """Separate consecutive residues with equal names and numbers, as after the number field overflows."""
    isStart = np.diff(structure.residueIndices, prepend=0) > 0
    for residueName, rows in structure.groupResidues(structure.atoms.names):
        names = structure.atoms.names[rows[0]]
        repeats = np.flatnonzero(names == names[0])[1:]
        if repeats.size == 0:
            continue
        isKnown = residueName.upper() in WATERS or getTemplateNames(residueName) or getIon(residueName)
        period = names[: repeats[0]].tolist()
        isPeriodic = len(set(period)) == len(period) > 2 and names.tolist() == period * (repeats.size + 1)
        if isKnown or isPeriodic:
            offsets = structure.atoms.positions[rows[:, repeats]] - structure.atoms.positions[rows[:, :1]]
            isStart[rows[:, repeats]] = np.linalg.norm(offsets, axis=2) > _MAX_BACKBONE_DISPLACEMENT
    structure.residueIndices = np.cumsum(isStart)


def mergeScatteredResidues(structure: Structure) -> None:
    """Move atoms that are listed apart from their residue, such as appended hydrogens, into that residue."""
    atoms, starts = structure.atoms, structure.residueStarts
    bounds = [*starts.tolist(), len(atoms)]
    columns = atoms.chainIds, atoms.residueIds, atoms.residueNames
    candidates = defaultdict(list)
    for index, label in enumerate(zip(*(column[starts].tolist() for column in columns), strict=True)):
        candidates[label].append(index)
    targets = np.arange(len(starts))
    for target, *others in candidates.values():
        names = set(atoms.names[bounds[target] : bounds[target + 1]].tolist()) if others else set()
        for index in others:
            otherNames = set(atoms.names[bounds[index] : bounds[index + 1]].tolist())
            if names & otherNames:
                break
            targets[index] = target
    if (np.diff(targets) <= 0).any():
        structure.residueIndices = targets[structure.residueIndices]
        structure.segmentIndices = structure.segmentIndices[starts[structure.residueIndices]]
        structure.selectAtoms(np.argsort(structure.residueIndices, kind="stable"))
