"""A project's free particles: their types, coordinates and momenta."""

import numpy as np

from .._data.resampling import interpolateLinear
from .._io.tables import readTable
from .._util.units import BOLTZMANN, NM, Array, Indices
from .box import Box
from .config import Config, Entry, escapeName
from .inventory import getMomentumSource, getParticleSource
from .paths import InputFiles
from .topology import parseNumbers

MAX_PARTICLE_COUNT = 60_000_000
_MAX_PLACEMENT_ITERATIONS = 1000


def findTypeIndex(config: Config, row: Entry, name: str) -> int:
    name, names = escapeName(name), [section.name for section in config.particles]
    if name not in names:
        raise ValueError(f"{row.location}: the particle type is {name!r}; expected one of {names}.")
    return names.index(name)


def requireRows(entry: Entry, table: Array, count: int) -> None:
    if len(table) < count:
        raise entry.createError(f"{entry.arguments[0]} has {len(table)} rows; the types need {count}.")


class Particles:
    """The free particles. Lengths are in nm, and momenta are in amu nm/ps, as in ARBD."""

    def __init__(self, config: Config, files: InputFiles, box: Box) -> None:
        self._config, self._files, self._box = config, files, box
        self._source = getParticleSource(config)
        self._positions: Array | None = None
        self._momenta: Array | None = None
        self.types: Indices
        if self._source is None or self._source.keyword == "inputCoordinates":
            self._readCounts()
        elif self._source.keyword == "inputParticles":
            self._readParticleList(self._source)
        else:
            self._readRestart(self._source)
        declaredCount = sum(section.get("num", 0) for section in config.particles)
        if self._source is not None and declaredCount > 0 and len(self.types) == 0:
            raise self._source.createError(
                f"{self._source.arguments[0]} has no rows; the types declare {declaredCount} particles."
            )
        if (entry := getMomentumSource(config)) is not None:
            self._momenta = readTable(files.findPath(entry), 4 if entry.keyword == "restartMomentum" else 3)[
                :, -3:
            ]
            requireRows(entry, self._momenta, len(self.types))
        inertialTypes = set(np.unique(self.types).tolist()) if config.hasInertialParticles else set()
        masses = [
            section.get("mass", None if index in inertialTypes else 1.0)
            for index, section in enumerate(config.particles)
        ]
        self.masses: Array = np.array(masses, float)[self.types]

    def _readCounts(self) -> None:
        counts = [section.get("num", 0) for section in self._config.particles]
        if sum(counts) > MAX_PARTICLE_COUNT:
            raise ValueError(
                f"{self._config.path}: the project has {sum(counts)} particles; the limit is "
                f"{MAX_PARTICLE_COUNT}."
            )
        if self._source is not None:
            self._positions = readTable(self._files.findPath(self._source), 3) / 10
            requireRows(self._source, self._positions, sum(counts))
        self.types = np.arange(len(counts), dtype=np.int32).repeat(np.array(counts, int))

    def _readRestart(self, entry: Entry) -> None:
        table = readTable(self._files.findPath(entry), 4)
        if (invalidTypes := table[~np.isin(table[:, 0], range(len(self._config.particles))), 0]).size > 0:
            raise entry.createError(
                f"the type index is {invalidTypes[0]:g}; expected a value from 0 to "
                f"{len(self._config.particles) - 1}."
            )
        self.types, self._positions = table[:, 0].astype(np.int32), table[:, 1:] / 10

    def _readParticleList(self, entry: Entry) -> None:
        rows = []
        for row in self._files.readRows(entry):
            if len(row.arguments) not in (5, 8):
                raise row.createError("expected an id, a type, x, y and z, and optionally three momenta.")
            particleId, *numbers = parseNumbers(row, [row.arguments[0], *row.arguments[2:]])
            rows.append(
                [
                    particleId,
                    findTypeIndex(self._config, row, row.arguments[1]),
                    *numbers,
                    *[np.nan] * (6 - len(numbers)),
                ]
            )
        table = np.array(rows).reshape(-1, 8)
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        if len(table) < len(rows):
            entry.warn(f"as in ARBD, {len(rows) - len(table)} rows that repeat an id are dropped.")
        self.types, self._positions, self._momenta = (
            table[:, 1].astype(np.int32),
            table[:, 2:5] / 10,
            table[:, 5:],
        )

    def _selectReplicaRows(self, table: Array, replica: int) -> Array:
        count = len(self.types)
        hasRowsPerReplica = self._config.settings.get("copyReplicaCoordinates", 1) <= 0
        if hasRowsPerReplica and self._source is not None and self._source.keyword == "inputCoordinates":
            if table is self._positions:
                requireRows(self._source, table, (replica + 1) * count)
            if len(table) >= (replica + 1) * count:
                return table[replica * count :][:count]
        return table[:count]

    def createPositions(self, replica: int, rng: np.random.Generator) -> Array:
        """Return the positions of `replica` from the input file, or random ones if there is none."""
        if self._positions is not None:
            return self._selectReplicaRows(self._positions, replica).copy()
        return np.concatenate(
            [
                np.empty((0, 3)),
                *(self._samplePositions(index, rng) for index in range(len(self._config.particles))),
            ]
        )

    def _samplePositions(self, type: int, rng: np.random.Generator) -> Array:
        """Sample positions uniformly from the region where the type's first grid is at most its mean."""
        entry = self._config.particles[type].getFirstEntry("gridFile")
        count = int(np.count_nonzero(self.types == type))

        def sampleCandidates() -> Array:
            return self._box.corner + rng.random((max(count, 100), 3)) @ self._box.edges

        if entry is None:
            return sampleCandidates()[:count]
        grid = self._files.readGrid(entry, entry.arguments[0], isPotential=True)
        values = grid.values * np.sign(np.ravel(self._config.particles[type].get("gridFileScale", 1.0))[0])
        padded, threshold = np.pad(values, 1), values.mean() + 1e-9 * np.abs(values).max()
        points = np.empty((0, 3))
        for _ in range(_MAX_PLACEMENT_ITERATIONS):
            candidates = sampleCandidates()
            nodes = (candidates - grid.origin.value_in_unit(NM)) @ np.linalg.inv(grid.steps.value_in_unit(NM))
            points = np.concatenate([points, candidates[interpolateLinear(padded, nodes + 1) <= threshold]])[
                :count
            ]
            if len(points) == count:
                return points
        raise entry.createError(
            "the grid exceeds its mean in almost all of the box, so random placement failed. Supply "
            "particle coordinates."
        )

    def createVelocities(self, replica: int, rng: np.random.Generator) -> Array:
        """Return velocities in nm/ps. Missing ones are thermal, with the mean that COM_Velocity sets."""
        masses = self.masses[:, None]
        if not self._config.hasInertialParticles or len(masses) == 0:
            return np.zeros((len(masses), 3))
        randomVelocities = rng.normal(size=(len(masses), 3)) * np.sqrt(
            BOLTZMANN * self._config.temperature / masses
        )
        randomVelocities += self._config.settings.get("COM_Velocity", [0.0] * 3) - np.average(
            randomVelocities, 0, self.masses
        )
        if self._momenta is None:
            return randomVelocities
        inputVelocities = self._selectReplicaRows(self._momenta, replica) / masses
        return np.where(np.isnan(inputVelocities), randomVelocities, inputVelocities)
