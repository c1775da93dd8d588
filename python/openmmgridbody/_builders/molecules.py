"""Selects the reader for a molecule's source.

The readers are imported on first use, because the libraries that they load double the package's import time.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import openmm
from openmm import app, unit

from .._util.compression import PathLike, getSuffix
from .._util.units import Quantity, toPositive
from .structure.molecule import SOLVENT, Molecule


def readMoleculeFile(
    path: PathLike,
    pH: float,
    assembly: str | None,
    leaveOut: Collection[str],
    residueCharges: Mapping[str, Quantity] | None,
    *,
    chains: str | Iterable[str] | None = None,
    mutations: str | Iterable[str] | None = (),
    titrates: bool = False,
) -> Molecule:
    """Read a PDB, mmCIF or PQR file. The other arguments are those of BodyType.fromStructure().

    With `titrates`, a PDB or mmCIF file gets meanCharges, from pKa values that depend on the structure.
    """
    from .structure import chemistry, pqr, structures
    from .structure.mutations import parseMutations

    parsedMutations = parseMutations(str(path), mutations)
    excludedNames = [leaveOut] if isinstance(leaveOut, str) else leaveOut
    if getSuffix(path) != ".pqr":
        molecule = structures.readStructure(
            path,
            excludedNames,
            toPositive(pH, unit.dimensionless, f"{path}: pH", allowZero=True),
            None if assembly is None else str(assembly),
            chainIds=chains,
            mutations=parsedMutations,
            titrates=titrates,
        )
    elif parsedMutations:
        raise ValueError(
            f"{path}: mutations is {mutations!r}; a PQR file has its own charges, so mutations need a PDB or "
            "mmCIF file."
        )
    elif assembly is None:
        molecule = pqr.readPqr(path, excludedNames, chains)
    else:
        raise ValueError(f"{path}: assembly is {assembly!r}; a PQR file has no assemblies.")
    if residueCharges is not None:
        chemistry.overrideCharges(molecule, residueCharges)
    return molecule


def readMoleculeFromTopology(
    topology: app.Topology, system: openmm.System, positions: Quantity, atoms: Any
) -> Molecule:
    """Extract a molecule from a Topology. The arguments are those of BodyType.fromTopology()."""
    from .structure import topologies

    return topologies.readTopology(topology, system, positions, atoms, SOLVENT)
