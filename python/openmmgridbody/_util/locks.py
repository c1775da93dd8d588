"""Advisory locks that give each output file one writer.

A lock on the file itself, or on a lock file, takes a descriptor per file, and a run can have tens of
thousands. So each file name maps to one byte of its directory, which is locked with an open file description
lock (fcntl(2)). That takes one descriptor per directory, creates no file, and ends with the process.

Network file systems keep locks on directories local to a host. Between hosts, OutputFile detects a second
writer.
"""

import errno
import fcntl
import hashlib
import os
import random
import re
import struct
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

# Python lacks these constants if it was built against glibc older than 2.20, as conda's is.
_F_OFD_GETLK, _F_OFD_SETLK = 36, 37
_FLOCK = struct.Struct("hhqqi4x")
_ATTEMPT_COUNT = 6
_MAX_RETRY_DELAY_SECONDS = 0.02
# Beyond this count, the directory that was opened first loses its locks, and OutputFile alone protects it.
_MAX_OPEN_DIRECTORIES = 128
_REPLICA_NAME = re.compile(r"(.*\.)(0|[1-9][0-9]{0,6})(\..*)", re.DOTALL)


def _computeOffset(name: str) -> int:
    """Map a file name to a byte offset.

    Replicas get adjacent bytes, whose locks the kernel merges. Its list of locks is searched linearly.
    """
    match = _REPLICA_NAME.fullmatch(name)
    pattern, replica = (f"{match[1]}/{match[3]}", int(match[2])) if match else (name, 0)
    digest = hashlib.blake2b(os.fsencode(pattern), digest_size=8).digest()
    return (int.from_bytes(digest) >> 2) + replica


class _Directory:
    """The locks of this process in one directory, by byte offset."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor: int | None = descriptor
        self.holders: dict[int, list[OutputLock]] = {}

    def _callFcntl(self, command: int, lockType: int, offset: int) -> int:
        if self.descriptor is None:
            return fcntl.F_UNLCK
        request = _FLOCK.pack(lockType, os.SEEK_SET, offset, 1, 0)
        return _FLOCK.unpack(fcntl.fcntl(self.descriptor, command, request))[0]

    def addHolder(self, offset: int, lock: "OutputLock") -> bool:
        """Return whether no other process holds `offset`. Call removeHolder() afterward in either case."""
        self.holders.setdefault(offset, []).append(lock)
        # A directory opens only for reading, so it takes only shared locks. Exclusion comes from the query.
        self._callFcntl(_F_OFD_SETLK, fcntl.F_RDLCK, offset)
        return self._callFcntl(_F_OFD_GETLK, fcntl.F_WRLCK, offset) == fcntl.F_UNLCK

    def removeHolder(self, offset: int, lock: "OutputLock") -> None:
        self.holders[offset].remove(lock)
        if not self.holders[offset]:
            del self.holders[offset]
            self._callFcntl(_F_OFD_SETLK, fcntl.F_UNLCK, offset)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, None
        if descriptor is not None:
            os.close(descriptor)


# The mutex is reentrant, because the garbage collector can release a lock at any allocation.
_mutex = threading.RLock()
_directories: dict[tuple[int, int], _Directory] = {}


def _openDirectory(path: Path) -> _Directory:
    status = path.stat()
    key = status.st_dev, status.st_ino
    if key not in _directories or _directories[key].descriptor is None:
        for staleKey in [k for k, directory in _directories.items() if directory.descriptor is None]:
            del _directories[staleKey]
        if len(_directories) >= _MAX_OPEN_DIRECTORIES:
            _directories.pop(next(iter(_directories))).close()
        _directories[key] = _Directory(os.open(path, os.O_RDONLY | os.O_DIRECTORY))
    return _directories[key]


def _closeInheritedDirectories() -> None:
    """Close the descriptors in a forked child, which would otherwise keep a killed parent's locks."""
    global _mutex
    _mutex = threading.RLock()
    for directory in list(_directories.values()):
        directory.close()


os.register_at_fork(after_in_child=_closeInheritedDirectories)


class OutputLock:
    """Locks `paths`, which need not exist, until release() or until `owner` is garbage-collected.

    Raises BlockingIOError if another process holds one of them, or another owner in this process for which
    `canShare` is false.
    """

    def __init__(
        self, paths: Iterable[Path], owner: object, canShare: Callable[[object], bool] = lambda owner: False
    ) -> None:
        self.isHeld = True
        self._owner = weakref.ref(owner)
        self._entries: list[tuple[_Directory, int]] = []
        self._finalizer = weakref.finalize(owner, self.release)
        pathsByDirectory = defaultdict(list)
        for target, path in {path.resolve(): path for path in paths}.items():
            pathsByDirectory[target.parent].append((path, _computeOffset(target.name)))
        try:
            for _ in range(_ATTEMPT_COUNT):
                with _mutex:
                    if (conflict := self._tryAcquire(pathsByDirectory, canShare)) is None:
                        return
                    self._removeEntries()
                # Two processes that start at the same instant each see the other's lock.
                time.sleep(random.SystemRandom().uniform(0, _MAX_RETRY_DELAY_SECONDS))
            raise BlockingIOError(
                errno.EWOULDBLOCK,
                f"{conflict}; a file can have only one writer. Choose another name, or stop that writer "
                "(a reporter has close()).",
            )
        except BaseException:
            self.release()
            raise

    def _tryAcquire(
        self, pathsByDirectory: dict[Path, list[tuple[Path, int]]], canShare: Callable[[object], bool]
    ) -> str | None:
        """Return a description of the first conflict, or None."""
        for directoryPath, entries in pathsByDirectory.items():
            directory = _openDirectory(directoryPath)
            for path, offset in entries:
                self._entries.append((directory, offset))
                if not directory.addHolder(offset, self):
                    return f"{path} is locked by another process that writes it"
                owners = [lock._owner() for lock in directory.holders[offset][:-1]]
                if not all(owner is None or canShare(owner) for owner in owners):
                    return f"{path} is locked by another writer in this process"
        return None

    def _removeEntries(self) -> None:
        entries, self._entries = self._entries, []
        for directory, offset in entries:
            directory.removeHolder(offset, self)
            if not directory.holders:
                directory.close()

    def makeExclusive(self) -> None:
        """Release the locks of the other owners in this process that share one of these paths."""
        with _mutex:
            holders = {lock for directory, offset in self._entries for lock in directory.holders[offset]}
            for lock in holders - {self}:
                lock.release()

    def release(self) -> None:
        with _mutex:
            self.isHeld = False
            self._finalizer.detach()
            self._removeEntries()
