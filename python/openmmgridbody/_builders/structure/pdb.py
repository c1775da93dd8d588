"""The PDB format, with the extensions of simulation programs.

gemmi reads only the header: its atom reader merges residues with equal numbers, takes the fourth letter of a
residue name for a chain ID, and discards TER records between chains with one ID.
"""

import re
from collections.abc import Callable
from typing import Any

import gemmi
import numpy as np
from numpy.typing import NDArray

from ..._data.atoms import Atoms
from ..._util.units import Array
from .molecule import Structure, indexRuns
from .records import UNDEFINED_COORDINATE, Records

_COORDINATE = rb"(?=[-+ \d.]{8})(?= *[-+]?\d*\.\d).{8}"
# readAscii() replaces invisible characters, such as the BOM of a concatenated file, with question marks.
_MISALIGNED_RECORD = re.compile(
    rb"(?m)^[ \t?]+(ATOM\s+\d|HETATM)|^(?=ATOM(?![A-Za-z])|HETATM)(?!.{30}" + 3 * _COORDINATE + rb")"
)
# Concatenation joins two records if a file lacks its final newline. A leading literal makes the search fast.
_JOINED_RECORDS = [
    re.compile(rb"%s(?<=.%s).{24}" % (name, name) + 3 * _COORDINATE) for name in (b"ATOM  ", b"HETATM")
]
# No force field appends a letter to these names, so after them column 21 starts a two-character chain ID.
_INVARIANT_RESIDUES = ("LEU", "VAL", "ILE", "PHE", "HOH", "A", "G", "DA", "DG")
_EXPERIMENT_RECORDS = (b"EXPDTA", b"SCALE1", b"REMARK 290")


def parsePdb(source: str, content: bytes) -> Records:
    if match := _MISALIGNED_RECORD.search(content):
        lineNumber = content.count(b"\n", 0, match.start()) + 1
        raise ValueError(f"{source}, line {lineNumber}: an atom's coordinates must be in columns 31 to 54.")
    for match in (match for pattern in _JOINED_RECORDS for match in pattern.finditer(content)):
        if not content.startswith((b"REMARK", b"#"), content.rfind(b"\n", 0, match.start()) + 1):
            lineNumber = content.count(b"\n", 0, match.start()) + 1
            raise ValueError(f"{source}, line {lineNumber}: an atom record must start in column 1.")
    lines, terminations, header, modelCount = _splitRecords(content)
    table = np.array(lines, "S80").view(np.uint8).reshape(-1, 80)
    table[table == 0] = ord(" ")

    def getField(start: int, stop: int) -> NDArray[np.bytes_]:
        return np.ascontiguousarray(table[:, start:stop]).view(f"S{stop - start}").ravel()

    def decodeField(start: int, stop: int, convert: Callable[[str], Any] = str.strip) -> NDArray[Any]:
        values, inverse = np.unique(getField(start, stop), return_inverse=True)
        return np.array([convert(value.decode()) for value in values] or [convert("")])[inverse]

    try:
        positions = np.column_stack([getField(start, start + 8).astype(float) for start in (30, 38, 46)])
        metadata = gemmi.read_pdb_string(b"\n".join(header) + b"\n")
    except (RuntimeError, ValueError, IndexError) as error:
        raise ValueError(f"{source}: invalid or truncated PDB file ({error}).") from None
    # psfgen gives an atom without coordinates the occupancy -1.
    positions[(getField(54, 60) == b" -1.00") & ~positions.any(axis=1)] = 10 * UNDEFINED_COORDINATE
    hasWideChainId = (table[:, 20:22] != ord(" ")).all(axis=1)
    chainStart = 20 if np.isin(decodeField(17, 20)[hasWideChainId], _INVARIANT_RESIDUES).any() else 21
    chainIds = decodeField(chainStart, 22)
    # Old entries and docking programs put line numbers or partial charges in columns 73 to 80.
    segmentIds = decodeField(72, 76, lambda text: "" if "." in text else text)
    atoms = Atoms(
        positions / 10,
        np.zeros(len(lines)),
        decodeField(78, 80, _parseCharge),
        decodeField(12, 16),
        decodeField(76, 80, lambda text: "" if text[2:].strip().isalnum() else text[:2].strip()),
        decodeField(17, chainStart),
        decodeField(22, 27),
        chainIds,
    )
    structure = Structure(
        atoms,
        source=source,
        segmentIndices=indexRuns(
            chainIds, segmentIds, np.searchsorted(terminations, range(len(lines)), "right")
        ),
    )
    structure.cell, structure.isSimulationCell = parseCell(header)
    return Records(structure, decodeField(16, 17), chainIds, list(metadata.assemblies), modelCount)


def _splitRecords(content: bytes) -> tuple[list[bytes], list[int], list[bytes], int]:
    """Return the first model's atom lines, the atom count at each TER, the header and the model count."""
    blocks: list[list[bytes]] = [[]]
    terminations, header = [], []
    atomCount, hasModels = 0, False
    for line in content.split(b"\n"):
        if (line.startswith(b"ATOM") and not line[4:5].isalpha()) or line.startswith(b"HETATM"):
            blocks[-1].append(line)
            atomCount += 1
        elif line.startswith((b"TER", b"END", b"MODEL ")):
            terminations.append(atomCount)
            hasModels |= line.startswith((b"ENDMDL", b"MODEL "))
            if not line.startswith(b"TER"):
                blocks.append([])
        elif line.startswith((b"CRYST1", b"REMARK 350", *_EXPERIMENT_RECORDS)):
            header.append(line)
    first, *others = [block for block in blocks if block] or [[]]
    # END separates the frames that VMD writes, which have equal atoms, and also concatenated files.
    labels = [line[12:27] for line in first] if others else []
    if hasModels or all([line[12:27] for line in block] == labels for block in others):
        return first, terminations, header, 1 + len(others)
    return [line for block in blocks for line in block], terminations, header, 1


def _parseCharge(text: str) -> float:
    match = re.fullmatch(r"(\d)([-+])|([-+]\d)", text)
    return float(match[3] or match[2] + match[1]) if match else 0.0


def parseCell(header: list[bytes]) -> tuple[Array | None, bool]:
    """Return the box vectors of the CRYST1 record, and whether the header lacks every sign of a crystal."""
    line = next((line for line in header if line.startswith(b"CRYST1")), b"")
    parameters = re.findall(rb"\d+\.\d{1,3}", line[6:])[:6]
    if len(parameters) < 6:
        return None, False
    isExperimental = any(line.startswith(_EXPERIMENT_RECORDS) for line in header)
    isSimulationCell = line[55:66].replace(b" ", b"") in (b"", b"P1") and not isExperimental
    return computeBoxVectors([float(value) for value in parameters]), isSimulationCell


def computeBoxVectors(parameters: list[float]) -> Array | None:
    """Convert lengths in angstroms and angles in degrees to box vectors in nm.

    Return None for a placeholder such as 1 x 1 x 1.
    """
    if not (all(10 <= value < 1e6 for value in parameters[:3]) and all(0 < x < 180 for x in parameters[3:])):
        return None
    vectors = np.array(gemmi.UnitCell(*parameters).orth.mat.tolist()).T / 10
    return vectors if np.isfinite(vectors).all() and np.linalg.det(vectors) > 1 else None
