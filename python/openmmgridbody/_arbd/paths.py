"""Finds and reads the input files of a project."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from openmm import unit

from .._core.grid import Grid
from .._util.compression import PathLike
from .._util.text import readLines
from .config import Entry, addErrorLocation


class InputFiles:
    """Resolves file names relative to `directory`, after replacing the prefixes in `remap`."""

    def __init__(self, directory: Path, remap: Mapping[PathLike, PathLike]) -> None:
        self._directory = directory
        pairs = [
            (PurePosixPath(str(old).replace("\\", "/")), Path(new).absolute()) for old, new in remap.items()
        ]
        self._remap = sorted(pairs, key=lambda pair: -len(pair[0].parts))
        self._grids: dict[tuple[Path, bool], Grid] = {}

    def _remapPath(self, name: str) -> Path:
        path = PurePosixPath(name.replace("\\", "/"))
        return next(
            (new / path.relative_to(old) for old, new in self._remap if path.is_relative_to(old)), Path(path)
        )

    def findCandidates(self, name: str) -> list[Path]:
        """Return the existing files for `name`, first beside the .bd file, then in the working directory."""
        path = self._remapPath(name)
        candidates = [
            Path(f"{candidate}{suffix}")
            for suffix in ("", ".gz")
            for candidate in (self._directory / path, path)
        ]
        return [candidate for candidate in candidates if os.path.isfile(candidate)]  # noqa: PTH113 (Path raises for long names)

    def requireAll(self, references: Iterable[tuple[Entry, str]]) -> None:
        """Raise one FileNotFoundError that lists every missing file."""
        missing: dict[str, Entry] = {}
        for entry, name in references:
            found = self.findCandidates(name)
            if not found:
                missing.setdefault(name, entry)
            elif len(found) > 1 and found[0].name == found[1].name and not found[0].samefile(found[1]):
                entry.warn(
                    f"both {found[0]} and {found[1]} exist; the first is used, and ARBD would use the second."
                )
        if not missing:
            return
        lines = [
            f"{entry.location}: {entry.keyword}: there is no file {name}." for name, entry in missing.items()
        ]
        absolutePaths = [
            PurePosixPath(name.replace("\\", "/")) for name in missing if re.match(r"/|[A-Za-z]:[\\/]", name)
        ]
        if absolutePaths:
            commonParents = (
                directory
                for directory in absolutePaths[0].parents
                if all(path.is_relative_to(directory) for path in absolutePaths)
            )
            option = f"--remap {next(commonParents, absolutePaths[0].parent)}=DIRECTORY"
            lines.append(f"For paths from another computer, pass {option}, or remap= in Python.")
        raise FileNotFoundError("\n".join(lines))

    def findPath(self, entry: Entry, name: str | None = None) -> Path:
        """Return the path of the file `name`, which defaults to the last argument of `entry`."""
        name = entry.arguments[-1] if name is None else name
        if not (found := self.findCandidates(name)):
            self.requireAll([(entry, name)])
        return found[0]

    def readGrid(self, entry: Entry, name: str | None = None, isPotential: bool = False) -> Grid:
        path = self.findPath(entry, name)
        cacheKey = path.resolve(), isPotential
        if cacheKey not in self._grids:
            with addErrorLocation(f"{entry.location}: {entry.keyword}"):
                self._grids[cacheKey] = Grid.read(path, unit.kilocalorie_per_mole if isPotential else None)
        return self._grids[cacheKey]

    def readRows(self, entry: Entry | None) -> Iterator[Entry]:
        """Yield each line of the file of `entry`, without comments, with its first token as the keyword."""
        if entry is None:
            return
        path = self.findPath(entry)
        for lineNumber, line in enumerate(readLines(path), 1):
            if words := (re.split(r"(?:^|\s)#", line)[0] if "#" in line else line).split():
                yield Entry(words[0], words[1:], f"{path}, line {lineNumber}")
