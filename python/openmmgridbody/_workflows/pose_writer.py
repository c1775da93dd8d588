"""Writes the pose file of one replica."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from .._io.output_file import OutputFile
from .._io.poses import PoseFile, encodePoseHeader, openPoseFile
from .._util.atomic_write import openAtomicWriter
from .continuity import ContinuityError, RunSettings, checkContinuity, isSameFrame


class PoseWriter:
    """Validates on construction, and modifies nothing before open().

    `initial` is the frame of the current state. With `append`, it must continue any frames in the file.
    """

    def __init__(self, path: Path, initial: Any, settings: RunSettings, append: bool) -> None:
        self._path, self._initialFrame, self._info = path, initial, settings.info
        self._lastStep = int(initial["step"]) - 1
        self._verifiedStep = int(initial["step"])
        self._canReplace = False
        self._storedEnd: int | None = None
        if not (append and path.exists() and path.stat().st_size > 0):
            return
        self._file = OutputFile(path)
        stored = openPoseFile(path)
        if len(stored.frames) > 0:
            self._storedEnd, self._lastStep = stored.end, int(stored.frames[-1]["step"])
            try:
                self._canReplace = checkContinuity(stored, initial, settings)
            except ContinuityError as reason:
                raise self._createError(initial, str(reason)) from None

    def open(self) -> None:
        if self._storedEnd is None:
            self._file = OutputFile.create(
                self._path, encodePoseHeader(self._info) + self._initialFrame.tobytes()
            )
        else:
            # A run that was killed may have left part of a frame.
            self._file.truncate(self._storedEnd)

    def write(self, frame: Any) -> None:
        """Append `frame`, unless the file has it already because this run restarted from an earlier step."""
        step = int(frame["step"])
        if self._verifiedStep < self._lastStep or step <= self._lastStep:
            self._file.requireUnchanged()
            stored = openPoseFile(self._path)
            keptCount = int(
                np.searchsorted(stored.frames["step"], min(self._verifiedStep, step - 1), "right")
            )
            if isSameFrame(stored.frames[keptCount], frame):
                self._verifiedStep = step
                return
            if not self._canReplace:
                raise self._createError(frame, "the run does not reproduce the file's frames")
            self._moveFramesToBackup(stored, keptCount)
        self._file.append(frame.tobytes())
        self._lastStep = self._verifiedStep = step

    def _moveFramesToBackup(self, stored: PoseFile, keptCount: int) -> None:
        removed = stored.frames[keptCount:]
        kept = stored.records[: len(stored.records) - len(removed)]
        candidates = (self._path.with_name(f"{self._path.name}.{n}.bak") for n in itertools.count(1))
        backupPath = next(path for path in candidates if not path.exists())
        initial = kept[len(kept) - (len(stored.records) - len(stored.frames)) :]
        # Truncating in place would crash a reader that has the removed frames memory-mapped.
        for path, parts in ((backupPath, (initial, removed)), (self._path, (kept,))):
            with openAtomicWriter(path) as stream:
                stream.write(stored.header)
                for part in parts:
                    stream.write(part.view(np.uint8))
        self._file = OutputFile(self._path)

    def _createError(self, frame: Any, reason: str) -> ValueError:
        return ValueError(
            f"{self._path}: the file ends at step {self._lastStep}, and this run, at step {frame['step']}, "
            f"is not the one that wrote it: {reason}. Continue from that run's checkpoint or State, or write "
            "another file."
        )
