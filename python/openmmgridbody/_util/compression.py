"""Reads files that may be compressed with gzip."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Stream: TypeAlias = io.BufferedIOBase

# Coordinates and tables compress about fivefold. A file may exceed one of these two limits, but not both.
_MAX_DECOMPRESSED_BYTES = 64 << 20
_MAX_COMPRESSION_RATIO = 50


def isGzipped(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def getSuffix(path: PathLike) -> str:
    """Return the suffix of `path` in lowercase, ignoring a final .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def openDecompressed(path: PathLike) -> Iterator[Stream]:
    """Open `path` for reading, and decompress it if its name ends in .gz."""
    try:
        with gzip.open(path) if isGzipped(path) else Path(path).open("rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: invalid or truncated gzip file ({error}).") from None


def readBytes(path: PathLike) -> bytes:
    """Return the content of `path`, decompressed if its name ends in .gz."""
    maxSize = max(_MAX_DECOMPRESSED_BYTES, _MAX_COMPRESSION_RATIO * Path(path).stat().st_size)
    content = bytearray()
    with openDecompressed(path) as stream:
        while block := stream.read(1 << 22):
            content += block
            if len(content) > maxSize:
                raise ValueError(
                    f"{path}: the decompressed size exceeds {maxSize >> 20} MiB and {_MAX_COMPRESSION_RATIO} "
                    "times the file size. If the file is valid, decompress it first."
                )
    return bytes(content)
