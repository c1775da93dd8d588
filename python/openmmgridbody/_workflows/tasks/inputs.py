"""Records the files that a task reads, so that a later change to one invalidates the task's result."""

import functools
import hashlib
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .libraries import isLibraryFile

_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/etc/", "/usr/share/", os.path.expanduser("~/.cache/"))  # noqa: PTH111
# Code is identified by its bytecode, so that comments are ignored.
_CODE_SUFFIXES = (".py", ".pyc")
# A file can change twice within one timestamp, so the digest of a newer file is not cached.
_TIMESTAMP_RESOLUTION_SECONDS = 2

_activeRecorder: ContextVar["InputRecorder | None"] = ContextVar("activeRecorder", default=None)


def hashFile(path: str) -> str | None:
    """Return the digest of a file's content, or None if it is not a readable, regular file."""
    try:
        if not Path(path).is_file():
            return None
        status = Path(path).stat()
        isRecent = time.time() - status.st_ctime < _TIMESTAMP_RESOLUTION_SECONDS
        hashContent = _hashContent.__wrapped__ if isRecent else _hashContent
        return hashContent(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except (OSError, ValueError):
        return None


@functools.lru_cache(maxsize=65536)
def _hashContent(path: str, cacheKey: tuple[int, ...]) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class InputRecorder:
    """Collects each file's digest at its first use. A file that the task writes is not an input."""

    def __init__(self) -> None:
        self._digests: dict[str, str | None] = {}

    def addInput(self, path: str) -> None:
        path = str(Path(path).absolute())
        if path in self._digests or path.endswith(_CODE_SUFFIXES) or path.startswith(_SYSTEM_DIRECTORIES):
            return
        # hashFile() opens the file, which calls this method again.
        self._digests[path] = None
        digest = hashFile(path)
        if digest is not None and not isLibraryFile(path):
            self._digests[path] = digest

    def addOutput(self, path: str) -> None:
        self._digests[str(Path(path).absolute())] = None

    def getDigests(self) -> dict[str, str]:
        return {path: digest for path, digest in self._digests.items() if digest is not None}


def _handleAuditEvent(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (recorder := _activeRecorder.get()) is None or isinstance(arguments[0], int):
        return
    path, flags = os.fsdecode(arguments[0]), arguments[2]
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
        recorder.addOutput(path)
    else:
        recorder.addInput(path)


@functools.cache
def _installAuditHook() -> None:
    sys.addaudithook(_handleAuditEvent)


@contextmanager
def recordInputs(paths: Iterable[str]) -> Iterator[InputRecorder]:
    """Record the files that this thread opens, and `paths`, which native code or a subprocess may read."""
    _installAuditHook()
    recorder = InputRecorder()
    for path in paths:
        recorder.addInput(path)
    token = _activeRecorder.set(recorder)
    try:
        yield recorder
    finally:
        _activeRecorder.reset(token)
