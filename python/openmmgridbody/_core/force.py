"""The force, with units and arrays. Methods that need neither are inherited from the SWIG class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openmm
from openmm import unit

from .. import _native
from .._util.units import DIFFUSION, ENERGY, NM, PS, Quantity, toIndices, toScalar, toShape
from .body_type import BodyType, unwrapBodyType
from .contact_range import validateContactRanges
from .grid import Boundaries, Boundary, Grid
from .parameters import (
    BodyMakeup,
    BodyParameters,
    FixedPotentialParameters,
    Interaction,
    ParticleDiffusionParameters,
    ParticleFrictionParameters,
    ParticleSetParameters,
    fromFixedGrid,
    toBody,
    toFixedPotential,
    toParticleDiffusion,
    toParticleFriction,
    toParticleSet,
)


class GridBodyForce(_native.GridBodyForce):
    """Interactions of bodies and point particles through grids.

    The energy has four terms:

    * body-body: for each key, the sum over one body's density nodes or sites of the amount times the other
      body's potential there;
    * body-fixed: the sum of a body's amounts times the fixed potentials;
    * particle-body: a particle's weight times a body's potential at the particle;
    * particle-fixed: a particle's weight times the fixed potentials at the particle.

    A body is a group of ordinary particles. Its pose is their mass-weighted best fit to their
    body-frame coordinates, and the force on them is the exact gradient through that fit. A body never
    acts on itself or on its own particles.

    Call updateParametersInContext() to apply changes to an existing Context.
    """

    def addBodyType(self, type: BodyType) -> int:
        """Add a copy of a type, which shares its grids, and return its index."""
        index = super().addBodyType(unwrapBodyType(type))
        validateContactRanges(self)
        return index

    def getBodyType(self, index: int) -> BodyType:
        """Get a copy of a type."""
        return BodyType._wrap(super().getBodyType(index))

    def setBodyType(self, index: int, type: BodyType) -> None:
        """Replace a type by a copy of another."""
        super().setBodyType(index, unwrapBodyType(type))
        validateContactRanges(self)

    def addBody(
        self,
        type: int,
        particles: Any,
        coordinates: Quantity = None,
        makeup: BodyMakeup = BodyMakeup.FlexibleAtoms,
    ) -> int:
        """Add a body made of existing particles, and return its index.

        Parameters
        ----------
        type
            The index of the body's type.
        particles
            The particle indices in the System. At least three must have mass and not be collinear.
        coordinates
            The N x 3 body-frame positions of the particles, in nm. Omit them if the particles are the four
            frame particles of the type.
        makeup
            What the particles represent. Without `coordinates` it is Frame.
        """
        if coordinates is None:
            return self.addFrameBody(type, toIndices(particles, "Body: particles"))
        return super().addBody(toBody(type, particles, coordinates, makeup))

    def addFrameBodies(
        self,
        system: openmm.System,
        type: int,
        count: int,
        constrained: bool = False,
        attached: Quantity = None,
    ) -> int:
        """Append four frame particles per body to a System, add the bodies, and return the first's index.

        With `constrained`, each body also gets the six constraints that built-in integrators need. The
        rigid integrators need none, and OpenMM's set-up time for them is quadratic in the bodies.

        `attached` holds the body-frame coordinates in nm, N x 3, of massless particles to add after each
        frame. They move with the body and transfer their forces to it. With `constrained`, they are
        virtual sites.
        """
        points = np.empty((0, 3)) if attached is None else toShape(attached, NM, "Body: attached", (-1, 3))
        return super().addFrameBodies(system, type, count, bool(constrained), points)

    def getBodyParameters(self, index: int) -> BodyParameters:
        """Get the arguments of addBody() for a body, with coordinates in nm."""
        body = super().getBodyParameters(index)
        coordinates = unit.Quantity(body.coordinates.reshape(-1, 3), NM)
        return BodyParameters(body.type, body.particles, coordinates, BodyMakeup(body.makeup))

    def setBodyParameters(
        self,
        index: int,
        type: int,
        particles: Any,
        coordinates: Quantity = None,
        makeup: BodyMakeup = BodyMakeup.FlexibleAtoms,
    ) -> None:
        """Replace a body. The arguments are those of addBody()."""
        if coordinates is None:
            coordinates, makeup = self.getBodyType(type).frameCoordinates, BodyMakeup.Frame
        super().setBodyParameters(index, toBody(type, particles, coordinates, makeup))

    def addFixedPotential(
        self,
        key: str,
        grid: Grid,
        scale: float = 1.0,
        boundary: Boundaries = Boundary.Zero,
        types: Sequence[int] | None = None,
        cellCenter: Quantity = None,
    ) -> int:
        """Add a potential at rest in the lab frame, and return its index.

        Parameters
        ----------
        key
            The potential acts on the densities and particles with this key. Potentials with one key add up.
        grid
            The energy per unit amount, in kJ/mol.
        scale
            A factor on the grid's values.
        boundary
            The boundary condition of the grid, or one for each of its axes.
        types
            If given, the potential acts only on bodies with these type indices.
        cellCenter
            In a periodic box the grid describes one cell, and every point is sampled at its image in
            that cell. This is the cell's center in nm. The default is the center of the grid.
        """
        index = super().addFixedPotential(toFixedPotential(key, grid, scale, boundary, types, cellCenter))
        validateContactRanges(self)
        return index

    def getFixedPotentialParameters(self, index: int) -> FixedPotentialParameters:
        """Get the arguments of addFixedPotential() for a potential, with `cellCenter` in nm."""
        fixed = super().getFixedPotentialParameters(index)
        return FixedPotentialParameters(fixed.key, types=fixed.types.tolist() or None, **fromFixedGrid(fixed))

    def setFixedPotentialParameters(self, index: int, *arguments: Any, **keywords: Any) -> None:
        """Replace a fixed potential. The other arguments are those of addFixedPotential()."""
        super().setFixedPotentialParameters(index, toFixedPotential(*arguments, **keywords))
        validateContactRanges(self)

    def addParticleSet(
        self,
        key: str,
        particles: Any,
        weights: Quantity = 1.0,
        expression: str | None = None,
        parameters: Mapping[str, Quantity] | None = None,
    ) -> int:
        """Apply the body and fixed potentials with a key to particles, and return the set's index.

        Parameters
        ----------
        key
            The key of the potentials that the particles sample.
        particles
            The particle indices in the System. A particle may be in several sets.
        weights
            One weight, or one for each particle. A particle's energy is its weight times the sampled value.
        expression
            A function that replaces the sampled value, written as for OpenMM's custom forces in terms of
            ``value``, the `parameters` and the force's global parameters. It applies only where the
            interpolation needs no node beyond the grid, so it should vanish toward the grid's edges.
        parameters
            A mapping from each parameter name to one value, or to one for each particle.
        """
        return super().addParticleSet(toParticleSet(key, particles, weights, expression, parameters))

    def getParticleSetParameters(self, index: int) -> ParticleSetParameters:
        """Get the arguments of addParticleSet() for a set, in OpenMM's units."""
        particleSet = super().getParticleSetParameters(index)
        parameters = {
            name: _native.getParameterValues(particleSet, name)
            for name in _native.listParameterNames(particleSet)
        }
        return ParticleSetParameters(
            particleSet.key,
            particleSet.particles,
            particleSet.weights,
            particleSet.expression or None,
            parameters,
        )

    def setParticleSetParameters(self, index: int, *arguments: Any, **keywords: Any) -> None:
        """Replace a set. The other arguments are those of addParticleSet()."""
        super().setParticleSetParameters(index, toParticleSet(*arguments, **keywords))

    def addParticleDiffusion(self, particles: Any, coefficients: Quantity, temperature: Quantity) -> int:
        """Set the diffusion of free particles for the rigid integrators, and return the entry's index.

        `coefficients` is one coefficient in nm^2/ps, or one for each particle, at `temperature` in kelvin.
        """
        return super().addParticleDiffusion(toParticleDiffusion(particles, coefficients, temperature))

    def getParticleDiffusionParameters(self, index: int) -> ParticleDiffusionParameters:
        """Get the arguments of addParticleDiffusion() for an entry, in nm^2/ps and kelvin."""
        entry = super().getParticleDiffusionParameters(index)
        coefficients = unit.Quantity(entry.coefficients, DIFFUSION)
        return ParticleDiffusionParameters(entry.particles, coefficients, entry.temperature * unit.kelvin)

    def setParticleDiffusionParameters(
        self, index: int, particles: Any, coefficients: Quantity, temperature: Quantity
    ) -> None:
        """Replace an entry. The other arguments are those of addParticleDiffusion()."""
        super().setParticleDiffusionParameters(
            index, toParticleDiffusion(particles, coefficients, temperature)
        )

    def addParticleFriction(self, particles: Any, rates: Quantity) -> int:
        """Set the friction of free particles for the rigid integrators, and return the entry's index.

        `rates` is one rate in 1/ps, or one for each particle. Use either this or addParticleDiffusion().
        """
        return super().addParticleFriction(toParticleFriction(particles, rates))

    def getParticleFrictionParameters(self, index: int) -> ParticleFrictionParameters:
        """Get the arguments of addParticleFriction() for an entry, with rates in 1/ps."""
        entry = super().getParticleFrictionParameters(index)
        return ParticleFrictionParameters(entry.particles, unit.Quantity(entry.rates, PS**-1))

    def setParticleFrictionParameters(self, index: int, particles: Any, rates: Quantity) -> None:
        """Replace an entry. The other arguments are those of addParticleFriction()."""
        super().setParticleFrictionParameters(index, toParticleFriction(particles, rates))

    def addGlobalParameter(self, name: str, defaultValue: Quantity) -> int:
        """Add a Context parameter in OpenMM's units, for expressions and key scales. Return its index."""
        return super().addGlobalParameter(name, toScalar(defaultValue, None, f"Global parameter {name!r}"))

    def setGlobalParameterDefaultValue(self, index: int, defaultValue: Quantity) -> None:
        """Set the value that a global parameter has in a new Context, in OpenMM's units."""
        super().setGlobalParameterDefaultValue(
            index, toScalar(defaultValue, None, f"Global parameter {index}")
        )

    def getInteraction(self, key: str) -> Interaction:
        """Get the pair rule, interpolation and scale of a key, including those it takes from the force."""
        native = super().getInteraction(key)
        return Interaction(native.pairRule, native.interpolation, native.scaleParameter)

    def setInteraction(
        self,
        key: str,
        pairRule: int | None = None,
        interpolation: int | None = None,
        scale: str | None = None,
    ) -> None:
        """Give a key its own settings, which setPairRule() and setInterpolation() then no longer change.

        An argument that is None keeps its present value.

        Parameters
        ----------
        key
            The key of the densities and potentials.
        pairRule
            The energy of two bodies that each have a density and a potential under the key: the mean of
            both directions (``GridBodyForce.Symmetric``), their sum (``Sum``), or the earlier body's
            density in the later body's potential (``OneWay``).
        interpolation
            Either ``GridBodyForce.Linear`` or ``GridBodyForce.Cubic``.
        scale
            The name of a global parameter that multiplies the key's energy, or "" for none.
        """
        if not isinstance(scale, str | None):
            raise TypeError(f"setInteraction: scale is {scale!r}; it must be the name of a global parameter.")
        native = super().getInteraction(key)
        if pairRule is not None:
            native.pairRule = pairRule
        if interpolation is not None:
            native.interpolation = interpolation
        if scale is not None:
            native.scaleParameter = scale
        super().setInteraction(key, native)

    def getEnergyByKey(self, context: openmm.Context) -> dict[str, Quantity]:
        """Get this force's energy in a Context by key, in kJ/mol."""
        return {key: energy * ENERGY for key, energy in super().getEnergyByKey(context).items()}

    def getEnergyByBody(self, context: openmm.Context) -> Quantity:
        """Get each body's share of this force's energy in a Context, in kJ/mol.

        A body's share is half of its body-body terms, and all of its body-fixed and particle-body terms.
        """
        return unit.Quantity(super().getEnergyByBody(context), ENERGY)
