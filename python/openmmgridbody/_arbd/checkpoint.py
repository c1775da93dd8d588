"""The checkpoint of gridbody run: one line of JSON, and OpenMM's checkpoint. See docs/file-formats.md."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._io.versioned_header import FileFormat
from .._util.atomic_write import openAtomicWriter

_FORMAT = FileFormat("OpenMM-GridBody run", 2)
_REQUIRED_FIELDS = {"layout", "platform", "properties", "sizes", "bytes"}
# Short enough to exclude the frame count in the header of a DCD file, which changes after the checkpoint.
_CHECKSUM_BYTES = 256


def writeCheckpoint(path: Path, fields: dict[str, Any], state: bytes) -> None:
    with openAtomicWriter(path) as stream:
        stream.write(_FORMAT.encodeHeader({**fields, "bytes": len(state)}).encode() + b"\n" + state)


def readCheckpoint(path: Path) -> tuple[dict[str, Any], bytes]:
    """Return the header and OpenMM's checkpoint. Version 1 has no `project` or `checksums`."""
    line, _, state = path.read_bytes().partition(b"\n")
    header = _FORMAT.decodeHeader(line, path)
    if not header.keys() >= _REQUIRED_FIELDS or header["bytes"] != len(state):
        raise ValueError(f"{path}: the checkpoint is truncated or damaged; pass --overwrite to start again.")
    return header, state


def computeChecksum(path: Path, size: int) -> int:
    """Return the CRC-32 of the last bytes before the offset `size`."""
    with path.open("rb") as stream:
        start = stream.seek(max(size - _CHECKSUM_BYTES, 0))
        return zlib.crc32(stream.read(size - start))


def requireCheckpointedFiles(header: dict[str, Any], paths: Sequence[Path]) -> None:
    """Raise unless each file starts with the content that it had when the checkpoint was written."""
    for index, (path, size) in enumerate(zip(paths, header["sizes"], strict=True)):
        if not path.exists():
            raise FileNotFoundError(f"{path}: the file is missing; the run cannot continue without it.")
        if (currentSize := path.stat().st_size) < size:
            raise ValueError(
                f"{path}: the file has {currentSize} bytes and had {size} at the checkpoint; the run cannot "
                "continue."
            )
        if "checksums" in header and computeChecksum(path, size) != header["checksums"][index]:
            raise ValueError(
                f"{path}: the file was edited, or replaced by another run, since the checkpoint; the run "
                "cannot continue."
            )
