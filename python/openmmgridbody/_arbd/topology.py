"""Reads bonded terms, exclusions, groups and restraints. Site indices count particles first, then groups."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._util.units import Array, Indices
from .config import TABLE_FILES, Config, Entry
from .paths import InputFiles
from .tables import Table, readBondedTable

SITE_COUNTS = {"bond": 2, "angle": 3, "dihedral": 4, "vecangle": 4}
_MAX_FACTOR_COUNT = 4


class Factor(NamedTuple):
    kind: str
    sites: tuple[int, ...]
    table: int
    """An index into the topology's tables."""


def parseNumbers(row: Entry, words: Sequence[str]) -> list[float]:
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise row.createError(
            f"{' '.join(words)[:100]!r} must be finite numbers, with decimal points and no commas."
        )
    return numbers


def splitFactors(row: Entry) -> Iterator[tuple[str, list[str], str]]:
    """Yield the kind, sites and table name of each factor of a product."""
    sites: list[str] = []
    kind = None
    for word in row.arguments:
        if word.removeprefix("-").isdecimal():
            sites.append(word)
        elif word.lower() in SITE_COUNTS:
            kind = word.lower()
        else:
            kind = kind or {2: "bond", 3: "angle"}.get(len(sites), "dihedral")
            if len(sites) != SITE_COUNTS[kind]:
                raise row.createError(
                    f"the table {word} has {len(sites)} indices; a {kind} needs {SITE_COUNTS[kind]}."
                )
            yield kind, sites, word
            sites, kind = [], None
    if sites or kind:
        raise row.createError("the last factor has no table.")


class Topology:
    """The bonded terms of a project. Each term is a product of factors, and most have one factor."""

    def __init__(self, config: Config, files: InputFiles, particleCount: int) -> None:
        self._files, self._particleCount = files, particleCount
        self.tables: list[Table] = []
        self.terms: list[tuple[Factor, ...]] = []
        self.groups: list[tuple[int, ...]] = []
        self.restraints: list[tuple[int, list[float]]] = []
        """Each holds a site, and its stiffness and position in ARBD's units."""
        self._excludedPairs: list[tuple[int, ...]] = []
        self._tableIndices: dict[tuple[str, str, bool], int] = {}
        self._exclusionDepth: int = config.settings.get("exclude", 0)
        if not config.usesTables:
            return
        for keyword, kind in TABLE_FILES.items():
            for entry in config.settings.getEntries(keyword):
                self._loadTable(entry, kind, entry.arguments[0], isFactor=False)

        def readRows(keyword: str) -> Iterator[Entry]:
            return files.readRows(config.settings.getFirstEntry(keyword))

        self.groups = [
            self._parseSites(row, row.arguments or ["none"], mayRepeat=True)
            for row in readRows("inputGroups")
        ]
        for row in readRows("inputBonds"):
            self._addBond(row)
        for kind in ("angle", "dihedral", "vecangle"):
            for row in readRows(f"input{kind.capitalize()}s"):
                *sites, name = _requireArguments(
                    row, SITE_COUNTS[kind] + 1, f"{SITE_COUNTS[kind]} indices and a table"
                )
                self.terms.append((self._createFactor(row, kind, sites, name),))
        for row in readRows("inputBondAngles"):
            words = _requireArguments(row, 7, "four indices and three tables")
            parts = (("angle", words[:3]), ("bond", words[1:3]), ("angle", words[1:4]))
            self.terms.append(
                tuple(
                    self._createFactor(row, *part, name) for part, name in zip(parts, words[4:], strict=True)
                )
            )
        for row in readRows("inputProductPotentials"):
            self._addProduct(row)
        self._excludedPairs += [
            self._parseSites(row, _requireArguments(row, 2, "two indices"))
            for row in readRows("inputExcludes")
        ]
        for row in readRows("inputRestraints"):
            site, *numbers = _requireArguments(row, 5, "an index, a stiffness, x, y and z")
            self.restraints.append((self._parseSites(row, [site])[0], parseNumbers(row, numbers)))

    def _loadTable(self, entry: Entry, kind: str, name: str, isFactor: bool) -> int:
        key = kind, os.path.normpath(name), isFactor
        if key not in self._tableIndices:
            self._tableIndices[key] = len(self.tables)
            self.tables.append(readBondedTable(self._files.findPath(entry, name), kind, isFactor))
        return self._tableIndices[key]

    def _parseSites(self, row: Entry, words: Sequence[str], mayRepeat: bool = False) -> tuple[int, ...]:
        count = self._particleCount + len(self.groups)
        sites = tuple(int(word) if word.isdecimal() and len(word) < 12 else -1 for word in words)
        if min(sites) < 0 or max(sites) >= count or not (mayRepeat or len(set(sites)) == len(sites)):
            raise row.createError(
                f"the indices are {' '.join(words)[:100]}; they must differ, and be from 0 to {count - 1}."
            )
        return sites

    def _createFactor(self, row: Entry, kind: str, sites: Sequence[str], name: str) -> Factor:
        table = self._tableIndices.get((kind, os.path.normpath(name), False))
        if table is None:
            raise row.createError(
                f"the table {name} needs a line 'tabulated{kind.capitalize()}File {name}' in the project."
            )
        return Factor(kind, self._parseSites(row, sites, mayRepeat=kind == "vecangle"), table)

    def _addBond(self, row: Entry) -> None:
        operation, *sites, name = _requireArguments(row, 4, "ADD or REPLACE, two indices and a table")
        if operation.upper() not in ("ADD", "REPLACE"):
            raise row.createError(f"the operation is {operation!r}; expected ADD or REPLACE.")
        self.terms.append((self._createFactor(row, "bond", sites, name),))
        if operation.upper() == "REPLACE":
            self._excludedPairs.append(self.terms[-1][0].sites)

    def _addProduct(self, row: Entry) -> None:
        factors = tuple(
            Factor(
                kind,
                self._parseSites(row, sites, mayRepeat=kind == "vecangle"),
                self._loadTable(row, kind, name, isFactor=True),
            )
            for kind, sites, name in splitFactors(row)
        )
        if not 1 <= len(factors) <= _MAX_FACTOR_COUNT:
            raise row.createError(
                f"the product has {len(factors)} factors; expected from 1 to {_MAX_FACTOR_COUNT}."
            )
        self.terms.append(factors)

    def findExclusions(self) -> Indices:
        """Return the unique pairs of excluded particles, each with the lower index first."""
        from scipy import sparse

        pairs: Array = np.array(self._excludedPairs, float).reshape(-1, 2)
        bonds = [term[0].sites for term in self.terms if len(term) == 1 and term[0].kind == "bond"]
        if self._exclusionDepth > 0 and bonds:
            count = self._particleCount + len(self.groups)
            adjacency = sparse.csr_array((np.ones(len(bonds), bool), np.transpose(bonds)), (count, count))
            reachable = adjacency = adjacency + adjacency.T
            for _ in range(self._exclusionDepth - 1):
                reachable, previousCount = reachable + reachable @ adjacency, reachable.nnz
                if reachable.nnz == previousCount:
                    break
            pairs = np.concatenate([pairs, np.transpose(sparse.triu(reachable, 1).nonzero())])
        return np.unique(np.sort(pairs[pairs.max(axis=1) < self._particleCount]), axis=0).astype(np.int32)


def _requireArguments(row: Entry, count: int, description: str) -> list[str]:
    if len(row.arguments) != count:
        raise row.createError(f"got {len(row.arguments)} arguments; expected {description}.")
    return row.arguments
