"""Reads the values of map files in blocks, so that memory use does not depend on a header's claims."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._util.compression import PathLike, Stream
from .._util.units import Array

MAX_HEADER_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 22


class Map(NamedTuple):
    """Values on a lattice. `origin` and the step vectors, which are the rows of `steps`, are in angstroms."""

    values: Array
    origin: Array
    steps: Array


def readBinaryValues(
    path: PathLike, stream: Stream, prefix: bytes, dtype: Any, shape: tuple[int, ...]
) -> Array:
    """Read an array of `shape`. `prefix` holds those of its bytes that were already read from `stream`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    content = bytearray(prefix[:size])
    while block := stream.read(min(_BLOCK_BYTES, size - len(content))):
        content += block
    if len(content) < size:
        raise ValueError(f"{path}: the file is truncated; it has {len(content)} of {size} bytes of values.")
    return np.frombuffer(content, dtype).reshape(shape)


def readTextValues(
    path: PathLike, stream: Stream, prefix: bytes, offset: int, shape: tuple[int, ...]
) -> Array:
    """Parse an array of `shape`. `prefix` was already read from `stream`; the values start at `offset`."""
    return _native.readTextValues(os.fsencode(path), stream, prefix, offset, shape).reshape(shape)
