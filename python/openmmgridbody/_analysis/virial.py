"""The energies of a pair of bodies, and their second virial coefficient."""

import secrets
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import openmm
from openmm import unit

from .. import _native
from .._bindings.platforms import selectPlatform
from .._core.body_type import BodyType, unwrapBodyType
from .._core.force import GridBodyForce
from .._util.units import ENERGY, NM, Quantity, toCount, toPositive, toShape
from .curves import Curve

B22_UNIT = unit.mole * unit.milliliter / unit.gram**2


@dataclass(frozen=True)
class VirialCoefficient:
    """The result of computeVirialCoefficient()."""

    b2: Quantity
    """The second virial coefficient, in nm^3."""
    b2Error: Quantity
    """The standard error of `b2`, in nm^3."""
    b22: Quantity
    """`b2` times Avogadro's number, divided by the two molar masses, in mol mL/g^2."""
    b22Error: Quantity
    """The standard error of `b22`, in mol mL/g^2."""
    potentialOfMeanForce: Curve
    """-kT ln <exp(-U/kT)> over orientations in kJ/mol, against the distance between the centers in nm."""
    temperature: Quantity
    """The temperature of the average, in kelvin."""
    sampleCount: int
    """The number of evaluated poses."""
    isConverged: bool
    """Whether the requested error was reached within `maxSampleCount`."""
    seed: int
    """The seed that reproduces this result."""


def computePairEnergies(
    first: BodyType,
    second: BodyType,
    positions: Quantity,
    rotations: Quantity,
    platform: openmm.Platform | str | None = None,
    *,
    properties: Mapping[str, str] | None = None,
    interpolation: int = GridBodyForce.Cubic,
) -> Quantity:
    """Compute the energy in kJ/mol of each pose of `second`, with `first` unrotated at the origin.

    An overlap gives a large energy, which is at most 1e9 kJ/mol.

    Parameters
    ----------
    first, second
        The types of the two bodies.
    positions
        The N x 3 positions of `second`, in nm.
    rotations
        The N x 3 x 3 rotation matrices of `second`, with lab = rotation @ body + position.
    platform
        A Platform or its name. The default is the fastest available platform.
    properties
        Platform properties, as for a Context.
    interpolation
        The interpolation of the potentials, as in GridBodyForce.
    """
    points = toShape(positions, NM, "computePairEnergies: positions", (-1, 3))
    matrices = toShape(rotations, unit.dimensionless, "computePairEnergies: rotations", (len(points), 3, 3))
    types = unwrapBodyType(first), unwrapBodyType(second)
    selection = selectPlatform(platform, properties)
    return unit.Quantity(
        _native.computePairEnergies(*types, points, matrices, *selection, interpolation), ENERGY
    )


def computeVirialCoefficient(
    first: BodyType,
    second: BodyType | None = None,
    seed: int | None = None,
    platform: openmm.Platform | str | None = None,
    *,
    temperature: Quantity = None,
    absoluteError: Quantity = None,
    relativeError: float | None = None,
    maxSampleCount: int = 100_000_000,
    searchSampleCount: int = 150_000,
    properties: Mapping[str, str] | None = None,
    interpolation: int = GridBodyForce.Cubic,
    reportProgress: Callable[[int, int], object] | None = None,
) -> VirialCoefficient:
    """Compute the second virial coefficient of two types, and their potential of mean force.

    B2 is -1/2 times the integral over positions of <exp(-U/kT) - 1>, where the mean is over orientations. A
    search locates the wells of U, also from the pose that the types have in their source. Independent poses
    are then drawn until the standard error meets `absoluteError` or `relativeError`. If neither is given,
    they are 1e-5 mol mL/g^2, limited to between 0.5% and 5% of the interaction volume, and 0.01.

    Parameters
    ----------
    first, second
        The types of the two bodies. Without `second`, both have the type `first`.
    seed
        An integer from 0 to 2^32 - 1. The default is a random one.
    platform
        A Platform or its name. The default is the fastest available platform.
    temperature
        The temperature, in kelvin. The default is that of the types' solvent, or else that of the types.
    absoluteError
        The standard error at which to stop: that of `b22` with a unit such as ``mole*milliliter/gram**2``,
        or else that of `b2` in nm^3.
    relativeError
        The standard error at which to stop, as a fraction of the magnitude of `b2`.
    maxSampleCount
        The number of poses after which sampling ends with a RuntimeWarning. It must be at least 100,000.
    searchSampleCount
        The number of random poses from which the search for wells starts.
    properties
        Platform properties, as for a Context.
    interpolation
        The interpolation of the potentials, as in GridBodyForce.
    reportProgress
        It is called after each batch with the number of poses so far, and an estimate of the final number.
    """
    name = "computeVirialCoefficient"
    second = first if second is None else second
    types = unwrapBodyType(first), unwrapBodyType(second)
    options = _native.VirialOptions()
    options.seed = secrets.randbits(32) if seed is None else toCount(seed, f"{name}: seed", 32)
    options.maxSampleCount = toCount(maxSampleCount, f"{name}: maxSampleCount", 60)
    options.searchSampleCount = toCount(searchSampleCount, f"{name}: searchSampleCount", 60)
    options.interpolation = interpolation
    if temperature is not None:
        options.temperature = toPositive(temperature, unit.kelvin, f"{name}: temperature")
    if relativeError is not None:
        options.relativeError = toPositive(relativeError, unit.dimensionless, f"{name}: relativeError")
    if unit.is_quantity(absoluteError) and absoluteError.unit.is_compatible(B22_UNIT):
        b22Error = toPositive(absoluteError, B22_UNIT, f"{name}: absoluteError")
        options.absoluteError = b22Error / _native.computeVirialMassFactor(*types)
    elif absoluteError is not None:
        options.absoluteError = toPositive(absoluteError, NM**3, f"{name}: absoluteError")
    firstCenter, secondCenter = (toShape(t.center, NM, "BodyType: center", (3,)) for t in (first, second))
    options.startPositions, options.startRotations = secondCenter - firstCenter, np.eye(3)

    def forwardProgress(sampleCount: int, expectedSampleCount: int) -> None:
        # Running Python code here also lets the interpreter raise KeyboardInterrupt.
        if reportProgress is not None:
            reportProgress(sampleCount, expectedSampleCount)

    options.reportProgress = forwardProgress
    selection = selectPlatform(platform, properties)
    result = _native.computeVirialCoefficient(*types, selection.platform, options, selection.properties)
    if not result.isConverged:
        warnings.warn(
            f"{name}: maxSampleCount ({maxSampleCount}) was reached before the requested error. B22 is "
            f"{result.b22:.4g} +- {result.b22Error:.2g} mol mL/g^2.",
            RuntimeWarning,
            stacklevel=2,
        )
    return VirialCoefficient(
        b2=result.b2 * NM**3,
        b2Error=result.b2Error * NM**3,
        b22=unit.Quantity(result.b22, B22_UNIT),
        b22Error=unit.Quantity(result.b22Error, B22_UNIT),
        potentialOfMeanForce=Curve(
            first.name if second is first else f"{first.name} and {second.name}",
            "distance (nm)",
            "potential of mean force (kJ/mol)",
            result.distances,
            result.potentialOfMeanForce,
            result.potentialOfMeanForceErrors,
        ),
        temperature=result.temperature * unit.kelvin,
        sampleCount=result.sampleCount,
        isConverged=result.isConverged,
        seed=options.seed,
    )
