"""Output files that grow by one frame at a time."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from .._util.atomic_write import addPathToErrors, appendOrRollBack, openAtomicWriter


def requireWritable(path: Path) -> None:
    """Raise OSError if `path` could not be created or replaced. Nothing is modified."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path}: the directory {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is a directory, a device or a pipe; expected a regular file.")
    for required in (target.parent, target):
        if required.exists() and not os.access(required, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(required))


class OutputFile:
    """An existing file at an absolute path, which is opened for each write so that there can be thousands.

    Each write raises OSError, and changes nothing, if the file was renamed, deleted, replaced or resized
    since the previous one.
    """

    def __init__(self, path: Path) -> None:
        status = path.stat()
        self.path, self.size, self._inode = path, status.st_size, status.st_ino

    @classmethod
    def create(cls, path: Path, header: bytes = b"") -> Self:
        """Atomically replace any file at `path`."""
        with openAtomicWriter(path) as stream:
            stream.write(header)
        return cls(path)

    def requireUnchanged(self) -> None:
        """Raise OSError if the file was renamed, deleted, replaced or resized since the last write."""
        try:
            # NFS revalidates its cached size on open(), and not on stat().
            with self.path.open("rb", buffering=0) as stream:
                status = os.fstat(stream.fileno())
        except FileNotFoundError:
            raise FileNotFoundError(
                f"{self.path}: the file or its directory was renamed or deleted while this run was writing "
                "it. Restore it, or write another file."
            ) from None
        if (status.st_ino, status.st_size) != (self._inode, self.size):
            raise OSError(
                f"{self.path}: another writer replaced or modified the file during this run (it has "
                f"{status.st_size} bytes; this run wrote {self.size}). A file can have only one writer."
            )

    def append(self, content: bytes) -> None:
        self.requireUnchanged()
        appendOrRollBack(self.path, content)
        self.size += len(content)

    @contextmanager
    def delegateAppend(self) -> Iterator[None]:
        """Let a library append to `path` directly, and remove its partial output if it fails."""
        self.requireUnchanged()
        try:
            with addPathToErrors(self.path):
                yield
        except BaseException:
            os.truncate(self.path, self.size)
            raise
        self.size = self.path.stat().st_size

    def truncate(self, size: int) -> None:
        self.requireUnchanged()
        os.truncate(self.path, size)
        self.size = size
