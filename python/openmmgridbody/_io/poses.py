"""Files of body poses: one line of JSON, each body's type, and then frames of equal size.

docs/file-formats.md is the specification.
"""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from openmm import unit

from .. import _native
from .._util.compression import PathLike, readBytes
from .._util.units import NM, PS, Array, Indices, Quantity
from .versioned_header import FileFormat

_FORMAT = FileFormat("OpenMM-GridBody poses", 2)
_MAX_HEADER_BYTES = 1 << 24
# A memory map keeps a file descriptor, and the files of thousands of replicas may be read at once.
_MIN_MAPPED_BYTES = 1 << 20


def createFrameDtype(bodyCount: int) -> np.dtype[Any]:
    """Return the structured dtype of one frame. Its lengths are in nm and its time is in ps."""
    return np.dtype(
        [
            ("step", "<i8"),
            ("time", "<f8"),
            ("box", "<f8", (3, 3)),
            ("positions", "<f4", (bodyCount, 3)),
            ("quaternions", "<f4", (bodyCount, 4)),
        ]
    )


class TypeInfo(NamedTuple):
    """The body types of a run, as a pose file records them."""

    indices: Indices
    """The index into `names` and `properties` of each body of one replica."""
    names: list[str]
    properties: list[dict[str, Any]] | None
    """The numbers that identify each type, or None for a pose file of version 1."""


class RunInfo(NamedTuple):
    """The header of a pose file. Version 1 has neither `seed` nor `defaultBox`."""

    types: TypeInfo
    seed: int | None
    defaultBox: list[list[float]] | None


class PoseFile(NamedTuple):
    """The header and the records of a pose file."""

    info: RunInfo
    header: bytes
    """The bytes that precede `records`."""
    records: Any
    """The run's initial state, which version 1 lacks, followed by `frames`."""
    frames: Any
    """The complete frames."""

    @property
    def end(self) -> int:
        """The offset in the file at which the complete frames end."""
        return len(self.header) + self.records.nbytes


def encodePoseHeader(info: RunInfo) -> bytes:
    fields = {
        "bodies": len(info.types.indices),
        "typeNames": info.types.names,
        "typeProperties": info.types.properties,
        "seed": info.seed,
        "defaultBox": info.defaultBox,
    }
    return _FORMAT.encodeHeader(fields).encode() + b"\n" + info.types.indices.astype("<i4").tobytes()


def _readRunInfo(header: dict[str, Any], stream: BinaryIO) -> RunInfo:
    if not 0 < header["bodies"] <= _native.GridBodyForce.MaxBodies:
        raise ValueError(f"the body count is {header['bodies']}")
    names = [str(name) for name in header["typeNames"]]
    indices = np.frombuffer(stream.read(4 * header["bodies"]), "<i4", header["bodies"])
    if not 0 <= indices.min() <= indices.max() < len(names):
        raise ValueError(f"a type index is not below {len(names)}")
    if header["version"] < 2:
        return RunInfo(TypeInfo(indices, names, None), None, None)
    properties = [dict(entry) for entry, _ in zip(header["typeProperties"], names, strict=True)]
    return RunInfo(TypeInfo(indices, names, properties), header["seed"], header["defaultBox"])


def openPoseFile(path: PathLike) -> PoseFile:
    """Read the header of a pose file, and read or memory-map its complete records."""
    isCompressed = Path(path).suffix.lower() == ".gz"
    with io.BytesIO(readBytes(path)) if isCompressed else Path(path).open("rb") as stream:
        line = stream.readline(_MAX_HEADER_BYTES)
        header = _FORMAT.decodeHeader(line, path)
        try:
            info = _readRunInfo(header, stream)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path}: the header is truncated or invalid ({error}).") from None
        frameDtype, start = createFrameDtype(len(info.types.indices)), stream.tell()
        recordCount = (stream.seek(0, io.SEEK_END) - start) // frameDtype.itemsize
        if isCompressed or recordCount * frameDtype.itemsize < _MIN_MAPPED_BYTES:
            stream.seek(start)
            records = np.frombuffer(stream.read(recordCount * frameDtype.itemsize), frameDtype)
        else:
            records = np.memmap(stream, frameDtype, "r", start, (recordCount,))
    frames = records if header["version"] < 2 else records[1:]
    return PoseFile(info, line + info.types.indices.tobytes(), records, frames)


def computeDisplacements(positions: Array, boxes: Array | None) -> Array:
    """Return the displacements between frames of unwrapped positions, without a barostat's scaling.

    OpenMM's barostats multiply each coordinate by the change in the matching diagonal element of the box,
    also when they shear it. A coordinate divided by that element therefore changes only when the body moves.
    """
    if boxes is None:
        return np.diff(positions, axis=0)
    lengths = boxes.diagonal(axis1=1, axis2=2)[:, None]
    return np.diff(positions / lengths, axis=0) * (lengths[1:] + lengths[:-1]) / 2


@dataclass(frozen=True)
class BodyTrajectory:
    """The poses of bodies, with one row for each frame."""

    steps: Any
    """The step count of each frame."""
    times: Quantity
    """The time of each frame, in ps."""
    positions: Quantity
    """The positions in nm, frames x bodies x 3. They are not wrapped into the box."""
    quaternions: Array
    """The orientations, frames x bodies x 4, in SciPy's order (x, y, z, w)."""
    boxes: Quantity | None
    """The box vectors in nm, frames x 3 x 3, or None for a nonperiodic system."""
    types: Indices
    """The index into `typeNames` of each body."""
    typeNames: list[str]
    isUnwrapped: bool = True
    """This is False if the file has wrapped positions in frames that are too far apart to unwrap."""

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Open a BodyReporter's file, which may still be growing. A large file is memory-mapped."""
        info, _, _, frames = openPoseFile(path)
        isPeriodic = len(frames) > 0 and frames[0]["box"].any()
        return cls(
            np.array(frames["step"]),
            unit.Quantity(np.array(frames["time"]), PS),
            unit.Quantity(np.asarray(frames["positions"]), NM),
            np.asarray(frames["quaternions"]),
            unit.Quantity(np.asarray(frames["box"]), NM) if isPeriodic else None,
            info.types.indices,
            info.types.names,
        )

    @property
    def rotations(self) -> Array:
        """The rotation matrices, frames x bodies x 3 x 3, with lab = rotation @ body + position."""
        return toMatrices(self.quaternions)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, frames: slice) -> Self:
        """Select frames with a slice, as in ``trajectory[100:]``."""
        if not isinstance(frames, slice):
            raise TypeError(f"BodyTrajectory: the index is {frames!r}; expected a slice.")
        names = ["steps", "times", "positions", "quaternions", *([] if self.boxes is None else ["boxes"])]
        return replace(self, **{name: getattr(self, name)[frames] for name in names})


def toMatrices(quaternions: Array) -> Array:
    """Convert quaternions (x, y, z, w) along the last axis to 3 x 3 rotation matrices."""
    from scipy.spatial.transform import Rotation

    matrices = Rotation.from_quat(np.array(quaternions, float).reshape(-1, 4)).as_matrix()
    return matrices.reshape(*quaternions.shape[:-1], 3, 3)


def toQuaternions(matrices: Array) -> Array:
    """Convert 3 x 3 rotation matrices to quaternions (x, y, z, w)."""
    from scipy.spatial.transform import Rotation

    return Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_quat().reshape(*matrices.shape[:-2], 4)
