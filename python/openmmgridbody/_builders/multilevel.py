"""Represents a long-range potential as a coarse grid plus finer corrections near the charges.

At low salt, one grid that both extends to the cutoff and resolves the charges would need billions of nodes.
"""

from typing import NamedTuple

import numpy as np

from .._data.body_type_data import GridData
from .._data.lattice import Lattice, computeExtent
from .._util.units import Array
from .electrostatics import CORE_RADIUS, computeTaper, createLattice
from .options import BuildSettings

_MAX_NODES = 200**3
# In nm. The finest spacing is that of a single grid with this cutoff.
_SHORT_CUTOFF = 10.0
# In nm. With a shorter Debye length, the potential is negligible beyond the short cutoff.
_MIN_DEBYE_LENGTH = 2.5
# A grid may exceed the node limit by the cube of this factor if that makes a further level unnecessary.
_SPACING_TOLERANCE = 1.15
# In steps of the previous level. Its interpolation error is below 0.1% where the correction starts to fade.
_CORRECTION_RANGE = 8


class Level(NamedTuple):
    """One grid of the decomposition, with lengths in nm."""

    lattice: Lattice
    cutoff: float
    coreRadius: float
    """Within this distance of a charge, the potential on this level is smoothed."""


def planLevels(positions: Array, settings: BuildSettings) -> list[Level]:
    """Return the levels for charges at these positions, from coarse to fine. Usually there is one."""
    cutoff = settings.chooseCutoff()
    isShortRange = settings.screening * _MIN_DEBYE_LENGTH >= 1
    extent = computeExtent(positions, cutoff if isShortRange else min(cutoff, _SHORT_CUTOFF))
    finestSpacing = settings.chooseSpacing(extent, _MAX_NODES)
    # An explicit spacing may ask for more nodes than the limit.
    maxNodes = max(_MAX_NODES, extent.prod() / finestSpacing**3)
    levels: list[Level] = []
    while True:
        ratio = np.cbrt(computeExtent(positions, cutoff).prod() / maxNodes) / finestSpacing
        # An integer multiple puts the knots of this level's interpolant on nodes of the finest level.
        spacing = finestSpacing * int(np.ceil(ratio))
        # A coarse level is useless unless its correction is smaller than the level itself.
        if ratio <= _SPACING_TOLERANCE or _CORRECTION_RANGE * spacing >= cutoff:
            return [*levels, Level(createLattice(positions, cutoff, finestSpacing), cutoff, CORE_RADIUS)]
        levels.append(Level(createLattice(positions, cutoff, spacing), cutoff, spacing))
        cutoff = _CORRECTION_RANGE * spacing


def decomposePotential(levels: list[Level], potentials: list[Array], positions: Array) -> list[GridData]:
    """Return grids whose interpolated sum is the potential, given its values on each level's lattice."""
    grids: list[GridData] = []
    for index, (level, potential) in enumerate(zip(levels, potentials, strict=True)):
        residual = potential * computeTaper(level.lattice, positions, levels[0].cutoff)
        for coarse, grid in zip(levels, grids, strict=False):
            residual -= _interpolateCubic(grid.values, coarse.lattice, level.lattice)
        if index > 0:
            residual *= computeTaper(level.lattice, positions, level.cutoff)
        grids.append(level.lattice.createGridData(residual))
    return grids


def _interpolateCubic(values: Array, source: Lattice, target: Lattice) -> Array:
    """Resample by the Catmull-Rom interpolation that the force uses, which is separable."""
    for first, sourceCount, targetCount in zip(
        source.toNodeCoordinates(target.origin), source.shape, target.shape, strict=True
    ):
        coordinates = first + np.arange(targetCount) * target.spacing / source.spacing
        x = np.minimum(np.abs(coordinates[:, None] - np.arange(sourceCount)), 2)
        weights = np.where(x < 1, (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
        # This consumes the first axis and appends the new one, so three iterations restore their order.
        values = np.tensordot(values, weights, axes=(0, 1))
    return values
