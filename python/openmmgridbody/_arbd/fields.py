"""The single-particle terms of a project: grid and body potentials, force grids and the electric field."""

from collections.abc import Iterable

import numpy as np
import openmm

from .._core.force import GridBodyForce
from .._core.grid import Boundary, Grid
from .._modeling.model import Model
from .._util.units import NM, Array, Indices
from .bonded import addBonds
from .box import Box
from .config import FORCE_GRIDS, Config, Entry, Section
from .paths import InputFiles
from .tables import KCAL, removeGradient

_BOUNDARIES = {"dirichlet": Boundary.Zero, "neumann": Boundary.Clamped, "periodic": Boundary.Periodic}
_LINEAR_WEIGHTS = {0: "(1 - T)", 1: "T"}
_CATMULL_ROM_WEIGHTS = {
    -1: "T*(T*(1 - T/2) - 0.5)",
    0: "(1 + T*T*(1.5*T - 2.5))",
    1: "T*(0.5 + T*(2 - 1.5*T))",
    2: "T*T*(T - 1)/2",
}


def getInterpolation(config: Config, keyword: str) -> int:
    return GridBodyForce.Cubic if config.settings.get(keyword, 0) else GridBodyForce.Linear


class Fields:
    def __init__(self, config: Config, files: InputFiles, box: Box, model: Model) -> None:
        self._config, self._files, self._box, self._model = config, files, box, model
        self._interpolation = getInterpolation(config, "ParticleInterpolationType")

    def addParticlePotential(
        self, key: str, grid: Grid, scale: float = 1.0, boundary: Boundary = Boundary.Clamped
    ) -> None:
        """Add a fixed potential with the particles' interpolation, which can differ from the bodies'."""
        self._model.force.addFixedPotential(key, grid, scale, boundary, cellCenter=self._box.center)
        self._model.force.setInteraction(key, interpolation=self._interpolation)

    def addTerms(self, types: Indices) -> None:
        """Add all terms. `types` holds the type index of each particle of the System, or -1."""
        for index, section in enumerate(self._config.particles):
            particles = np.flatnonzero(types == index)
            for key in dict.fromkeys(
                entry.arguments[0] for entry in section.getEntries("rigidBodyPotential")
            ):
                # ARBD ignores a key that no body has a potential for.
                if any(key in bodyType.potentials for bodyType in self._model.types):
                    self._model.force.addParticleSet(key, particles)
            # ARBD's keys have no spaces, so this one is private to the type.
            self._addPotentials(f"particle {index}", section, particles)
            for axis, (keyword, scale) in enumerate(
                zip(FORCE_GRIDS, section.get("forceGridScale", [1.0] * 3), strict=True)
            ):
                if (entry := section.getLastEntry(keyword)) is not None and particles.size > 0:
                    self._addForceGrid(self._files.readGrid(entry), axis, 10 * KCAL * scale, particles)
        charges = np.array([*(section.get("charge", 0.0) for section in self._config.particles), 0])[types]
        if (strength := self._config.settings.get("electricField", 0.0)) != 0 and charges.any():
            self._addElectricField(10 * KCAL * strength, charges)

    def _addPotentials(self, key: str, section: Section, particles: Indices) -> None:
        isUsed = False
        for entry, scales, boundaries in _groupGridLines(section):
            for name, scale, boundary in zip(entry.arguments, scales, boundaries, strict=True):
                grid = self._files.readGrid(entry, name, isPotential=True)
                if grid.values.any():
                    self.addParticlePotential(key, grid, scale, _BOUNDARIES[boundary])
                    isUsed = True
        if isUsed:
            self._model.force.addParticleSet(key, particles)

    def _addElectricField(self, strength: float, charges: Array) -> None:
        """Add the field as a linear grid that extends beyond the box, so that no other Force is needed."""
        height = self._box.edges[2, 2]
        heights = self._box.center[2] + height * np.arange(-2, 3)
        grid = Grid(-strength * heights.reshape(1, 1, -1), [0, 0, heights[0]], height)
        self.addParticlePotential("electric field", grid)
        self._model.force.addParticleSet("electric field", np.flatnonzero(charges), charges[charges != 0])

    def _addForceGrid(self, grid: Grid, axis: int, scale: float, particles: Indices) -> None:
        """Add a force with zero energy, by sampling `grid` at a copy of the position without a gradient."""
        isCubic = self._interpolation == GridBodyForce.Cubic
        weights = _CATMULL_ROM_WEIGHTS if isCubic else _LINEAR_WEIGHTS

        def formatStencilSum(axisNames: str, offsets: Iterable[int]) -> str:
            """Return the weighted sum over `offsets` along the first axis, and all nodes along the rest."""
            inner = formatStencilSum(axisNames[1:], weights) if axisNames[1:] else "table(<x>, <y>, <z>)"
            name, lastIndex = axisNames[0], grid.values.shape["xyz".index(axisNames[0])] + 1
            nodes = (
                (weights[offset], f"min(max(floor(u{name}) + {offset + 1}, 0), {lastIndex})")
                for offset in offsets
            )
            return " + ".join(
                f"{weight.replace('T', f't{name}')} * ({inner.replace(f'<{name}>', node)})"
                for weight, node in nodes
            )

        labToGrid = np.linalg.inv(grid.steps.value_in_unit(NM))
        labToFractional = np.linalg.inv(self._box.edges).astype(np.float64)
        lines = [
            *(f"t{name} = u{name} - floor(u{name})" for name in "xyz"),
            *_formatAffineTransform(
                "u",
                "f",
                self._box.edges @ labToGrid,
                (self._box.corner - grid.origin.value_in_unit(NM)) @ labToGrid,
            ),
            *(f"f{name} = b{name} - floor(b{name})" for name in "xyz"),
            *_formatAffineTransform("b", "p", labToFractional, -self._box.corner @ labToFractional),
            *(f"p{name} = {removeGradient(f'{name}1')}" for name in "xyz"),
        ]
        padded = np.pad(grid.values, 1)
        # OpenMM's setup time is quadratic in the length of an expression, so a cubic stencil uses one force
        # per plane.
        for planes in [[offset] for offset in weights] if isCubic else [list(weights)]:
            energy = f"{-scale!r} * ({'xyz'[axis]}1 - p{'xyz'[axis]}) * ({formatStencilSum('xyz', planes)})"
            force = openmm.CustomCompoundBondForce(1, "; ".join([energy, *lines]))
            force.setName(FORCE_GRIDS[axis])
            force.addTabulatedFunction(
                "table", openmm.Discrete3DFunction(*padded.shape, padded.ravel("F").tolist())
            )
            addBonds(force, particles[:, None], {})
            self._model.system.addForce(force)


def _formatAffineTransform(result: str, source: str, matrix: Array, offsets: Array) -> list[str]:
    """Define the components of ``source @ matrix + offsets``."""
    return [
        f"{result}{name} = ({offset!r})"
        + "".join(
            f" + ({factor!r})*{source}{other}" for factor, other in zip(column, "xyz", strict=True) if factor
        )
        for name, column, offset in zip("xyz", matrix.T.tolist(), offsets.tolist(), strict=True)
    ]


def _groupGridLines(section: Section) -> list[tuple[Entry, list[float], list[str]]]:
    """Return each gridFile line with the scales and boundaries that follow it, or precede the first."""
    groups = [
        (entry, [1.0] * len(entry.arguments), ["dirichlet"] * len(entry.arguments))
        for entry in section.getEntries("gridFile")
    ]
    gridLineCount = 0
    for entry in section.entries:
        gridLineCount += entry.keyword == "gridFile"
        if entry.keyword in ("gridFileScale", "gridFileBoundaryConditions"):
            gridEntry, scales, boundaries = (
                groups[max(gridLineCount - 1, 0)] if groups else (entry._replace(arguments=[]), [], [])
            )
            if len(entry.arguments) != len(gridEntry.arguments):
                raise entry.createError(
                    f"got {len(entry.arguments)} values; expected one for each of {len(gridEntry.arguments)} "
                    "grid files."
                )
            (scales if entry.keyword == "gridFileScale" else boundaries)[:] = entry.arguments
    return groups
