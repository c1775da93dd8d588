"""CHARMM's terminal caps, whose atoms are part of the first and last residues of a chain.

They are recognized by name, because psfgen guesses their coordinates with arbitrary bond lengths and angles.
"""

import numpy as np

from .molecule import Structure, indexRuns

# These map the atom names of the patches ACE, ACP, CT2 and CT3 to those of the templates.
_ACETYL_NAMES = {"CAY": "CH3", "CY": "C", "OY": "O", "HY1": "", "HY2": "", "HY3": ""}
_AMIDE_NAMES = {"NT": "N", "CAT": "CH3", "HNT": "", "HT1": "", "HT2": "", "HT3": ""}
_CAP_TEMPLATES = ("ACE", "NHE", "NME")


def separateCaps(structure: Structure) -> None:
    """Give each cap its own residue index and template. Names and residue numbers do not change."""
    names, residues = structure.atoms.names, structure.residueIndices
    isExtra = (structure.templateNames != "") & (structure.standardNames == "")
    if not np.isin(names[isExtra], ["CAY", "NT"]).any():
        return
    isCandidate = isExtra & np.isin(residues, residues[structure.standardNames == "CA"])
    sortKeys = 3 * residues + 1
    for templateName, requiredNames, standardNames, offset in (
        ("ACE", ["CAY", "CY", "OY"], _ACETYL_NAMES, 0),
        ("NHE", ["NT"], _AMIDE_NAMES, 2),
        ("NME", ["NT", "CAT"], _AMIDE_NAMES, 2),
    ):
        hasCap = np.bincount(residues, isCandidate & np.isin(names, requiredNames)) == len(requiredNames)
        isCap = isCandidate & hasCap[residues] & np.isin(names, list(standardNames))
        structure.templateNames[isCap] = templateName
        structure.standardNames[isCap] = [standardNames[name] for name in names[isCap].tolist()]
        sortKeys[isCap] = 3 * residues[isCap] + offset
    structure.residueIndices = sortKeys
    structure.selectAtoms(np.argsort(sortKeys, kind="stable"))


def mergeCaps(structure: Structure) -> None:
    """Restore the residue indices that separateCaps() split."""
    atoms, isCap = structure.atoms, np.isin(structure.templateNames, _CAP_TEMPLATES)
    isSameLabel = np.diff(indexRuns(atoms.residueIds, atoms.residueNames, structure.segmentIndices)) == 0
    isStart = (np.diff(structure.residueIndices) > 0) & ~(isSameLabel & (isCap[1:] != isCap[:-1]))
    structure.residueIndices = np.r_[0, np.cumsum(isStart)]
