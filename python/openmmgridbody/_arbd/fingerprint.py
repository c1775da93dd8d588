"""A record of a project's keywords and input files, with which --continue detects edits."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Set
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from .._util.compression import openDecompressed
from .config import MOMENTUM_FILES, PARTICLE_FILES, TABLE_FILES, TOPOLOGY_FILES, Config, Entry, Section
from .inventory import listFiles
from .paths import InputFiles

Fingerprint: TypeAlias = dict[str, list[Any]]
"""Maps a label to the arguments of a keyword. An input file is a dictionary with its `name` and `sha256`."""

_IGNORED_KEYWORDS = {
    *("steps", "decompPeriod", "pairlistDistance", "outputName", "numCap", "numberFluctPeriod"),
    *("currentSegmentZ", "ParticleLangevinIntegrator", "mu"),
}
# Every line with one of these keywords is recorded. For other keywords, only the last line is.
_REPEATABLE_KEYWORDS = {
    *(*TOPOLOGY_FILES, *TABLE_FILES, *PARTICLE_FILES, *MOMENTUM_FILES, "tabulatedFile", "attachedParticles"),
    *("gridFile", "densityGrid", "potentialGrid", "rigidBodyPotential"),
    *("densityGridScale", "potentialGridScale", "pmfScale"),
}
_KEYWORDS_PER_GRID_FILE = {"gridFileScale", "gridFileBoundaryConditions"}


def computeFingerprint(config: Config, files: InputFiles, outputs: Set[Path]) -> Fingerprint:
    """Return a record that ignores comments, formatting, file locations and the order of unrelated keywords.

    `outputs` are the resolved paths that the run writes. A restart file may be among them, and is not hashed.
    """

    @cache
    def hashFile(path: Path) -> str | None:
        if path in outputs:
            return None
        with openDecompressed(path) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    inputs: dict[str, dict[str, Any]] = {}
    for entry, name in listFiles(config, files):
        digest = hashFile(files.findPath(entry, name).resolve())
        inputs.setdefault(entry.location, {})[name] = {"name": name, "sha256": digest}

    fingerprint: Fingerprint = {}
    sections = [("", config.settings)]
    for kind, group in (("particle", config.particles), ("rigidBody", config.bodies)):
        fingerprint[f"the list of {kind} types"] = [section.name for section in group]
        sections += [(f" of {kind} {index} ({section.name})", section) for index, section in enumerate(group)]
    for suffix, section in sections:
        for label, entry in _labelEntries(section):
            fileRecords = inputs.pop(entry.location, {})
            # The argument of tabulatedFile is a tuple.
            words = [
                word
                for argument in entry.arguments
                for word in (argument if isinstance(argument, tuple) else [argument])
            ]
            fingerprint[label + suffix] = [fileRecords.get(word, word) for word in words]
    # The remaining files are named in another input file, and not by a keyword.
    for fileRecords in inputs.values():
        fingerprint |= {f"the table {name}": [file] for name, file in fileRecords.items()}
    return fingerprint


def _labelEntries(section: Section) -> Iterator[tuple[str, Entry]]:
    counts: Counter[str] = Counter()
    for entry in section.entries:
        keyword = entry.keyword
        counts[keyword] += keyword in _REPEATABLE_KEYWORDS
        number = counts["gridFile" if keyword in _KEYWORDS_PER_GRID_FILE else keyword]
        if keyword not in _IGNORED_KEYWORDS:
            yield f"{keyword} number {number}" if number > 1 else keyword, entry


def listChanges(old: Fingerprint, new: Fingerprint) -> list[str]:
    def getContent(words: list[Any] | None) -> list[Any] | None:
        return words and [word["sha256"] if isinstance(word, dict) else word for word in words]

    def formatWords(words: list[Any] | None) -> str:
        return " ".join(word["name"] if isinstance(word, dict) else str(word) for word in words or ["absent"])

    changes = []
    for label in {**old, **new}:
        before, after = old.get(label), new.get(label)
        if getContent(before) == getContent(after):
            continue
        if before and after and formatWords(before) == formatWords(after):
            edited = [word for word in after if word not in before]
            changes.append(f"the content of {formatWords(edited)} ({label}) has changed")
        else:
            changes.append(f"{label} was {formatWords(before)}, and is now {formatWords(after)}")
    return changes
