"""The definition of when two bodies have associated."""

import difflib
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy

from .. import _native
from .._core.body_type import BodyType, unwrapBodyType
from .._data.atoms import Atoms
from .._util.units import NM, Array, Indices, Mask, Quantity, toScalar, toShape

# The weight of a residue in a superposition falls by e over this distance from the contacts, in nm.
_SUPERPOSITION_RANGE = 1.0
_MIN_ALIGNED_FRACTION = 0.5


class ReactionCriterion:
    """Two bodies have associated when at least `minContactCount` contacts are within `distance`.

    Parameters
    ----------
    firstPoints, secondPoints
        The two points of each contact, as N x 3 positions in nm, each in the frame of its own body.
    distance
        The distance within which a contact is formed, in nm.
    minContactCount
        The number of contacts that must be formed at the same time.
    """

    def __init__(
        self, firstPoints: Quantity, secondPoints: Quantity, distance: Quantity, minContactCount: int = 1
    ) -> None:
        self._native = _native.ReactionCriterion(
            toShape(firstPoints, NM, "ReactionCriterion: firstPoints", (-1, 3)),
            toShape(secondPoints, NM, "ReactionCriterion: secondPoints", (-1, 3)),
            toScalar(distance, NM, "ReactionCriterion: distance"),
            operator.index(minContactCount),
        )

    @classmethod
    def fromComplex(
        cls,
        first: BodyType,
        second: BodyType,
        *,
        unboundFirst: BodyType | None = None,
        unboundSecond: BodyType | None = None,
    ) -> Self:
        """Create the default criterion of two types that were built from the coordinates of their complex.

        It depends only on the backbones, so it is the same for a mutant.

        Parameters
        ----------
        first, second
            The partners in the complex.
        unboundFirst, unboundSecond
            Other structures of the partners, in any position. Each is superposed on the partner's alpha
            carbons, and the criterion then refers to it in place of the partner.
        """
        backbones = [_selectBackbone(_getAtoms(first, "first")), _selectBackbone(_getAtoms(second, "second"))]
        centers = [toShape(partner.center, NM, "BodyType: center", (3,)) for partner in (first, second)]
        native = _native.ReactionCriterion.fromComplex(backbones[0], backbones[1], centers[1] - centers[0])
        points = [native.getFirstPoints().reshape(-1, 3), native.getSecondPoints().reshape(-1, 3)]
        partners = (first, unboundFirst, "unboundFirst"), (second, unboundSecond, "unboundSecond")
        for index, (bound, unbound, name) in enumerate(partners):
            if unbound is not None:
                points[index] = _transferPoints(points[index], bound, unbound, name)
        return cls(points[0], points[1], native.getDistance(), native.getMinContactCount())

    @classmethod
    def fromAtoms(
        cls,
        first: BodyType,
        second: BodyType,
        contacts: Sequence[tuple[str, str]],
        distance: Quantity,
        minContactCount: int = 1,
    ) -> Self:
        """Create a criterion from pairs of atoms, such as ``[("A:59:CZ", "D:76:CD")]``.

        Each atom is written as CHAIN:RESIDUE:NAME. `distance` is in nm.
        """
        firstAtoms, secondAtoms = _getAtoms(first, "first"), _getAtoms(second, "second")
        if not contacts or any(isinstance(pair, str) or len(pair) != 2 for pair in contacts):
            raise ValueError(f"ReactionCriterion: contacts is {contacts!r}; it must list pairs of atoms.")
        return cls(
            [_findAtom(firstAtoms, pair[0], "first") for pair in contacts],
            [_findAtom(secondAtoms, pair[1], "second") for pair in contacts],
            distance,
            minContactCount,
        )

    @property
    def firstPoints(self) -> Quantity:
        """The N x 3 points of the first body, in nm."""
        return self._native.getFirstPoints().reshape(-1, 3) * NM

    @property
    def secondPoints(self) -> Quantity:
        """The N x 3 points of the second body, in nm."""
        return self._native.getSecondPoints().reshape(-1, 3) * NM

    @property
    def distance(self) -> Quantity:
        """The distance within which a contact is formed, in nm."""
        return self._native.getDistance() * NM

    @property
    def minContactCount(self) -> int:
        """The number of contacts that must be formed at the same time."""
        return self._native.getMinContactCount()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.firstPoints, self.secondPoints, self.distance, self.minContactCount)

    def __repr__(self) -> str:
        count = len(self.firstPoints)
        return f"<ReactionCriterion: {self.minContactCount} of {count} contacts within {self.distance}>"


def unwrapCriterion(criterion: ReactionCriterion) -> _native.ReactionCriterion:
    """Return the extension's object. Raise TypeError if `criterion` is not a ReactionCriterion."""
    if not isinstance(criterion, ReactionCriterion):
        raise TypeError(f"criterion is a {type(criterion).__name__}; it must be a ReactionCriterion.")
    return criterion._native


def _getAtoms(bodyType: BodyType, name: str) -> Atoms:
    unwrapBodyType(bodyType)
    if bodyType.atoms is None:
        raise ValueError(
            f"ReactionCriterion: {name} is the type {bodyType.name!r}, which has no atoms. Build it from a "
            "structure, or create the criterion from points."
        )
    return bodyType.atoms


def _findAlphaCarbons(atoms: Atoms) -> Mask:
    return (atoms.names == "CA") & (atoms.elements == "C")


def _selectBackbone(atoms: Atoms) -> Array:
    """Return the positions of the heavy atoms, without the side chains of amino acids."""
    residues = np.strings.add(np.strings.add(atoms.chainIds, ":"), atoms.residueIds)
    isAminoAcid = np.isin(residues, residues[_findAlphaCarbons(atoms)])
    isHeavy = ~np.isin(atoms.elements, ("H", "D"))
    return atoms.positions[np.where(isAminoAcid, np.isin(atoms.names, ("N", "CA", "C", "O")), isHeavy)]


def _findAtom(atoms: Atoms, label: str, name: str) -> Array:
    chain, _, rest = str(label).partition(":")
    residue, _, atom = rest.partition(":")
    matches = atoms.positions[
        (atoms.chainIds == chain) & (atoms.residueIds == residue) & (atoms.names == atom)
    ]
    if len(matches) != 1:
        raise ValueError(
            f"ReactionCriterion: {label!r} matches {len(matches)} atoms of the {name} type; it must match "
            "one, in the form CHAIN:RESIDUE:NAME."
        )
    return matches[0]


def _alignResidues(first: Atoms, second: Atoms) -> tuple[Indices, Indices]:
    """Return the indices of the alpha carbons that the two sequences have in common."""
    indices = [np.flatnonzero(_findAlphaCarbons(atoms)) for atoms in (first, second)]
    sequences = first.residueNames[indices[0]].tolist(), second.residueNames[indices[1]].tolist()
    blocks = difflib.SequenceMatcher(None, *sequences, autojunk=False).get_matching_blocks()
    # Shorter runs of equal residues also occur in unrelated sequences.
    blocks = [block for block in blocks if block.size >= 4 or block.size == 0]
    return (
        np.concatenate([indices[0][block.a : block.a + block.size] for block in blocks]),
        np.concatenate([indices[1][block.b : block.b + block.size] for block in blocks]),
    )


def _transferPoints(points: Array, bound: BodyType, unbound: BodyType, name: str) -> Array:
    """Convert points from the frame of `bound` to that of `unbound`, by superposing nearby residues."""
    boundAtoms, unboundAtoms = _getAtoms(bound, name), _getAtoms(unbound, name)
    boundIndices, unboundIndices = _alignResidues(boundAtoms, unboundAtoms)
    residueCount = min(int(_findAlphaCarbons(atoms).sum()) for atoms in (boundAtoms, unboundAtoms))
    if len(boundIndices) < max(3, _MIN_ALIGNED_FRACTION * residueCount):
        raise ValueError(
            f"ReactionCriterion: {name} ({unbound.name!r}) has {len(boundIndices)} of {residueCount} "
            "residues in common with the partner in the complex; it must have at least "
            f"{_MIN_ALIGNED_FRACTION:.0%}."
        )
    source, target = boundAtoms.positions[boundIndices], unboundAtoms.positions[unboundIndices]
    weights = np.exp(-scipy.spatial.KDTree(points).query(source)[0] / _SUPERPOSITION_RANGE)
    sourceMean, targetMean = (np.average(positions, 0, weights) for positions in (source, target))
    rotation, _ = scipy.spatial.transform.Rotation.align_vectors(
        target - targetMean, source - sourceMean, weights
    )
    return rotation.apply(points - sourceMean) + targetMean
