"""DCD trajectories in CHARMM's layout.

OpenMM's DCDFile can append too, but it loops over atoms in Python, needs a Topology and keeps its file open.
"""

import struct

from .._util.atomic_write import addPathToErrors
from .._util.cells import computeCellParameters
from .._util.units import Array
from .output_file import OutputFile

_HEADER = struct.Struct("<i4s9if10ii ii80s80si iii")
_COUNTS_OFFSET = 8
_MAX_HEADER_COUNT = 2**31 - 1


class DcdFile:
    """Appends frames to an OutputFile, after writing the header if the file is empty.

    `stepSize` is stored without conversion, since programs disagree on its unit.
    """

    def __init__(
        self, file: OutputFile, atomCount: int, firstStep: int, interval: int, stepSize: float, hasCell: bool
    ) -> None:
        self._file = file
        self._atomCount, self._hasCell = atomCount, hasCell
        self._firstStep, self._interval, self._stepSize = firstStep, interval, stepSize
        self._frameBytes = 56 * hasCell + 3 * (4 * atomCount + 8)
        if file.size == 0:
            self._writeHeader()

    def _writeHeader(self) -> None:
        header = _HEADER.pack(
            *(
                84,
                b"CORD",
                *self._computeHeaderCounts(0),
                0,
                0,
                0,
                0,
                0,
                self._stepSize,
                self._hasCell,
                *[0] * 8,
                24,
                84,
            ),
            *(164, 2, b"REMARKS Written by OpenMM-GridBody".ljust(80), b"REMARKS".ljust(80), 164),
            *(4, self._atomCount, 4),
        )
        self._file.append(header)

    def append(self, positions: Array, box: Array | None) -> None:
        """Append a frame. `positions` (N x 3) and the box vectors (3 x 3) are in angstroms."""
        records = [axis.tobytes() for axis in positions.astype("<f4").T]
        if box is not None:
            (a, b, c), (alpha, beta, gamma) = computeCellParameters(box)
            records.insert(0, struct.pack("<6d", a, gamma, b, beta, alpha, c))
        markers = [struct.pack("<i", len(record)) for record in records]
        self._file.append(
            b"".join(marker + record + marker for marker, record in zip(markers, records, strict=True))
        )
        self.updateHeader()

    def updateHeader(self) -> None:
        """Set the frame count in the header from the size of the file."""
        with addPathToErrors(self._file.path), self._file.path.open("r+b") as stream:
            frameCount = (stream.seek(0, 2) - _HEADER.size) // self._frameBytes
            stream.seek(_COUNTS_OFFSET)
            stream.write(struct.pack("<4i", *self._computeHeaderCounts(frameCount)))

    def _computeHeaderCounts(self, frameCount: int) -> list[int]:
        lastStep = self._firstStep + max(frameCount - 1, 0) * self._interval
        return [
            min(count, _MAX_HEADER_COUNT) for count in (frameCount, self._firstStep, self._interval, lastStep)
        ]
