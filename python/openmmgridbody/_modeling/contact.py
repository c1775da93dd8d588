"""A contact potential for particles with individual radii and attractions."""

from typing import Any

import numpy as np
import openmm

from .. import _native
from .._core.contact_range import validateContactRange
from .._core.force import GridBodyForce
from .._core.parameters import ParticleSetParameters
from .._util.units import ENERGY, NM, Quantity, broadcastToLength, toIndices, toPositive


class ContactPotential:
    """A soft contact with a short attraction, between spheres and bodies or among spheres.

    As a function of the gap h between two surfaces, the energy is::

        h < 0:          stiffness h^2 / 2 - attraction
        0 < h < width:  -attraction (1 - (h / width)^2)^2
        beyond:         0

    Parameters
    ----------
    stiffness
        The spring constant of an overlap, in kJ/mol/nm^2.
    width
        The range of the attraction, in nm.
    """

    def __init__(self, stiffness: Quantity, width: Quantity) -> None:
        self._stiffness = toPositive(stiffness, ENERGY / NM**2, "ContactPotential: stiffness")
        self._width = toPositive(width, NM, "ContactPotential: width")

    def addToBodies(
        self, force: GridBodyForce, key: str, particles: Any, radius: Quantity, attraction: Quantity = 0.0
    ) -> int:
        """Add contacts between particles and the surfaces whose signed distance is the potential under `key`.

        The grid holds the distance, positive outside. It must extend to each particle's radius, plus the
        width if the particle is attracted; otherwise a ValueError is raised. For a built type, the builder's
        `distanceRange` sets that extent. `radius` (nm) and `attraction` (kJ/mol) are one value, or one for
        each particle. Returns the index of the new particle set.
        """
        indices, radii, attractions = _validateParameters(particles, radius, attraction)
        expression = self._formatEnergyExpression("attraction", "value - radius")
        particleSet = ParticleSetParameters(
            key, indices, np.ones(indices.size), expression, {"radius": radii, "attraction": attractions}
        )
        validateContactRange(force, particleSet)
        return force.addParticleSet(*particleSet)

    def createPairForce(
        self, system: openmm.System, particles: Any, radius: Quantity, attraction: Quantity = 0.0
    ) -> openmm.CustomNonbondedForce:
        """Create a force for the contacts among particles, for the caller to add to the System.

        `radius` is in nm and `attraction` in kJ/mol. A pair's attraction is the geometric mean of the two
        values. The force does not act on the System's other particles, which must all have been added. The
        exclusions are those of the System's other nonbonded forces, as OpenMM requires.
        """
        indices, radii, attractions = _validateParameters(particles, radius, attraction)
        count = system.getNumParticles()
        if indices.size == 0 or indices.min() < 0 or indices.max() >= count:
            raise ValueError(
                f"ContactPotential: particles is {indices}; each index must be from 0 to {count - 1}."
            )
        force = openmm.CustomNonbondedForce(
            "present1 * present2 * " + self._formatEnergyExpression("root1 * root2", "r - radius1 - radius2")
        )
        for name in ("present", "radius", "root"):
            force.addPerParticleParameter(name)
        table = np.zeros((count, 3))
        table[indices] = np.c_[np.ones(indices.size), radii, np.sqrt(attractions)]
        _native.addNonbondedParticles(force, table, count)
        isPeriodic = system.usesPeriodicBoundaryConditions()
        force.setNonbondedMethod(force.CutoffPeriodic if isPeriodic else force.CutoffNonPeriodic)
        force.setCutoffDistance(2 * radii.max() + self._width)
        for pair in _getExclusions(system):
            force.addExclusion(*pair)
        return force

    def _formatEnergyExpression(self, depth: str, gap: str) -> str:
        return (
            f"({self._stiffness / 2!r} * min(gap, 0)^2 - {depth} * (1 - reach^2)^2);"
            f"reach = min(max(gap / {self._width!r}, 0), 1); gap = {gap}"
        )


def _validateParameters(particles: Any, radius: Quantity, attraction: Quantity) -> tuple[Any, Any, Any]:
    indices = toIndices(particles, "ContactPotential: particles")
    radii = broadcastToLength(radius, NM, "ContactPotential: radius", indices.size)
    attractions = broadcastToLength(attraction, ENERGY, "ContactPotential: attraction", indices.size)
    for name, values in (("radius", radii), ("attraction", attractions)):
        invalid = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
        if invalid.size > 0:
            raise ValueError(
                f"Particle {indices[invalid[0]]}: its {name} is {values[invalid[0]]}; "
                "it must be finite and not negative."
            )
    return indices, radii, attractions


def _getExclusions(system: openmm.System) -> list[Any]:
    for force in system.getForces():
        if isinstance(force, openmm.NonbondedForce):
            return [force.getExceptionParameters(i)[:2] for i in range(force.getNumExceptions())]
        if isinstance(force, openmm.CustomNonbondedForce):
            return [force.getExclusionParticles(i) for i in range(force.getNumExclusions())]
    return []
