"""A project's bonded terms and restraints, as OpenMM's custom forces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import openmm

from .._util.units import Array, Indices
from .tables import KCAL, TableLookup, removeGradient
from .topology import SITE_COUNTS, Factor, Topology

# A dihedral exerts no force where the sine of either of its angles is below this.
_MIN_SINE = 0.1
# The bonds of an ideal starting structure lie exactly on a table row, where ARBD uses the following slope.
# This tolerance, in nm or radians, covers the rounding of their positions in single precision.
_ROW_TOLERANCE = 1e-6


def createBondedForces(topology: Topology, particles: Indices) -> Iterator[openmm.Force]:
    """Yield one force per functional form. `particles` maps ARBD's particle indices to the System's."""
    particleCount = len(particles)
    termsByForm: dict[tuple[Any, ...], list[tuple[Factor, ...]]] = defaultdict(list)
    for term in topology.terms:
        hasGroups = any(site >= particleCount for factor in term for site in factor.sites)
        termsByForm[hasGroups, *(factor.kind for factor in term)].append(term)
    for (hasGroups, *kinds), terms in termsByForm.items():
        used, tables = np.unique([[factor.table for factor in term] for term in terms], return_inverse=True)
        lookup = TableLookup([topology.tables[index] for index in used])
        lines = [" * ".join([repr(KCAL), *(f"e{index}" for index in range(len(kinds)))])]
        parameters: dict[str, Array] = {}
        firstSite = 1
        for index, (kind, tableIndices) in enumerate(
            zip(kinds, tables.reshape(len(terms), -1).T, strict=True)
        ):
            definition, perBondParameters = lookup.defineEnergy(
                f"e{index}",
                _formatCoordinate(kind, firstSite, "g" if hasGroups else "p"),
                tableIndices,
                _ROW_TOLERANCE,
            )
            lines.append(definition)
            parameters |= perBondParameters
            firstSite += SITE_COUNTS[kind]
        sites = [[site for factor in term for site in factor.sites] for term in terms]
        force = _createForce("; ".join(lines), sites, parameters, topology, particles)
        lookup.addFunctions(force)
        force.setName(" x ".join(kinds))
        yield force

    for hasGroups in (False, True):
        rows = [
            (site, numbers) for site, numbers in topology.restraints if (site >= particleCount) == hasGroups
        ]
        if rows:
            columns = (np.array([numbers for _, numbers in rows]) * [100 * KCAL, 0.1, 0.1, 0.1]).T
            parameters = dict(zip(("k", "x0", "y0", "z0"), columns, strict=True))
            # The distance itself has no gradient where it is zero, which is where most restraints start.
            energy = "select(d, k * d^2 / 2, 0); d = pointdistance(x1, y1, z1, x0, y0, z0)"
            force = _createForce(energy, [[site] for site, _ in rows], parameters, topology, particles)
            force.setName("restraint")
            yield force


def _formatCoordinate(kind: str, firstSite: int, prefix: str) -> str:
    a, b, c, d = (f"{prefix}{firstSite + offset}" for offset in range(4))
    if kind == "bond":
        return f"distance({a}, {b})"
    if kind == "angle":
        return f"angle({a}, {b}, {c})"
    if kind == "vecangle":
        firstVector, secondVector = (
            ", ".join(f"{axis}{tail + 1} - {axis}{tail}" for axis in "xyz")
            for tail in (firstSite, firstSite + 2)
        )
        return f"pointangle({firstVector}, 0, 0, 0, {secondVector})"
    sine = f"min(sin(angle({a}, {b}, {c})), sin(angle({b}, {c}, {d})))"
    dihedral = f"dihedral({a}, {b}, {c}, {d})"
    # The dihedral angle of collinear particles is undefined.
    constantDihedral = f"select(step({sine} - 0.001), {removeGradient(dihedral)}, 0)"
    return f"select(step({sine} - {_MIN_SINE}), {dihedral}, {constantDihedral})"


def _createForce(
    energy: str,
    sites: Sequence[list[int]],
    parameters: dict[str, Array],
    topology: Topology,
    particles: Indices,
) -> Any:
    """Create a compound bond force, or a centroid bond force if any of `sites` is a group."""
    indices: Indices = np.array(sites)
    if indices.max() < len(particles):
        force, indices = openmm.CustomCompoundBondForce(indices.shape[1], energy), particles[indices]
    else:
        force = openmm.CustomCentroidBondForce(indices.shape[1], energy)
        used, indices = np.unique(indices, return_inverse=True)
        for site in used.tolist():
            members = [site] if site < len(particles) else topology.groups[site - len(particles)]
            force.addGroup(particles[list(members)].tolist(), [1.0] * len(members))
    force.setUsesPeriodicBoundaryConditions(True)
    addBonds(force, indices.reshape(len(sites), -1), parameters)
    return force


def addBonds(force: Any, sites: Any, parameters: dict[str, Array]) -> None:
    for name in parameters:
        force.addPerBondParameter(name)
    rows = np.reshape(list(parameters.values()), (len(parameters), len(sites))).T
    for bond in zip(sites.tolist(), rows.tolist(), strict=True):
        force.addBond(*bond)
