"""Perceives the bond orders of ligands from their geometry and their explicit hydrogens."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from ..._data.atoms import StringArray
from ..._util.units import Array, Indices, Mask

# These radii, in nm, are half the single bond lengths of the elements that can have double bonds here.
_SINGLE_BOND_RADII = {"C": 0.076, "N": 0.070, "O": 0.066, "S": 0.104}
# A bond that is shorter than a single bond by this many nm is as likely double as single.
_DOUBLE_BOND_SHORTENING = 0.010
_TRIPLE_BOND_SHORTENING = 0.025
# The mean bond angle is 120 degrees at a planar atom and 109.5 at a tetrahedral one.
# An atom with short bonds can be less planar, as in a fullerene.
_MIN_PLANAR_ANGLE, _MIN_CONJUGATED_ANGLE, _MIN_LINEAR_ANGLE = 118.0, 114.5, 155.0


def countPiBonds(
    positions: Array,
    elements: StringArray,
    pairs: Indices,
    hydrogenCounts: Indices,
    isComplete: Mask,
    isLigand: Mask,
) -> Indices:
    """Return the number of pi bonds of each atom, apart from those of oxoacids of P and S.

    The pi bonds are a maximum-weight matching, in which short bonds and planar carbons have high weights.
    `isComplete` marks the carbons whose hydrogens are all explicit. Only atoms in `isLigand` get pi bonds.
    """
    atomCount = len(positions)
    degrees = np.bincount(pairs.ravel(), minlength=atomCount)
    radii = np.full(atomCount, np.nan)
    for element, radius in _SINGLE_BOND_RADII.items():
        radii[elements == element] = radius
    vectors = positions[pairs[:, 1]] - positions[pairs[:, 0]]
    lengths = np.linalg.norm(vectors, axis=1)
    shortenings = np.nan_to_num(radii[pairs].sum(axis=1) - lengths)
    meanShortenings = np.bincount(pairs.ravel(), shortenings.repeat(2), atomCount) / np.maximum(degrees, 1)
    # The squared sum of n unit vectors is n + n (n - 1) times the mean cosine of their angles.
    sums = np.zeros((atomCount, 3))
    np.add.at(sums, pairs[:, 0], vectors / lengths[:, None])
    np.add.at(sums, pairs[:, 1], -vectors / lengths[:, None])
    cosines = ((sums**2).sum(axis=1) - degrees) / np.maximum(degrees * (degrees - 1), 1)
    angles = np.degrees(np.arccos(cosines.clip(-1, 1)))

    isCarbon, isNitrogen = elements == "C", elements == "N"
    valences = degrees + hydrogenCounts
    isConjugated = (angles > _MIN_CONJUGATED_ANGLE) & (meanShortenings > 0)
    isPlanar = (degrees == 3) & ((angles > _MIN_PLANAR_ANGLE) | isConjugated)
    isLinear = (
        (degrees == 2) & (angles > _MIN_LINEAR_ANGLE) & (meanShortenings > _DOUBLE_BOND_SHORTENING)
    ) | ((degrees == 1) & (meanShortenings > _TRIPLE_BOND_SHORTENING))
    capacities = np.select(
        [~isLigand | np.isnan(radii), isComplete, degrees == 3, isCarbon, isNitrogen],
        [
            0,
            4 - valences,
            isPlanar & (valences == 3) & (isCarbon | isNitrogen),
            1 + isLinear,
            (valences < 4) * (1 + isLinear),
        ],
        valences == 1,
    ).clip(0, 2) * (degrees < 4)
    twoBondScores = (meanShortenings / 0.003 - 2).clip(-3, 2) + ((angles - 114) / 6).clip(-0.3, 1)
    atomScores = np.select(
        # A pi bond makes a nitrogen with three neighbors a cation, so it forms only where a carbon needs it.
        [isComplete, isCarbon & (degrees == 3), isCarbon & (degrees == 2), isNitrogen & (valences == 3)],
        [10, 3, twoBondScores, -2],
        0,
    )
    weights = atomScores[pairs].sum(axis=1) + shortenings / _DOUBLE_BOND_SHORTENING - 1
    isCandidate = (capacities[pairs] > 0).all(axis=1) & (weights > 0)
    candidates = pairs[isCandidate]
    if len(candidates) == 0:
        return np.zeros(atomCount, np.intp)
    involved, rows = np.unique(candidates, return_inverse=True)
    incidence = coo_array((np.ones(candidates.size), (rows.ravel(), np.arange(len(candidates)).repeat(2))))
    solution = milp(
        -weights[isCandidate],
        integrality=1,
        bounds=Bounds(0, 2),
        constraints=LinearConstraint(incidence, ub=capacities[involved]),
    )
    return np.bincount(candidates.ravel(), np.rint(solution.x).repeat(2), atomCount).astype(np.intp)
