"""Translational and rotational diffusion from a trajectory of poses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._io.poses import BodyTrajectory, computeDisplacements, toMatrices
from .._util.units import DIFFUSION, NM, PS, Array, Quantity, toPositive
from .curves import Curve
from .sampling import MIN_SAMPLE_COUNT, computeStandardError, selectBodies

_MIN_FRAME_COUNT = 8
_VALUES_PER_CHUNK = 1 << 22


@dataclass(frozen=True)
class Diffusion:
    """A diffusion coefficient with its standard error, and the curve that it was fitted to.

    `coefficient` and `error` are in nm^2/ps for translation, and in 1/ps for rotation.
    """

    coefficient: Quantity
    error: Quantity
    curve: Curve


class _SampleSeries:
    """The time series of the selected bodies. Each series, or each block of it, is an independent sample."""

    def __init__(self, trajectory: BodyTrajectory, type: str | int | None, longestLag: Quantity) -> None:
        self._bodies, self.label = selectBodies(trajectory, type)
        self._blockCount = -(-MIN_SAMPLE_COUNT // len(self._bodies))
        self._blockLength = len(trajectory) // self._blockCount
        if self._blockLength < _MIN_FRAME_COUNT:
            raise ValueError(
                f"The trajectory has {len(trajectory)} frames of {len(self._bodies)} bodies; "
                f"the analysis requires {_MIN_FRAME_COUNT * self._blockCount}."
            )
        intervals = np.diff(trajectory.times.value_in_unit(PS))
        interval = float(np.median(intervals))
        if (uneven := np.flatnonzero(~(np.abs(intervals - interval) < 1e-3 * interval))).size > 0:
            raise ValueError(
                f"Frame {uneven[0] + 1} comes {intervals[uneven[0]]:g} ps after the previous frame, and the "
                f"median is {interval:g} ps; frames must be evenly spaced. Analyze a slice of the trajectory."
            )
        lagCount = (
            self._blockLength // 4
            if longestLag is None
            else int(toPositive(longestLag, PS, "longestLag") / interval + 1e-6)
        )
        if not 2 <= lagCount < self._blockLength:
            raise ValueError(
                f"longestLag is {longestLag}; it must be from {2 * interval:g} to "
                f"{(self._blockLength - 1) * interval:g} ps."
            )
        self.lags: Array = interval * np.arange(lagCount + 1, dtype=np.float64)

    def computeCurves(
        self,
        column: Array,
        function: Callable[[Array], Array],
        transform: Callable[[Array], Array] = np.asarray,
    ) -> Array:
        """Apply a function of an array of frames x samples x components to chunks of bodies.

        `transform` is applied to the complete series, before it is split into blocks.
        """
        chunks = self._iterateChunks(column, transform)
        return np.concatenate([function(chunk)[: len(self.lags)].T for chunk in chunks])

    def _iterateChunks(self, column: Array, transform: Callable[[Array], Array]) -> Iterator[Array]:
        size = max(1, _VALUES_PER_CHUNK // (9 * len(column)))
        for first in range(0, len(self._bodies), size):
            chunk = transform(np.array(column[:, self._bodies[first : first + size]], float))
            yield np.concatenate(
                np.split(chunk[: self._blockCount * self._blockLength], self._blockCount), axis=1
            )


def _computeAutocorrelation(series: Array) -> Array:
    """Return the dot product along the last axis, averaged over time origins, for each lag on axis 0."""
    from scipy import fft

    length = len(series)
    size = fft.next_fast_len(2 * length, real=True)
    power = (np.abs(fft.rfft(series, size, axis=0)) ** 2).sum(axis=-1)
    return fft.irfft(power, size, axis=0)[:length] / np.arange(length, 0, -1)[:, None]


def _computeMeanSquareDisplacement(positions: Array) -> Array:
    positions = positions - positions.mean(axis=0)
    squares = (positions**2).sum(axis=-1)
    endpointSquares = (squares + squares[::-1]).cumsum(axis=0)[::-1] / np.arange(len(positions), 0, -1)[
        :, None
    ]
    return np.maximum(endpointSquares - 2 * _computeAutocorrelation(positions), 0)


def computeDiffusion(
    trajectory: BodyTrajectory, type: str | int | None = None, longestLag: Quantity = None
) -> Diffusion:
    """Compute the mean-square displacement, and the long-time diffusion coefficient in nm^2/ps.

    The line is fitted from a fifth of the longest lag onwards. Errors come from the scatter among bodies.
    A barostat's scaling of the positions does not count as motion.

    Parameters
    ----------
    trajectory
        The poses, in evenly spaced frames.
    type
        The name or index of the body type. The default is all bodies.
    longestLag
        The maximum lag time in ps. The default is a quarter of the run.
    """
    series = _SampleSeries(trajectory, type, longestLag)
    if not trajectory.isUnwrapped:
        raise ValueError(
            "The positions are wrapped, and the displacements between frames are too large to unwrap them; "
            "diffusion needs a shorter outputPeriod."
        )
    boxes = None if trajectory.boxes is None else np.array(trajectory.boxes.value_in_unit(NM))

    def removeScaling(positions: Array) -> Array:
        return np.insert(computeDisplacements(positions, boxes).cumsum(axis=0), 0, 0, axis=0)

    curves = series.computeCurves(trajectory.positions._value, _computeMeanSquareDisplacement, removeScaling)
    first = (len(series.lags) - 1) // 5
    slopes = np.polyfit(series.lags[first:], curves[:, first:].T, 1)[0] / 6
    axes = "lag (ns)", "mean-square displacement (nm^2)"
    curve = Curve(series.label, *axes, series.lags / 1000, curves.mean(axis=0), computeStandardError(curves))
    return Diffusion(float(slopes.mean()) * DIFFUSION, float(computeStandardError(slopes)) * DIFFUSION, curve)


def computeRotation(
    trajectory: BodyTrajectory, type: str | int | None = None, longestLag: Quantity = None, order: int = 1
) -> Diffusion:
    """Compute the rotational correlation, and from its initial decay the diffusion coefficient in 1/ps.

    The curve is the Legendre polynomial of that `order`, 1 or 2, of the angle through which a body's axis has
    rotated, averaged over its three axes. The other arguments are those of computeDiffusion().
    """
    if order not in (1, 2):
        raise ValueError(f"order is {order}; it must be 1 or 2.")

    def computeLegendreCorrelation(quaternions: Array) -> Array:
        matrices = toMatrices(quaternions)
        if order == 1:
            return _computeAutocorrelation(matrices.reshape(*matrices.shape[:2], 9)) / 3
        products = matrices[..., :, None, :] * matrices[..., None, :, :]
        return (_computeAutocorrelation(products.reshape(*matrices.shape[:2], 27)) - 1) / 2

    series = _SampleSeries(trajectory, type, longestLag)
    curves = series.computeCurves(trajectory.quaternions, computeLegendreCorrelation)
    mean, error = curves.mean(axis=0), computeStandardError(curves)
    lag = max(1, int(np.cumprod(mean > 0.9).sum()) - 1)
    # Frames that are too far apart to resolve the rotation give no rate.
    isResolved = mean[lag] > 3 * error[lag]
    scale = 1 / (order * (order + 1) * series.lags[lag]) if isResolved else np.nan
    curve = Curve(
        series.label, "lag (ns)", f"rotational correlation, order {order}", series.lags / 1000, mean, error
    )
    rate, rateError = (-np.log(mean[lag]), error[lag] / mean[lag]) if isResolved else (0, 0)
    return Diffusion(float(scale * rate) / PS, float(scale * rateError) / PS, curve)
