"""Reads an .rb-traj file, written by ARBD or by gridbody run, for analysis."""

from pathlib import Path

import numpy as np
from openmm import unit

from .._io.poses import BodyTrajectory, toQuaternions
from .._io.tables import readTable
from .._util.cells import unwrapPoints
from .._util.compression import PathLike
from .._util.text import readLines
from .._util.units import NM, PS, Array, Indices
from .checkpoint import computeChecksum, readCheckpoint
from .config import escapeName
from .project import ArbdProject

# At this RMS displacement per frame, in box edges, 1.2% of displacements exceed 0.5 and unwrap incorrectly.
_MAX_RMS_DISPLACEMENT = 0.2


def readBodyTrajectory(path: PathLike, project: ArbdProject) -> BodyTrajectory:
    """Read an .rb-traj file, and return its poses in nm and its times in ps.

    The file supplies the steps, and `project` supplies the step size, the types and the box. The file has
    wrapped positions, so diffusion analysis requires that no body moves half the box between two frames.
    """
    bodyCount = len(project.bodyNames)
    table = readTable(path, 12, labels=2)
    if bodyCount == 0 or len(table) < bodyCount or len(table) % bodyCount != 0:
        raise ValueError(
            f"{path}: the file has {len(table)} rows; expected a positive multiple of the project's "
            f"{bodyCount} bodies."
        )
    table = table.reshape(-1, bodyCount, 12)
    steps = _readSteps(path, project.bodyNames)
    _requireOriginalProject(Path(path), project)
    positions = unwrapPoints(table[..., :3] / 10, project.definition.box.edges)
    return BodyTrajectory(
        steps,
        unit.Quantity(steps * project.stepSize.value_in_unit(PS), PS),
        unit.Quantity(positions, NM),
        toQuaternions(table[..., 3:].reshape(-1, bodyCount, 3, 3)),
        unit.Quantity(np.broadcast_to(project.definition.box.reducedEdges, (len(table), 3, 3)), NM),
        project.model.bodyTypeIndices,
        [bodyType.name for bodyType in project.model.types],
        _isUnwrappable(positions, project.definition.box.edges, project.model.bodyTypeIndices),
    )


def _readSteps(path: PathLike, bodyNames: list[str]) -> Indices:
    """Return the step of each frame, and check that each frame lists the project's bodies in order."""
    steps: list[int] = []
    rows = ((number, line.split(None, 2)) for number, line in enumerate(readLines(path), 1))
    dataRows = ((number, words) for number, words in rows if words and not words[0].startswith("#"))
    for rowIndex, (lineNumber, (word, name, _)) in enumerate(dataRows):
        body = rowIndex % len(bodyNames)
        if not word.isdecimal():
            problem = f"the step is {word!r}; expected a non-negative integer"
        elif escapeName(name) != bodyNames[body]:
            problem = f"the body is {name!r}; body {body} of the project is {bodyNames[body]!r}"
        elif body > 0 and int(word) != steps[-1]:
            problem = f"the step is {word}; the other rows of its frame have step {steps[-1]}"
        elif body == 0 and steps and int(word) <= steps[-1]:
            problem = f"step {word} follows step {steps[-1]}; steps must increase, as they do in a single run"
        else:
            steps += [int(word)] if body == 0 else []
            continue
        raise ValueError(f"{path}, line {lineNumber}: {problem}.")
    return np.array(steps)


def _requireOriginalProject(path: Path, project: ArbdProject) -> None:
    """Compare the step size and box of `project`, which the file lacks, with any checkpoint beside it."""
    stem = path.with_name(path.name.removesuffix(".gz")).with_suffix("")
    prefix = stem.with_suffix("")
    for checkpoint in (Path(f"{name}.checkpoint") for name in (stem, prefix, f"{prefix}.0")):
        try:
            header, _ = readCheckpoint(checkpoint)
        except (OSError, ValueError):
            # ARBD writes no checkpoint, and a damaged one must not prevent analysis.
            continue
        records = set(zip(header["sizes"] or [], header.get("checksums") or [], strict=False))
        if not any(size > 0 and computeChecksum(path, size) == checksum for size, checksum in records):
            continue
        for name, value in (
            ("timestep", project.stepSize.value_in_unit(unit.nanosecond)),
            ("box", project.definition.box.edges.tolist()),
        ):
            if header["layout"][name] != value:
                raise ValueError(
                    f"{path}: according to {checkpoint}, the {name} was {header['layout'][name]}; the "
                    f"project's is {value}. Pass the project that wrote the file."
                )
        return


def _isUnwrappable(positions: Array, edges: Array, types: Indices) -> bool:
    squares = (np.diff(positions, axis=0) @ np.linalg.inv(edges)) ** 2
    return len(squares) == 0 or all(
        squares[:, types == type].mean(axis=(0, 1)).max() < _MAX_RMS_DISPLACEMENT**2
        for type in np.unique(types)
    )
