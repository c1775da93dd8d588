"""OpenDX files of one scalar field on a regular grid."""

import os

from .. import _native
from .._util.compression import PathLike, Stream
from .map_values import Map

_ROWS_PER_BLOCK = 1 << 16


def read(path: PathLike, stream: Stream) -> Map:
    """Parse `stream`, whose name in error messages is `path`."""
    content = _native.parseOpenDx(os.fsencode(path), stream)
    return Map(content.values.reshape(content.shape), content.origin, content.steps.reshape(3, 3))


def write(stream: Stream, content: Map) -> None:
    """Write APBS's layout, which some readers require: an unquoted type and three values in each row."""
    counts = " ".join(map(str, content.values.shape))
    origin, *steps = (" ".join(map(repr, row)) for row in [content.origin.tolist(), *content.steps.tolist()])
    header = [
        f"object 1 class gridpositions counts {counts}",
        f"origin {origin}",
        *(f"delta {step}" for step in steps),
        f"object 2 class gridconnections counts {counts}",
        f"object 3 class array type double rank 0 items {content.values.size} data follows\n",
    ]
    stream.write("\n".join(header).encode())
    values = content.values.ravel()
    for first in range(0, values.size, 3 * _ROWS_PER_BLOCK):
        stream.write(_native.formatNumbers(values[first : first + 3 * _ROWS_PER_BLOCK], 3, 0).encode())
    stream.write(
        b'attribute "dep" string "positions"\nobject "map" class field\ncomponent "positions" value 1\n'
        b'component "connections" value 2\ncomponent "data" value 3\n'
    )
