"""The flags with which the commands turn structures and meshes into body types."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from openmm import unit

from .._core.body_type import BodyType, StructureWarning
from .._util.compression import getSuffix

# Each table maps the destination of a flag to the builder's keyword.
_COMMON_FLAGS = {
    "ionic_strength": "ionicStrength",
    "temperature": "temperature",
    "electrostatics": "electrostatics",
    "spacing": "spacing",
    "cutoff": "cutoff",
    "attraction": "attraction",
    "distance_range": "distanceRange",
    "hydropro": "hydropro",
}
_SELECTION_FLAGS = {
    "chains": "chains",
    "mutations": "mutations",
    "assembly": "assembly",
    "residue_charge": "residueCharges",
}
_FLAGS_BY_KIND = {
    "structure": _COMMON_FLAGS
    | _SELECTION_FLAGS
    | {"ph": "pH", "ion_binding": "ionBinding", "apbs": "electrostatics"},
    "mesh": _COMMON_FLAGS | {"length_unit": "lengthUnit", "density": "density", "charge": "charge"},
    "saved type": {},
}


def _parseResidueCharge(text: str) -> tuple[str, float]:
    residue, _, charge = text.partition("=")
    try:
        return residue, float(charge)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} must be RESIDUE=E, such as LIG=-1 or A:301=2") from None


def getSourceKind(source: Path) -> str:
    """Return "structure", "mesh" or "saved type"."""
    suffix = getSuffix(source)
    return "saved type" if suffix == ".npz" else "mesh" if suffix in (".stl", ".obj", ".msh") else "structure"


def getSourceStem(source: Path) -> str:
    """Return the name of a file without its directory and suffixes."""
    return Path(source.name.removesuffix(".gz")).stem


def _getDestination(flag: str, sourceIndex: int) -> str:
    return f"second_{flag}" if sourceIndex == 1 and flag in _SELECTION_FLAGS else flag


def validateSourceOptions(sources: Sequence[Path], options: argparse.Namespace) -> None:
    """Raise a ValueError for a flag that applies to none of the one or two `sources`."""
    kinds = [getSourceKind(source) for source in sources]
    usedNames = {_getDestination(flag, i) for i, kind in enumerate(kinds) for flag in _FLAGS_BY_KIND[kind]}
    allNames = {
        _getDestination(flag, i) for i in (0, 1) for flags in _FLAGS_BY_KIND.values() for flag in flags
    }
    for name in sorted(allNames - usedNames):
        if getattr(options, name, None) is not None:
            kind = kinds[-1 if name.startswith("second_") else 0]
            raise ValueError(f"--{name.replace('_', '-')} does not apply to a {kind}.")


def createType(source: Path, options: argparse.Namespace, sourceIndex: int = 0, **overrides: Any) -> BodyType:
    """Load or build the type of the first or second source. `overrides` replace the values of flags."""
    kind = getSourceKind(source)
    if kind == "saved type":
        return BodyType.load(source)
    values = vars(options) | overrides
    keywords = {
        keyword: value
        for flag, keyword in _FLAGS_BY_KIND[kind].items()
        if (value := values.get(_getDestination(flag, sourceIndex))) is not None
    }
    if kind == "structure":
        if "residueCharges" in keywords:
            keywords["residueCharges"] = dict(keywords["residueCharges"])
        with warnings.catch_warnings(action="ignore", category=StructureWarning):
            return BodyType.fromStructure(source, **keywords)
    if options.length_unit is None or options.density is None:
        raise ValueError(f"{source}: a mesh needs --length-unit and --density.")
    keywords["lengthUnit"] *= unit.nanometer
    keywords["density"] *= unit.gram / unit.centimeter**3
    return BodyType.fromMesh(source, **keywords)


def _addSelectionOptions(group: argparse._ArgumentGroup, prefix: str) -> None:
    group.add_argument(f"{prefix}chains", nargs="+", metavar="ID", help="the chains to keep (default: all)")
    group.add_argument(f"{prefix}mutations", nargs="+", metavar="MUTATION", help="such as A:R59A")
    group.add_argument(f"{prefix}assembly", metavar="NAME", help="a biological assembly, such as 1")
    group.add_argument(
        f"{prefix}residue-charge",
        type=_parseResidueCharge,
        action="append",
        metavar="RESIDUE=E",
        help="the net charge of a residue, by name or CHAIN:NUMBER, such as LIG=-1 (repeatable)",
    )


def addSourceOptions(
    parser: argparse.ArgumentParser, hasSecond: bool = False, isSeries: bool = False
) -> None:
    """Add the builders' flags. With `isSeries`, --ionic-strength and --ph take several values."""
    series: dict[str, Any] = {"nargs": "+"} if isSeries else {}
    parser.add_argument("--ionic-strength", type=float, metavar="MOLAR", help="default: 0.15", **series)
    parser.add_argument("--temperature", type=float, metavar="KELVIN", help="default: 293.15")
    parser.add_argument(
        "--spacing",
        type=float,
        metavar="NM",
        help="the grid spacing (default: 0.2, or more for a large body)",
    )
    parser.add_argument(
        "--cutoff", type=float, metavar="NM", help="the cutoff of the electrostatic potential"
    )
    parser.add_argument("--attraction", type=float, help="the depth of the surface well, in kJ/mol/nm^3")
    parser.add_argument(
        "--electrostatics", metavar="MODEL", help="poisson-boltzmann (the default), screened or apbs"
    )
    structure = parser.add_argument_group("structures")
    structure.add_argument("--ph", type=float, help="default: 7", **series)
    structure.add_argument(
        "--ion-binding", type=float, metavar="FRACTION", help="of the net charge that counterions neutralize"
    )
    structure.add_argument(
        "--apbs", action="store_const", const="apbs", help="the same as --electrostatics apbs"
    )
    _addSelectionOptions(parser.add_argument_group("the first structure") if hasSecond else structure, "--")
    if hasSecond:
        _addSelectionOptions(parser.add_argument_group("the second structure"), "--second-")
    mesh = parser.add_argument_group("meshes")
    mesh.add_argument("--length-unit", type=float, metavar="NM", help="the length unit of the file")
    mesh.add_argument("--density", type=float, metavar="G/CM3")
    mesh.add_argument("--charge", type=float, metavar="E", help="the total surface charge (default: 0)")


def listSources(options: argparse.Namespace) -> list[Path]:
    """Return the validated sources of a pair. A --second- flag alone selects from the first file."""
    hasSelection = any(getattr(options, f"second_{flag}") is not None for flag in _SELECTION_FLAGS)
    second = options.second or (options.first if hasSelection else None)
    sources = [options.first] if second is None else [options.first, second]
    validateSourceOptions(sources, options)
    return sources
