"""Reads text files."""

import io
import re

from .compression import PathLike, readBytes

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
INTEGER_AND_COMMA = re.compile(rb"(?<![^\s,])[-+]?\d+,\d")
"""Matches the start of a number that may have a decimal comma."""


def requireText(path: PathLike, prefix: bytes) -> bytes:
    """Reject binary data and color codes in a file's `prefix`, and return it without a UTF-8 BOM."""
    if b"\0" in prefix[:4096]:
        raise ValueError(f"{path}: the content is binary or UTF-16; expected plain text (ASCII or UTF-8).")
    # A color code before a keyword would make a reader skip the line as an unknown record.
    if b"\x1b" in prefix and (position := prefix.find(b"\x1b[")) >= 0:
        raise ValueError(
            f"{describeToken(path, prefix, position)} has a terminal color code; expected plain text. Write "
            "the file again without colors, as with grep --color=never."
        )
    return prefix.removeprefix(_BYTE_ORDER_MARK)


def readText(path: PathLike) -> bytes:
    """Return the decompressed bytes of `path` without a BOM. Raise ValueError for binary content."""
    return requireText(path, readBytes(path))


def readAscii(path: PathLike) -> bytes:
    """Return a file of an ASCII format with LF line ends. Other bytes become question marks."""
    return b"\n".join(readText(path).splitlines()).translate(bytes(range(128)) + b"?" * 128) + b"\n"


def readLines(path: PathLike) -> list[str]:
    """Return the lines of a text file, without their LF, CRLF or CR terminators.

    Bytes that are not UTF-8 become surrogates, so a file name in another encoding still opens its file.
    """
    content = readBytes(path)
    requireText(path, content)
    with io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape") as stream:
        return [line.removesuffix("\n") for line in stream]


def describeToken(path: PathLike, content: bytes, position: int, precedingLineCount: int = 0) -> str:
    """Format the path, line number and text of the token at `position` for an error message."""
    lineNumber = precedingLineCount + len(content[: position + 1].splitlines())
    token = content[position : position + 40].split()[0].decode(errors="replace")
    return f"{path}, line {lineNumber}: {token!r}"
