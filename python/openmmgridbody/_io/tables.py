"""Tables of numbers in text files."""

import re

import numpy as np

from .. import _native
from .._util.compression import PathLike
from .._util.text import INTEGER_AND_COMMA, describeToken, readText
from .._util.units import Array

# These values start with the comment character, and would otherwise remove the rest of their row.
_SPREADSHEET_ERROR = re.compile(rb"#(?:DIV/0!|N/A\b|NAME\?|(?:NULL|NUM|REF|VALUE|SPILL|CALC)!)")
_COMMA_SEPARATED_ROW = re.compile(rb"[^\s,]+(\s*,\s*[^\s,]+)*")


def readTable(path: PathLike, columnCount: int, optional: int = 0, labels: int = 0) -> Array:
    """Return the first `columnCount` numbers of each row. Blank lines and # comments are skipped.

    Each row starts with `labels` fields that are ignored. The result has `optional` additional columns, which
    are NaN in rows that lack them.
    """
    content = readText(path)
    for match in _SPREADSHEET_ERROR.finditer(content):
        lineStart = max(content.rfind(b"\n", 0, match.start()), content.rfind(b"\r", 0, match.start())) + 1
        if b"#" not in content[lineStart : match.start()]:
            raise ValueError(
                f"{describeToken(path, content, match.start())} is a spreadsheet error, not a number."
            )
    lines = content.splitlines()
    if labels > 0:
        lines = [b"" if line.lstrip()[:1] in b"#" else line.split(None, labels)[-1] for line in lines]
    content = b"\n".join(lines)
    if b"," in content:
        _requireCommasAreSeparators(path, lines, (columnCount, columnCount + optional))
    numbers, stop = _native.parseNumbers(content, 0)
    if stop < len(content):
        raise ValueError(f"{describeToken(path, content, stop)} is not a number.")
    fieldCounts = np.array([len(line.partition(b"#")[0].replace(b",", b" ").split()) for line in lines], int)
    if (shortRows := np.flatnonzero((fieldCounts > 0) & (fieldCounts < columnCount))).size > 0:
        raise ValueError(
            f"{path}, line {shortRows[0] + 1}: the row has {fieldCounts[shortRows[0]]} numbers; expected "
            f"{columnCount}."
        )
    rowEnds = np.cumsum(fieldCounts)
    if (nonfinite := np.flatnonzero(~np.isfinite(numbers))).size > 0:
        raise ValueError(
            f"{path}, line {np.searchsorted(rowEnds, nonfinite[0], 'right') + 1}: a value is "
            f"{numbers[nonfinite[0]]}; values must be finite."
        )
    indices = (rowEnds - fieldCounts)[fieldCounts > 0, None] + np.arange(columnCount + optional)
    indices[fieldCounts[fieldCounts > 0] < columnCount + optional, columnCount:] = -1
    return np.append(numbers, np.nan)[indices]


def _requireCommasAreSeparators(path: PathLike, lines: list[bytes], columnCounts: tuple[int, int]) -> None:
    """Reject a row with an empty field, or with a comma that could be a decimal or thousands separator."""
    for lineNumber, line in enumerate(lines, 1):
        row = line.partition(b"#")[0].strip().rstrip(b", \t")
        if b"," not in row:
            continue
        fieldCount = len(row.replace(b",", b" ").split())
        hasExtraFields = fieldCount > min(columnCounts) and fieldCount not in columnCounts
        # A comma between digits is a separator only in a row such as 1,2.5,3 or, for three columns, 1,2,3.
        isSeparator = len(row.split()) == 1 and (b"." in row or not hasExtraFields)
        if not _COMMA_SEPARATED_ROW.fullmatch(row) or (INTEGER_AND_COMMA.search(row) and not isSeparator):
            raise ValueError(
                f"{path}, line {lineNumber}: {row[:80].decode(errors='replace')!r} has a decimal comma, "
                "a thousands separator or an empty field; numbers must have decimal points, and be "
                "separated either all by whitespace or all by commas."
            )
