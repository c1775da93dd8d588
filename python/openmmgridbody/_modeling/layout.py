"""The initial poses of a Model's bodies and particles, in each replica."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import openmm

from .._core.body_type import BodyType
from .._core.force import GridBodyForce
from .._core.topology import Residues
from .._util.units import Array, Indices
from .confinement import Confinement
from .packing import BodyGroup
from .placement import VolumeBudget, placeBodies
from .shapes import BodyMembers, Poses, Shape, computeLabPositions, drawRandomRotations


@dataclass
class Batch:
    """The bodies of one call to addBodies(), or the particles of one call to addParticles()."""

    residues: Residues
    type: BodyType | None
    positions: Array | None
    rotations: Array | None = None
    coordinates: Array | None = None
    """The body-frame coordinates of each body's particles."""
    isRandom: bool = False
    """Whether the positions are drawn at random."""
    hasRandomRotations: bool = False
    typeIndex: int = -1
    """The index of the type in the force."""


def countGrids(bodyType: BodyType) -> int:
    """Return the number of grids and site sets. These can only be added, so it identifies a revision."""
    siteSetCount = len(bodyType.sites) + len(bodyType.effectiveSites) + (bodyType.farField is not None)
    return len(bodyType.densities) + siteSetCount + len(bodyType.potentials)


class Layout:
    """The batches of a Model, with the random generators that place them."""

    def __init__(
        self, system: openmm.System, force: GridBodyForce, box: Array | None, seed: int | None
    ) -> None:
        self.batches: list[Batch] = []
        self._system, self._force = system, force
        self._box, self._rng = box, np.random.default_rng(seed)
        # With a separate stream, placements that need no correction do not depend on the force.
        self._confinementRng = self._rng.spawn(1)[0]
        self._shapes: dict[tuple[BodyType, int], Shape] = {}
        self._budget = None if box is None else VolumeBudget(box)
        self._lastConfinement: Confinement | None = None

    def addBatch(self, batch: Batch) -> None:
        if self._budget is not None and batch.type is not None and batch.isRandom:
            self._budget.addBodies(self._getShape(batch.type), batch.residues.number)
        self.batches.append(batch)
        self.invalidateConfinement()

    def invalidateConfinement(self) -> None:
        """Mark the first replica's poses for a new check, because there are new batches or grids."""
        self._lastConfinement = None

    def drawRotations(self, count: int) -> Array:
        return drawRandomRotations(count, self._rng)

    def drawPositions(self, count: int) -> Array:
        assert self._box is not None
        return self._rng.random((count, 3)) @ self._box

    def validateVolume(self, bodyType: BodyType, count: int) -> None:
        """Raise PlacementError if `count` more randomly placed bodies cannot fit in the box."""
        if self._budget is not None:
            self._budget.validateVolume(self._getShape(bodyType), count)

    def computePositions(self, replicas: range) -> Array:
        """Return the positions of all particles of the replicas.

        The positions of replica 0 are kept for as long as the force allows them. Each other replica
        redraws the random positions and rotations.
        """
        confinement = None
        if any(batch.isRandom for batch in self.batches) and (
            self._force.getNumFixedPotentials() > 0 or self._force.getNumParticleSets() > 0
        ):
            confinement = Confinement(self._force, self._system.getNumParticles(), self._box)
        blocks = [np.empty((0, 3))]
        for replica in replicas:
            batches = self.batches if replica == 0 else list(map(self._redrawBatch, self.batches))
            if any(batch.positions is None for batch in batches):
                self._placeBatches(batches)
            if confinement is not None and (
                replica > 0 or not confinement.hasSameTerms(self._lastConfinement)
            ):
                self._confineBodies(batches, confinement)
                self._confineParticles(batches, confinement)
                if replica == 0:
                    self._lastConfinement = confinement
            for batch in batches:
                assert batch.positions is not None
                if batch.coordinates is None or batch.rotations is None:
                    blocks.append(batch.positions)
                else:
                    blocks.append(computeLabPositions(batch.coordinates, batch.positions, batch.rotations))
        return np.concatenate(blocks)

    def _getShape(self, bodyType: BodyType) -> Shape:
        key = bodyType, countGrids(bodyType)
        if key not in self._shapes:
            self._shapes[key] = Shape(bodyType)
        return self._shapes[key]

    def _redrawBatch(self, batch: Batch) -> Batch:
        if not batch.isRandom:
            return batch
        if batch.type is None:
            return replace(batch, positions=self.drawPositions(batch.residues.number))
        rotations = self.drawRotations(batch.residues.number) if batch.hasRandomRotations else batch.rotations
        return replace(batch, positions=None, rotations=rotations)

    @contextmanager
    def _editGroups(
        self, batches: list[Batch], isMovable: Callable[[Batch], bool]
    ) -> Iterator[list[BodyGroup]]:
        """Yield a BodyGroup for each batch of bodies, and copy the poses back unless there is an error."""
        groups = {
            index: BodyGroup(
                self._getShape(batch.type),
                np.empty((0, 3)) if batch.positions is None else batch.positions,
                batch.rotations,
                isMovable=isMovable(batch),
                canRotate=batch.hasRandomRotations,
            )
            for index, batch in enumerate(batches)
            if batch.type is not None and batch.rotations is not None
        }
        yield list(groups.values())
        for index, group in groups.items():
            batches[index].positions, batches[index].rotations = group.positions, group.rotations

    def _placeBatches(self, batches: list[Batch]) -> None:
        with self._editGroups(batches, lambda batch: batch.positions is None) as groups:
            placeBodies(groups, self._box, self._rng)

    def _confineBodies(self, batches: list[Batch], confinement: Confinement) -> None:
        bodyBatches = [batch for batch in batches if batch.coordinates is not None]
        if self._force.getNumFixedPotentials() == 0 or not any(batch.isRandom for batch in bodyBatches):
            return
        counts = [batch.residues.number for batch in bodyBatches]
        sizes = np.repeat([len(batch.residues.atomNames) for batch in bodyBatches], counts)
        members = BodyMembers(
            np.arange(len(sizes)).repeat(sizes),
            findParticles(batches, lambda batch: batch.type is not None),
            np.concatenate(
                [np.tile(b.coordinates, (b.residues.number, 1)) for b in batches if b.coordinates is not None]
            ),
        )
        typeIndices = np.repeat([batch.typeIndex for batch in bodyBatches], counts)
        with self._editGroups(batches, lambda batch: batch.isRandom) as groups:
            confinement.moveBodies(groups, typeIndices, members, self._confinementRng)

    def _confineParticles(self, batches: list[Batch], confinement: Confinement) -> None:
        particles = findParticles(batches, _hasRandomParticles)
        if len(particles) == 0:
            return
        posesByType = defaultdict(list)
        for batch in batches:
            if batch.type is not None:
                posesByType[batch.typeIndex].append((batch.positions, batch.rotations))
        bodyPoses = {
            typeIndex: Poses(*map(np.concatenate, zip(*poses, strict=True)))
            for typeIndex, poses in posesByType.items()
        }
        selected = list(filter(_hasRandomParticles, batches))
        points = np.concatenate([batch.positions for batch in selected if batch.positions is not None])
        confinement.moveParticles(particles, points, bodyPoses, self._confinementRng)
        ends = np.cumsum([batch.residues.number for batch in selected])
        for batch, block in zip(selected, np.split(points, ends[:-1]), strict=True):
            batch.positions = block


def findParticles(batches: list[Batch], isSelected: Callable[[Batch], bool]) -> Indices:
    """Return the indices in the System of the particles of some batches."""
    sizes = np.array([batch.residues.number * len(batch.residues.atomNames) for batch in batches], int)
    return np.flatnonzero(np.array(list(map(isSelected, batches)), bool).repeat(sizes)).astype(np.int32)


def _hasRandomParticles(batch: Batch) -> bool:
    return batch.type is None and batch.isRandom
