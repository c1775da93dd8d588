"""Removes overlaps between bodies by Brownian dynamics without noise, with a repulsion between surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import openmm

from .._bindings.platforms import findPlatform, getPlatformStatus
from .._core.body_state import getBodyState
from .._core.body_type import BodyType
from .._core.force import GridBodyForce
from .._core.grid import Grid
from .._core.integrators import RigidBrownianIntegrator
from .._util.cells import computeCellHeights
from .._util.units import BOLTZMANN, ENERGY, NM, Array, Indices, Mask
from .region import AllowedRegion
from .shapes import PlacementError, Poses, Shape, computeLabPositions, computeSpacing, drawRandomRotations

# The range of the repulsion and the required final clearance, in grid steps. The nodes that
# represent a surface lie up to one step inside it, and interpolation adds up to one step to each margin.
_REPULSION_MARGIN, _OVERLAP_MARGIN = 1.5, 0.0
# A step moves a body by at most about this fraction of its size. The step size decays with each iteration.
_RELATIVE_DISPLACEMENT, _STEP_SIZE_DECAY, _MIN_STEP_SIZE = 0.3, 0.99, 0.2
_STEPS_PER_ITERATION = 5
_PROJECTION_STEPS = 4
_MAX_STALLED_ITERATIONS = 60
# Iterations with a constraint are expensive, so they stop sooner if most bodies still overlap.
_MAX_STALLED_CONSTRAINED_ITERATIONS = 6
# When under 5% of bodies overlap, randomize the orientation of each that has overlapped for 10 iterations.
_REORIENTATION_THRESHOLD, _REORIENTATION_FRACTION = 10, 0.05
# The last overlaps take the most iterations, so below this fraction only their neighborhoods are moved.
_LOCAL_RELAXATION_FRACTION, _MIN_BODIES_FOR_LOCAL_RELAXATION = 0.005, 1000
# For fewer bodies, the CPU finishes before a GPU has compiled its kernels.
_MIN_BODIES_FOR_GPU = 5000


@dataclass
class BodyGroup:
    """Bodies of one shape."""

    shape: Shape
    positions: Array
    rotations: Array
    isMovable: bool
    """Whether placement may change the positions."""
    canRotate: bool


class _Category(NamedTuple):
    shape: Shape
    isMovable: bool
    canRotate: bool


@dataclass
class PackingState:
    """The poses of all bodies, one per row. Bodies of one category are consecutive."""

    categories: list[_Category]
    categoryIndices: Indices
    positions: Array
    rotations: Array
    box: Array | None

    @classmethod
    def fromGroups(cls, groups: Sequence[BodyGroup], box: Array | None) -> Self:
        return cls(
            [
                _Category(group.shape, group.isMovable, group.isMovable and group.canRotate)
                for group in groups
            ],
            np.arange(len(groups)).repeat([len(group.positions) for group in groups]),
            np.concatenate([group.positions for group in groups]),
            np.concatenate([group.rotations for group in groups]),
            box,
        )

    def updateGroups(self, groups: Sequence[BodyGroup]) -> None:
        """Copy the poses back to the groups that were given to fromGroups()."""
        ends = np.cumsum([len(group.positions) for group in groups])
        for group, rows in zip(groups, np.split(np.arange(ends[-1]), ends[:-1]), strict=True):
            if group.isMovable:
                group.positions = self.positions[rows]
            if group.isMovable and group.canRotate:
                group.rotations = self.rotations[rows]

    @property
    def poses(self) -> Poses:
        """A view of the positions and rotations."""
        return Poses(self.positions, self.rotations)

    @property
    def radii(self) -> Array:
        return np.array([category.shape.radius for category in self.categories])[self.categoryIndices]

    @property
    def isMovable(self) -> Mask:
        return np.array([category.isMovable for category in self.categories])[self.categoryIndices]

    @property
    def canRotate(self) -> Mask:
        return np.array([category.canRotate for category in self.categories])[self.categoryIndices]

    def includeNeighbors(self, isSelected: Mask) -> Mask:
        """Return a mask of the selected bodies and, approximately, those whose bounding spheres meet them."""
        from scipy.spatial import KDTree

        assert self.box is not None
        heights = computeCellHeights(self.box)
        points = self.positions @ np.linalg.inv(self.box) % 1 * heights % heights
        radii = self.radii
        tree = KDTree(points[isSelected], boxsize=heights)
        # Searching in both directions keeps one large body from widening the search among the small ones.
        isNear: Mask = tree.query_ball_point(points, 2 * radii, return_length=True) > 0
        neighbors = KDTree(points, boxsize=heights).query_ball_point(
            points[isSelected], 2 * radii[isSelected]
        )
        isNear[np.concatenate(neighbors)] = True
        return isNear


def removeOverlaps(
    state: PackingState, rng: np.random.Generator, region: AllowedRegion | None = None
) -> None:
    """Change the poses of the movable bodies until no bodies overlap. They stay within `region`, if given."""
    constraint = None if region is None else _RegionConstraint(state, region)
    isOverlapping = _relaxOverlaps(state, rng, allowLocalRelaxation=region is None, constraint=constraint)
    if not isOverlapping.any():
        return
    status = f"jam, with {np.count_nonzero(isOverlapping)} of {len(isOverlapping)} still overlapping"
    if region is not None or state.box is None:
        raise PlacementError(
            f"Model: there is no room for the bodies in the region that the fixed potentials allow; they "
            f"{status}. Enlarge that region, add fewer bodies, or pass positions."
        )
    fraction = np.array([category.shape.volume for category in state.categories])[
        state.categoryIndices
    ].sum() / np.linalg.det(state.box)
    raise PlacementError(
        f"Model: the bodies fill {fraction:.0%} of the box and {status}. Enlarge the box, or pass positions."
    )


class _RegionConstraint:
    """Keeps the movable bodies in an allowed region. They must start in it."""

    def __init__(self, state: PackingState, region: AllowedRegion) -> None:
        self._state, self._region = state, region
        self._rows = np.flatnonzero(state.isMovable)
        self._lastAllowed = state.poses.selectRows(self._rows)

    def projectBodies(self) -> None:
        """Move bodies that left the region to its boundary or, failing that, to their last allowed poses."""
        poses = self._state.poses.selectRows(self._rows)
        allowed = np.flatnonzero(self._region.projectPoses(self._rows, poses, _PROJECTION_STEPS) <= 0)
        self._lastAllowed.setRows(allowed, poses.selectRows(allowed))
        self._state.poses.setRows(self._rows, self._lastAllowed)

    def relocateBodies(self, rows: Indices) -> None:
        """Give bodies new allowed poses, since they may be in a compartment that is too small for them."""
        self._state.poses.setRows(rows, self._region.samplePoses(rows, self._state.poses.selectRows(rows)))
        self._lastAllowed = self._state.poses.selectRows(self._rows)


def _relaxOverlaps(
    state: PackingState,
    rng: np.random.Generator,
    allowLocalRelaxation: bool,
    constraint: _RegionConstraint | None = None,
) -> Mask:
    """Move the bodies until none overlap or they jam, and return a mask of those that still overlap."""
    repulsion, overlapCheck = (
        _RepulsionModel(state, margin) for margin in (_REPULSION_MARGIN, _OVERLAP_MARGIN)
    )
    canRotate = state.canRotate
    overlapDurations = np.zeros(len(canRotate), int)
    minOverlap, stalledCount = np.inf, 0
    while True:
        if constraint is None:
            repulsion.takeSteps(_STEPS_PER_ITERATION)
        else:
            for _ in range(_STEPS_PER_ITERATION):
                repulsion.takeSteps(1)
                constraint.projectBodies()
        repulsion.reduceStepSize()
        overlaps = overlapCheck.computeOverlaps()
        if (
            allowLocalRelaxation
            and len(overlaps) >= _MIN_BODIES_FOR_LOCAL_RELAXATION
            and 0 < np.mean(overlaps > 0) < _LOCAL_RELAXATION_FRACTION
        ):
            _relaxLocally(state, overlaps > 0, rng)
            overlaps = overlapCheck.computeOverlaps()
        isOverlapping = overlaps > 0
        minOverlap, stalledCount = (
            (overlaps.sum(), 0) if overlaps.sum() < 0.9 * minOverlap else (minOverlap, stalledCount + 1)
        )
        isOverfull = constraint is not None and np.count_nonzero(isOverlapping) > max(
            len(isOverlapping) / 2, 10
        )
        maxStalledCount = _MAX_STALLED_CONSTRAINED_ITERATIONS if isOverfull else _MAX_STALLED_ITERATIONS
        if not isOverlapping.any() or stalledCount >= maxStalledCount:
            return isOverlapping
        overlapDurations = (overlapDurations + 1) * isOverlapping
        if constraint is not None and np.count_nonzero(isOverlapping) <= max(
            _REORIENTATION_FRACTION * len(isOverlapping), 4
        ):
            trapped = np.flatnonzero(state.isMovable & (overlapDurations >= _REORIENTATION_THRESHOLD))
            constraint.relocateBodies(trapped)
            overlapDurations[trapped] = 0
        elif isOverlapping.mean() < _REORIENTATION_FRACTION:
            isInterlocked = canRotate & (overlapDurations >= _REORIENTATION_THRESHOLD)
            state.rotations[isInterlocked] = drawRandomRotations(int(isInterlocked.sum()), rng)
            overlapDurations[isInterlocked] = 0


def _relaxLocally(state: PackingState, isOverlapping: Mask, rng: np.random.Generator) -> None:
    """Move the overlapping bodies and their neighbors, while the next shell of neighbors stays fixed."""
    isMoving = state.includeNeighbors(isOverlapping)
    moving, boundary = np.flatnonzero(isMoving), np.flatnonzero(state.includeNeighbors(isMoving) & ~isMoving)
    subset = PackingState(
        state.categories
        + [_Category(category.shape, isMovable=False, canRotate=False) for category in state.categories],
        np.r_[state.categoryIndices[moving], state.categoryIndices[boundary] + len(state.categories)],
        state.positions[np.r_[moving, boundary]],
        state.rotations[np.r_[moving, boundary]],
        state.box,
    )
    _relaxOverlaps(subset, rng, allowLocalRelaxation=False)
    state.positions[moving], state.rotations[moving] = (
        poses[: len(moving)] for poses in (subset.positions, subset.rotations)
    )


class _RepulsionModel:
    """A Context in which the bodies of a PackingState repel each other within a margin."""

    def __init__(self, state: PackingState, margin: float) -> None:
        self._state = state
        system, force = openmm.System(), GridBodyForce()
        if state.box is not None:
            system.setDefaultPeriodicBoxVectors(*state.box)
            force.setUsesPeriodicBoundaryConditions(True)
        force.setInterpolation(GridBodyForce.Linear)
        hasFixedBodies = not all(category.isMovable for category in state.categories)
        types: dict[_Category, int] = {}
        self._frames = []
        for index, count in enumerate(np.bincount(state.categoryIndices).tolist()):
            if (category := state.categories[index]) not in types:
                types[category] = force.addBodyType(_createProxyType(category, margin, hasFixedBodies))
            force.addFrameBodies(system, types[category], count)
            self._frames.append(force.getBodyType(types[category]).frameCoordinates.value_in_unit(NM))
        usesGpu = force.getNumBodies() >= _MIN_BODIES_FOR_GPU and getPlatformStatus()["CUDA"] is None
        self._force: GridBodyForce = system.getForce(system.addForce(force))
        self._integrator = RigidBrownianIntegrator(0, 1)
        # The stability check compares energies with kT, which is meaningless for this repulsion.
        self._integrator.setValidatesStepSize(False)
        try:
            self._context = openmm.Context(
                system, self._integrator, findPlatform("CUDA" if usesGpu else "CPU")
            )
            self._setPoses()
            self._context.getState(getEnergy=True)
        except openmm.OpenMMException as error:
            raise ValueError(f"Model: the bodies could not be packed. {error}") from None

    def _setPoses(self) -> None:
        state = self._state
        frames = np.array(self._frames)[state.categoryIndices]
        self._context.setPositions(computeLabPositions(frames, state.positions, state.rotations))

    def reduceStepSize(self) -> None:
        self._integrator.setStepSize(
            max(_STEP_SIZE_DECAY * self._integrator.getStepSize()._value, _MIN_STEP_SIZE)
        )

    def takeSteps(self, stepCount: int) -> None:
        self._setPoses()
        self._integrator.step(stepCount)
        state = getBodyState(self._context, getForces=False, enforcePeriodicBox=self._state.box is not None)
        self._state.positions, self._state.rotations = state.positions.value_in_unit(NM), state.rotations

    def computeOverlaps(self) -> Array:
        self._setPoses()
        overlaps: Array = self._force.getEnergyByBody(self._context).value_in_unit(ENERGY)
        return overlaps


def _createProxyType(category: _Category, margin: float, hasFixedBodies: bool) -> BodyType:
    distance = category.shape.distance
    spacing, values = computeSpacing(distance), distance.values
    size = np.cbrt(category.shape.volume / 4.19)
    # The force is the area of overlap, so these mobilities make a step proportional to the size.
    translation = _RELATIVE_DISPLACEMENT / size * (1 if category.isMovable else 1e-20)
    rotation = translation / category.shape.radius**2 * (4 if category.canRotate else 1e-20)
    proxyType = BodyType(1, size**2, (translation, rotation), 1 / BOLTZMANN)
    surface = Grid(spacing**2 * ((values <= 0) & (values > -spacing)), distance.origin, distance.steps)
    repulsion = Grid(
        np.maximum(min(margin * spacing, 0.9 * values.max()) - values, 0), distance.origin, distance.steps
    )
    # Bodies that the user placed may overlap each other, so they have no potential under the key "fixed".
    proxyType.addDensity("free" if category.isMovable else "fixed", surface)
    proxyType.addPotential("free", repulsion)
    if category.isMovable and hasFixedBodies:
        proxyType.addPotential("fixed", repulsion)
    return proxyType
