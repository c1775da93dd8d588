"""Writes files so that a failure leaves their previous content intact."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .compression import PathLike, Stream, isGzipped


@contextmanager
def addPathToErrors(path: PathLike) -> Iterator[None]:
    """Set `path` as the file name of an OSError, since errors such as ENOSPC have none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) if error.errno else error from None


@contextmanager
def openAtomicWriter(path: PathLike) -> Iterator[Stream]:
    """Write a temporary file, compressed if `path` ends in .gz, and rename it to `path` on success."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is a directory, a device or a pipe; expected a regular file.")
    temporaryPath = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with addPathToErrors(path):
            with gzip.open(temporaryPath, "wb", 3) if isGzipped(path) else temporaryPath.open("wb") as stream:
                yield stream
            temporaryPath.replace(target)
    finally:
        temporaryPath.unlink(missing_ok=True)


def appendOrRollBack(path: PathLike, content: bytes) -> None:
    """Append `content` to `path`. On failure, truncate the file to its original size."""
    with addPathToErrors(path), Path(path).open("ab", buffering=0) as stream:
        originalSize = stream.tell()
        try:
            while (writtenCount := stream.tell() - originalSize) < len(content):
                stream.write(memoryview(content)[writtenCount:])
        except BaseException:
            stream.truncate(originalSize)
            raise


def requireAbsent(path: PathLike, remedy: str) -> None:
    """Raise FileExistsError, whose message ends with `remedy`, if `path` exists."""
    if Path(path).exists():
        raise FileExistsError(f"{path} exists; choose another name, or {remedy}.")
