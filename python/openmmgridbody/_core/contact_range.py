"""Checks that signed-distance grids extend as far as the particles of a ContactPotential interact."""

import re
from collections.abc import Iterator

import numpy as np

from .. import _native
from .._data.lattice import hasPlateau
from .._util.units import Array
from .grid import Boundary
from .parameters import ParticleSetParameters

# This matches the end of ContactPotential's expression, which gives the width even in a deserialized force.
_CONTACT_EXPRESSION = re.compile(r".*reach = min\(max\(gap / (\S+), 0\), 1\); gap = value - radius")
_TOLERANCE_NM = 1e-6


def validateContactRanges(force: _native.GridBodyForce) -> None:
    """Raise a ValueError if any contact particle of the force is too large for a grid that it samples."""
    largestByKey: dict[str, tuple[float, ParticleSetParameters]] = {}
    for particleSet in map(force.getParticleSetParameters, range(force.getNumParticleSets())):
        requiredRange = _computeRequiredRanges(particleSet).max(initial=0)
        if requiredRange > largestByKey.get(particleSet.key, (0,))[0]:
            largestByKey[particleSet.key] = requiredRange, particleSet
    for _, particleSet in largestByKey.values():
        validateContactRange(force, particleSet)


def validateContactRange(force: _native.GridBodyForce, particleSet: ParticleSetParameters) -> None:
    """Raise a ValueError if a particle of `particleSet`, which need not be in the force, is too large."""
    requiredRanges = _computeRequiredRanges(particleSet)
    if not requiredRanges.any():
        return
    index = requiredRanges.argmax()
    required, radius = requiredRanges[index], particleSet.parameters["radius"][index]
    for owner, validRange in _computeValidRanges(force, particleSet.key):
        if required > validRange + _TOLERANCE_NM:
            width = f" and the width is {required - radius:g} nm" if required > radius else ""
            raise ValueError(
                f"ContactPotential: particle {particleSet.particles[index]} has a radius of {radius:g} nm"
                f"{width}, which requires distances up to {required:g} nm, but the grid "
                f"{particleSet.key!r} of {owner} saturates or ends at {validRange:.4g} nm. Build a type with "
                f"distanceRange={np.ceil(round(100 * required, 4)) / 100:g} or more, or extend a custom "
                "grid to that distance."
            )


def _computeRequiredRanges(particleSet: ParticleSetParameters) -> Array:
    """Return, for each particle, the distance beyond which its energy is zero. Other sets give no values."""
    match = _CONTACT_EXPRESSION.fullmatch(particleSet.expression or "")
    if match is None:
        return np.empty(0)
    parameters = particleSet.parameters
    return parameters["radius"] + float(match[1]) * (parameters["attraction"] > 0)


def _computeValidRanges(force: _native.GridBodyForce, key: str) -> Iterator[tuple[str, float]]:
    """Yield the owner of each potential under the key, and the distance up to which its grid is valid."""
    # An expression counts only where the interpolation needs no node beyond the grid.
    inset = int(force.getInteraction(key).interpolation == _native.GridBodyForce.Cubic)
    for index in range(force.getNumBodyTypes()):
        if (grid := force.getBodyType(index).potentials.get(key)) is not None:
            faces = [face for axis in range(3) for face in _getFaces(grid.values, axis, inset)]
            # A face that is entirely inside the solid, as around a cavity, is inaccessible.
            limits = [float(face.min()) for face in faces if face.max() > 0]
            yield f"body type {index}", _limitBySaturation(grid.values, limits)
    for index in range(force.getNumFixedPotentials()):
        fixed = force.getFixedPotentialParameters(index)
        if fixed.key == key and fixed.types is None:
            values = fixed.scale * fixed.grid.values
            faces = [
                face
                for axis, boundary in enumerate(fixed.boundary)
                if boundary != Boundary.Periodic
                for face in _getFaces(values, axis, inset * (boundary == Boundary.Zero))
            ]
            # A wall or a pore continues through the faces that its surface intersects.
            limits = [float(face.min()) for face in faces if face.min() > 0]
            yield f"fixed potential {index}", _limitBySaturation(values, limits)


def _getFaces(values: Array, axis: int, inset: int) -> tuple[Array, Array]:
    layers = np.moveaxis(values, axis, 0)
    inset = min(inset, len(layers) - 1)
    return layers[inset], layers[-1 - inset]


def _limitBySaturation(values: Array, limits: list[float]) -> float:
    limit, maximum = min(limits, default=np.inf), values.max()
    return float(maximum if maximum < limit and hasPlateau(values == maximum) else limit)
