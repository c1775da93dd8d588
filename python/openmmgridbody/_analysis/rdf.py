"""The radial distribution function g(r) of a trajectory of poses."""

import numpy as np
from openmm import unit

from .._io.poses import BodyTrajectory
from .._util.cells import computeCellHeights
from .._util.units import NM, Quantity, toPositive
from .curves import Curve
from .sampling import MIN_SAMPLE_COUNT, computeStandardError, selectBodies


def computeRadialDistribution(
    trajectory: BodyTrajectory,
    type: str | int | None = None,
    otherType: str | int | None = None,
    maxDistance: Quantity = None,
    bins: int = 100,
    maxFrameCount: int = 200,
) -> Curve:
    """Compute g(r) between the centers of bodies of `type` and of `otherType`, which defaults to `type`.

    `maxDistance` is in nm. Its default is half the width of the box, or four mean distances between bodies if
    that is less. Consecutive frames are correlated, so at most `maxFrameCount` evenly spaced frames are used.
    Errors come from the scatter among eight blocks of the run.
    """
    from scipy.spatial import KDTree

    trajectory = trajectory[:: max(1, -(-len(trajectory) // max(maxFrameCount, 2)))]
    if trajectory.boxes is None or len(trajectory) < 2:
        raise ValueError(
            f"g(r) needs a periodic box and two frames or more; there are {len(trajectory)} frames."
        )
    (firstBodies, label), (secondBodies, otherLabel) = (
        selectBodies(trajectory, t) for t in (type, type if otherType is None else otherType)
    )
    sharedCount = np.intersect1d(firstBodies, secondBodies).size
    if len(firstBodies) * len(secondBodies) == sharedCount:
        raise ValueError(f"g(r) needs two bodies; there is one of {label}.")
    boxes = np.array(trajectory.boxes.value_in_unit(NM))
    inverses, volumes = np.linalg.inv(boxes), np.linalg.det(boxes)
    heights = computeCellHeights(boxes)
    defaultCutoff = min(
        heights.min() / 2, 4 * np.cbrt(volumes.mean() / max(len(firstBodies), len(secondBodies)))
    )
    cutoff = (
        defaultCutoff if maxDistance is None else toPositive(maxDistance, unit.nanometer, "g(r): maxDistance")
    )
    if cutoff > heights.min() / 2 or bins < 1:
        raise ValueError(
            f"g(r): maxDistance is {cutoff} nm and bins is {bins}; maxDistance must be at most "
            f"{heights.min() / 2} nm, half the box, and bins must be at least 1."
        )
    edges = np.linspace(0, cutoff, bins + 1)
    shifts = np.array(list(np.ndindex(3, 3, 3)))[:, None] - 1
    histograms = []
    for positions, box, inverse, height in zip(
        trajectory.positions._value, boxes, inverses, heights, strict=True
    ):
        fractions = positions @ inverse % 1
        images = (fractions[secondBodies] + shifts).reshape(-1, 3)
        images = images[(np.abs(images - 0.5) <= 0.5 + cutoff / height).all(axis=1)]
        pairs = KDTree(fractions[firstBodies] @ box).sparse_distance_matrix(
            KDTree(images @ box), cutoff, output_type="ndarray"
        )
        counts = np.histogram(pairs["v"], bins, (0, cutoff))[0]
        counts[0] -= sharedCount
        histograms.append(counts)
    idealCounts = (
        (len(firstBodies) * len(secondBodies) - sharedCount)
        * np.diff(4 / 3 * np.pi * edges**3)
        / volumes[:, None]
    )
    values = np.array(histograms) / idealCounts
    blocks = np.array(
        [block.mean(axis=0) for block in np.array_split(values, min(MIN_SAMPLE_COUNT, len(values)))]
    )
    name = label if otherLabel == label else f"{label} - {otherLabel}"
    return Curve(
        name,
        "r (nm)",
        "g(r)",
        (edges[1:] + edges[:-1]) / 2,
        values.mean(axis=0),
        computeStandardError(blocks),
    )
