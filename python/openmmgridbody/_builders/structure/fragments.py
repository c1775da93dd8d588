"""Finds the parts of a structure that are not in contact with each other."""

import numpy as np

from ..._util.units import Indices
from .molecule import Structure
from .neighbors import buildTree, findPairs, labelComponents

# All distances are in nm.
CONTACT_DISTANCE = 0.5
# Polymer residues whose first atoms are this close are in contact, which avoids a search over all atoms.
_RESIDUE_CONTACT_DISTANCE = 0.8
# A small fragment farther than this from the body is part of the solvent.
_MAX_BOUND_DISTANCE = 1.0
# A fragment without polymer residues is small if it has under this fraction of the largest one's atoms.
_SMALL_FRACTION = 0.1
# Consecutive atoms of a residue that are farther apart than this may be on opposite sides of a box.
_MAX_RESIDUE_SPAN = 1.5
# The number of atoms per contact search, which limits the memory for pairs.
_BATCH_SIZE = 200_000


def labelClusters(structure: Structure) -> Indices:
    """Give residues that are connected by contacts the same label. Return one label per atom."""
    positions, residues, starts = structure.atoms.positions, structure.residueIndices, structure.residueStarts
    polymer = np.flatnonzero(structure.templateNames[starts] != "")
    pairs = buildTree(positions[starts[polymer]]).query_pairs(
        _RESIDUE_CONTACT_DISTANCE, output_type="ndarray"
    )
    labels = labelComponents(len(starts), *polymer[pairs.T])[residues]
    heavy = np.flatnonzero(~structure.isHydrogen)
    remainder = heavy[labels[heavy] != np.bincount(labels).argmax()]
    edges = [np.zeros((2, 0), np.intp)]
    for start in range(0, len(remainder), _BATCH_SIZE):
        first, second, _ = findPairs(
            positions, remainder[start : start + _BATCH_SIZE], heavy, CONTACT_DISTANCE
        )
        edges.append(np.array(divmod(np.unique(labels[first] * len(starts) + labels[second]), len(starts))))
    return labelComponents(len(starts), *np.hstack(edges))[labels]


def requireCompleteResidues(structure: Structure, isPolymerOnly: bool) -> None:
    """Raise ValueError for a split residue. With `isPolymerOnly`, check only residues with templates."""
    positions, residues = structure.atoms.positions, structure.residueIndices
    isJump = np.linalg.norm(np.diff(positions, axis=0), axis=1) > _MAX_RESIDUE_SPAN
    bounds = [*structure.residueStarts.tolist(), len(positions)]
    for residue in np.unique(residues[1:][isJump & (np.diff(residues) == 0)]).tolist():
        start, stop = bounds[residue : residue + 2]
        # Repeated names can denote several molecules under one residue number.
        hasUniqueNames = len(set(structure.atoms.names[start:stop].tolist())) == stop - start
        if structure.templateNames[start] or (hasUniqueNames and not isPolymerOnly):
            pairs = buildTree(positions[start:stop]).query_pairs(_MAX_BOUND_DISTANCE, output_type="ndarray")
            if labelComponents(stop - start, *pairs.T).any():
                raise createSplitError(
                    structure, f"residue {structure.formatResidue(start)} is split into fragments"
                )


def createSplitError(structure: Structure, observation: str) -> ValueError:
    cause = "there is no periodic box" if structure.cell is None else "the periodic box does not join them"
    return ValueError(
        f"{structure.source}: {observation}, and {cause}. A molecule that is split by a periodic boundary "
        "needs the box vectors of the same frame (CRYST1, _cell, or those of the Topology)."
    )


def removeDistantFragments(structure: Structure, labels: Indices, keepAll: bool = False) -> None:
    """Remove small fragments that are far from the body, and note the other separate ones."""
    sizes = np.bincount(labels)
    if len(sizes) == 1:
        return
    positions = structure.atoms.positions
    polymerSizes = np.bincount(
        labels[structure.residueStarts], structure.templateNames[structure.residueStarts] != ""
    )
    isKept = (sizes >= _SMALL_FRACTION * sizes.max()) | (polymerSizes > 1) | keepAll
    isLarge = isKept[labels]
    if not isLarge.all():
        distances, _ = buildTree(positions[isLarge]).query(
            positions[~isLarge], distance_upper_bound=_MAX_BOUND_DISTANCE
        )
        isKept[labels[~isLarge][np.isfinite(distances)]] = True
    isSeparate = isKept[labels] & (labels != sizes.argmax())
    if isSeparate.any():
        firstAtoms = np.flatnonzero(isSeparate)[np.unique(labels[isSeparate], return_index=True)[1]]
        names = ", ".join(map(structure.formatResidue, firstAtoms[:5])) + ", ..." * (len(firstAtoms) > 5)
        structure.notes.append(
            f"The body includes fragments that are over {CONTACT_DISTANCE} nm from the largest one: "
            f"{len(firstAtoms)}, starting at {names}."
        )
    if not isKept.all():
        structure.notes.append(
            f"Left out {structure.formatResidueCounts(~isKept[labels])}, over {_MAX_BOUND_DISTANCE:g} nm "
            "from the molecule."
        )
        structure.selectAtoms(isKept[labels])
