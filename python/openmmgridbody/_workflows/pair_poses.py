"""Writes poses of a pair of bodies for trajectory viewers."""

from pathlib import Path

import numpy as np

from .._analysis.association import PairPoses
from .._core.body_type import BodyType
from .._io.dcd import DcdFile
from .._io.output_file import OutputFile
from .._util.compression import PathLike
from .._util.units import NM, Array, toShape
from .atom_expansion import getAtomsOrBead, writeAtoms


def writePairPoses(path: PathLike, first: BodyType, second: BodyType, poses: PairPoses) -> None:
    """Write the atoms of a pair as a DCD file with a frame for each pose, and a PDB file of the first.

    `path` is the DCD file, and the PDB file has the same stem. The first body is where its source has it.
    """
    positions = toShape(poses.positions, NM, "writePairPoses: poses.positions", (-1, 3))
    if len(positions) == 0 or Path(path).suffix != ".dcd":
        raise ValueError(
            f"writePairPoses: path is {path} and there are {len(positions)} poses; the path must end in "
            ".dcd, and there must be at least one pose."
        )
    atoms = getAtomsOrBead(first, 0), getAtomsOrBead(second, 1)
    origin = toShape(first.center, NM, "BodyType: center", (3,))

    def computeFrame(index: int) -> Array:
        moved = atoms[1].positions @ poses.rotations[index].T + positions[index]
        return np.concatenate([atoms[0].positions, moved]) + origin

    writeAtoms(Path(path).with_suffix(".pdb"), [(atoms[0], 1), (atoms[1], 1)], 0, computeFrame(0), None)
    trajectory = DcdFile(OutputFile.create(Path(path)), len(atoms[0]) + len(atoms[1]), 0, 1, 1.0, False)
    for index in range(len(positions)):
        trajectory.append(10 * computeFrame(index), None)
