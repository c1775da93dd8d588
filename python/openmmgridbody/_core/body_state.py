"""Reads the state of the bodies from a Context."""

from collections.abc import Set
from dataclasses import dataclass

import openmm
from openmm import unit

from .. import _native
from .._util.units import ENERGY, FORCE, NM, PS, Array, Quantity, toGroupMask


@dataclass(frozen=True)
class BodyState:
    """The bodies of a Context at one moment, one row per body, all in the lab frame."""

    positions: Quantity
    """The origin of each body frame, in nm: lab = rotation @ body + position."""
    rotations: Array
    """The N x 3 x 3 rotation matrices."""
    velocities: Quantity
    """The linear velocities, in nm/ps."""
    angularVelocities: Quantity
    """The angular velocities, in rad/ps."""
    forces: Quantity
    """The sum of all forces on each body's particles, in kJ/mol/nm."""
    torques: Quantity
    """The torque of those forces about each body's position, in kJ/mol."""


def getBodyState(
    context: openmm.Context,
    getForces: bool = True,
    enforcePeriodicBox: bool = False,
    groups: int | Set[int] = -1,
) -> BodyState:
    """Get the state of every body, in the units that BodyState lists.

    Bodies are numbered through the System's GridBodyForces in order. A body that several forces list is
    counted where it first appears.

    Parameters
    ----------
    context
        The Context, such as ``simulation.context``.
    getForces
        If False, forces and torques are not evaluated, and are None in the result.
    enforcePeriodicBox
        Move each molecule into the periodic box, as ``Context.getState()`` does.
    groups
        The force groups to include, as a set or as bit flags.
    """
    state = _native.getBodyState(context, bool(getForces), bool(enforcePeriodicBox), toGroupMask(groups))

    def toVectors(values: Array, valueUnit: unit.Unit) -> Quantity:
        return unit.Quantity(values.reshape(-1, 3), valueUnit)

    return BodyState(
        toVectors(state.positions, NM),
        state.rotations.reshape(-1, 3, 3),
        toVectors(state.velocities, NM / PS),
        toVectors(state.angularVelocities, unit.radian / PS),
        toVectors(state.forces, FORCE) if getForces else None,
        toVectors(state.torques, ENERGY) if getForces else None,
    )
