"""A project's heat bath: the friction of its particles, and its grids of diffusion and temperature."""

import numpy as np

from .._core.grid import Boundary, Grid
from .._core.integrators import RigidBrownianIntegrator, RigidLangevinIntegrator, RigidThermalIntegrator
from .._modeling.model import Model
from .._util.units import BOLTZMANN, NM, Array, Indices
from .box import Box
from .config import Config, Section, addErrorLocation
from .fields import Fields
from .paths import InputFiles

_DIFFUSION_UNIT = 1e-5
"""ARBD's unit of diffusion, in nm^2/ps."""
# Local mobilities and per-axis frictions must be positive, so they are clamped to this times their maximum.
_MIN_RATIO = 1e-12
_SLOW_GROUP = 1
BODY_GROUPS, PARTICLE_GROUPS = {_SLOW_GROUP}, set(range(32)) - {_SLOW_GROUP}


def _computeDiffusionFactor(temperatures: Array) -> Array:
    """Return ARBD's temperature factor for diffusion in water, which is 1 at 295 K."""
    return 0.0269167 * temperatures * (temperatures - 122.8305) / (295 * 4.634248239)


class Bath:
    def __init__(self, config: Config, files: InputFiles, box: Box, model: Model, types: Indices) -> None:
        """Add the mobility of the free particles, whose type indices are `types`, to `model`."""
        self._config, self._files, self._box, self._types = config, files, box, types
        self._temperature = config.temperature
        self._force = model.force
        self._hasBodies = model.force.getNumBodies() > 0
        self._temperatureGrid: Grid | None = None
        if (entry := config.settings.getLastEntry("temperatureGrid")) is not None:
            inputGrid = files.readGrid(entry)
            if not inputGrid.values.min() > 123:
                raise entry.createError(
                    f"the minimum value is {inputGrid.values.min()} K; expected more than 123 K, where "
                    "ARBD's diffusion coefficient is zero."
                )
            self._temperatureGrid = Grid(inputGrid.values, inputGrid.origin, inputGrid.steps)
        self._diffusionGrids: list[tuple[Grid, Boundary, Array, Indices, Array]] = []
        model.force.setGridGridForceGroup(_SLOW_GROUP)
        for index, section in enumerate(config.particles):
            if (particles := np.flatnonzero(types == index).astype(np.int32)).size > 0:
                self._addParticleType(model, section, particles)

    def _addParticleType(self, model: Model, section: Section, particles: Indices) -> None:
        entry = section.getLastEntry("diffusionGridFile")
        grid, boundary, center, factors = None, Boundary.Clamped, self._box.center, np.ones(3)
        if entry is None and self._config.hasInertialParticles:
            rates = np.array(section.get("transDamping", [0.0] * 3)) / 1000
            model.force.addParticleFriction(particles, rates.max())
            if rates.min() < rates.max():
                grid, factors = (
                    Grid(np.ones((1, 1, 1)), center, 1),
                    1 / np.maximum(rates / rates.max(), _MIN_RATIO),
                )
                self._diffusionGrids.append((grid, boundary, center, particles, factors))
            return
        coefficient = section.get("diffusion", 0.0) if entry is None else 1
        model.force.addParticleDiffusion(particles, coefficient * _DIFFUSION_UNIT, self._temperature)
        if entry is not None:
            grid, boundary = self._files.readGrid(entry), Boundary.Periodic
            if grid.values.min() < 0 or not grid.values.any():
                raise entry.createError(
                    f"the values range from {grid.values.min()} to {grid.values.max()}; none may be "
                    "negative, and some must be positive."
                )
            center = grid.origin.value_in_unit(NM) + np.array(
                grid.values.shape
            ) / 2 @ grid.steps.value_in_unit(NM)
            grid = grid.clamp(lowest=_MIN_RATIO * grid.values.max())
        if (temperatureGrid := self._temperatureGrid) is not None:
            if entry is not None and grid is not None and grid.values.shape != temperatureGrid.values.shape:
                raise entry.createError(
                    f"the grid shape is {grid.values.shape}; expected {temperatureGrid.values.shape}, the "
                    "shape of the temperatureGrid."
                )
            # The grid multiplies the mobility, which is the diffusion over the local kT.
            values = (
                _computeDiffusionFactor(temperatureGrid.values)
                * self._temperature
                / temperatureGrid.values
                * (1 if grid is None else grid.values)
            )
            grid = Grid(values, (grid or temperatureGrid).origin, (grid or temperatureGrid).steps)
        if grid is not None:
            self._diffusionGrids.append((grid, boundary, center, particles, factors))

    def addThermalDrift(self, fields: Fields) -> None:
        """Add a potential for the difference between ARBD's drift, grad D, and ours, kT grad(D/kT)."""
        if self._temperatureGrid is not None and not self._config.hasInertialParticles:
            temperatureGrid = self._temperatureGrid
            grid = Grid(
                BOLTZMANN * (self._temperature - temperatureGrid.values),
                temperatureGrid.origin,
                temperatureGrid.steps,
            )
            fields.addParticlePotential("thermal drift", grid)
            self._force.addParticleSet("thermal drift", np.arange(len(self._types)))

    def createIntegrator(self, stepSize: float) -> RigidThermalIntegrator:
        config, settings = self._config, self._config.settings
        integrator: RigidThermalIntegrator
        if (config.hasInertialParticles and len(self._types) > 0) or (
            config.hasInertialBodies and self._hasBodies
        ):
            integrator = RigidLangevinIntegrator(self._temperature, stepSize)
            # ARBD takes plain BAOAB steps of any size.
            integrator.setValidatesStepSize(False)
            integrator.setCorrectsDiffusion(False)
            integrator.setOverdampedParticles(not config.hasInertialParticles and len(self._types) > 0)
            integrator.setOverdampedBodies(not config.hasInertialBodies and self._hasBodies)
        else:
            integrator = RigidBrownianIntegrator(self._temperature, stepSize)
        seed = settings.get("seed", 0)
        integrator.setRandomNumberSeed(seed and (seed - 1) % (2**31 - 1) + 1)
        if (period := settings.get("rigidBodyGridGridPeriod", 1)) > 1 and self._hasBodies:
            integrator.setSlowForceGroups(BODY_GROUPS, period)
        with addErrorLocation(str(config.path)):
            if self._temperatureGrid is not None:
                integrator.setTemperatureGrid(self._temperatureGrid, cellCenter=self._box.center)
                integrator.setTemperatureGridActsOnBodies(False)
            for grid, boundary, center, particles, factors in self._diffusionGrids:
                integrator.addDiffusionGrid(
                    grid, 1, boundary, center, particles=particles, axisFactors=factors
                )
        return integrator
