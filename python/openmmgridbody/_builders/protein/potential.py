"""Divides a body's Poisson-Boltzmann potential into a compact grid and a far field, and fits its charges."""

from typing import NamedTuple

import numpy as np
import scipy
from openmm import unit

from ... import _native
from ..._data.body_type_data import FarField, GridData, SiteSet
from ..._data.lattice import computeExtent
from ..._util.units import NM, Array
from .. import electrostatics
from ..options import BuildSettings
from ..poisson_boltzmann import PotentialField, solvePotential
from .charge_fit import createShells, fitCharges
from .contact import SurfaceSites
from .sampling import Surface, extendSample, sampleInterior

# All lengths are in nm.
_MAX_GRID_NODES = 160**3
_MIN_GRID_RANGE = 2.0
_GRID_ONLY_FACTOR = 1.6
_DEBYE_LENGTHS_IN_GRID, _DEBYE_LENGTHS_IN_FAR_FIELD = 4, 7
_MIN_SOURCE_COUNT, _MAX_SOURCE_COUNT = 8, 32
_SOURCE_DEPTH = 0.1
_SHELL_DISTANCES = (0.4, 0.7, 1.5, 3.0)
# The sources are fitted at these multiples of the range of the grid.
_SOURCE_SHELL_FACTORS = (0.7, 1, 1.4, 2)
_SITE_REGULARIZATION = 2e-3
# Without salt, and from a screening of 1/nm on, where large opposite sources would cancel in the fit.
_SOURCE_REGULARIZATIONS = (1e-3, 2e-2)
# The partial charges of a region without charged groups need a site too. One is added beyond this distance.
_MAX_SITE_DISTANCE = 1.0
_MAX_EXPOSED_DEPTH = 0.5
# The solution is used in full from this distance outside the surface.
_BLENDING_DISTANCE = 0.2


class Charges(NamedTuple):
    """Body-frame positions in nm, and charges in elementary charges."""

    positions: Array
    values: Array


class Electrostatics(NamedTuple):
    """The terms of a body type under the key "charge"."""

    effectiveCharges: SiteSet
    grid: GridData
    farField: FarField | None


def buildElectrostatics(
    surface: Surface, sites: SurfaceSites, charges: Charges, groups: Charges, settings: BuildSettings
) -> Electrostatics:
    """Solve for the potential of `charges`. `groups` are their formal charges, which the fit starts from."""
    sources = _placeSources(surface, sites)
    gridRange, farCutoff = _chooseRanges(surface, sources, settings)
    spacing = settings.chooseSpacing(computeExtent(sites.positions, gridRange), _MAX_GRID_NODES)
    lattice = electrostatics.createLattice(sites.positions, gridRange + spacing, spacing)
    margins = (spacing * np.array(lattice.shape) - np.ptp(sites.positions, axis=0)) / 2 + spacing
    extent = max(_SOURCE_SHELL_FACTORS[-1] * gridRange + 1, float(margins.max()))
    solution = solvePotential(
        surface.lattice, surface.distance, *charges, settings, isNonlinear=True, extent=extent
    )

    positions, priorCharges = _placeEffectiveCharges(surface, sites, groups, settings)
    shells = createShells(sites, _SHELL_DISTANCES, settings.screening)
    effective = fitCharges(positions, priorCharges, shells, solution.sample, _SITE_REGULARIZATION, settings)
    # Inside, the potential of the effective charges replaces the solution, so overlaps have no deep wells.
    fraction = np.clip(surface.resampleDistance(lattice) / _BLENDING_DISTANCE, 0, 1)
    values = fraction * solution.resample(lattice) + (1 - fraction) * electrostatics.computeScreenedPotential(
        lattice, positions, effective, settings, _native.FarField.CoreRadius
    )

    farField = None
    if farCutoff > 0:
        shells = createShells(
            sites, [gridRange * factor for factor in _SOURCE_SHELL_FACTORS], settings.screening
        )
        sourceCharges = _fitSources(sources, charges.values.sum(), shells, solution, settings)
        farField = FarField(
            _toSiteSet(sources, sourceCharges), settings.coulomb, settings.screening, farCutoff
        )
        native = _native.FarField(_native.SiteSet(sources, sourceCharges), *farField[1:])
        values -= native.computePotential(lattice.computePositions().reshape(-1, 3)).reshape(lattice.shape)
    elif not _isScreenedWithin(_MIN_GRID_RANGE, settings):
        # Smaller partners have far fields. Without one of its own, this body would sample them at every site.
        farField = FarField(
            _toSiteSet(np.zeros((1, 3)), np.zeros(1)), settings.coulomb, settings.screening, 1.0
        )
    values *= electrostatics.computeTaper(lattice, sites.positions, gridRange)
    return Electrostatics(_toSiteSet(positions, effective), lattice.createGridData(values), farField)


def _fitSources(
    sources: Array, netCharge: float, shells: list[Array], solution: PotentialField, settings: BuildSettings
) -> Array:
    regularization = float(np.interp(settings.screening**2, [0, 1], _SOURCE_REGULARIZATIONS))
    priorCharges = np.full(len(sources), netCharge / len(sources))
    fitted = fitCharges(sources, priorCharges, shells, solution.sample, regularization, settings)
    # Without salt, Gauss's law gives the sum. Any other would outweigh a neutral body's dipole at long range.
    return fitted + (netCharge - fitted.sum()) / len(sources) if settings.screening == 0 else fitted


def chooseSmoothSpacing(settings: BuildSettings) -> float:
    """Return the spacing in nm at which point charges act as a smooth surface charge."""
    return 0.8 / max(settings.screening, 1)


def _placeEffectiveCharges(
    surface: Surface, sites: SurfaceSites, groups: Charges, settings: BuildSettings
) -> Charges:
    """Return the charged groups and further points below the surface, with their prior charges."""
    # A site below the screening length would need a large charge, and lie beyond the grids of partners.
    depths = -surface.sampleDistance(groups.positions)
    isKept = (depths < _MAX_EXPOSED_DEPTH) | (settings.screening * depths < 1)
    maxDistance = max(_MAX_SITE_DISTANCE, 2.5 * np.sqrt(sites.areas.mean()))
    if np.abs(groups.values[~isKept]).sum() > np.abs(groups.values[isKept]).sum():
        maxDistance = chooseSmoothSpacing(settings)
    added = extendSample(groups.positions[isKept], sites.positions, maxDistance)
    addedCharges = np.full(len(added), groups.values[~isKept].sum() / max(len(added), 1))
    return Charges(np.r_[groups.positions[isKept], added], np.r_[groups.values[isKept], addedCharges])


def _placeSources(surface: Surface, sites: SurfaceSites) -> Array:
    """Spread the sources of the far field over the volume of the body."""
    size = np.ptp(sites.positions, axis=0).max()
    count = int(np.clip(2 * size, _MIN_SOURCE_COUNT, _MAX_SOURCE_COUNT)) // 4 * 4
    return sampleInterior(surface, min(_SOURCE_DEPTH, -surface.distance.min() / 2), count)[0]


def _chooseRanges(surface: Surface, sources: Array, settings: BuildSettings) -> tuple[float, float]:
    """Return the range of the grid from the surface sites, and the far field's cutoff or 0 for none."""
    debyeLength = 1 / settings.screening if settings.screening > 0 else np.inf
    # The sources cannot reproduce details that are finer than their spacing, and those decay over about it.
    spacing = scipy.spatial.KDTree(sources).query(sources, [2])[0].mean() if len(sources) > 1 else 0
    gridRange = max(min(1.5 * spacing, _DEBYE_LENGTHS_IN_GRID * debyeLength), _MIN_GRID_RANGE)
    # A potential that ends within a slightly larger grid needs no far field.
    if settings.cutoff is not None and settings.cutoff <= _GRID_ONLY_FACTOR * gridRange:
        return settings.cutoff, 0
    if _isScreenedWithin(max(spacing, _MIN_GRID_RANGE), settings):
        return _GRID_ONLY_FACTOR * gridRange, 0
    cutoff = _DEBYE_LENGTHS_IN_FAR_FIELD * debyeLength if settings.cutoff is None else settings.cutoff
    # The cutoff applies to the gap between two surfaces, and both bodies have their sources below those.
    return gridRange, cutoff - 2 * float(surface.sampleDistance(sources).mean())


def _isScreenedWithin(distance: float, settings: BuildSettings) -> bool:
    return settings.screening * distance >= _DEBYE_LENGTHS_IN_GRID


def _toSiteSet(positions: Array, weights: Array) -> SiteSet:
    return SiteSet(unit.Quantity(positions, NM), weights)
