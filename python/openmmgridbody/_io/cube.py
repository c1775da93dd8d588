"""Gaussian cube files of one field."""

import re

import numpy as np

from .. import _native
from .._data.lattice import validateShape
from .._util.compression import PathLike, Stream
from .._util.text import INTEGER_AND_COMMA, requireText
from .._util.units import Array
from .map_values import MAX_HEADER_BYTES, Map, readTextValues

_BOHR = 0.529177210903
# The atoms are part of the header, at about 65 bytes each.
_MAX_CUBE_HEADER_BYTES = 16 * MAX_HEADER_BYTES


def readCube(path: PathLike, stream: Stream) -> Map:
    text = requireText(path, stream.read(_MAX_CUBE_HEADER_BYTES))
    lines = enumerate(re.finditer(rb"[^\r\n]*(\r\n?|\n)", text), 1)
    position = 0

    def readRow(minCount: int, description: str) -> Array:
        nonlocal position
        for lineNumber, line in lines:
            # The first two lines are titles, and may be empty.
            if lineNumber > 2 and line[0].strip():
                row, position = _native.parseNumbers(line[0], 0)[0], line.end()
                if row.size < minCount or not np.isfinite(row).all() or INTEGER_AND_COMMA.search(line[0]):
                    raise ValueError(
                        f"{path}, line {lineNumber}: expected {description}, as {minCount} finite numbers "
                        "without decimal commas."
                    )
                return row
        raise ValueError(f"{path}: invalid or truncated cube file; the header ends before {description}.")

    firstRow = readRow(4, "the atom count and the origin")
    axes = np.array([readRow(4, "a node count and a step vector")[:4] for _ in range(3)])
    shape = validateShape(path, np.abs(axes[:, 0]))
    for _ in range(int(abs(firstRow[0]))):
        readRow(4, "an atom record")
    fieldCount = (
        readRow(2, "the list of orbitals")[0] if firstRow[0] < 0 else firstRow[4] if firstRow.size > 4 else 1
    )
    if fieldCount != 1:
        raise ValueError(f"{path}: the file has {fieldCount:g} values at each node; expected 1.")
    # A negative node count denotes lengths in angstroms.
    scale = 1 if axes[0, 0] < 0 else _BOHR
    return Map(
        readTextValues(path, stream, text, position, shape), firstRow[1:4] * scale, axes[:, 1:] * scale
    )
