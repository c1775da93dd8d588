"""ARBD's tables of energy, and the expressions that reproduce its interpolation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openmm

from .._io.tables import readTable
from .._util.units import Array

KCAL = 4.184
# ARBD clamps the slope of a dihedral table to this value, in kcal/mol/radian.
_MAX_DIHEDRAL_SLOPE = 1000
# This tolerance, relative to the distance from the first row, covers accumulation in single precision.
_ACCUMULATION_TOLERANCE = 1e-4
# This tolerance, in units of the last digit, is 0.5 for rounding plus a margin for the fitted line.
_ROUNDING_TOLERANCE = 0.75


class Table(NamedTuple):
    """Energies in kcal/mol, at equal steps in nm or radians. Below `start`, the first slope applies."""

    start: float
    step: float
    values: Array
    maxSlope: float = np.inf


def removeGradient(expression: str) -> str:
    """Return an expression that equals `expression` within rounding, and whose derivative is zero."""
    return f"floor(({expression}) * {2**40}) / {2**40}"


def _readColumns(path: Path) -> tuple[Array, Array]:
    points, values = readTable(path, 2).T
    spacings = np.diff(points)
    if len(points) < 2 or not spacings[0] > 0:
        raise ValueError(f"{path}: a table needs at least two rows, in increasing order.")
    changes = np.abs(spacings / spacings[0] - 1)
    if changes.max() > 0.5 or not _isLinearWithinRounding(points):
        index = np.argmax(changes > 0.9 * changes.max())
        raise ValueError(
            f"{path}: the first column steps from {points[index]:g} to {points[index + 1]:g}, but its first "
            f"step is {spacings[0]:g}; the rows must be evenly spaced, as ARBD assumes. Resample the table."
        )
    return points, values


def _isLinearWithinRounding(points: Array) -> bool:
    span, indices = points[-1] - points[0], np.arange(len(points))
    fractions = (points - points[0]) / span
    resolutions = _estimateResolution(points) + np.finfo(np.float32).eps * np.abs(points).max()
    tolerances = _ROUNDING_TOLERANCE * resolutions / span + _ACCUMULATION_TOLERANCE * fractions
    line = np.polynomial.Polynomial.fit(indices, fractions, 1, w=1 / tolerances)
    return bool((np.abs(fractions - line(indices)) <= tolerances).all())


def _estimateResolution(points: Array) -> Array:
    """Return the unit of each number's last digit, for a fixed count of decimals or of significant digits."""

    def findLastDigit(numbers: Array, minimumDecimals: int) -> float:
        for decimals in range(minimumDecimals, 12):
            if np.allclose(numbers.round(decimals), numbers, rtol=1e-14, atol=0):
                return 10.0**-decimals
        return 0

    magnitudes = 10 ** np.floor(np.log10(np.maximum(np.abs(points), 1e-300)))
    return np.maximum(findLastDigit(points, 0), magnitudes * findLastDigit(points / magnitudes, 2))


def readBondedTable(path: Path, kind: str, isFactor: bool = False) -> Table:
    """Read a bonded table. A product's factor starts at 0 or -180 degrees, regardless of its first column."""
    points, values = _readColumns(path)
    step = float(np.ptp(points)) / (len(points) - 1)
    if kind == "bond":
        return (
            Table(0, step / 10, values)
            if isFactor
            else Table(points[0] / 10, (points[1] - points[0]) / 10, values)
        )
    if kind != "dihedral":
        return Table(0, np.radians(step), values)
    if len(points) * step < 360 - 1e-3:
        raise ValueError(
            f"{path}: the {len(points)} rows cover {len(points) * step:g} degrees; a dihedral needs 360."
        )
    if isFactor:
        return Table(-np.pi, np.radians(step), np.r_[values, values[0]])
    rows = np.round((-180 - points[0] + step * np.arange(len(points) + 1)) % 360 / step).astype(int)
    # If a table has rows at both ends of the period, the later row is used at the periodic boundary.
    boundaryRow = round(360 / step)
    rows[1:][rows[1:] == 0] = boundaryRow if boundaryRow < len(points) else 0
    return Table(-np.pi, np.radians(step), values[rows % len(points)], _MAX_DIHEDRAL_SLOPE)


def readPairTable(path: Path, cutoff: float, switchLength: float) -> Table:
    """Read a pair table, and ramp it linearly to zero over `switchLength` before `cutoff`, both in A."""
    points, values = _readColumns(path)
    step = points[1] - points[0]
    switch, end = (
        int(max((length - points[0]) / step + 1e-6, 0)) for length in (cutoff - switchLength, cutoff)
    )
    if switch < len(values):
        rampRows = np.arange(switch, min(end + 1, len(values)))
        values = np.r_[values[:switch], values[switch] * (end - rampRows) / max(end - switch, 1)]
    return Table(points[0] / 10, step / 10, np.r_[values, values[-1]] if len(values) < 2 else values)


class TableLookup:
    """Concatenates tables into two tabulated functions of a force, with parameters that select each table."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        lengths = np.array([len(table.values) for table in tables])
        self._columns = {
            "first": np.cumsum(lengths) - lengths,
            "last": lengths - 1,
            "start": np.array([table.start for table in tables]),
            "scale": np.array([1 / table.step for table in tables]),
        }

    def addFunctions(self, force: Any) -> None:
        values = np.concatenate([table.values for table in self._tables])
        limits = [table.maxSlope * table.step for table in self._tables]
        differences = [
            np.clip(np.diff(table.values, append=table.values[-1]), -limit, limit)
            for table, limit in zip(self._tables, limits, strict=True)
        ]
        force.addTabulatedFunction("energy", openmm.Discrete1DFunction(values.tolist()))
        force.addTabulatedFunction("rise", openmm.Discrete1DFunction(np.concatenate(differences).tolist()))

    def defineEnergy(
        self, name: str, coordinate: str, tableIndices: Any, rowTolerance: float
    ) -> tuple[str, dict[str, Array]]:
        """Return an expression that defines `name` as the energy at `coordinate`, and its free parameters.

        `tableIndices` selects the table of each term. The free parameters are those that differ among these
        tables. The force is discontinuous at each row, and a coordinate within `rowTolerance` below a row
        uses the following slope.
        """
        parameters = {
            f"{name}{column}": values[tableIndices].astype(float) for column, values in self._columns.items()
        }
        varying = {key: values for key, values in parameters.items() if np.ptp(values) > 0}
        lines = [
            f"{name} = energy({name}first + {name}row) + rise({name}first + {name}row) * ({name}u - "
            f"{name}row)",
            f"{name}row = min(max(floor({name}u + {rowTolerance} * {name}scale), 0), {name}last)",
            f"{name}u = ({coordinate} - {name}start) * {name}scale",
            *(
                f"{key} = {float(values.flat[0])!r}"
                for key, values in parameters.items()
                if key not in varying
            ),
        ]
        return "; ".join(lines), varying
