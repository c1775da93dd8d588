"""Selects the reader or writer of a map file by its suffix."""

from .._util.atomic_write import openAtomicWriter
from .._util.compression import PathLike, getSuffix, openDecompressed
from . import cube, mrc, opendx
from .map_values import Map

__all__ = ["Map", "readMap", "writeMap"]

_MRC_SUFFIXES = (".mrc", ".ccp4", ".map")
_READERS = {
    **dict.fromkeys((".dx", ".dxbin", ".opendx"), opendx.read),
    **dict.fromkeys(_MRC_SUFFIXES, mrc.readMrc),
    **dict.fromkeys((".cube", ".cub"), cube.readCube),
}


def readMap(path: PathLike) -> Map:
    """Read an OpenDX, MRC or cube file, which may be compressed with gzip."""
    # ARBD projects may name their OpenDX files without a suffix.
    suffix = getSuffix(path) or ".dx"
    if suffix not in _READERS:
        raise ValueError(f"{path}: the suffix is {suffix!r}; expected one of {', '.join(_READERS)}.")
    with openDecompressed(path) as stream:
        return _READERS[suffix](path, stream)


def writeMap(path: PathLike, content: Map) -> None:
    """Write an OpenDX or MRC file atomically."""
    suffix = getSuffix(path)
    if suffix not in (".dx", *_MRC_SUFFIXES):
        raise ValueError(f"{path}: the suffix is {suffix!r}; expected .dx, {', '.join(_MRC_SUFFIXES)}.")
    with openAtomicWriter(path) as stream:
        if suffix == ".dx":
            opendx.write(stream, content)
        else:
            mrc.writeMrc(path, stream, content)
