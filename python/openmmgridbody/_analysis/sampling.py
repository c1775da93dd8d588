"""The selection of bodies from a trajectory, and the statistics of independent samples."""

import numpy as np

from .._io.poses import BodyTrajectory
from .._util.units import Array, Indices

MIN_SAMPLE_COUNT = 8
"""A trajectory is split into blocks if that is needed to obtain this many independent samples."""


def selectBodies(trajectory: BodyTrajectory, type: str | int | None) -> tuple[Indices, str]:
    """Return the indices and a label of the bodies with a type name or index, or of all for None."""
    names = trajectory.typeNames
    typeIndices = [index for index, name in enumerate(names) if type in (None, index, name)]
    bodies = np.flatnonzero(np.isin(trajectory.types, typeIndices))
    if bodies.size == 0:
        raise ValueError(f"The trajectory has no body of the type {type!r}; its types are {names}.")
    return bodies, names[typeIndices[0]] if len(typeIndices) == 1 or type is not None else "all bodies"


def computeStandardError(samples: Array) -> Array:
    """Return the standard error of the mean along the first axis."""
    return samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
