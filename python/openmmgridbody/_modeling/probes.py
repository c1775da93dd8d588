"""Evaluates a GridBodyForce's terms for trial poses, one value for each, in temporary Contexts."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import openmm

from .. import _native
from .._bindings.platforms import findPlatform
from .._core.body_state import getBodyState
from .._core.body_type import BodyType
from .._core.force import GridBodyForce
from .._core.grid import Boundary, Grid
from .._core.integrators import RigidVerletIntegrator
from .._core.parameters import FixedPotentialParameters
from .._util.units import ENERGY, FORCE, NM, Array, Indices
from .shapes import computeLabPositions

# Trial poses deep inside a wall would otherwise exceed the force's limit on energies.
_ENERGY_SCALE = 2.0**-16
_CONTEXT_SIZES = (8, 64, 512, 4096)


class ForceSettings(NamedTuple):
    """The settings that a temporary force copies from the Model's force."""

    box: Array | None
    interpolations: Mapping[str, int]
    """The interpolation of each key."""
    globalParameters: Mapping[str, float]


class DensityProbe:
    """Computes the energy of a type's densities and sites in fixed potentials, at any number of poses."""

    def __init__(
        self,
        bodyType: BodyType,
        potentials: Sequence[FixedPotentialParameters],
        settings: ForceSettings,
        platform: str = "CPU",
    ) -> None:
        # Without potentials of their own, the bodies of a Context do not interact.
        self._type = BodyType(1, 1, (1, 1), 300)
        for key, density in bodyType.densities.items():
            self._type.addDensity(key, density)
        for key, sites in bodyType.sites.items():
            self._type.addSites(key, *sites)
        self._frame = self._type.frameCoordinates.value_in_unit(NM)
        self._potentials, self._settings, self._platform = potentials, settings, platform
        self._contexts: dict[int, tuple[openmm.Context, GridBodyForce]] = {}

    def evaluatePoses(self, positions: Array, rotations: Array, getForces: bool = False) -> Array:
        """Return a row for each pose: the energy, and with `getForces` also the force and the torque."""
        size = next((size for size in _CONTEXT_SIZES if len(positions) <= 4 * size), _CONTEXT_SIZES[-1])
        if size not in self._contexts:
            self._contexts[size] = self._createContext(size)
        context, force = self._contexts[size]
        results = np.empty((len(positions), 7 if getForces else 1))
        for start in range(0, len(positions), size):
            rows = np.minimum(np.arange(start, start + size), len(positions) - 1)
            context.setPositions(computeLabPositions(self._frame, positions[rows], rotations[rows]))
            results[rows, 0] = force.getEnergyByBody(context).value_in_unit(ENERGY)
            if getForces:
                state = getBodyState(context)
                results[rows, 1:4] = state.forces.value_in_unit(FORCE)
                results[rows, 4:] = state.torques.value_in_unit(ENERGY)
        return results / _ENERGY_SCALE

    def _createContext(self, bodyCount: int) -> tuple[openmm.Context, GridBodyForce]:
        system, force = _createSystem()
        if self._settings.box is not None:
            system.setDefaultPeriodicBoxVectors(*self._settings.box)
            force.setUsesPeriodicBoundaryConditions(True)
        force.addFrameBodies(system, force.addBodyType(self._type), bodyCount)
        for potential in self._potentials:
            force.setInteraction(potential.key, interpolation=self._settings.interpolations[potential.key])
            force.addFixedPotential(*potential._replace(scale=potential.scale * _ENERGY_SCALE, types=None))
        return _createContext(system, self._platform), force


class PointProbe:
    """Interpolates one fixed potential at any number of points, as a density with a single node."""

    def __init__(self, potential: FixedPotentialParameters, settings: ForceSettings) -> None:
        self._potential, self._settings = potential, settings
        bodyType = BodyType(1, 1, (1, 1), 300)
        bodyType.addDensity(potential.key, Grid(np.ones((1, 1, 1)), np.zeros(3), 1))
        # The Reference platform does not copy the grid.
        self._probe = DensityProbe(bodyType, [potential], settings, "Reference")

    def sampleValues(self, points: Array) -> Array:
        return self._probe.evaluatePoses(points, np.broadcast_to(np.eye(3), (len(points), 3, 3)))[:, 0]

    def findInteriorRows(self, points: Array) -> Indices:
        """Return the rows of the points at which the interpolation needs no node beyond a Zero edge."""
        if Boundary.Zero not in self._potential.boundary:
            return np.arange(len(points))
        return np.flatnonzero(np.abs(self._unitProbe.sampleValues(points) - 1) < 1e-9)

    @cached_property
    def _unitProbe(self) -> "PointProbe":
        grid = self._potential.grid
        ones = Grid(np.ones(grid.values.shape), grid.origin, grid.steps)
        return PointProbe(self._potential._replace(grid=ones, scale=1.0), self._settings)


def evaluateExpression(
    expression: str, values: Array, parameters: Mapping[str, Array], settings: ForceSettings
) -> Array:
    """Return a particle set's expression for each of the sampled values.

    A Context reports only the sum of the particles' energies, but each particle's force. So the expression
    becomes the coefficient of a potential with a constant gradient, and is read from the forces.
    """
    system, force = _createSystem()
    _native.addParticles(system, np.ones(len(values)))
    force.setInterpolation(GridBodyForce.Linear)
    slope = np.array([0, -_ENERGY_SCALE]).reshape(2, 1, 1)
    force.addFixedPotential("slope", Grid(slope, [-0.5, 0, 0], 1), boundary=Boundary.Clamped)
    for name, value in settings.globalParameters.items():
        force.addGlobalParameter(name, value)
    coefficient = re.sub(r"\bvalue\b", "probeValue", expression)
    force.addParticleSet(
        "slope",
        np.arange(len(values)),
        expression=f"value * probeEnergy; probeEnergy = {coefficient}",
        parameters={**parameters, "probeValue": values},
    )
    context = _createContext(system, "Reference")
    context.setPositions(np.zeros((len(values), 3)))
    forces: Array = context.getState(getForces=True).getForces(asNumpy=True).value_in_unit(FORCE)
    return forces[:, 0] / _ENERGY_SCALE


def _createSystem() -> tuple[openmm.System, GridBodyForce]:
    system = openmm.System()
    return system, system.getForce(system.addForce(GridBodyForce()))


def _createContext(system: openmm.System, platform: str) -> openmm.Context:
    return openmm.Context(system, RigidVerletIntegrator(1), findPlatform(platform))
