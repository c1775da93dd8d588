"""The keywords of a .bd file, validated and grouped by scope. Values stay in ARBD's units."""

import difflib
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import openmm

from .._util.compression import PathLike
from .._util.text import readLines


class ArbdWarning(UserWarning):
    """Reports input that is valid but probably unintended, such as a keyword that has no effect."""


@contextmanager
def addErrorLocation(location: str) -> Iterator[None]:
    """Convert an error to a ValueError whose message starts with `location`."""
    try:
        yield
    except (openmm.OpenMMException, ValueError) as error:
        raise ValueError(f"{location}: {error}") from None


class Entry(NamedTuple):
    """One input line, with its keyword, its parsed arguments, and its file and line number."""

    keyword: str
    arguments: list[Any]
    location: str

    def createError(self, problem: str) -> ValueError:
        return ValueError(f"{self.location}: {self.keyword}: {problem}")

    def warn(self, problem: str) -> None:
        warnings.warn(f"{self.location}: {self.keyword}: {problem}", ArbdWarning, stacklevel=2)


@dataclass
class Section:
    """The lines of one scope: the project, a particle type or a body type."""

    name: str
    location: str
    entries: list[Entry] = field(default_factory=list)

    def getEntries(self, keyword: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.keyword == keyword]

    def getLastEntry(self, keyword: str) -> Entry | None:
        return next(reversed(self.getEntries(keyword)), None)

    def getFirstEntry(self, keyword: str) -> Entry | None:
        return next(iter(self.getEntries(keyword)), None)

    def get(self, keyword: str, default: Any = None) -> Any:
        """Return the last value, or list of values, of `keyword`, which is required if `default` is None."""
        entry = self.getLastEntry(keyword)
        if entry is not None:
            return entry.arguments[0] if len(entry.arguments) == 1 else entry.arguments
        if default is None:
            raise ValueError(f"{self.location}: {self.name} needs the keyword {keyword}.")
        return default


@dataclass
class Config:
    path: Path
    settings: Section
    particles: list[Section] = field(default_factory=list)
    bodies: list[Section] = field(default_factory=list)

    @property
    def temperature(self) -> float:
        """The temperature in K."""
        return self.settings.get("temperature", 295.0)

    @property
    def outputFormat(self) -> str:
        return self.settings.get("outputFormat", "dcd")

    @property
    def hasInertialParticles(self) -> bool:
        return self.settings.get("ParticleDynamicType", "brown") == "langevin"

    @property
    def hasInertialBodies(self) -> bool:
        return self.settings.get("RigidBodyDynamicType", "brown") == "langevin"

    @property
    def usesTables(self) -> bool:
        """Whether tabulated pair, bonded and restraint terms are enabled."""
        return bool(self.settings.get("interparticleForce", 1) and self.settings.get("tabulatedPotential", 0))


def escapeName(word: str) -> str:
    """Escape the non-UTF-8 bytes of a type name or key, because C++ and the output files need UTF-8."""
    return word.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _parseReal(word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("a number with a decimal point and no comma" if "," in word else "a finite number")
    return value


def _createRangeParser(
    rule: str, isValid: Callable[[float], bool], kind: type = float
) -> Callable[[str], Any]:
    def parseValue(word: str) -> Any:
        if not isValid(_parseReal(word)):
            raise ValueError(rule)
        return kind(_parseReal(word))

    return parseValue


def _createChoiceParser(*choices: str) -> Callable[[str], str]:
    def parseValue(word: str) -> str:
        if word.lower() not in map(str.lower, choices):
            raise ValueError(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return word.lower()

    return parseValue


def _parseDynamicsType(word: str) -> str:
    if word.lower() == "nosehooverlangevin":
        raise ValueError("Brown or Langevin; Nose-Hoover-Langevin dynamics is not supported")
    # ARBD treats any other value as Brownian dynamics, which would hide a misspelling.
    if word.lower() != "langevin" and difflib.get_close_matches(word[:50].lower(), ["langevin"]):
        raise ValueError("Langevin, or a dissimilar word such as Brown for Brownian dynamics")
    return word.lower()


def _parsePairTable(word: str) -> tuple[int, int, str]:
    if (match := re.fullmatch(r"(\d{1,9})@(\d{1,9})@(.+)", word)) is None:
        raise ValueError("two type indices and a file name, as in 0@1@table.dat")
    return int(match[1]), int(match[2]), match[3]


def _parseExclusionDepth(word: str) -> int:
    """Parse the number of bonds within which pairs are excluded. ARBD reads 1-4 as 1."""
    return _parseCount(word if word.startswith("-") else word.partition("-")[0])


_parsePositive = _createRangeParser("a positive number", lambda value: value > 0)
_parseNonNegative = _createRangeParser("a non-negative number", lambda value: value >= 0)
_parseInteger = _createRangeParser("an integer", float.is_integer, int)
_parseCount = _createRangeParser(
    "a non-negative integer", lambda value: value.is_integer() and value >= 0, int
)
_parsePeriod = _createRangeParser("a positive integer", lambda value: value.is_integer() and value > 0, int)

_parseReservoirFlag = _createRangeParser("0; reservoirs are not supported", lambda value: value == 0, int)
_parseLongRangeMode = _createRangeParser("0, 1, 2 or 3", lambda value: value in range(4), int)

TOPOLOGY_FILES = (
    *("inputBonds", "inputAngles", "inputDihedrals", "inputVecangles", "inputBondAngles"),
    *("inputProductPotentials", "inputExcludes", "inputRestraints", "inputGroups"),
)
TABLE_FILES = {f"tabulated{kind}File": kind.lower() for kind in ("Bond", "Angle", "Dihedral", "Vecangle")}
PARTICLE_FILES = ("restartCoordinates", "inputParticles", "inputCoordinates")
MOMENTUM_FILES = ("restartMomentum", "inputMomentum")
BODY_FILES = ("restartRBCoordinates", "inputRBCoordinates")
FORCE_GRIDS = ("forceXGridFile", "forceYGridFile", "forceZGridFile")

_UNSUPPORTED_KEYWORDS = {"reservoirFile": "reservoirs are", "scaleIMDForce": "interactive MD is"}
_ALIASES = {"fullElect": "fullLongRange", "exclusion": "exclude"}
# Each keyword has one parser per argument. An ellipsis repeats the preceding parser.
_GLOBAL_KEYWORDS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["timestep", "temperature"], (_parsePositive,)),
    **dict.fromkeys(["outputPeriod", "outputEnergyPeriod", "rigidBodyGridGridPeriod"], (_parsePeriod,)),
    **dict.fromkeys(["steps", "decompPeriod", "numCap"], (_parseCount,)),
    **dict.fromkeys(
        ["seed", "interparticleForce", "tabulatedPotential", "copyReplicaCoordinates"], (_parseInteger,)
    ),
    **dict.fromkeys(["ParticleInterpolationType", "RigidBodyInterpolationType"], (_parseInteger,)),
    **dict.fromkeys(["ParticleDynamicType", "RigidBodyDynamicType"], (_parseDynamicsType,)),
    **dict.fromkeys(["cutoff", "switchLen", "pairlistDistance"], (_parseNonNegative,)),
    **dict.fromkeys(["coulombConst", "electricField"], (_parseReal,)),
    **dict.fromkeys(["origin", "basis1", "basis2", "basis3", "COM_Velocity"], (_parseReal,) * 3),
    **dict.fromkeys([*TOPOLOGY_FILES, *TABLE_FILES, *PARTICLE_FILES, *MOMENTUM_FILES, *BODY_FILES], (str,)),
    **dict.fromkeys(
        ["outputName", "numberFluctPeriod", "currentSegmentZ", "ParticleLangevinIntegrator"], (str, ...)
    ),
    "temperatureGrid": (str,),
    "systemSize": (_parsePositive,) * 3,
    "fullLongRange": (_parseLongRangeMode,),
    "outputFormat": (_createChoiceParser("dcd", "pdb", "traj"),),
    "tabulatedFile": (_parsePairTable,),
    "exclude": (_parseExclusionDepth,),
    "numberFluct": (_parseReservoirFlag,),
}
_SHARED_KEYWORDS = {
    "num": (_parseCount,),
    "mass": (_parsePositive,),
    "transDamping": (_parseNonNegative,) * 3,
}
_SECTION_KEYWORDS: dict[str, dict[str, tuple[Any, ...]]] = {
    "particle": {
        **_SHARED_KEYWORDS,
        **dict.fromkeys(["diffusion", "radius", "eps"], (_parseNonNegative,)),
        **dict.fromkeys(["charge", "mu"], (_parseReal,)),
        **dict.fromkeys([*FORCE_GRIDS, "diffusionGridFile"], (str,)),
        "rigidBodyPotential": (escapeName,),
        "gridFile": (str, ...),
        "gridFileScale": (_parseReal, ...),
        "gridFileBoundaryConditions": (_createChoiceParser("dirichlet", "neumann", "periodic"), ...),
        "forceGridScale": (_parseReal,) * 3,
    },
    "rigidBody": {
        **_SHARED_KEYWORDS,
        **dict.fromkeys(["position", "momentum", "angularMomentum"], (_parseReal,) * 3),
        **dict.fromkeys(["densityGrid", "potentialGrid", "gridFile"], (escapeName, str)),
        **dict.fromkeys(["densityGridScale", "potentialGridScale", "pmfScale"], (escapeName, _parseReal)),
        "inertia": (_parsePositive,) * 3,
        "rotDamping": (_parseNonNegative,) * 3,
        "orientation": (_parseReal,) * 9,
        "attachedParticles": (str,),
    },
}
_KEYWORDS = [
    *_GLOBAL_KEYWORDS,
    *_SECTION_KEYWORDS,
    *_SECTION_KEYWORDS["particle"],
    *_SECTION_KEYWORDS["rigidBody"],
    *_UNSUPPORTED_KEYWORDS,
    *_ALIASES,
]
_KEYWORDS_BY_LOWERCASE = {keyword.lower(): _ALIASES.get(keyword, keyword) for keyword in _KEYWORDS}


def readConfig(path: PathLike) -> Config:
    config = Config(Path(path), Section("the project", str(path)))
    sections = {"particle": config.particles, "rigidBody": config.bodies}
    latestKind = "particle"
    for lineNumber, line in enumerate(readLines(path), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        entry = Entry(
            _KEYWORDS_BY_LOWERCASE.get(words[0].lower(), words[0]), words[1:], f"{path}, line {lineNumber}"
        )
        if entry.keyword in _UNSUPPORTED_KEYWORDS:
            raise entry.createError(f"{_UNSUPPORTED_KEYWORDS[entry.keyword]} not supported.")
        if entry.keyword in _SECTION_KEYWORDS:
            latestKind = entry.keyword
            sections[latestKind].append(
                Section(_parseArguments(entry, (escapeName,)).arguments[0], entry.location)
            )
        elif entry.keyword in _GLOBAL_KEYWORDS:
            config.settings.entries.append(_parseArguments(entry, _GLOBAL_KEYWORDS[entry.keyword]))
        else:
            kind = _findScope(entry, latestKind)
            if not sections[kind]:
                raise entry.createError(f"the keyword must come after a '{kind}' line.")
            if kind != latestKind and entry.keyword == "diffusion":
                entry.warn(
                    f"the keyword applies to the particle type {sections[kind][-1].name}, not to the body."
                )
            sections[kind][-1].entries.append(_parseArguments(entry, _SECTION_KEYWORDS[kind][entry.keyword]))
    _warnAboutUnusedEntries(config)
    return config


def _findScope(entry: Entry, latestKind: str) -> str:
    """Return the section kind of `entry`. A keyword that is valid in both kinds belongs to `latestKind`."""
    kinds = [kind for kind in _SECTION_KEYWORDS if entry.keyword in _SECTION_KEYWORDS[kind]]
    if not kinds:
        suggestions = difflib.get_close_matches(entry.keyword[:50].lower(), _KEYWORDS_BY_LOWERCASE, 1, 0.6)
        hint = f" Did you mean {_KEYWORDS_BY_LOWERCASE[suggestions[0]]}?" if suggestions else ""
        raise ValueError(f"{entry.location}: {entry.keyword[:50]!r} is not a keyword.{hint}")
    return latestKind if latestKind in kinds else kinds[0]


def _warnAboutUnusedEntries(config: Config) -> None:
    for keyword in (*TOPOLOGY_FILES, *PARTICLE_FILES, *MOMENTUM_FILES):
        for entry in config.settings.getEntries(keyword)[1:]:
            entry.warn("as in ARBD, only the first line with this keyword is used.")
    for keyword in () if config.usesTables else ("tabulatedFile", *TOPOLOGY_FILES):
        if (unusedEntry := config.settings.getFirstEntry(keyword)) is not None:
            unusedEntry.warn(
                "as in ARBD, the line has no effect unless tabulatedPotential and interparticleForce are 1."
            )


def _parseArguments(entry: Entry, parsers: tuple[Any, ...]) -> Entry:
    if parsers[-1] is ...:
        parsers = parsers[:1] * max(1, len(entry.arguments))
    if len(entry.arguments) != len(parsers):
        raise entry.createError(f"got {len(entry.arguments)} arguments; expected {len(parsers)}.")
    values = []
    for parseValue, word in zip(parsers, entry.arguments, strict=True):
        try:
            values.append(parseValue(word))
        except ValueError as rule:
            raise entry.createError(f"the value is {word!r}; expected {rule}.") from None
    return entry._replace(arguments=values)
