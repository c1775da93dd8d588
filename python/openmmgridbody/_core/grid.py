"""Values on a regular, possibly oblique, lattice."""

import enum
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import openmm
from openmm import unit as units

from .. import _native
from .._data import resampling as _resampling
from .._data.body_type_data import GridData
from .._data.lattice import computeNodePositions, validateShape
from .._io.maps import Map, readMap, writeMap
from .._util.compression import PathLike
from .._util.units import (
    NM,
    Array,
    Indices,
    Quantity,
    broadcastToLength,
    stripUnit,
    toIndices,
    toMatrix,
    toPositive,
    toScalar,
    toShape,
)

# A node within this distance of a corner, in nm, counts as coincident with it.
_TOLERANCE = 1e-9


class Boundary(enum.IntEnum):
    """The boundary condition of a lab-frame grid along one axis."""

    Zero = _native.Boundary_Zero
    Clamped = _native.Boundary_Clamped
    Periodic = _native.Boundary_Periodic


Boundaries: TypeAlias = Boundary | Sequence[Boundary]


class _ValueView:
    """Exposes a grid's values to NumPy without a copy, and keeps the grid alive for the array."""

    def __init__(self, grid: _native.Grid) -> None:
        self.grid = grid
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(grid.getShape().tolist()),
            "typestr": "=f8",
            "data": (_native.getValuesAddress(grid), True),
        }


class Grid:
    """Values on the nodes ``origin + i*steps[0] + j*steps[1] + k*steps[2]``.

    A Grid is immutable. Its operations return new grids. It is stored once however many types and forces use
    it.

    Parameters
    ----------
    values
        A 3-D array of finite numbers. With a unit, it is converted to OpenMM's units, which are molar:
        a volt becomes 96.485 kJ/mol/e.
    origin
        The position of the first node, in nm.
    steps
        One spacing, one for each axis, or three vectors as rows, which may be oblique, in nm.
    """

    def __init__(self, values: Quantity, origin: Quantity, steps: Quantity) -> None:
        self._native = _createNativeGrid(values, origin, steps, hasUnit=True)

    @classmethod
    def _wrap(cls, native: _native.Grid) -> Self:
        grid = cls.__new__(cls)
        grid._native = native
        return grid

    @classmethod
    def _fromData(cls, data: GridData) -> Self:
        return cls._wrap(_createNativeGrid(*data))

    def _toData(self) -> GridData:
        return GridData(self.values, self._origin, self._steps, self._native.hasUnit())

    @classmethod
    def read(cls, path: PathLike, unit: Any = None) -> Self:
        """Read a map, which may be gzipped, and convert its lengths to nm.

        Parameters
        ----------
        path
            An MRC or CCP4 map (.mrc, .ccp4, .map), a Gaussian cube (.cube, .cub), or OpenDX (.dx, .dxbin,
            .opendx).
        unit
            The unit of the values, which files do not state: ``kilocalories_per_mole``, ``volt``, or
            a Quantity such as ``BOLTZMANN_CONSTANT_kB*temperature/elementary_charge``. Without it the
            values are kept as they are, and the grid is rejected as a potential.
        """
        factor = 1.0 if unit is None else _getUnitFactor(unit, "Grid.read")
        try:
            values, origin, steps = readMap(path)
            if factor != 1:
                values = np.multiply(values, factor, dtype=float)
            return cls._wrap(_createNativeGrid(values, origin / 10, steps / 10, hasUnit=unit is not None))
        except openmm.OpenMMException as error:
            raise ValueError(f"{path}: {error}") from None
        except MemoryError:
            raise MemoryError(f"{path}: there is not enough memory for the values.") from None

    def write(self, path: PathLike, unit: Any = None) -> None:
        """Write OpenDX (.dx) or MRC (.mrc, .ccp4, .map), gzipped if the name ends in .gz.

        Lengths are in angstroms. Values are in `unit`, as for read(), or else in OpenMM's units.
        """
        values = self.values if unit is None else self.values / _getUnitFactor(unit, "Grid.write")
        writeMap(path, Map(values, 10 * self._origin, 10 * self._steps))

    @classmethod
    def fromFunction(
        cls,
        function: Callable[[Array, Array, Array], Quantity],
        lower: Quantity,
        upper: Quantity,
        steps: Quantity,
    ) -> Self:
        """Tabulate ``function(x, y, z)``, which takes arrays in nm, on a grid from `lower` to `upper`.

        `lower`, `upper` and `steps` are each one length or three, in nm. The last node may exceed `upper`.
        """
        name = "Grid.fromFunction"
        first, last, spacing = (
            broadcastToLength(value, NM, f"{name}: {parameterName}", 3)
            for value, parameterName in ((lower, "lower"), (upper, "upper"), (steps, "steps"))
        )
        shape = _computeShape(first, last, spacing, name)
        axes = (first[axis] + spacing[axis] * np.arange(shape[axis]) for axis in range(3))
        values = stripUnit(function(*np.meshgrid(*axes, indexing="ij", copy=False)), None, f"{name}: values")
        return cls(np.broadcast_to(values, shape), first, spacing)

    @property
    def values(self) -> Array:
        """The values in OpenMM's units, as a read-only array that is not a copy."""
        return np.asarray(_ValueView(self._native))

    @property
    def origin(self) -> Quantity:
        """The position of the first node, in nm."""
        return units.Quantity(self._origin, NM)

    @property
    def steps(self) -> Quantity:
        """The three steps in nm, as the rows of a 3 x 3 array."""
        return units.Quantity(self._steps, NM)

    @property
    def positions(self) -> Quantity:
        """The position of every node in nm, in an array with one more axis than the values."""
        return units.Quantity(computeNodePositions(self.values.shape, self._origin, self._steps), NM)

    @property
    def _origin(self) -> Array:
        return self._native.getOrigin()

    @property
    def _steps(self) -> Array:
        return self._native.getSteps().reshape(3, 3)

    def _deriveGrid(self, values: Array, origin: Array | None = None, steps: Array | None = None) -> Self:
        origin, steps = self._origin if origin is None else origin, self._steps if steps is None else steps
        return self._wrap(_createNativeGrid(values, origin, steps, self._native.hasUnit()))

    def scale(self, factor: Quantity) -> Self:
        """Multiply the values. A factor with a unit makes a map that was read without one a potential."""
        values = self.values * toScalar(factor, None, "Grid.scale: factor")
        return self._wrap(
            _createNativeGrid(
                values, self._origin, self._steps, self._native.hasUnit() or units.is_quantity(factor)
            )
        )

    def clamp(self, lowest: Quantity = -np.inf, highest: Quantity = np.inf) -> Self:
        """Limit the values to the range from `lowest` to `highest`, in OpenMM's units."""
        minimum, maximum = (
            toScalar(lowest, None, "Grid.clamp: lowest"),
            toScalar(highest, None, "Grid.clamp: highest"),
        )
        if not minimum <= maximum:
            raise ValueError(
                f"Grid.clamp: lowest is {minimum} and highest is {maximum}; expected lowest <= highest."
            )
        return self._deriveGrid(np.clip(self.values, minimum, maximum))

    def blur(self, width: Quantity, boundary: Boundaries = Boundary.Zero) -> Self:
        """Convolve with a Gaussian whose standard deviation is `width` in nm, keeping the same nodes.

        `boundary` is one boundary condition, or one for each axis.
        """
        deviation = toPositive(width, NM, "Grid.blur: width")
        return self._deriveGrid(
            _resampling.blurValues(self.values, self._steps, deviation, toBoundaries(boundary, "Grid.blur"))
        )

    def crop(self, lower: Quantity, upper: Quantity) -> Self:
        """Return the smallest block with all nodes between the corners `lower` and `upper`, in nm."""
        first, last = (
            broadcastToLength(lower, NM, "Grid.crop: lower", 3),
            broadcastToLength(upper, NM, "Grid.crop: upper", 3),
        )
        positions = self.positions.value_in_unit(NM)
        isInside = ((positions >= first - _TOLERANCE) & (positions <= last + _TOLERANCE)).all(axis=-1)
        if not isInside.any():
            raise ValueError(f"Grid.crop: there is no node between lower {first} and upper {last} nm.")
        keptIndices = [np.flatnonzero(isInside.any(axis=otherAxes)) for otherAxes in ((1, 2), (0, 2), (0, 1))]
        block = tuple(slice(indices[0], indices[-1] + 1) for indices in keptIndices)
        return self._deriveGrid(self.values[block], positions[block][0, 0, 0])

    def resample(self, steps: Quantity, density: bool = False) -> Self:
        """Resample the same region on a lattice along the lab axes, with one spacing or three in nm.

        A potential is interpolated linearly, and clamped where the new lattice extends beyond it. With
        `density`, each amount is spread over the adjacent new nodes, which preserves the total and dipole.
        """
        spacing = broadcastToLength(steps, NM, "Grid.resample: steps", 3)
        edges = (np.array(self.values.shape) - 1)[:, None] * self._steps
        first, last = (self._origin + extreme(edges, 0).sum(axis=0) for extreme in (np.minimum, np.maximum))
        shape = _computeShape(first, np.maximum(last, first + spacing * density), spacing, "Grid.resample")
        if density:
            coordinates = (self._origin + np.argwhere(self.values) @ self._steps - first) / spacing
            values = _resampling.spreadAmounts(coordinates, self.values[self.values != 0], shape)
        else:
            inverseSteps = np.linalg.inv(self._steps)
            coordinates = computeNodePositions(
                shape, (first - self._origin) @ inverseSteps, spacing[:, None] * inverseSteps
            )
            values = _resampling.interpolateLinear(self.values, coordinates)
        return self._deriveGrid(values, first, np.diag(spacing))

    def coarsen(self, factor: int) -> Self:
        """Resample a density on steps that are `factor` times as long, which trades accuracy for speed.

        Each node's amount is spread over the eight adjacent new nodes, which preserves the total and the
        dipole. Use resample() for potentials. docs/performance.md gives error against speed.
        """
        if operator.index(factor) < 1:
            raise ValueError(f"Grid.coarsen: factor is {factor}; it must be a positive integer.")
        values = self.values
        for count in values.shape:
            distances = np.arange(count)[:, None] / factor - np.arange((count - 2) // factor + 2)
            # This consumes the first axis and appends the new one, so three iterations restore their order.
            values = np.tensordot(values, np.clip(1 - np.abs(distances), 0, None), axes=(0, 0))
        return self._deriveGrid(values, steps=self._steps * factor)

    def __getstate__(self) -> tuple[Array, Quantity, Quantity, bool]:
        return self.values, self.origin, self.steps, self._native.hasUnit()

    def __setstate__(self, state: tuple[Array, Quantity, Quantity, bool]) -> None:
        self._native = _createNativeGrid(*state)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.values.shape))
        return f"<Grid of {shape} nodes, from {self.values.min():.4g} to {self.values.max():.4g}>"


def _createNativeGrid(values: Quantity, origin: Quantity, steps: Quantity, hasUnit: bool) -> _native.Grid:
    array = toShape(values, None, "Grid: values", (-1, -1, -1))
    return _native.Grid(
        array,
        array.shape,
        toShape(origin, NM, "Grid: origin", (3,)),
        toMatrix(steps, NM, "Grid: steps"),
        hasUnit,
    )


def _getUnitFactor(unit: Any, name: str) -> float:
    if not (units.is_unit(unit) or units.is_quantity(unit)):
        raise TypeError(f"{name}: the unit is {unit!r}; it must come from openmm.unit.")
    size = toScalar(1.0 * unit, None, f"{name}: the unit")
    if not 0 < abs(size) < np.inf:
        raise ValueError(f"{name}: the unit is {unit}; it must be finite and not zero.")
    return size


def _computeShape(first: Array, last: Array, spacing: Array, name: str) -> tuple[int, ...]:
    if not ((spacing > 0).all() and (first <= last).all()):
        raise ValueError(
            f"{name}: the corners are {first} and {last} nm and steps is {spacing} nm; steps must be "
            "positive, and lower must not exceed upper."
        )
    return validateShape(name, np.ceil((last - first - _TOLERANCE) / spacing).clip(0) + 1)


def toBoundaries(boundary: Boundaries, name: str) -> Indices:
    """Convert one boundary condition, or three, to an array of three."""
    boundaries = toIndices(boundary, f"{name}: boundary")
    if boundaries.size not in (1, 3):
        raise ValueError(f"{name}: boundary has {boundaries.size} items; it must have one or three.")
    return np.broadcast_to(boundaries, 3)


def unwrapGrid(grid: Grid) -> _native.Grid:
    """Return the extension's object. Raise TypeError if `grid` is not a Grid."""
    if not isinstance(grid, Grid):
        raise TypeError(f"grid is a {type(grid).__name__}; it must be a Grid.")
    return grid._native
