"""The Poisson-Boltzmann potential outside a body, from the solver in gridtools."""

import numpy as np

from .. import _native
from .._data.lattice import Lattice
from .._util.units import Array
from .options import BuildSettings


class PotentialField:
    """The potential outside a body, in kJ/mol/e. Inside, it is a bounded extension of the values outside."""

    def __init__(self, solution: _native.PoissonBoltzmannSolution) -> None:
        self._solution = solution

    def sample(self, points: Array) -> Array:
        """Interpolate the potential at N x 3 points, in nm."""
        return self._solution.sample(_validatePoints("points", points))

    def resample(self, lattice: Lattice) -> Array:
        """Interpolate the potential at every node of `lattice`."""
        return self._solution.resample(lattice.origin, lattice.spacing, lattice.shape).reshape(lattice.shape)


def solvePotential(
    lattice: Lattice,
    surfaceDistance: Array,
    positions: Array,
    charges: Array,
    settings: BuildSettings,
    *,
    isNonlinear: bool,
    extent: float,
) -> PotentialField:
    """Solve for the potential up to `extent` nm beyond the faces of `lattice`.

    `surfaceDistance` is in nm on `lattice`, and negative inside, where the dielectric constant is 4. There
    are no ions where it is below 0.2 nm. `positions` are in nm, and `charges` in elementary charges.
    """
    if np.shape(surfaceDistance) != tuple(lattice.shape):
        raise ValueError(
            f"{settings.name}: surfaceDistance has the shape {np.shape(surfaceDistance)}; it must have the "
            f"lattice's shape {lattice.shape}."
        )
    medium = _native.PoissonBoltzmannSettings()
    medium.solventDielectric = float(settings.dielectric)
    medium.screening = settings.screening
    medium.thermalEnergy = float(settings.kT)
    medium.isNonlinear = bool(isNonlinear)
    medium.extent = float(extent)
    positions = _validatePoints("positions", positions)
    return PotentialField(
        _native.PoissonBoltzmannSolution(
            lattice.origin, lattice.spacing, lattice.shape, surfaceDistance, positions, charges, medium
        )
    )


def _validatePoints(name: str, points: Array) -> Array:
    if np.shape(points)[1:] != (3,):
        raise ValueError(f"{name} has the shape {np.shape(points)}; it must be N x 3.")
    return points
