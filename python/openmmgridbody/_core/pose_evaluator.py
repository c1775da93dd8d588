"""Energies, forces and torques at given poses, without a System."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import openmm
from openmm import unit

from .. import _native
from .._bindings.platforms import selectPlatform
from .._util.units import ENERGY, FORCE, NM, Quantity, stripUnit, toIndices, toMatrix, toScalar, toShape
from .force import GridBodyForce


@dataclass(frozen=True)
class PoseEvaluation:
    """The result of PoseEvaluator.evaluate(). Vectors are in the lab frame."""

    energies: Quantity
    """The energy of each replica, in kJ/mol."""
    forces: Quantity | None
    """The force on each body in kJ/mol/nm, in the shape of the positions, or None if not requested."""
    torques: Quantity | None
    """The torque on each body about its position in kJ/mol, in the shape of the positions, or None."""


class PoseEvaluator:
    """Evaluates the body-body and body-fixed terms of a GridBodyForce at given poses.

    It copies the force's types, fixed potentials, interactions and global parameters, and ignores its
    bodies, particle sets and exclusions. One call evaluates any number of replicas of one list of bodies,
    with the same code as a Context on that platform.

    Parameters
    ----------
    force
        The energy model.
    bodyTypes
        For each body of one replica, the index of its type in `force`.
    box
        The periodic box in nm: one edge, three edges, or three vectors in OpenMM's reduced form. With None
        the evaluation is not periodic, regardless of the force's own setting.
    platform
        A Platform or its name. The default is the fastest available platform.
    properties
        Platform properties, as for a Context.
    """

    def __init__(
        self,
        force: GridBodyForce,
        bodyTypes: Sequence[int],
        box: Quantity | None = None,
        platform: openmm.Platform | str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(force, GridBodyForce):
            raise TypeError(f"PoseEvaluator: force must be a GridBodyForce, got {type(force).__name__}.")
        typeIndices = toIndices(bodyTypes, "PoseEvaluator: bodyTypes")
        self._bodyCount = typeIndices.size
        # The native evaluation releases the GIL and is not reentrant.
        self._lock = threading.Lock()
        self._native = _native.PoseEvaluator(force, typeIndices, *selectPlatform(platform, properties))
        if box is not None:
            self._native.setPeriodicBox(toMatrix(box, NM, "PoseEvaluator: box"))

    def setParameter(self, name: str, value: Quantity) -> None:
        """Set a global parameter of the force, in OpenMM's units. Each starts at its default value."""
        number = toScalar(value, None, f"PoseEvaluator: parameter {name!r}")
        with self._lock:
            self._native.setParameter(name, number)

    def evaluate(
        self, positions: Quantity, rotations: Quantity, includeForces: bool = True
    ) -> PoseEvaluation:
        """Evaluate poses, defined by lab = rotation @ body + position.

        Parameters
        ----------
        positions
            In nm, with the shape (replicas, bodies, 3), or (replicas * bodies, 3) replica by replica.
        rotations
            One 3 x 3 matrix for each position.
        includeForces
            If True, a force, torque or energy that overflows raises an exception. If False, the energy of
            its replica is 1e9 kJ/mol, and no forces or torques are returned.
        """
        points = stripUnit(positions, NM, "PoseEvaluator: positions")
        if points.shape[1:] not in ((3,), (self._bodyCount, 3)):
            raise ValueError(
                f"PoseEvaluator: positions must have the shape (N, 3) or (N, {self._bodyCount}, 3), "
                f"got {points.shape}."
            )
        matrices = toShape(rotations, unit.dimensionless, "PoseEvaluator: rotations", (*points.shape, 3))
        with self._lock:
            result = self._native.evaluate(points, matrices, bool(includeForces))
        return PoseEvaluation(
            unit.Quantity(result.energies, ENERGY),
            unit.Quantity(result.forces.reshape(points.shape), FORCE) if includeForces else None,
            unit.Quantity(result.torques.reshape(points.shape), ENERGY) if includeForces else None,
        )
