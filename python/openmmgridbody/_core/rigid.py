"""Converts groups of atoms to rigid bodies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import openmm
from openmm import app, unit

from .. import _native
from .._util.units import NM, PS, Quantity, toIndices, toScalar, toShape
from .body_type import BodyType
from .force import GridBodyForce
from .topology import FRAME_NAMES


class RigidBodies(NamedTuple):
    """The result of makeRigid()."""

    force: GridBodyForce
    """The new force in the System. Its bodies are the groups, in order."""
    positions: Quantity
    """The positions that were given, followed by those of any frame particles, in nm."""


def makeRigid(
    system: openmm.System,
    positions: Quantity,
    groups: Sequence[Any],
    types: Sequence[BodyType | None] | None = None,
    coordinates: Sequence[Quantity] | None = None,
    *,
    friction: Quantity = 1 / PS,
    constrained: bool = False,
    topology: app.Topology | None = None,
) -> RigidBodies:
    """Convert groups of a System's atoms to rigid bodies, in a new GridBodyForce.

    Constraints, bonds, angles and torsions that lie within one body are removed, and its NonbondedForce
    exceptions become plain exclusions. The energy changes by a constant. If a group is rejected, the System
    is not modified.

    Parameters
    ----------
    system
        The System, which is changed in place.
    positions
        The positions of all particles, in nm. No group may be split by a periodic boundary.
    groups
        For each body, the indices of its atoms.
    types
        For each body, the type that gives it grids and a diffusion tensor, or None. The mass and inertia
        are always those of the atoms.
    coordinates
        For each body, its atoms' positions in the body frame in nm, or None. The default body frame is the
        lab frame at `positions`, translated to the center of mass.
    friction
        A body without a type has the drag that this friction, in 1/ps, on each atom would give.
    constrained
        If True, append four constrained frame particles per body and make the atoms virtual sites of them,
        as OpenMM's built-in integrators require.
    topology
        If given, a residue for each new frame is appended to this Topology.
    """
    for name, values in (("types", types), ("coordinates", coordinates)):
        if values is not None and len(values) != len(groups):
            raise ValueError(
                f"makeRigid: {name} has {len(values)} items for {len(groups)} groups; expected one per group."
            )
    force = GridBodyForce()
    typeIndices = {key: force.addBodyType(key) for key in dict.fromkeys(types or []) if key is not None}
    rigidGroups = _native.RigidGroups()
    for index, atoms in enumerate(groups):
        group = _native.AtomGroup()
        group.atoms = toIndices(atoms, f"Group {index}")
        if types is not None and (bodyType := types[index]) is not None:
            group.type = typeIndices[bodyType]
        if coordinates is not None and coordinates[index] is not None:
            group.coordinates = toShape(coordinates[index], NM, f"Group {index}: coordinates", (-1, 3))
        rigidGroups.add(group)
    allPositions = rigidGroups.apply(
        system,
        force,
        toShape(positions, NM, "makeRigid: positions", (-1, 3)),
        toScalar(friction, PS**-1, "makeRigid: friction"),
        bool(constrained),
    )
    if constrained and topology is not None:
        chain = topology.addChain()
        for _ in groups:
            residue = topology.addResidue("FRM", chain)
            for name in FRAME_NAMES:
                topology.addAtom(name, None, residue)
    return RigidBodies(
        system.getForce(system.addForce(force)), unit.Quantity(allPositions.reshape(-1, 3), NM)
    )
