"""Distinguishes installed libraries, which a sweep identifies by name, from the user's code and files."""

import functools
import os
import site
import sysconfig
from pathlib import Path


@functools.cache
def _listLibraryDirectories() -> tuple[str, ...]:
    directories = [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[2]),
    ]
    return tuple(os.path.realpath(directory) + os.sep for directory in directories)


@functools.lru_cache(maxsize=4096)
def isLibraryFile(path: str) -> bool:
    return os.path.realpath(path).startswith(_listLibraryDirectories())
