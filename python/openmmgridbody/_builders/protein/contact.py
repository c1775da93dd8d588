"""The soft core and the non-polar attraction: sites below the surface, and the potential that they sample."""

from typing import NamedTuple

import numpy as np

from ..._util.units import Array
from ..options import BuildSettings
from .sampling import Surface, sampleInterior, sampleSurface

# All lengths are in nm.
SITE_DEPTH = 0.15
"""The depth of the sites. Each stands for a patch of a surface layer that is twice as thick."""
_LAYER_THICKNESS = 2 * SITE_DEPTH
# Interior sites are too deep to feel the attraction of a body that only touches the surface.
_INTERIOR_DEPTH = 0.6
_SURFACE_SITES_PER_INTERIOR_SITE = 24
_MAX_SITE_COUNT = 100_000
# The pressure is constant beyond this overlap. If it kept rising, concentric bodies would be a local minimum.
_MAX_ELASTIC_OVERLAP = 0.2


class SurfaceSites(NamedTuple):
    """Points at SITE_DEPTH below the surface, in nm, with their outward normals and their areas in nm^2."""

    positions: Array
    normals: Array
    areas: Array


def createSurfaceSites(surface: Surface, settings: BuildSettings) -> SurfaceSites:
    """Cover the surface with sites that are two steps of a partner's lattice apart, up to a limit."""
    areaPerSite = max((2 * settings.nominalSpacing) ** 2, surface.computeArea() / _MAX_SITE_COUNT)
    points, areas = sampleSurface(surface, areaPerSite)
    normals = surface.computeNormals(points)
    return SurfaceSites(points - SITE_DEPTH * normals, normals, areas)


def createVolumeSites(surface: Surface, sites: SurfaceSites) -> tuple[Array, Array]:
    """Return the positions and volumes of the surface sites, followed by a few that fill the interior."""
    count = max(len(sites.areas) // _SURFACE_SITES_PER_INTERIOR_SITE, 1)
    positions, fractions = sampleInterior(surface, _INTERIOR_DEPTH, count)
    volume = Surface(surface.lattice, surface.distance + _LAYER_THICKNESS).computeVolume()
    return np.r_[sites.positions, positions], np.r_[_LAYER_THICKNESS * sites.areas, volume * fractions]


def computeContactPotential(
    distance: Array, stiffness: float, attraction: Array | float, width: float
) -> Array:
    """Compute the energy per volume of a partner's site at these signed distances from the surface.

    `attraction` is the depth of the well at each distance, and `width` the gap at which it ends.
    """
    gap = distance - SITE_DEPTH
    elastic = np.clip(-gap, 0, _MAX_ELASTIC_OVERLAP)
    core = stiffness / _LAYER_THICKNESS * elastic * (-gap - elastic / 2)
    well = np.where(gap < width, np.cos(np.pi / 2 * np.maximum(gap, 0) / width) ** 2, 0)
    return core - attraction * well


def computeMargin(settings: BuildSettings) -> float:
    """Return a distance from the surface, in nm, at which the contact potential has ended."""
    return SITE_DEPTH + settings.attractionRange + 0.2
