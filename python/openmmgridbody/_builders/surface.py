"""A body's surface as a signed distance, and the contact energy that follows from it."""

import numpy as np
import scipy

from .._data.body_type_data import GridData
from .._data.lattice import Lattice
from .._util.units import Array
from .options import BuildSettings

_PROBE_RADIUS = 0.14
# In nm^3. A smaller cavity is part of the body; a larger one, as in a capsid, can hold other bodies.
_MAX_FILLED_CAVITY_VOLUME = 5.0


def computeMargin(settings: BuildSettings) -> float:
    """Return the distance from the surface, in nm, that covers `distanceRange` and the short-range terms."""
    attractionMargin = 0.4 if settings.usesProteinModel else 0.2
    return max(settings.attractionRange + attractionMargin, 1.0, settings.distanceRange)


def computeDistanceToMolecule(lattice: Lattice, centers: Array, radii: Array, cap: float) -> Array:
    """Compute the signed distance to the solvent-excluded surface, which is negative inside."""
    clearance = lattice.computeDistanceToSpheres(centers, radii, cap) - _PROBE_RADIUS
    regions, _ = scipy.ndimage.label(clearance >= 0)
    isAccessible = np.bincount(regions.ravel()) * lattice.spacing**3 > _MAX_FILLED_CAVITY_VOLUME
    isAccessible[0], isAccessible[regions[0, 0, 0]] = False, True
    isExcluded = ~isAccessible[regions]
    # A probe at an accessible node can move by its clearance, which locates the surface between nodes.
    isBoundary = scipy.ndimage.binary_dilation(isExcluded, np.ones((3, 3, 3))) & ~isExcluded
    maxExactDepth = _PROBE_RADIUS + 2 * lattice.spacing
    depth = lattice.computeDistanceToSpheres(
        lattice.origin + lattice.spacing * np.argwhere(isBoundary), clearance[isBoundary], maxExactDepth
    )
    approximateDepth = scipy.ndimage.distance_transform_edt(isExcluded, lattice.spacing) - lattice.spacing / 3
    depth = np.where(depth < 0.999 * maxExactDepth, depth, np.maximum(approximateDepth, maxExactDepth))
    return _PROBE_RADIUS + np.where(isExcluded, -depth, clearance)


def createVolumeDensity(lattice: Lattice, distance: Array) -> GridData:
    """Create a density that holds the volume of each node's cell that is inside the body, in nm^3."""
    return lattice.createGridData(np.clip(0.5 - distance / lattice.spacing, 0, 1) * lattice.spacing**3)


def createContactPotential(lattice: Lattice, distance: Array, settings: BuildSettings) -> GridData:
    """Create the energy per volume of a partner. It increases with depth, so no overlap is stable."""
    reducedDistance = np.clip(distance / settings.attractionRange, 0, 1)
    well = np.where(reducedDistance < 1, np.cos(np.pi / 2 * reducedDistance) ** 2, 0)
    return lattice.createGridData(
        settings.getStiffness() * np.maximum(-distance, 0) - settings.getAttraction() * well
    )
