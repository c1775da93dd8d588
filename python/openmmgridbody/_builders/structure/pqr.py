"""PQR files, which give every atom a charge and a radius."""

import copy
import math
import re
from collections.abc import Collection, Iterable

import numpy as np

from ..._data.atoms import Atoms
from ..._util.compression import PathLike
from ..._util.text import readAscii
from .chemistry import assignChargesAndMasses
from .elements import VIRTUAL_SITE, getElementProperty, identifyAtoms
from .molecule import MAX_ATOM_RADIUS, Structure, indexRuns
from .pdb import parseCell
from .protonation import REFERENCE_PH
from .records import mergeScatteredResidues, splitRepeatedResidues
from .selection import selectChains
from .structures import perceiveStructure, requireFinitePositions

# Fields are separated by whitespace, except where a wide one fills the columns of a PDB file.
_NUMBER = r"[-+]?\d*\.\d+(?:e[-+]?\d+)?"
_SEPARATED_NUMBERS = r"\s+".join([r"([-+]?[\d.]+(?:e[-+]?\d+)?)"] * 5)
_ADJACENT_NUMBERS = r"\s*".join([r"([-+]?\d+\.\d{3})"] * 3 + [f"({_NUMBER})"] * 2)
_LABELS = r"(?:ATOM|HETATM)\s*\S+?\s+(\S{1,4})\s*(\S{1,5})\s+(?:(\S+)\s+|([A-Z]))??"
# Decimal residue numbers are tried first; hexadecimal, hybrid-36 and overflowed ones have four characters.
_ROW_PATTERNS = [
    re.compile(rf"\s*{_LABELS}({residueId}){numbers}(?:\s+([A-Z]{{1,2}}))?\s*", re.IGNORECASE)
    for residueId in (r"-?\d+[A-Z]?", r"[\dA-Z*]{4}")
    for numbers in (r"\s+" + _SEPARATED_NUMBERS, r"(?:\s+|(?=-))" + _ADJACENT_NUMBERS)
]


def readPqr(
    path: PathLike, excludedResidues: Collection[str], chainIds: Iterable[str] | None = None
) -> Structure:
    """Read a PQR file, keeping its charges and radii, and assign masses in daltons."""
    structure = _parsePqr(path)
    requireFinitePositions(structure)
    splitRepeatedResidues(structure)
    selectChains(structure, chainIds)
    structure.removeResidues(excludedResidues)
    if len(structure.atoms) == 0:
        return structure
    mergeScatteredResidues(structure)
    identifyAtoms(structure)
    elements = structure.atoms.elements
    isVirtual, isUnknown = elements == VIRTUAL_SITE, elements == ""
    elements[isVirtual] = ""
    structure.atoms.masses[:] = getElementProperty(np.where(isUnknown, "C", elements), "weight") * ~isVirtual
    if isUnknown.any():
        structure.notes.append(f"Gave the mass of carbon to {isUnknown.sum()} atoms of no known element.")
    # The beads of a custom model need not touch, and no bond lengths apply to them.
    if (structure.radii > MAX_ATOM_RADIUS).any() and (structure.templateNames == "").all():
        return structure
    bonds, chains = perceiveStructure(structure, isPolymerOnly=True)
    isAlphaOrSugar = np.isin(structure.standardNames, ["CA", "C4'"])
    if isAlphaOrSugar.any() and not bonds.hydrogenCounts[isAlphaOrSugar].any():
        # In a united-atom or C-alpha model, the templates supply the mass of the implicit atoms.
        completed = copy.deepcopy(structure)
        completed.atoms.charges[:] = 0
        assignChargesAndMasses(completed, bonds, chains, REFERENCE_PH)
        np.copyto(structure.atoms.masses, completed.atoms.masses, where=structure.templateNames != "")
    return structure


def _parsePqr(path: PathLike) -> Structure:
    rows, notes, header = [], [], []
    isEnded, terminationCount = False, 0
    for lineNumber, line in enumerate(readAscii(path).decode().splitlines(), 1):
        # readAscii() replaces invisible characters with question marks, which then fail the row patterns.
        record = line.lstrip(" \t?")[:6].upper()
        isEnded = isEnded or record == "ENDMDL"
        if not record.startswith(("ATOM", "HETATM")):
            terminationCount += record.startswith("TER")
            header.append(line.encode())
            continue
        if isEnded:
            notes.append("Used the first of several models.")
            break
        match = len(line) < 200 and next(filter(None, (row.fullmatch(line) for row in _ROW_PATTERNS)), None)
        try:
            if not match:
                raise ValueError
            name, residue, chain, joinedChain, residueId, *numbers, element = match.groups("")
            values = [float(number) for number in numbers]
            if not all(map(math.isfinite, values)):
                raise ValueError
            labels = name, element, residue, residueId, chain or joinedChain
            rows.append((*labels, terminationCount, *values))
        except ValueError:
            raise ValueError(
                f"{path}, line {lineNumber}: invalid atom record; expected a serial number, an atom name, a "
                "residue name, an optional chain ID, a residue number, x, y, z, a charge and a radius."
            ) from None
    if not rows:
        raise ValueError(f"{path}: the file has no ATOM or HETATM records.")
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    atoms = Atoms(np.column_stack(columns[6:9]) / 10, np.zeros(len(rows)), columns[9], *columns[:5])
    segmentIndices = indexRuns(atoms.chainIds, columns[5])
    structure = Structure(atoms, notes, columns[10] / 10, source=str(path), segmentIndices=segmentIndices)
    structure.cell, structure.isSimulationCell = parseCell(header)
    return structure
