"""Samples the poses at which bodies or particles have a low energy."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._util.cells import computeCellHeights
from .._util.units import Array, Indices, Mask
from .obstacles import Obstacle
from .shapes import PlacementError, Poses, drawRandomRotations

ENERGY_TOLERANCE = 5.0
"""The maximum energy of an allowed pose above the reference level, in kJ/mol. It is about 2 kT."""
# Trial poses whose energies differ by less than this, in kJ/mol, are on one plateau.
_PLATEAU_TOLERANCE = 0.01
# The relative error of an energy in single precision.
_ROUNDING_ERROR = 3e-5
_SURVEY_TRIALS, _MIN_TRIALS_PER_CLASS = 2048, 24
# Below this acceptance rate, proposals are limited to the bounding box of the allowed poses in the survey.
_MIN_ACCEPTANCE = 0.1
_MIN_TRIALS_PER_CELL, _ANCHOR_COUNT = 100, 16
# Rejection sampling stops after this many consecutive failures, and gradient descent is used instead.
_MAX_FAILED_TRIALS, _MAX_REJECTION_ITERATIONS = 1000, 60
_DESCENT_ATTEMPTS, _DESCENT_STEPS = 10, 40
_MIN_TRIALS_PER_ITERATION = 16
# A descent whose step has shrunk by this factor is at a local minimum.
_MIN_DAMPING = 3e-3


class PlacementItems(NamedTuple):
    """Bodies or particles, with one row for each."""

    evaluatePoses: Callable[[Indices, Poses, bool], Array]
    """A function of rows and poses, whose result has the layout of DensityProbe.evaluatePoses()."""
    describeRow: Callable[[int], str]
    classes: Indices
    """Rows of one class have the same energy at the same pose. Classes are numbered from 0."""
    radii: Array
    canRotate: Mask


class Cell(NamedTuple):
    """A parallelepiped from which positions are proposed."""

    corner: Array
    edges: Array

    @classmethod
    def enclosePoints(cls, points: Array, margin: Array | float) -> Self:
        return cls(points.min(axis=0) - margin, np.diag(np.ptp(points, axis=0) + 2 * margin))


class AllowedRegion:
    """The poses at which the energy of each item is within its limit."""

    def __init__(
        self,
        items: PlacementItems,
        obstacles: Sequence[Obstacle],
        domain: Cell,
        isPeriodic: bool,
        rng: np.random.Generator,
    ) -> None:
        self._items, self._domain, self._isPeriodic, self._rng = items, domain, isPeriodic, rng
        self._obstacles = obstacles
        self._hasWalls = any(obstacle.minScale == 1 for obstacle in obstacles)
        self._hasOffset = any(obstacle.hasOffset for obstacle in obstacles)
        classCount = int(items.classes.max()) + 1
        self._limits = np.full(classCount, ENERGY_TOLERANCE)
        self._corners = np.tile(domain.corner, (classCount, 1))
        self._edges = np.tile(domain.edges, (classCount, 1, 1))
        # For each class, positions with a low energy in the survey, or NaN if it needed no survey.
        self._anchors = np.full((classCount, _ANCHOR_COUNT, 3), np.nan)
        self._failedTrialCount = 0

    def findViolations(self, rows: Indices, poses: Poses) -> Mask:
        """Return which poses are not allowed, after determining the energy limits. Call this first."""
        energies = self._items.evaluatePoses(rows, poses, False)[:, 0]
        if self._obstacles:
            classes = self._items.classes[rows]
            candidates = np.flatnonzero(np.abs(energies) > ENERGY_TOLERANCE)
            examples = candidates[np.unique(classes[candidates], return_index=True)[1]]
            if len(examples) > 0:
                self._surveyClasses(rows[examples], poses.selectRows(examples))
        return energies > self._getLimits(rows)

    def samplePoses(self, rows: Indices, poses: Poses) -> Poses:
        """Return a random allowed pose for each row. Rows that cannot rotate keep their rotation."""
        result = poses.selectRows(np.arange(len(rows)))
        pending: Indices = np.arange(len(rows))
        for attempt in range(_MAX_REJECTION_ITERATIONS):
            if len(pending) == 0 or self._failedTrialCount >= _MAX_FAILED_TRIALS:
                break
            trials = _repeatRows(
                pending, min(_MIN_TRIALS_PER_ITERATION << attempt, max(_MAX_FAILED_TRIALS, 4 * len(rows)))
            )
            proposals = self._proposePoses(rows[trials], poses.rotations[trials])
            isAllowed = self.projectPoses(rows[trials], proposals, 0) <= 0
            self._failedTrialCount = 0 if isAllowed.any() else self._failedTrialCount + len(trials)
            pending = _acceptTrials(trials, proposals, isAllowed, result)
        # Rejection sampling is uniform, but misses a region that is very narrow in position or angle.
        for attempt in range(_DESCENT_ATTEMPTS):
            if len(pending) == 0:
                break
            trials = _repeatRows(pending, _MIN_TRIALS_PER_ITERATION)
            proposals = self._proposePoses(rows[trials], poses.rotations[trials])
            if attempt > 0:
                self._moveNearAnchors(rows[trials], proposals.positions, 0.5**attempt)
            excess = self.projectPoses(rows[trials], proposals, _DESCENT_STEPS)
            pending = _acceptTrials(trials, proposals, excess <= 0, result)
        if len(pending) > 0:
            row = rows[pending[0]]
            limit = self._limits[self._items.classes[row]]
            raise PlacementError(
                f"Model: there is no room for {self._items.describeRow(row)}. Its energy after "
                f"minimization is {limit + excess[trials == pending[0]].min():.3g} kJ/mol, and the limit "
                f"is {limit:.3g} kJ/mol. Enlarge the region that the fixed potentials and bodies leave free, "
                "or pass positions."
            )
        return result

    def projectPoses(self, rows: Indices, poses: Poses, maxSteps: int) -> Array:
        """Move poses down the gradient until they are allowed, and return each energy minus its limit."""
        limits = self._getLimits(rows)
        excess = self._items.evaluatePoses(rows, poses, False)[:, 0] - limits
        active = np.flatnonzero(excess > 0)
        if maxSteps == 0 or len(active) == 0:
            return excess
        results = self._items.evaluatePoses(rows[active], poses.selectRows(active), True)
        damping = np.ones(len(active))
        for _ in range(maxSteps):
            moved = self._stepPoses(rows[active], poses.selectRows(active), excess[active], results, damping)
            movedResults = self._items.evaluatePoses(rows[active], moved, True)
            isLower = movedResults[:, 0] < results[:, 0]
            results[isLower] = movedResults[isLower]
            poses.setRows(active[isLower], moved.selectRows(np.flatnonzero(isLower)))
            excess[active] = results[:, 0] - limits[active]
            damping = np.where(isLower, np.minimum(1.5 * damping, 1), damping / 3)
            isActive = (excess[active] > 0) & (damping > _MIN_DAMPING)
            active, results, damping = active[isActive], results[isActive], damping[isActive]
            if len(active) == 0:
                break
        return excess

    def _stepPoses(self, rows: Indices, poses: Poses, excess: Array, results: Array, damping: Array) -> Poses:
        """Take a Newton step, which needs no time step and so suits any stiffness."""
        from scipy.spatial.transform import Rotation

        radii = self._items.radii[rows, None]
        forces, torques = results[:, 1:4], results[:, 4:] * self._items.canRotate[rows, None] / radii
        slopes = np.maximum(np.linalg.norm(np.c_[forces, torques], axis=1, keepdims=True), 1e-100)
        # The factor 2 is exact for a harmonic wall.
        factors = np.minimum(2 * (excess[:, None] + ENERGY_TOLERANCE / 2) / slopes, radii / 2) / slopes
        factors *= damping[:, None]
        increments = Rotation.from_rotvec(factors * torques / radii).as_matrix()
        return Poses(poses.positions + factors * forces, increments @ poses.rotations)

    def _getLimits(self, rows: Indices) -> Array:
        return self._limits[self._items.classes[rows]]

    def _proposePoses(self, rows: Indices, rotations: Array) -> Poses:
        classes = self._items.classes[rows]
        offsets = np.einsum("ni,nij->nj", self._rng.random((len(rows), 3)), self._edges[classes])
        canRotate = self._items.canRotate[rows]
        rotations = rotations.copy()
        rotations[canRotate] = drawRandomRotations(int(canRotate.sum()), self._rng)
        return Poses(self._corners[classes] + offsets, rotations)

    def _moveNearAnchors(self, rows: Indices, positions: Array, spread: float) -> None:
        """Replace positions by random ones near anchors, with a deviation of `spread` times the radius."""
        anchors = self._anchors[self._items.classes[rows], self._rng.integers(_ANCHOR_COUNT, size=len(rows))]
        anchors += self._rng.normal(0, spread * self._items.radii[rows, None], anchors.shape)
        np.copyto(positions, anchors, where=np.isfinite(anchors))

    def _surveyClasses(self, rows: Indices, poses: Poses) -> None:
        """Set the energy limit and the proposal cell of each row's class from trial poses."""
        uniformCount = max(_SURVEY_TRIALS // len(rows), _MIN_TRIALS_PER_CLASS) // 2
        trialRows = rows.repeat(2 * uniformCount)
        trials = self._proposePoses(trialRows, poses.rotations.repeat(2 * uniformCount, axis=0))
        positions = trials.positions.reshape(len(rows), 2 * uniformCount, 3)
        # The first half stays uniform. The second is at the minima of the grids, to find small cavities.
        domainSize = np.linalg.norm(self._domain.edges, axis=1).max()
        for index, obstacle in enumerate(self._obstacles):
            block = positions[:, uniformCount + index :: len(self._obstacles)]
            shifts = self._rng.uniform(-0.5, 0.5, (*block.shape[:2], len(obstacle.openDirections)))
            block[:] = self._rng.choice(obstacle.minimumNodes, block.shape[:2])
            block += domainSize * shifts @ obstacle.openDirections
        energies = self._items.evaluatePoses(trialRows, trials, False).reshape(len(rows), -1)
        classes = self._items.classes[rows]
        self._limits[classes] = self._chooseReferenceLevels(energies) + ENERGY_TOLERANCE
        isAllowed = energies <= self._limits[classes, None]
        ranks = np.lexsort((self._rng.random(energies.shape), np.where(isAllowed, -np.inf, energies)))
        self._anchors[classes] = np.take_along_axis(positions, ranks[:, :_ANCHOR_COUNT, None], axis=1)
        isLow = isAllowed.copy()
        np.put_along_axis(isLow, ranks[:, :_ANCHOR_COUNT], True, axis=1)
        sparse = np.flatnonzero(isAllowed[:, :uniformCount].mean(axis=1) < _MIN_ACCEPTANCE)
        # Classes with too few samples to estimate a cell of their own share one.
        for group in (
            sparse[:, None] if uniformCount >= _MIN_TRIALS_PER_CELL or len(sparse) == 0 else [sparse]
        ):
            samples = positions[group][(isAllowed if isAllowed[group].sum() > 30 else isLow)[group]]
            self._corners[classes[group]], self._edges[classes[group]] = self._encloseSamples(samples)

    def _chooseReferenceLevels(self, energies: Array) -> Array:
        """Return zero for each row, unless the energies show that the potential has a constant offset."""
        ordered = np.sort(energies, axis=1)
        levels = np.zeros(len(ordered)) if self._hasWalls else np.maximum(ordered[:, 0], 0)
        if not self._hasOffset:
            return levels
        # Cubic interpolation undershoots next to a wall, so the lowest plateau need not be the minimum.
        window = max(3, ordered.shape[1] // 100)
        lower, upper = ordered[:, :-window], ordered[:, window:]
        isFlat = upper - lower < _PLATEAU_TOLERANCE + _ROUNDING_ERROR * np.abs(upper)
        # A well below a plateau at zero is a binding site, to which the start is not restricted.
        isZeroFlat = (isFlat & (np.abs(upper) < _PLATEAU_TOLERANCE)).any(axis=1)
        # A plateau in the upper half of the range is the top of a wall.
        isFlat &= lower <= (ordered[:, :1] + ordered[:, -1:]) / 2
        plateaus = upper[np.arange(len(upper)), isFlat.argmax(axis=1)]
        return np.where(isFlat.any(axis=1) & ~isZeroFlat, plateaus, levels)

    def _encloseSamples(self, points: Array) -> Cell:
        """Return a part of the domain that contains the points with a margin."""
        corner, edges = self._domain
        fractions = (points - corner) @ np.linalg.inv(edges)
        if self._isPeriodic:
            # Unwrap each axis at its widest gap.
            ordered = np.sort(fractions % 1, axis=0)
            gaps = np.diff(ordered, axis=0, prepend=ordered[-1:] - 1)
            first = ordered[gaps.argmax(axis=0), np.arange(3)]
            fractions = np.where(fractions % 1 < first, fractions % 1 + 1, fractions % 1)
        spans = np.ptp(fractions, axis=0)
        margins = 0.15 * spans + 0.25 * self._items.radii.min() / computeCellHeights(edges)
        lower = fractions.min(axis=0) - margins
        return Cell(corner + lower @ edges, np.minimum(spans + 2 * margins, 1)[:, None] * edges)


def _repeatRows(rows: Indices, minCount: int) -> Indices:
    return np.tile(rows, -(-minCount // len(rows)))


def _acceptTrials(trials: Indices, proposals: Poses, isAllowed: Mask, result: Poses) -> Indices:
    """Copy each row's first allowed proposal to `result`, and return the rows that have none."""
    accepted = np.flatnonzero(isAllowed)
    resolved, first = np.unique(trials[accepted], return_index=True)
    result.setRows(resolved, proposals.selectRows(accepted[first]))
    return np.unique(trials[~np.isin(trials, resolved)])
