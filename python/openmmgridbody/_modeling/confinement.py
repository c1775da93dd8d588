"""Moves randomly placed bodies and particles out of the fixed potentials and bodies that repel them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._core.force import GridBodyForce
from .._core.parameters import FixedPotentialParameters
from .._util.cells import findPairs
from .._util.units import Array, Indices, Mask
from .obstacles import Obstacle, createObstacle
from .packing import BodyGroup, PackingState, removeOverlaps
from .probes import DensityProbe, ForceSettings
from .region import AllowedRegion, Cell, PlacementItems
from .shapes import BodyMembers, PlacementError, Poses
from .trial_energy import BodyEnergy, ParticleEnergy, PlacedBodies, mergeParticleSets

# A potential without a wall has no definite capacity, so it is scaled down until all items fit.
_SOFT_SCALES = (1 / 8, 1 / 64, 1 / 512, 1 / 4096)
_INSERTION_ITERATIONS = 16
# A local volume fraction that no packing can resolve, with a margin for fluctuations.
_MAX_LOCAL_FRACTION = 1.2
# Above this volume fraction, scaling down the soft potentials is preferable to a slow attempt that may jam.
_MAX_SOFT_FRACTION = 0.3


class Confinement:
    """A snapshot of the terms of a force that restrict placement."""

    def __init__(self, force: GridBodyForce, particleCount: int, box: Array | None) -> None:
        self._force, self._box = force, box
        parameters = {
            force.getGlobalParameterName(index): force.getGlobalParameterDefaultValue(index)
            for index in range(force.getNumGlobalParameters())
        }
        self._potentials = list(map(force.getFixedPotentialParameters, range(force.getNumFixedPotentials())))
        sets = list(map(force.getParticleSetParameters, range(force.getNumParticleSets())))
        interactions = {entry.key: force.getInteraction(entry.key) for entry in self._potentials + sets}
        self._keyScales = {key: parameters.get(entry.scale, 1.0) for key, entry in interactions.items()}
        interpolations = {key: entry.interpolation for key, entry in interactions.items()}
        self._settings = ForceSettings(box, interpolations, parameters)
        self._terms = [
            replace(term, weights=term.weights * self._keyScales[term.key])
            for term in mergeParticleSets(sets, particleCount)
            if self._keyScales[term.key] != 0
        ]

    def hasSameTerms(self, other: "Confinement | None") -> bool:
        """Return whether another snapshot of the same force allows the same poses."""
        return other is not None and self._describeTerms() == other._describeTerms()

    def _describeTerms(self) -> list[object]:
        # Grids are immutable, and a snapshot keeps them alive, so an address identifies one.
        potentials = [
            (p.grid.values.ctypes.data, p.key, p.scale, p.boundary, p.types, repr(p.cellCenter))
            for p in self._potentials
        ]
        terms = [
            (
                t.key,
                t.expression,
                [array.tobytes() for array in (t.particles, t.weights, *t.parameters.values())],
            )
            for t in self._terms
        ]
        return [
            potentials,
            terms,
            self._keyScales,
            self._settings.interpolations,
            self._settings.globalParameters,
        ]

    @cached_property
    def _obstacles(self) -> list[Obstacle]:
        expressionKeys = {term.key for term in self._terms if term.expression is not None}
        obstacles = [
            createObstacle(potential, self._box, potential.key in expressionKeys)
            for potential in self._potentials
            if self._keyScales[potential.key] != 0
        ]
        return [obstacle for obstacle in obstacles if obstacle is not None]

    def _runWithSoftening(self, runAttempt: Callable[[list[Obstacle], bool], None]) -> None:
        """Call `runAttempt(obstacles, isWeakest)` with the strongest obstacles for which it succeeds."""

        def scaleObstacles(scale: float) -> list[Obstacle]:
            return [
                obstacle._replace(potential=_scalePotential(obstacle.potential, factor))
                for obstacle in self._obstacles
                if (factor := max(scale, obstacle.minScale)) > 0
            ]

        minScale = min((obstacle.minScale for obstacle in self._obstacles), default=1)
        if minScale < 1:
            with suppress(PlacementError):
                runAttempt(self._obstacles, False)
                return
        # If the weakest attempt fails, so would the stronger ones. If those fail, its result is kept.
        runAttempt(scaleObstacles(0), True)
        for scale in (scale for scale in _SOFT_SCALES if scale > minScale):
            with suppress(PlacementError):
                runAttempt(scaleObstacles(scale), False)
                return

    def moveBodies(
        self,
        groups: Sequence[BodyGroup],
        typeIndices: Indices,
        members: BodyMembers,
        rng: np.random.Generator,
    ) -> None:
        """Change the non-overlapping poses of the movable groups until all poses are also allowed.

        `typeIndices` has one element for each body of the groups.
        """

        def runAttempt(obstacles: list[Obstacle], isWeakest: bool) -> None:
            probes = dict(self._createProbes(typeIndices, obstacles))
            particleEnergy = ParticleEnergy(self._terms, obstacles, [], self._settings)
            energy = BodyEnergy(probes, typeIndices, particleEnergy, members)
            state = PackingState.fromGroups(groups, self._box)
            rows = energy.bodies[state.isMovable[energy.bodies]]
            if len(rows) == 0:
                return
            items = PlacementItems(
                energy.evaluatePoses,
                lambda row: f"body {row}, of type {typeIndices[row]}",
                _classifyRows(np.c_[typeIndices, np.bincount(members.bodies), state.canRotate]),
                state.radii,
                state.canRotate,
            )
            region = self._createRegion(items, obstacles, rng)
            violations = rows[region.findViolations(rows, state.poses.selectRows(rows))]
            if len(violations) == 0:
                return
            if not _insertBodies(state, violations, region):
                _validateLocalDensity(state, _MAX_LOCAL_FRACTION if isWeakest else _MAX_SOFT_FRACTION)
                removeOverlaps(state, rng, region)
            state.updateGroups(groups)

        self._runWithSoftening(runAttempt)

    def moveParticles(
        self, particles: Indices, points: Array, bodyPoses: Mapping[int, Poses], rng: np.random.Generator
    ) -> None:
        """Redraw the rows of `points`, which are the positions of `particles`, that are not allowed.

        `bodyPoses` has the poses of the bodies by the index of their type.
        """
        samplesCharge = any(term.key == "charge" for term in self._terms)
        bodies = []
        for index, poses in bodyPoses.items():
            bodyType = self._force.getBodyType(index)
            potentials = bodyType.computeTotalPotentials() if samplesCharge else bodyType.potentials
            bodies.append(PlacedBodies(potentials, poses))

        def runAttempt(obstacles: list[Obstacle], _isWeakest: bool) -> None:
            energy = ParticleEnergy(self._terms, obstacles, bodies, self._settings)
            rows = np.flatnonzero(np.isin(particles, energy.particles))
            if len(rows) == 0:
                return
            items = PlacementItems(
                lambda rows, poses, getForces: energy.evaluatePoses(particles[rows], poses, getForces),
                lambda row: f"particle {particles[row]}",
                _classifyRows(
                    np.concatenate([term.tabulateParameters(particles) for term in self._terms], 1)
                ),
                np.ones(len(particles)),
                np.zeros(len(particles), bool),
            )
            region = self._createRegion(items, obstacles, rng)
            poses = Poses(points, np.broadcast_to(np.eye(3), (len(points), 3, 3)))
            rows = rows[region.findViolations(rows, poses.selectRows(rows))]
            points[rows] = region.samplePoses(rows, poses.selectRows(rows)).positions

        self._runWithSoftening(runAttempt)

    def _createProbes(
        self, typeIndices: Indices, obstacles: Sequence[Obstacle]
    ) -> Iterator[tuple[int, DensityProbe]]:
        for typeIndex in np.unique(typeIndices).tolist():
            bodyType = self._force.getBodyType(typeIndex)
            keys = bodyType.densities.keys() | bodyType.sites.keys()
            potentials = [
                _scalePotential(potential, self._keyScales[potential.key])
                for potential in (obstacle.potential for obstacle in obstacles)
                if potential.key in keys and (potential.types is None or typeIndex in potential.types)
            ]
            if potentials:
                yield typeIndex, DensityProbe(bodyType, potentials, self._settings)

    def _createRegion(
        self, items: PlacementItems, obstacles: Sequence[Obstacle], rng: np.random.Generator
    ) -> AllowedRegion:
        if self._box is not None:
            return AllowedRegion(items, obstacles, Cell(np.zeros(3), self._box), True, rng)
        # The margin can hold all bodies, even if the grids exclude their entire volume.
        margin = items.radii.max() + 2 * np.cbrt(np.sum(items.radii**3))
        corners = np.concatenate([obstacle.corners for obstacle in obstacles])
        return AllowedRegion(items, obstacles, Cell.enclosePoints(corners, margin), False, rng)


def _scalePotential(potential: FixedPotentialParameters, factor: float) -> FixedPotentialParameters:
    return potential._replace(scale=potential.scale * factor)


def _classifyRows(table: ArrayLike) -> Indices:
    return np.unique(table, axis=0, return_inverse=True)[1].ravel()


def _insertBodies(state: PackingState, pending: Indices, region: AllowedRegion) -> bool:
    """Give bodies random allowed poses, and return whether none of their bounding spheres collides."""
    for _ in range(_INSERTION_ITERATIONS):
        state.poses.setRows(pending, region.samplePoses(pending, state.poses.selectRows(pending)))
        isColliding = _findCollisions(state, pending)
        pending = pending[isColliding]
        # With many bodies, a low success rate means that removeOverlaps() is needed in any case.
        if len(pending) == 0 or (len(pending) > 30 and isColliding.mean() > 0.9):
            break
    return len(pending) == 0


def _findCollisions(state: PackingState, pending: Indices) -> Mask:
    """Return which pending bodies intersect the bounding sphere of a placed or an earlier pending body."""
    radii, positions = state.radii, state.positions
    ranks = np.full(len(radii), -1)
    ranks[pending] = np.arange(len(pending))
    isColliding = np.zeros(len(radii), bool)
    # Searching by size class keeps one large body from widening the search among the small ones.
    sizeClasses = np.floor(np.log2(radii))
    for first, second in itertools.product(np.unique(sizeClasses[pending]), np.unique(sizeClasses)):
        rows, others = pending[sizeClasses[pending] == first], np.flatnonzero(sizeClasses == second)
        cutoff = radii[rows].max() + radii[others].max()
        i, j, offsets = findPairs(positions[rows], positions[others], cutoff, state.box)
        i, j = rows[i], others[j]
        isColliding[i[(ranks[j] < ranks[i]) & (np.linalg.norm(offsets, axis=1) < radii[i] + radii[j])]] = True
    return isColliding[pending]


def _validateLocalDensity(state: PackingState, maxFraction: float) -> None:
    """Reject a severe excess of bodies early, since removing their overlaps would take quadratic time."""
    for shape in dict.fromkeys(category.shape for category in state.categories):
        isSelected = np.array(
            [category.shape is shape and category.isMovable for category in state.categories]
        )[state.categoryIndices]
        if len(positions := state.positions[isSelected]) == 0:
            continue
        samples, cutoff = positions[:: -(-len(positions) // 100)], 2 * shape.radius
        neighborCount = len(findPairs(samples, positions, cutoff, state.box)[0]) / len(samples)
        fraction = neighborCount * shape.volume / (4 / 3 * np.pi * cutoff**3)
        if fraction > maxFraction:
            raise PlacementError(
                f"Model: there is no room for {len(positions)} bodies of {shape.volume:.3g} nm^3, which "
                f"would fill {fraction:.0%} or more of the region that the fixed potentials allow. Enlarge "
                "that region, add fewer bodies, or pass positions."
            )
