"""The records that getters of forces and integrators return, and their conversion to C++ records."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from openmm import unit

from .. import _native
from .._util.units import (
    DIFFUSION,
    NM,
    PS,
    Array,
    Indices,
    Quantity,
    broadcastToLength,
    toIndices,
    toScalar,
    toShape,
)
from .grid import Boundaries, Boundary, Grid, toBoundaries, unwrapGrid


class BodyMakeup(enum.IntEnum):
    """What a body's particles represent. The rigid integrators treat all three kinds identically."""

    FlexibleAtoms = _native.BodyMakeup_FlexibleAtoms
    """Atoms that other forces hold together. Under a built-in integrator they stay flexible."""
    RigidAtoms = _native.BodyMakeup_RigidAtoms
    """Atoms without internal forces, which require a rigid integrator or constraints."""
    Frame = _native.BodyMakeup_Frame
    """The four frame particles of the type, and then any massless, attached particles."""


class BodyParameters(NamedTuple):
    """The arguments of GridBodyForce.addBody()."""

    type: int
    particles: Indices
    coordinates: Quantity
    makeup: BodyMakeup


class FixedPotentialParameters(NamedTuple):
    """The arguments of GridBodyForce.addFixedPotential()."""

    key: str
    grid: Grid
    scale: float
    boundary: tuple[Boundary, ...]
    types: list[int] | None
    cellCenter: Quantity | None


class Interaction(NamedTuple):
    """The settings of one key: the arguments of GridBodyForce.setInteraction() after the key."""

    pairRule: int
    interpolation: int
    scale: str


class ParticleSetParameters(NamedTuple):
    """The arguments of GridBodyForce.addParticleSet()."""

    key: str
    particles: Indices
    weights: Array
    expression: str | None
    parameters: dict[str, Array]


class ParticleDiffusionParameters(NamedTuple):
    """The arguments of GridBodyForce.addParticleDiffusion()."""

    particles: Indices
    coefficients: Quantity
    temperature: Quantity


class ParticleFrictionParameters(NamedTuple):
    """The arguments of GridBodyForce.addParticleFriction()."""

    particles: Indices
    rates: Quantity


def toBody(type: int, particles: Any, coordinates: Quantity, makeup: BodyMakeup) -> _native.Body:
    body = _native.Body()
    body.type = type
    body.particles = toIndices(particles, "Body: particles")
    body.coordinates = toShape(coordinates, NM, "Body: coordinates", (-1, 3))
    body.makeup = BodyMakeup(makeup)
    return body


def toFixedGrid(
    name: str, grid: Grid, scale: float, boundary: Boundaries, cellCenter: Quantity
) -> _native.FixedGrid:
    field = _native.FixedGrid(unwrapGrid(grid), Boundary.Zero, toScalar(scale, None, f"{name}: scale"))
    field.boundary = toBoundaries(boundary, name)
    if cellCenter is not None:
        field.cellCenter = toShape(cellCenter, NM, f"{name}: cellCenter", (3,))
    return field


def fromFixedGrid(field: _native.FixedGrid) -> dict[str, Any]:
    """Return the arguments of toFixedGrid() by name."""
    return {
        "grid": Grid._wrap(field.grid),
        "scale": field.scale,
        "boundary": tuple(map(Boundary, field.boundary)),
        "cellCenter": None if field.cellCenter is None else unit.Quantity(field.cellCenter, NM),
    }


def toFixedPotential(
    key: str,
    grid: Grid,
    scale: float = 1.0,
    boundary: Boundaries = Boundary.Zero,
    types: Sequence[int] | None = None,
    cellCenter: Quantity = None,
) -> _native.FixedPotential:
    name = f"Fixed potential {key!r}"
    fixed = _native.FixedPotential(key, toFixedGrid(name, grid, scale, boundary, cellCenter))
    if types is not None:
        fixed.types = toIndices(types, f"{name}: types")
        if fixed.types.size == 0:
            raise ValueError(f"{name}: types is empty. Pass type indices, or None to select all.")
    return fixed


def toParticleSet(
    key: str,
    particles: Any,
    weights: Quantity = 1.0,
    expression: str | None = None,
    parameters: Mapping[str, Quantity] | None = None,
) -> _native.ParticleSet:
    particleSet = _native.ParticleSet()
    particleSet.key = key
    particleSet.particles = indices = toIndices(particles, "Particle set: particles")
    particleSet.weights = broadcastToLength(weights, None, "Particle set: weights", indices.size)
    particleSet.expression = expression or ""
    for name, values in (parameters or {}).items():
        _native.setParameterValues(
            particleSet, name, broadcastToLength(values, None, f"Particle set: {name}", indices.size)
        )
    return particleSet


def toParticleDiffusion(
    particles: Any, coefficients: Quantity, temperature: Quantity
) -> _native.ParticleDiffusion:
    entry = _native.ParticleDiffusion()
    entry.particles = indices = toIndices(particles, "Particle diffusion: particles")
    entry.coefficients = broadcastToLength(
        coefficients, DIFFUSION, "Particle diffusion: coefficients", indices.size
    )
    entry.temperature = toScalar(temperature, unit.kelvin, "Particle diffusion: temperature")
    return entry


def toParticleFriction(particles: Any, rates: Quantity) -> _native.ParticleFriction:
    entry = _native.ParticleFriction()
    entry.particles = indices = toIndices(particles, "Particle friction: particles")
    entry.rates = broadcastToLength(rates, PS**-1, "Particle friction: rates", indices.size)
    return entry
