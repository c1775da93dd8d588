"""Initial positions and orientations at which bodies do not overlap."""

from collections.abc import Sequence

import numpy as np

from .._util.cells import computeCellHeights
from .._util.units import Array
from .packing import BodyGroup, PackingState, removeOverlaps
from .shapes import PlacementError, Shape

# Random packings of hard bodies jam at about this volume fraction.
_MAX_VOLUME_FRACTION = 0.64


class VolumeBudget:
    """The running total of the volume of randomly placed bodies, which rejects an impossible count early."""

    def __init__(self, box: Array) -> None:
        self._boxVolume = float(np.linalg.det(box))
        self._bodyCount, self._boundingVolume, self._volume = 0, 0.0, 0.0
        # A shape's volume is expensive, and is needed only if the bounding spheres exceed the limit.
        self._unmeasured: list[tuple[Shape, int]] = []

    def validateVolume(self, shape: Shape, count: int) -> None:
        if self._boundingVolume + 4.19 * shape.radius**3 * count < _MAX_VOLUME_FRACTION * self._boxVolume:
            return
        self._volume += sum(other.volume * otherCount for other, otherCount in self._unmeasured)
        self._unmeasured.clear()
        fraction = (self._volume + shape.volume * count) / self._boxVolume
        if fraction > _MAX_VOLUME_FRACTION:
            raise PlacementError(
                f"Model: {self._bodyCount + count} bodies would fill {fraction:.0%} of the box, and random "
                f"packings jam at {_MAX_VOLUME_FRACTION:.0%}. Enlarge the box, or pass positions."
            )

    def addBodies(self, shape: Shape, count: int) -> None:
        self._bodyCount += count
        self._boundingVolume += 4.19 * shape.radius**3 * count
        self._unmeasured.append((shape, count))


def placeBodies(groups: Sequence[BodyGroup], box: Array | None, rng: np.random.Generator) -> None:
    """Set the positions of the movable groups. Removing overlaps may also rotate the bodies."""
    movableGroups = [group for group in groups if group.isMovable]
    counts = [len(group.rotations) for group in movableGroups]
    occupied = np.concatenate(
        [np.empty((0, 3)), *(group.positions for group in groups if not group.isMovable)]
    )
    sites = _chooseLatticeSites(
        sum(counts), 2 * max(group.shape.radius for group in groups), box, occupied, rng
    )
    isCrowded = len(sites) < sum(counts)
    if isCrowded:
        assert box is not None
        sites = _drawStratifiedPositions(sum(counts), box, rng)
    for group, block in zip(movableGroups, np.split(sites, np.cumsum(counts)[:-1]), strict=True):
        group.positions = block
    if isCrowded:
        state = PackingState.fromGroups(groups, box)
        removeOverlaps(state, rng)
        state.updateGroups(groups)


def _chooseLatticeSites(
    count: int, spacing: float, box: Array | None, occupied: Array, rng: np.random.Generator
) -> Array:
    """Return up to `count` random lattice sites, at least `spacing` from each other and from `occupied`."""
    sideCount = int(np.ceil((count + 8 * len(occupied)) ** (1 / 3)))
    cell = sideCount * spacing * np.eye(3) if box is None else box
    heights = computeCellHeights(cell)
    # The upper limit bounds the memory for a large box, and leaves enough sites for a random choice.
    shape = np.clip(np.floor(heights / spacing + 1e-9), 1, 4 * sideCount).astype(int)

    isVacant = np.ones(shape, dtype=bool)
    coordinates = occupied @ np.linalg.inv(cell) * shape - 0.5
    cutoff = spacing / heights * shape - 1e-6
    for corner in np.ndindex(2, 2, 2):
        site = np.floor(coordinates) + corner
        isNear = (np.abs(site - coordinates) < cutoff).all(axis=1)
        isVacant[tuple((site[isNear].astype(int) % shape).T)] = False
    sites = np.argwhere(isVacant)
    return (rng.choice(sites, min(count, len(sites)), replace=False) + 0.5) / shape @ cell


def _drawStratifiedPositions(count: int, box: Array, rng: np.random.Generator) -> Array:
    """Return one random point in each of `count` cells, which gives fewer deep overlaps than uniform ones."""
    heights = computeCellHeights(box)
    shape = np.ceil(heights * np.cbrt(count / heights.prod())).astype(int)
    cells = np.transpose(np.unravel_index(rng.choice(shape.prod(), count, replace=False), shape))
    return (cells + rng.uniform(0.2, 0.8, (count, 3))) / shape @ box
