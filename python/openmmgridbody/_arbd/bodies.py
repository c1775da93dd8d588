"""A project's rigid bodies, with their attached particles."""

from dataclasses import dataclass

import numpy as np
from openmm import unit

from .. import _native
from .._core.body_type import BodyType
from .._core.topology import FRAME_NAMES
from .._io.tables import readTable
from .._modeling.model import Model
from .._util.units import BOLTZMANN, NM, Array, Indices
from .box import Box
from .config import Config, Section, addErrorLocation
from .inventory import getBodySource
from .particles import findTypeIndex, requireRows
from .paths import InputFiles
from .topology import parseNumbers

ANGULAR_MOMENTUM_UNIT = 0.1
"""ARBD's unit of angular momentum, in amu nm^2/ps."""
# Diffusion must be finite, so this rate, in 1/ns, replaces a damping of zero.
_MIN_DAMPING = 1e-9
# Below this radius of gyration, in nm, frame particles define an orientation poorly in single precision.
_MIN_GYRATION_RADIUS = 0.1


@dataclass
class _BodyGroup:
    mass: float
    inertia: Array
    frame: Array
    """The body-frame coordinates of each body's particles."""
    momenta: Array
    """The linear and angular momentum of each body in ARBD's units, or NaN for a random value."""


class Bodies:
    """Adds the bodies to a Model, and stores the data for their initial velocities and their output."""

    def __init__(self, config: Config, files: InputFiles, box: Box, model: Model) -> None:
        self._config, self._files, self._temperature = config, files, config.temperature
        self.names: list[str] = []
        self._groups: list[_BodyGroup] = []
        attached = [np.empty((3, 0), np.int32)]
        for section, rows in zip(config.bodies, self._readCoordinates(), strict=True):
            bodyType = self._createType(section)
            types, points = self._readAttachedParticles(section)
            firstParticle = model.system.getNumParticles()
            with addErrorLocation(f"{section.location}: the coordinates of {section.name}"):
                bodyIndices = model.addBodies(
                    bodyType,
                    positions=rows[:, :3] / 10,
                    rotations=rows[:, 3:12].reshape(-1, 3, 3),
                    attached=points,
                )
            frame = np.concatenate([bodyType.frameCoordinates.value_in_unit(NM), points])
            inertia = np.array(section.get("inertia")) / 100
            self._groups.append(_BodyGroup(section.get("mass", 1.0), inertia, frame, rows[:, 12:]))
            self.names += [f"{section.name}#{i}" if len(rows) > 1 else section.name for i in range(len(rows))]
            indices = np.arange(firstParticle, model.system.getNumParticles()).reshape(len(rows), len(frame))[
                :, len(FRAME_NAMES) :
            ]
            attached.append(
                np.array(
                    [indices.ravel(), np.tile(types, len(rows)), np.repeat(bodyIndices, len(types))], np.int32
                )
            )
            scales = _getGridScales(section, "pmfScale", "gridFile")
            for entry in section.getEntries("gridFile"):
                key = entry.arguments[0]
                grid = files.readGrid(entry, isPotential=True)
                # ARBD ignores a grid whose key the type has no density for.
                if key in bodyType.densities:
                    model.force.addFixedPotential(
                        key, grid, scales[key], types=[model.getTypeIndex(bodyType)], cellCenter=box.center
                    )
        self.attached: Indices
        """The indices in the System of the attached particles."""
        self.attached, self.attachedTypes, self.attachedBodies = np.concatenate(attached, axis=1)
        counts = np.array([len(group.momenta) for group in self._groups], int)
        self.masses: Array = np.array([group.mass for group in self._groups]).repeat(counts)
        self.inertias: Array = (
            np.array([group.inertia for group in self._groups]).reshape(-1, 3).repeat(counts, axis=0)
        )

    def _readCoordinates(self) -> list[Array]:
        """Return a table of position, rotation, momentum and angular momentum for each type."""
        sections, entry = self._config.bodies, getBodySource(self._config)
        counts = [section.get("num", 0) for section in sections]
        if sum(counts) > _native.GridBodyForce.MaxBodies:
            raise ValueError(
                f"{self._config.path}: the project has {sum(counts)} bodies; the limit is "
                f"{_native.GridBodyForce.MaxBodies}."
            )
        if entry is None:
            defaults = {
                "position": [0] * 3,
                "orientation": np.eye(3).ravel(),
                "momentum": [0] * 3,
                "angularMomentum": [0] * 3,
            }
            rows = [
                np.concatenate([section.get(*item) for item in defaults.items()], dtype=float)
                for section in sections
            ]
            return [np.tile(row, (count, 1)) for row, count in zip(rows, counts, strict=True)]
        table = readTable(
            self._files.findPath(entry), 12, optional=6, labels=2 * entry.keyword.startswith("restart")
        )
        requireRows(entry, table, sum(counts))
        return np.split(table, np.cumsum(counts, dtype=int))[:-1]

    def _readAttachedParticles(self, section: Section) -> tuple[list[int], Array]:
        types, points = [], []
        for row in (
            row for entry in section.getEntries("attachedParticles") for row in self._files.readRows(entry)
        ):
            if len(row.arguments) != 3:
                raise row.createError("an attached particle needs a type name, x, y and z.")
            types.append(findTypeIndex(self._config, row, row.keyword))
            points.append(parseNumbers(row, row.arguments))
        return types, np.array(points).reshape(-1, 3) / 10

    def _createType(self, section: Section) -> BodyType:
        mass, inertia = section.get("mass", 1.0), np.array(section.get("inertia")) / 100
        isInertial = self._config.hasInertialBodies
        dampings = []
        for keyword in ("transDamping", "rotDamping"):
            damping = np.array(section.get(keyword, [0.0] * 3 if isInertial else None))
            if not isInertial and not damping.all():
                raise section.getEntries(keyword)[-1].createError(
                    "Brownian dynamics needs each damping to be positive."
                )
            dampings.append(np.maximum(damping, _MIN_DAMPING) / 1000)
        kT = BOLTZMANN * self._temperature
        diffusion = kT / (mass * dampings[0]), kT / (inertia * dampings[1])
        if not isInertial:
            # Brownian dynamics depends on the inertia only through the diffusion computed above.
            inertia = inertia * max(1, 2 * mass * _MIN_GYRATION_RADIUS**2 / inertia.sum())
        with addErrorLocation(f"{section.location}: {section.name}"):
            bodyType = BodyType(mass, inertia, diffusion, self._temperature * unit.kelvin)
        bodyType.name = section.name
        for keyword, addGrid in (
            ("densityGrid", bodyType.addDensity),
            ("potentialGrid", bodyType.addPotential),
        ):
            scales = _getGridScales(section, f"{keyword}Scale", keyword)
            for entry in section.getEntries(keyword):
                key = entry.arguments[0]
                grid = self._files.readGrid(entry, isPotential=keyword == "potentialGrid")
                with addErrorLocation(f"{entry.location}: {keyword}"):
                    addGrid(key, grid if scales[key] == 1 else grid.scale(scales[key]))
        return bodyType

    def createVelocities(self, rotations: Array, rng: np.random.Generator) -> Array:
        """Return the initial velocities of the particles of all bodies, in nm/ps."""
        blocks = [np.empty((0, 3))]
        for group in self._groups:
            groupRotations, rotations = np.split(rotations, [len(group.momenta)])
            generalizedMasses = np.r_[[group.mass] * 3, group.inertia]
            randomVelocities = rng.normal(size=group.momenta.shape) * np.sqrt(
                BOLTZMANN * self._temperature / generalizedMasses
            )
            inputVelocities = group.momenta * np.repeat([1, ANGULAR_MOMENTUM_UNIT], 3) / generalizedMasses
            velocities = (
                np.where(np.isnan(inputVelocities), randomVelocities, inputVelocities)
                * self._config.hasInertialBodies
            )
            rotationalVelocities = np.cross(velocities[:, None, 3:], group.frame) @ np.swapaxes(
                groupRotations, 1, 2
            )
            blocks.append((velocities[:, None, :3] + rotationalVelocities).reshape(-1, 3))
        return np.concatenate(blocks)


def _getGridScales(section: Section, keyword: str, gridKeyword: str) -> dict[str, float]:
    scales = {entry.arguments[0]: 1.0 for entry in section.getEntries(gridKeyword)}
    for entry in section.getEntries(keyword):
        if entry.arguments[0] not in scales:
            entry.warn(f"{section.name} has no {gridKeyword} with the key {entry.arguments[0]!r} to scale.")
        scales[entry.arguments[0]] = entry.arguments[1]
    return scales
