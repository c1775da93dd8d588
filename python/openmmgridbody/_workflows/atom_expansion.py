"""Expands the bodies of a Model into atoms for trajectory viewers."""

import itertools
import string
from collections.abc import Iterator

import numpy as np
from openmm import app

from .._core.body_type import BodyType
from .._core.topology import LazyTopology, Residues
from .._data.atoms import Atoms
from .._io.pdb import formatAtom, formatAtomLabel, formatCell
from .._modeling.shapes import computeLabPositions
from .._modeling.simulation import ModelContents
from .._util.atomic_write import openAtomicWriter
from .._util.cells import wrapPoints
from .._util.compression import PathLike
from .._util.units import NM, Array

SIGNATURE = b"REMARK   1 Written by OpenMM-GridBody\n"
_SEGMENT_CHARACTERS = string.digits + string.ascii_uppercase


def getAtomsOrBead(bodyType: BodyType, typeIndex: int) -> Atoms:
    """Return the atoms of a type, or one bead at its origin if it has none."""
    texts = (np.array([text]) for text in ("C", "C", f"B{typeIndex}", "1", "A"))
    return bodyType.atoms or Atoms(np.zeros((1, 3)), np.ones(1), np.zeros(1), *texts)


def _wrapPositions(points: Array, box: Array | None) -> Array:
    return points if box is None else wrapPoints(points, box)


class AtomExpansion:
    """Lists the atoms of each body in order, followed by the free particles."""

    def __init__(self, model: ModelContents) -> None:
        atomsByType = [getAtomsOrBead(bodyType, index) for index, bodyType in enumerate(model.types)]
        self._runs = [
            (atomsByType[index], len(list(run))) for index, run in itertools.groupby(model.bodyTypeIndices)
        ]
        self._freeParticles = model.freeParticles
        typeIndices = model.bodyTypeIndices
        bodies = map(model.force.getBodyParameters, range(len(typeIndices)))
        self._frameParticles = np.array([body.particles[:4] for body in bodies], int).reshape(-1, 4)
        frames = np.reshape(
            [bodyType.frameCoordinates.value_in_unit(NM) for bodyType in model.types], (-1, 4, 3)
        )
        self._frameCoordinates = frames[typeIndices]

    def _computePoses(self, particles: Array) -> tuple[Array, Array]:
        """Fit lab = rotation @ body + center to the four frame particles of each body (Kabsch's method)."""
        lab, body = particles[self._frameParticles], self._frameCoordinates
        labMeans = lab.mean(axis=1, keepdims=True)
        left, _, right = np.linalg.svd(np.swapaxes(lab - labMeans, 1, 2) @ body)
        left[..., 2] *= np.linalg.det(left @ right)[:, None]
        rotations = left @ right
        return labMeans[:, 0] - np.einsum("nij,nj->ni", rotations, body.mean(axis=1)), rotations

    def computePositions(self, particles: Array, box: Array | None) -> Array:
        """Return the atom positions in nm, given the positions of all particles of one replica."""
        centers, rotations = self._computePoses(particles)
        centers, firstBody = _wrapPositions(centers, box), 0
        blocks = []
        for atoms, count in self._runs:
            blocks.append(
                computeLabPositions(
                    atoms.positions,
                    centers[firstBody : firstBody + count],
                    rotations[firstBody : firstBody + count],
                )
            )
            firstBody += count
        return np.concatenate([*blocks, _wrapPositions(particles[self._freeParticles], box)])

    def createTopology(self, box: Array | None) -> app.Topology:
        """Create a placeholder Topology, because OpenMM's writers need only the atom count and the box."""
        count = sum(len(atoms) * copies for atoms, copies in self._runs) + len(self._freeParticles)
        return LazyTopology([Residues("PNT", ("P",), count)], box)

    def writePdb(self, path: PathLike, positions: Array, box: Array | None) -> None:
        """Write a PDB file with one segment per body. `positions` and `box` are in nm."""
        writeAtoms(path, self._runs, len(self._freeParticles), positions, box)


def writeAtoms(
    path: PathLike, runs: list[tuple[Atoms, int]], particleCount: int, positions: Array, box: Array | None
) -> None:
    """Write a PDB file of runs of bodies, each given as its atoms and its length, and of free particles."""
    with openAtomicWriter(path) as stream:
        stream.write(SIGNATURE)
        stream.write(b"" if box is None else formatCell(box).encode())
        rows = zip(_generateLabels(runs, particleCount), (10 * positions).tolist(), strict=True)
        for serial, ((label, segment, element), point) in enumerate(rows, 1):
            stream.write(formatAtom(serial, label, point, segment, element).encode("ascii", "replace"))
        stream.write(b"END\n")


def _generateLabels(runs: list[tuple[Atoms, int]], particleCount: int) -> Iterator[tuple[str, str, str]]:
    """Yield the label, segment and element of each atom."""
    segments = map("".join, itertools.cycle(itertools.product(_SEGMENT_CHARACTERS, repeat=4)))
    for atoms, count in runs:
        columns = atoms.names, atoms.elements, atoms.residueNames, atoms.chainIds, atoms.residueIds
        labels = [(formatAtomLabel(*row), row[1]) for row in zip(*columns, strict=True)]
        for segment in itertools.islice(segments, count):
            yield from ((label, segment, element) for label, element in labels)
    for index in range(particleCount):
        yield formatAtomLabel("P", "C", "PNT", "A", str(index % 9999 + 1)), "FREE", "C"
