"""The rigid integrators, with units."""

from collections.abc import Set
from typing import Any, NamedTuple

from openmm import unit

from .. import _native
from .._util.units import (
    ENERGY,
    FORCE,
    PS,
    Array,
    Indices,
    Quantity,
    toGroupMask,
    toIndices,
    toScalar,
    toShape,
)
from .grid import Boundaries, Boundary, Grid
from .parameters import fromFixedGrid, toFixedGrid


class TemperatureGridParameters(NamedTuple):
    """The arguments of setTemperatureGrid()."""

    grid: Grid
    scale: float
    boundary: tuple[Boundary, ...]
    cellCenter: Quantity | None


class DiffusionGridParameters(NamedTuple):
    """The arguments of addDiffusionGrid()."""

    grid: Grid
    scale: float
    boundary: tuple[Boundary, ...]
    cellCenter: Quantity | None
    bodies: Indices | None
    particles: Indices | None
    axisFactors: Array


class RigidIntegrator(_native.RigidIntegrator):
    """The base class of the rigid integrators.

    It moves the bodies of the System's GridBodyForces as rigid bodies, without constraints, and all
    other particles as point particles. Bodies are numbered as in getBodyState(). A run that is restarted
    from a checkpoint or a State continues the same trajectory. Changed settings apply from the next step.
    """

    def setStepSize(self, size: Quantity) -> None:
        """Set the step size, in ps."""
        super().setStepSize(_toStepSize(size))

    def getBodyPins(self, body: int) -> tuple[bool, bool]:
        """Get whether a body's position is fixed, and whether its orientation is fixed."""
        control = self.getBodyControl(body)
        return control.pinPosition, control.pinOrientation

    def setBodyPins(self, body: int, position: bool = True, orientation: bool = True) -> None:
        """Fix a body's center of mass, its orientation, both or neither at the present values."""
        control = self.getBodyControl(body)
        control.pinPosition, control.pinOrientation = bool(position), bool(orientation)
        self.setBodyControl(body, control)

    def getBodyLoad(self, body: int) -> tuple[Quantity, Quantity]:
        """Get the external force on a body in kJ/mol/nm, and the torque in kJ/mol."""
        control = self.getBodyControl(body)
        return unit.Quantity(control.force, FORCE), unit.Quantity(control.torque, ENERGY)

    def setBodyLoad(self, body: int, force: Quantity = (0, 0, 0), torque: Quantity = (0, 0, 0)) -> None:
        """Apply a constant lab-frame force (kJ/mol/nm) at the center of mass and torque (kJ/mol) to a body.

        A load is not included in the energy or in the forces that a State reports.
        """
        control = self.getBodyControl(body)
        control.force = toShape(force, FORCE, f"Body {body}: force", (3,))
        control.torque = toShape(torque, ENERGY, f"Body {body}: torque", (3,))
        self.setBodyControl(body, control)

    def setSlowForceGroups(self, groups: int | Set[int], interval: int) -> None:
        """Evaluate some force groups, a set or bit flags, only every `interval` steps.

        They act when the step count is a multiple of `interval`, with their forces multiplied by it.
        """
        super().setSlowForceGroups(toGroupMask(groups), interval)

    def computeSystemTemperature(self) -> Quantity:
        """Compute the kinetic temperature in kelvin. Brownian dynamics returns the bath temperature."""
        return super().computeSystemTemperature() * unit.kelvin


class RigidVerletIntegrator(RigidIntegrator, _native.RigidVerletIntegrator):
    """Newtonian dynamics: leapfrog, with a symplectic free rotor that conserves angular momentum exactly.

    As in OpenMM's VerletIntegrator, velocities lag positions by half a step, and the kinetic energy that
    a State reports is corrected for that. `stepSize` is in ps.
    """

    def __init__(self, stepSize: Quantity) -> None:
        _native.RigidVerletIntegrator.__init__(self, _toStepSize(stepSize))


class RigidThermalIntegrator(RigidIntegrator, _native.RigidThermalIntegrator):
    """A rigid integrator with a heat bath.

    Its noise is a function of the seed, the step count and the body or particle. If the step count is set
    back, it switches to noise that it has not used. Its grids are interpolated linearly,
    at a body's center of mass, and must be Clamped or Periodic.
    """

    def getTemperature(self) -> Quantity:
        """Get the temperature of the heat bath, in kelvin."""
        return super().getTemperature() * unit.kelvin

    def setTemperature(self, value: Quantity) -> None:
        """Set the temperature of the heat bath, in kelvin."""
        super().setTemperature(_toTemperature(value))

    def getFriction(self) -> Quantity:
        """Get the friction in 1/ps of free particles without their own diffusion coefficient or friction."""
        return super().getFriction() / PS

    def setFriction(self, value: Quantity) -> None:
        """Set the friction in 1/ps of free particles that have none of their own. The default is 1/ps."""
        super().setFriction(toScalar(value, PS**-1, "Rigid integrator: friction"))

    def getTemperatureGrid(self) -> TemperatureGridParameters:
        """Get the arguments of setTemperatureGrid(), with `cellCenter` in nm."""
        return TemperatureGridParameters(**fromFixedGrid(super().getTemperatureGrid()))

    def setTemperatureGrid(
        self,
        grid: Grid,
        scale: float = 1.0,
        boundary: Boundaries = Boundary.Clamped,
        cellCenter: Quantity = None,
    ) -> None:
        """Take the bath temperature from a grid of values in kelvin. Mobilities do not depend on it.

        The other arguments are as in GridBodyForce.addFixedPotential().
        """
        super().setTemperatureGrid(toFixedGrid("Temperature grid", grid, scale, boundary, cellCenter))

    def addDiffusionGrid(
        self,
        grid: Grid,
        scale: float = 1.0,
        boundary: Boundaries = Boundary.Clamped,
        cellCenter: Quantity = None,
        bodies: Any = None,
        particles: Any = None,
        axisFactors: Any = (1, 1, 1),
    ) -> int:
        """Multiply mobility by the positive values of a grid, and return the grid's index.

        It applies to the `bodies` and `particles` that are listed, or if neither are, to everything. One
        grid at most may apply to each. `axisFactors` multiplies it further along the lab's axes, for listed
        particles only. The other arguments are as in GridBodyForce.addFixedPotential().
        """
        return super().addDiffusionGrid(
            _toDiffusionGrid(grid, scale, boundary, cellCenter, bodies, particles, axisFactors)
        )

    def getDiffusionGridParameters(self, index: int) -> DiffusionGridParameters:
        """Get the arguments of addDiffusionGrid() for a grid, with `cellCenter` in nm."""
        field = super().getDiffusionGridParameters(index)
        bodies, particles = (
            indices if indices.size > 0 else None for indices in (field.bodies, field.particles)
        )
        return DiffusionGridParameters(
            bodies=bodies, particles=particles, axisFactors=field.axisFactors, **fromFixedGrid(field)
        )

    def setDiffusionGridParameters(self, index: int, *arguments: Any, **keywords: Any) -> None:
        """Replace a diffusion grid. The other arguments are those of addDiffusionGrid()."""
        super().setDiffusionGridParameters(index, _toDiffusionGrid(*arguments, **keywords))


class RigidBrownianIntegrator(RigidThermalIntegrator, _native.RigidBrownianIntegrator):
    """Overdamped dynamics of rigid bodies and free particles, by the Euler-Maruyama method.

    A body moves by ``M (F, torque) dt + kT div(M) dt + sqrt(2 kT dt M) xi`` along its own axes, where M
    is its 6 x 6 mobility. An unstable step stops the run. Velocities are not used.
    `temperature` is in kelvin and `stepSize` in ps.
    """

    def __init__(self, temperature: Quantity, stepSize: Quantity) -> None:
        _native.RigidBrownianIntegrator.__init__(self, _toTemperature(temperature), _toStepSize(stepSize))


class RigidLangevinIntegrator(RigidThermalIntegrator, _native.RigidLangevinIntegrator):
    """Langevin dynamics, with the inverse of each body's 6 x 6 mobility as its friction.

    The splitting is BAOAB with an exact friction step, and velocities lag by half a step as in OpenMM's
    LangevinMiddleIntegrator. Where BAOAB would diffuse more than 1% too fast, the friction step is
    corrected. A step that exceeds twice every friction time of a body or particle is rejected; use Brownian
    dynamics, or setOverdampedBodies() and setOverdampedParticles() for one kind only.
    `temperature` is in kelvin and `stepSize` in ps.
    """

    def __init__(self, temperature: Quantity, stepSize: Quantity) -> None:
        _native.RigidLangevinIntegrator.__init__(self, _toTemperature(temperature), _toStepSize(stepSize))


def _toStepSize(size: Quantity) -> float:
    return toScalar(size, PS, "Rigid integrator: stepSize")


def _toTemperature(value: Quantity) -> float:
    return toScalar(value, unit.kelvin, "Rigid integrator: temperature")


def _toDiffusionGrid(
    grid: Grid,
    scale: float = 1.0,
    boundary: Boundaries = Boundary.Clamped,
    cellCenter: Quantity = None,
    bodies: Any = None,
    particles: Any = None,
    axisFactors: Any = (1, 1, 1),
) -> _native.DiffusionGrid:
    field = _native.DiffusionGrid(toFixedGrid("Diffusion grid", grid, scale, boundary, cellCenter))
    field.bodies = toIndices([] if bodies is None else bodies, "Diffusion grid: bodies")
    field.particles = toIndices([] if particles is None else particles, "Diffusion grid: particles")
    field.axisFactors = toShape(axisFactors, unit.dimensionless, "Diffusion grid: axisFactors", (3,))
    if field.bodies.size + field.particles.size == 0 and not (bodies is None and particles is None):
        raise ValueError(
            "addDiffusionGrid: bodies and particles are empty. Pass indices, or None to select all."
        )
    return field
