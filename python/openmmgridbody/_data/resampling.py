"""The arithmetic of Grid's operations, on plain arrays in OpenMM's units."""

from typing import Any

import numpy as np
import scipy

from .. import _native
from .._util.units import Array
from .lattice import computeNodePositions, validateShape

# The values of Boundary index these modes.
_PAD_MODES: tuple[Any, ...] = ("constant", "edge", "wrap")
_BLUR_CUTOFF_IN_WIDTHS = 4


def spreadAmounts(coordinates: Array, amounts: Array, shape: tuple[int, ...], order: int = 2) -> Array:
    """Distribute each amount over order^3 nodes, preserving the moments below that order.

    `coordinates` are fractional node indices, each at least order/2 - 1 inside the lattice.
    """
    return _native.spreadAmounts(coordinates, amounts, shape, order).reshape(shape)


def _padValues(values: Array, widths: Any, boundaries: Any) -> Array:
    for axis, (width, boundary) in enumerate(zip(widths, boundaries, strict=True)):
        values = np.pad(values, [(width * (i == axis),) * 2 for i in range(3)], _PAD_MODES[boundary])
    return values


def blurValues(values: Array, steps: Array, width: float, boundaries: Any) -> Array:
    """Convolve `values` with a Gaussian whose standard deviation is `width`."""
    cutoff = np.ceil(_BLUR_CUTOFF_IN_WIDTHS * width * np.linalg.norm(np.linalg.inv(steps), axis=0))
    validateShape("Grid.blur, with its margins", values.shape + 2 * cutoff)
    cutoff = cutoff.astype(int)
    kernel = np.exp(
        -((computeNodePositions(tuple(2 * cutoff + 1), -cutoff @ steps, steps) / width) ** 2).sum(axis=-1) / 2
    )
    result: Array = scipy.signal.fftconvolve(
        _padValues(values, cutoff, boundaries), kernel / kernel.sum(), "valid"
    )
    # The transform leaves rounding errors where there should be zeros, which the kernels could not skip.
    result[np.abs(result) < 1e-13 * np.abs(values).max()] = 0
    return result


def interpolateLinear(values: Array, coordinates: Array) -> Array:
    """Interpolate trilinearly at fractional node indices (last axis), clamped to the lattice."""
    return scipy.ndimage.map_coordinates(values, np.moveaxis(coordinates, -1, 0), order=1, mode="nearest")
