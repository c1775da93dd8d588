"""A body's charge density, and its screened Coulomb potential."""

import numpy as np
import scipy

from .. import _native
from .._data.body_type_data import GridData
from .._data.lattice import Lattice
from .._data.resampling import interpolateLinear, spreadAmounts
from .._util.units import Array
from .options import BuildSettings

CORE_RADIUS = 0.2
"""The potential of a charge is smoothed within this distance in nm, which is inside its atom."""
TAPER_START = 0.6
"""The potential starts to fall to zero at this fraction of the cutoff."""
# Charges within _NEAR_STEPS of a node are summed directly. The others are spread over _ORDER^3 nodes each.
_NEAR_STEPS, _ORDER = 6, 6


def createChargeDensity(positions: Array, charges: Array, spacing: float) -> GridData:
    """Spread each charge over eight nodes, which preserves the net charge and the dipole."""
    lattice = Lattice.createAround(positions, spacing, spacing)
    return lattice.createGridData(spreadAmounts(lattice.toNodeCoordinates(positions), charges, lattice.shape))


def createLattice(positions: Array, cutoff: float, spacing: float) -> Lattice:
    """Create a lattice that covers the cutoff and the nodes over which the charges are spread."""
    return Lattice.createAround(positions, max(cutoff, _ORDER * spacing), spacing)


def _evaluateSmoothedKernel(squaredDistances: Array, screening: float, radius: float, degree: int) -> Array:
    """Evaluate exp(-screening r)/r, continued within `radius` by its Taylor series in r^2."""
    distances = np.sqrt(np.maximum(squaredDistances, radius**2))
    values: Array = np.exp(-screening * distances) / distances
    isInside = squaredDistances < radius**2
    offsets = squaredDistances[isInside] - radius**2
    # Each derivative by r^2 is exp(-screening r) times a polynomial in 1/r.
    inverse = np.polynomial.Polynomial([0, 1])
    term = inverse
    for power in range(1, degree + 1):
        term = (-screening * term - inverse**2 * term.deriv()) * inverse / (2 * power)
        values[isInside] += np.exp(-screening * radius) * term(1 / radius) * offsets**power
    return values


def computeScreenedPotential(
    lattice: Lattice, positions: Array, charges: Array, settings: BuildSettings, coreRadius: float
) -> Array:
    """Sum the potential of all charges at each node, in time that is about linear in charges and nodes.

    The kernel is split in two. The smooth part is convolved with the charges, which are spread onto the
    nodes. The remainder vanishes beyond a few steps, and is summed directly.
    """
    nearCutoff = max(_NEAR_STEPS * lattice.spacing, coreRadius)

    def evaluateSmoothPart(squaredDistances: Array) -> Array:
        return _evaluateSmoothedKernel(squaredDistances, settings.screening, nearCutoff, _ORDER // 2 + 1)

    squaredDistances = np.linspace(0, nearCutoff**2, 1 << 14)
    table = _evaluateSmoothedKernel(squaredDistances, settings.screening, coreRadius, 1) - evaluateSmoothPart(
        squaredDistances
    )
    coordinates = lattice.toNodeCoordinates(positions)
    direct = _native.sumRadialFunction(
        coordinates, charges, lattice.shape, table, nearCutoff / lattice.spacing
    )

    # The period need only keep the images of the charges farther from each node than the charges are.
    shape = np.array(lattice.shape)
    maxOffsets = np.maximum(coordinates.max(axis=0), shape - coordinates.min(axis=0)) + _ORDER
    halfPeriods = [scipy.fft.next_fast_len(int(count), real=True) for count in maxOffsets]
    x, y, z = np.ix_(*((np.arange(half + 1) * lattice.spacing) ** 2 for half in halfPeriods))
    # The function is even, so a cosine transform of one octant gives its spectrum.
    spectrum = scipy.fft.dctn(evaluateSmoothPart(x + y + z), type=1, workers=-1)
    periods = [2 * half for half in halfPeriods]
    transform = scipy.fft.rfftn(
        spreadAmounts(coordinates, charges, lattice.shape, _ORDER), periods, workers=-1
    )
    transform *= spectrum[np.ix_(*(np.r_[: half + 1, half - 1 : 0 : -1] for half in halfPeriods[:2]))]
    convolved = scipy.fft.irfftn(transform, periods, workers=-1, overwrite_x=True)[tuple(map(slice, shape))]
    return settings.coulomb * (direct.reshape(lattice.shape) + convolved)


def computeTaper(lattice: Lattice, positions: Array, cutoff: float) -> Array:
    """Compute a factor that is 1 near `positions` and falls smoothly to 0 at the cutoff."""
    coarse = Lattice.createAround(positions, 1.3 * cutoff, max(cutoff / 16, lattice.spacing))
    isOccupied = np.zeros(coarse.shape, bool)
    isOccupied[tuple(np.round(coarse.toNodeCoordinates(positions)).astype(int).T)] = True
    # Blurring removes the gradient discontinuities that the distance has between two sources.
    distance = scipy.ndimage.gaussian_filter(
        scipy.ndimage.distance_transform_edt(~isOccupied, coarse.spacing), 1.0
    )
    fraction = (
        interpolateLinear(distance, lattice.computeNodeCoordinates(coarse)) / cutoff - TAPER_START
    ) / (1 - TAPER_START)
    return evaluateSwitch(fraction)


def evaluateSwitch(fraction: Array) -> Array:
    """Evaluate the cubic function that falls from 1 at a fraction of 0 or less to 0 at 1 or more."""
    fraction = np.clip(fraction, 0, 1)
    return 1 - fraction**2 * (3 - 2 * fraction)
