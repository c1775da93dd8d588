"""MRC and CCP4 maps. Crystallographic symmetry is not expanded."""

from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from mrcfile.utils import data_dtype_from_header, machine_stamp_from_byte_order, mode_from_dtype

from .._data.lattice import validateShape
from .._util.cells import computeCellParameters
from .._util.compression import PathLike, Stream
from .._util.units import Array
from .map_values import Map, readBinaryValues

_MAX_EXTENDED_HEADER_BYTES = 1 << 26
# IMOD's stamp and flags are two 32-bit integers at this byte offset of the header.
_IMOD_OFFSET = 152
_IMOD_STAMP = int.from_bytes(b"IMOD", "little")
_IMOD_SIGNED_BYTES = 1


def _readHeader(path: PathLike, stream: Stream) -> tuple[Any, Any]:
    """Return the header and the type of the values. mrcfile's readers allocate whatever a header claims."""
    content = stream.read(HEADER_DTYPE.itemsize)
    try:
        header = np.frombuffer(content, HEADER_DTYPE.newbyteorder("<"), 1).reshape(()).view(np.recarray)
        # Many programs omit the machine stamp, so the byte order is that in which the first axis is valid.
        if int(header.mapc.byteswap()) in (1, 2, 3):
            header = header.view(HEADER_DTYPE.newbyteorder(">"))
        dtype = data_dtype_from_header(header)
    except ValueError as error:
        raise ValueError(f"{path}: invalid or truncated MRC or CCP4 header ({error}).") from None
    if header.mode == 0:
        stamp, flags = np.frombuffer(content, header.mode.dtype, 2, _IMOD_OFFSET)
        # Bytes are signed in MRC2014. Earlier files show unsigned bytes only by their range.
        hasUnsignedRange = header.dmin >= 0 and 127 < header.dmax <= 255
        if not flags & _IMOD_SIGNED_BYTES if stamp == _IMOD_STAMP else hasUnsignedRange:
            dtype = np.dtype(np.uint8)
    return header, dtype


def _computeStepVectors(lengths: Array, cosines: Array) -> Array:
    """Return step vectors with the first along x and the second in the xy plane.

    `cosines` are those of the angles alpha, beta and gamma.
    """
    alpha, beta, gamma = np.where(np.abs(cosines) < 1e-7, 0, cosines)
    return np.linalg.cholesky([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]]) * lengths[:, None]


def readMrc(path: PathLike, stream: Stream) -> Map:
    header, dtype = _readHeader(path, stream)
    shape = validateShape(path, [header.nx, header.ny, header.nz])
    axes = [int(axis) for axis in (header.mapc, header.mapr, header.maps)]
    if sorted(axes) != [1, 2, 3]:
        raise ValueError(f"{path}: the axis order is {axes}; expected a permutation of 1, 2 and 3.")
    if dtype.kind == "c" or not 0 <= header.nsymbt <= _MAX_EXTENDED_HEADER_BYTES:
        raise ValueError(
            f"{path}: the mode is {header.mode} and the extended header has {header.nsymbt} bytes; expected "
            f"a real-valued mode and 0 to {_MAX_EXTENDED_HEADER_BYTES} bytes."
        )
    sampling = np.array([header.mx, header.my, header.mz], float)
    lengths, angles = np.array([header.cella.item(), header.cellb.item()])
    try:
        if not (np.isfinite([lengths, angles]).all() and (sampling > 0).all() and (lengths > 0).all()):
            raise np.linalg.LinAlgError
        steps = _computeStepVectors(
            lengths / sampling, np.cos(np.radians(angles if angles.any() else [90] * 3))
        )
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{path}: the cell has lengths {lengths}, angles {angles} and sampling {sampling}; the voxel "
            "volume must be positive."
        ) from None

    order = np.argsort(axes).tolist()
    origin = np.array(header.origin.item())
    if not origin.any():
        origin = np.array([header.nxstart, header.nystart, header.nzstart])[order] @ steps
    stream.read(int(header.nsymbt))
    return Map(readBinaryValues(path, stream, b"", dtype, shape[::-1]).T.transpose(order), origin, steps)


def _createHeader(data: Any) -> Any:
    """Create the MRC2014 header of a volume, without its cell and origin."""
    header: Any = np.zeros((), HEADER_DTYPE).view(np.recarray)
    header.map, header.nversion, header.ispg = b"MAP ", 20141, 1
    header.machst, header.mode = machine_stamp_from_byte_order(), mode_from_dtype(data.dtype)
    header.nz, header.ny, header.nx = header.mz, header.my, header.mx = data.shape
    header.mapc, header.mapr, header.maps = 1, 2, 3
    header.dmin, header.dmax = data.min(), data.max()
    header.dmean, header.rms = data.mean(dtype=float), data.std(dtype=float)
    return header


def writeMrc(path: PathLike, stream: Stream, content: Map) -> None:
    values, origin, steps = content
    lengths, cosines = computeCellParameters(steps)
    if np.abs(_computeStepVectors(lengths, cosines) - steps).max() > 1e-6 * lengths.min():
        raise ValueError(
            f"{path}: the steps are {steps.tolist()} angstroms; MRC requires the first along x, the second "
            "in the xy plane, and a positive diagonal. Write OpenDX, or resample the grid."
        )
    if np.abs(values).max() > np.finfo(np.float32).max:
        raise ValueError(
            f"{path}: a value has the magnitude {np.abs(values).max()}, which overflows MRC's single "
            "precision. Write OpenDX."
        )
    data = np.ascontiguousarray(values.T, np.float32)
    header = _createHeader(data)
    header.cella = tuple(lengths * values.shape)
    header.cellb = tuple(np.degrees(np.arccos(cosines)))
    # Crystallographic programs ignore the origin field, so start indices are used where possible.
    start = origin @ np.linalg.inv(steps)
    if np.abs(start - start.round()).max() < 1e-6 and np.abs(start).max() < 2**31:
        header.nxstart, header.nystart, header.nzstart = start.round()
    else:
        header.origin = tuple(origin)
    stream.write(header.tobytes())
    stream.write(data.tobytes())
