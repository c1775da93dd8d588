"""Converts arguments, with or without units, to plain numbers in OpenMM's units."""

import functools
import itertools
import numbers
from collections.abc import Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from openmm import unit

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Quantity: TypeAlias = Any
"""An ``openmm.unit.Quantity``. As an argument it may also be plain numbers, in OpenMM's units."""

NM = unit.nanometer
PS = unit.picosecond
ENERGY = unit.kilojoule_per_mole
FORCE = ENERGY / NM
INERTIA = unit.dalton * NM**2
DIFFUSION = NM**2 / PS
BOLTZMANN: float = unit.MOLAR_GAS_CONSTANT_R.value_in_unit(ENERGY / unit.kelvin)
_AVOGADRO: float = unit.AVOGADRO_CONSTANT_NA.value_in_unit(unit.mole**-1)


def stripUnit(value: Quantity, targetUnit: Any, name: str) -> Array:
    """Convert `value` to `targetUnit`, or if that is None, to OpenMM's unit system.

    Per-particle units, such as joules, volts and grams, are converted to their molar equivalents.
    """
    if unit.is_quantity(value):
        factor = _computeConversionFactor(value.unit, targetUnit)
        if factor is None:
            raise TypeError(f"{name} is in {value.unit}; expected a unit convertible to {targetUnit}.")
        return stripUnit(value.value_in_unit(value.unit), unit.dimensionless, name) * factor
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if _containsQuantities(value):
        value = [stripUnit(item, targetUnit, name) for item in value]
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be a number or a rectangular array of numbers: {error}") from None


@functools.lru_cache(maxsize=256)
def _computeConversionFactor(source: Any, target: Any) -> float | None:
    """Return the factor from `source` to `target`, or None if they differ by more than a power of moles."""
    exponents = _getExponents(source)
    if target is None:
        # OpenMM's unit of mass is g/mol, so its unit system leaves this power of the mole in the result.
        moleExponent = exponents.get("mass", 0) + exponents.get("amount", 0)
        return unit.Quantity(1.0, source).value_in_unit_system(unit.md_unit_system) * _AVOGADRO**moleExponent
    moleExponent = 0 if exponents.get("amount") else _getExponents(target).get("amount", 0)
    molarSource = source * unit.mole**moleExponent if moleExponent else source
    if not molarSource.is_compatible(target):
        return None
    return molarSource.conversion_factor_to(target) / _AVOGADRO**moleExponent


def _getExponents(source: Any) -> dict[str, float]:
    return {dimension.name: exponent for dimension, exponent in source.iter_base_dimensions()}


def _containsQuantities(value: object) -> bool:
    """Search nested lists and tuples by level, without a Python loop over their items."""
    items = value if isinstance(value, list | tuple) else ()
    while types := set(map(type, items)):
        if any(issubclass(itemType, unit.Quantity) for itemType in types):
            return True
        isNested = [issubclass(itemType, list | tuple) for itemType in types]
        if not all(isNested):
            return any(isNested) and any(map(_containsQuantities, items))
        items = list(itertools.chain.from_iterable(items))
    return False


def toScalar(value: Quantity, targetUnit: Any, name: str) -> float:
    """Convert `value` to one number in `targetUnit`. `name` identifies it in error messages."""
    return float(toShape(value, targetUnit, name, ()))


def toPositive(value: Quantity, targetUnit: Any, name: str, allowZero: bool = False) -> float:
    """Convert `value` to a finite, positive number in `targetUnit`. `allowZero` also accepts zero."""
    number = toScalar(value, targetUnit, name)
    if not (0 < number < np.inf or (allowZero and number == 0)):
        raise ValueError(
            f"{name} is {value}; the value must be finite and {'not negative' if allowZero else 'positive'}."
        )
    return number


def toCount(value: float, name: str, bitCount: int) -> int:
    """Convert a whole number, which may be written as a float such as 1e6, to an int."""
    if not isinstance(value, numbers.Real) or not 0 <= value < 2**bitCount or value != int(value):
        raise ValueError(f"{name} is {value!r}; it must be an integer from 0 to 2^{bitCount} - 1.")
    return int(value)


def toPerMole(value: Quantity, targetUnit: Any, name: str) -> float:
    """Convert a density or viscosity, which must have a unit: OpenMM's units are not customary for these."""
    if not unit.is_quantity(value):
        raise TypeError(f"{name} is {value!r}; the value must have a unit from openmm.unit.")
    return toPositive(value, targetUnit, name)


def toShape(value: Quantity, targetUnit: Any, name: str, shape: tuple[int, ...]) -> Array:
    """Convert `value` to an array in `targetUnit` and validate its `shape`, in which -1 is any length."""
    array = stripUnit(value, targetUnit, name)
    if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
        expectedShape = " x ".join("N" if n < 0 else str(n) for n in shape) or "a scalar"
        raise ValueError(f"{name} has the shape {array.shape}; expected {expectedShape}.")
    return array


def toMatrix(value: Quantity, targetUnit: Any, name: str) -> Array:
    """Convert a scalar, a diagonal or three rows to a 3 x 3 matrix in `targetUnit`."""
    array = stripUnit(value, targetUnit, name)
    if array.shape in ((), (3,)):
        return np.diag(np.broadcast_to(array, 3))
    if array.shape != (3, 3):
        raise ValueError(f"{name} has the shape {array.shape}; expected a scalar, 3 values or 3 x 3.")
    return array


def broadcastToLength(value: Quantity, targetUnit: Any, name: str, count: int) -> Array:
    """Convert a scalar or a sequence to an array of length `count` in `targetUnit`."""
    array = stripUnit(value, targetUnit, name)
    return np.full(count, array) if array.ndim == 0 else toShape(array, None, name, (count,))


def toIndices(value: Any, name: str) -> Indices:
    """Convert an integer or a sequence of integers to an int32 array."""
    array = np.atleast_1d(value)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise TypeError(
            f"{name} has dtype {array.dtype} and shape {array.shape}; expected a sequence of integers."
        )
    indices = array.astype(np.int32)
    if (indices != array).any():
        raise ValueError(f"{name} contains {array[indices != array][0]}; an index must be below 2^31.")
    return indices


def toGroupMask(groups: int | Set[int]) -> int:
    """Convert a set or a bit mask of force groups to the signed 32-bit mask of the C++ API."""
    if isinstance(groups, Set):
        if not all(0 <= group < 32 for group in groups):
            raise ValueError(f"groups is {groups}; each force group must be from 0 to 31.")
        groups = sum(1 << group for group in groups)
    return (groups + 2**31) % 2**32 - 2**31
